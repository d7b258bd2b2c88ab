package manual

import (
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"
)

func TestLimitsAreTheCodes(t *testing.T) {
	constants := map[string]string{
		"UEs":                              "harness/internal/spec/ran.go maxUEs",
		"Sessions, which are UEs × slices": "harness/internal/spec/ran.go maxSessions",
		"Sessions of a core from images":   "harness/internal/spec/ran.go SmallPool",
		"gNBs":                             "harness/internal/spec/ran.go maxGNBs",
		"Slices":                           "emulators/internal/ident/network.go MaxSlices",
		"Conditions":                       "harness/internal/spec/sweep.go maxConditions",
		"Repeats":                          "harness/internal/spec/sweep.go MaxRepeats",
		"gNBs in one process":              "internal/nodeconfig/procedures.go MaxGNBs",
		"Subscribers in a range":           "internal/subscribers/subscribers.go MaxRange",
		"UEs a second":                     "emulators/internal/gnb/config.go maxRate",
		"UEs at once":                      "emulators/internal/gnb/config.go maxAtOnce",
		"Packets of one UE":                "emulators/internal/n3/echo.go MaxPackets",

		"Handshakes of one group and signature": "validator/bench.go maxCount",
		"Handshakes at once":                    "validator/bench.go maxWorkers",
		"Connections a second":                  "validator/probe.go maxProbeRate",
		"Mutations":                             "validator/probe.go maxMutations",
		"Pods":                                  "internal/fleet/job.go MaxShards",
		"A handshake message, and so a chain":   "internal/tls13/config.go MaxMessageSize",
		"Bits of an RSA key":                    "internal/algo/scheme.go maxRSABits",

		"UEs of all conditions together":             "harness/internal/spec/sweep.go MaxStudyUEs",
		"A topology or an experiment":                "harness/internal/spec/file.go maxBytes",
		"Values in it":                               "harness/internal/spec/file.go maxValues",
		"Depth of YAML":                              "internal/strictyaml/limits.go maxDepth",
		"A YAML file of subscribers":                 "internal/strictyaml/strictyaml.go maxFileSize",
		"A list of targets, or a CSV of subscribers": "internal/sheet/sheet.go MaxSize",
		"Certificates, keys or CRLs":                 "internal/pki/file.go MaxFileSize",
		"Jobs at once":                               "harness/internal/console/console.go maxJobs",
		"A request's body":                           "harness/internal/console/console.go maxBody",
	}
	value := func(expression string) string {
		v, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
		if err != nil {
			t.Fatal(err)
		}
		return v.Value.ExactString()
	}
	asGo := strings.NewReplacer(",", "", "KiB", "<<10", "MiB", "<<20")
	for _, row := range regexp.MustCompile(`(?m)\| ([^|]+) \| ([\d,]+(?: .iB)?) \|$`).FindAllStringSubmatch(read(t, "docs/limits.md"), -1) {
		file, name, known := strings.Cut(constants[row[1]], " ")
		if !known {
			t.Errorf("say here which constant limits %q", row[1])
			continue
		}
		delete(constants, row[1])
		if m := regexp.MustCompile(`\b` + name + ` += (.+)`).FindStringSubmatch(read(t, file)); m == nil || value(m[1]) != value(asGo.Replace(row[2])) {
			t.Errorf("%s: docs/limits.md has %s, and %s has %q", row[1], row[2], file, m)
		}
	}
	for what := range constants {
		t.Errorf("docs/limits.md lacks %q", what)
	}
}
