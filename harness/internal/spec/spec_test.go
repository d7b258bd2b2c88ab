package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pq5g/internal/fault"
)

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantBadInput(t *testing.T, input string, err error, want string) {
	t.Helper()
	if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
		t.Errorf("%q:\n got %v\nwant %s", input, err, want)
	}
}

const head = "schema: pq5g.topology/v1\ncore: {profile: qore}\n"

func TestBadTopologies(t *testing.T) {
	for text, want := range map[string]string{
		"core: {profile: qore}":                                 `lab.yaml:1:1: schema: missing`,
		"schema: pq5g.topology/v2":                              `lab.yaml:1:9: schema: this release reads "pq5g.topology/v1"`,
		"schema: pq5g.topology/v1":                              `core.profile: missing; give one of qore free5gc pq-strict`,
		head + "links:\n  n2:\n    propsal: x":                  `lab.yaml:5:5: unknown key "propsal"; did you mean "proposal"?`,
		head + "links:\n  n3:\n    proposal: aes256gcm16":       `lab.yaml:5:15: links.n3.proposal: "aes256gcm16" needs a PRF`,
		head + "links: {n4: {esp: null}}":                       `links.n4.esp: unknown algorithm "null"`,
		head + "links: {n4: {responder_proposal: ke1_mlkem76}}": `did you mean "ke1_mlkem768"?`,
		head + "network: {sd: 10203}":                           `lab.yaml:3:15: network.sd: want six hex digits`,
		head + "network: {mnc: 1}":                              `network.mnc: want two or three digits`,
		head + "network: {dnn: a..b}":                           `network.dnn: want labels`,
		head + "name: ../x":                                     `lab.yaml:3:7: name: want up to 40`,
		head + "runtime: gest":                                  `did you mean "guest"?`,
		head + "ues: {count: 0}\ntransport: {mtu: 576}":         "ues.count: want 1 to 100000, not 0\n",
		head + "nas: {integrity: NIA0}":                         `nas.integrity: unknown value "NIA0"`,

		head + "links: {n3: {preset: radio-god}}":                             `did you mean "radio-good"?`,
		head + "links: {n3: {delay_ms: 5ms}}":                                 `links.n3.delay_ms: want a number such as 2.5, without a unit`,
		head + "links: {n3: {delay_ms: 1, jitter_ms: 2}}":                     `links.n3.jitter_ms: 2 is more than delay_ms`,
		head + "links: {e2: {loss_percent: 101}}":                             `links.e2.loss_percent: want 0 to 100`,
		head + "links: {n2: {path_mtu: 1501}}":                                `links.n2.path_mtu: want 1280 to 1500`,
		head + "gateway: {service_nat: true}":                                 `gateway.service_nat: has no effect without gateway.enabled`,
		head + "network: {slices: [{sst: 1, sd: FFFFFF}]}":                    `network.slices.0: repeats an earlier slice`,
		head + "ues: {count: 86667}\nnetwork: {slices: [{sst: 2}, {sst: 3}]}": `that is 260001 sessions`,
		head + "network: {slices: [{sd: 010203}]}":                            `network.slices.0.sst: want 1 to 255`,
		head + "ues: {procedures: [register, sesion]}":                        `ues.procedures.1: unknown value "sesion"; did you mean "session"?`,
		head + "ues: {procedures: [register, session, n2-handover]}":          `two gNBs`,
	} {
		_, err := LoadTopology(file(t, "lab.yaml", text))
		wantBadInput(t, text, err, want)
	}
}

func TestBadOverrides(t *testing.T) {
	for _, c := range []struct{ topology, set, want string }{
		{"qore-ipsec", "ues.count=-1", "--set ues.count=-1: ues.count: want 1 to"},
		{"qore-ipsec", "core.groups=X25519MLKEM768,QORE-X25519MLKEM768", "code point 0x11ec of an earlier group"},
		{"qore-ipsec", "core.groups=", "at least one group"},
		{"free5gc", "core.groups=MLKEM768", "crypto/tls, which lacks MLKEM768"},
		{"free5gc", "core.groups=QORE-X25519MLKEM768", "crypto/tls, which lacks QORE"},
		{"free5gc", "core.signature=mldsa65", "crypto/tls, which lacks ML-DSA-65"},
		{"qore-ipsec", "core.functions.upf.groups=X25519", `unknown key "upf"`},
		{"qore-ipsec", "core.functions.udm.groups=", "core.functions.udm.groups: give at least one group"},
		{"qore-ipsec", "core.functions.udm.groups=X25519MLKEM768,X25519", "offers QORE-X25519MLKEM768, which udm would read as X25519MLKEM768"},
		{"pq-strict", "core.functions.udm.groups=x25519", "nrf offers [X25519MLKEM768] and udm accepts [X25519]; they need a group in common"},
		{"pq-strict", "core.functions.amf.client_groups=X25519", "core.functions.amf.client_groups: amf offers [X25519] and nrf accepts"},
		{"free5gc", "core.functions.amf.client_groups=MLKEM768", "crypto/tls, which lacks MLKEM768"},
		{"free5gc", "links.n2.bypass=true", "links.n2.bypass: there is no tunnel to bypass"},
		{"qore-ipsc", "ues.count=1", `unknown topology "qore-ipsc"; did you mean "qore-ipsec"?`},
		{"./absent.yaml", "ues.count=1", "no such file"},
	} {
		_, err := LoadTopology(c.topology, c.set)
		wantBadInput(t, c.set, err, c.want)
	}
}

func TestNumbersThatAreNamesStayText(t *testing.T) {
	got, err := LoadTopology(file(t, "My Lab (2).yml", head+"network: {mcc: 001, mnc: 01, tac: 1e0001, sd: 010203}\nues: {suci: null}\nnas: {ciphering: nea0}"))
	if err != nil {
		t.Fatal(err)
	}
	n := got.Network
	if text := strings.Join([]string{got.Name, n.MCC, n.MNC, n.TAC, n.SD, got.UEs.SUCI, got.NAS.Ciphering}, " "); text != "My-Lab-2 001 01 1e0001 010203 null NEA0" {
		t.Error(text)
	}
	if !got.Links.N3.IPsec || !got.Links.N3.OffersPQ() {
		t.Error("a link that the file does not mention must be protected")
	}
}

func TestATopologyAsPeopleSaveIt(t *testing.T) {
	const clean = head + "network:\n  mcc: \"001\"\n  sd: \"010203\"\nlinks:\n  n2:\n    esp: aes256gcm16, aes128gcm16\n    ppk: false\n"
	want, err := LoadTopology(file(t, "lab.yaml", clean))
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for _, text := range []string{
		utf16, "\ufeff" + with("\n", "\r\n"), with(`"`, ""), with(": ", ":\t"), with("qore", "QORE", "false", "No"),
		with("esp: aes256gcm16, ", "esp: |\n      aes256gcm16,\n      "),
	} {
		if got, err := LoadTopology(file(t, "lab.yaml", text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{
		with("  ", "\t"):           "lab.yaml:4:1: found character tab; YAML is indented with spaces",
		with("network", "Network"): `did you mean "network"?`,
		with(`"001"`, "1"):         `network.mcc: want three digits, not "1"`,
		with(`"001"`, "“001”"):     `network.mcc: want three digits, not "“001”"`,
		with("false", "false;"):    `want true or false, not "false;"`,
		with(",", ";"):             `unknown algorithm "aes256gcm16; aes128gcm16"`,
		"Our lab\n" + clean:        "lab.yaml:1:1: ",
	} {
		_, err := LoadTopology(file(t, "lab.yaml", text))
		wantBadInput(t, text, err, cause)
	}
}

// The manifest keeps a topology as it was resolved. That must be a topology again.
func TestResolvedTopologiesLoadAgain(t *testing.T) {
	for _, name := range Topologies() {
		first, err := LoadTopology(name, "links.n3.preset=radio-poor", "links.n3.loss_percent=0")
		if err != nil {
			t.Fatal(err)
		}
		text, err := json.MarshalIndent(first, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		if second, err := LoadTopology(file(t, "other.json", string(text))); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%s: got %+v, %v", name, second, err)
		}
	}
}

func TestBadExperiments(t *testing.T) {
	for steps, want := range map[string]string{
		"[]":                                 "e.yaml:2:8: steps: give at least one step",
		"[{kind: cal}]":                      `did you mean "call"?`,
		"[{kind: call}, {kind: call}]":       `steps.1.name: the name "call" is taken`,
		"[{kind: call, name: wire}]":         `the name "wire" is taken`,
		"[{kind: call, name: a/b}]":          "steps.0.name: want up to 40",
		"[{kind: ike, count: 5}]":            "steps.0.count: only a step of the kind bench or reference or call has this key",
		"[{kind: bench, count: 0}]":          "steps.0.count: want 1 to 10000",
		"[{kind: bench, target: u/pf}]":      `steps.0.target: want up to 40 letters`,
		"[{kind: command, node: gnb}]":       "steps.0.command: give a program",
		"[{kind: command, command: [true]}]": "steps.0.node: missing",
		"[{kind: call, timeout_seconds: 0}]": "timeout_seconds: want 1 to",

		"[{kind: validate, min_grade: E}]":          `steps.0.min_grade: unknown value "E"`,
		"[{kind: call, min_grade: A}]":              "of the kind validate has this key",
		"[{kind: plant, failures: [http]}]":         `did you mean "http1"?`,
		"[{kind: plant, failures: []}]":             "give at least one failure",
		"[{kind: plant, failures: [http1, http1]}]": "steps.0.failures.1: http1 is listed twice",
		"[{kind: plant, target: nrf}]":              "choose another function",
	} {
		_, err := LoadExperiment(file(t, "e.yaml", "schema: pq5g.experiment/v1\nsteps: "+steps))
		wantBadInput(t, steps, err, want)
	}
}

func TestAFailureMustFitItsTopology(t *testing.T) {
	for _, c := range []struct{ topology, set, want string }{
		{"qore-ipsec", "ues.count=1", "mtls-absent cannot be planted in qore-ipsec: core.mutual_tls is false already"},
		{"free5gc", "ues.count=1", "use the topology pq-strict, or give this step failures: [leaf-expired, "},
		{"pq-strict", "links.n3.ipsec=false", "esp-cbc cannot be planted in pq-strict: n3 has no IPsec"},
		{"pq-strict", "core.functions.pcf.groups=X25519MLKEM768,X25519", "core.functions alters a function already"},
		{"pq-strict", "links.n2.esp=aes256-sha256", "links.n2.esp has AES-CBC already"},
	} {
		topology, err := LoadTopology(c.topology, c.set)
		if err != nil {
			t.Fatal(err)
		}
		_, err = LoadExperimentFor(file(t, "e.yaml", "schema: pq5g.experiment/v1\nsteps: [{kind: plant}]"), topology)
		wantBadInput(t, c.set, err, c.want)
	}
}

func TestAValueOverridesItsPreset(t *testing.T) {
	got, err := LoadTopology("qore-ipsec", "links.n3.preset=Radio-Poor", "links.n3.loss_percent=0", "links.n3.delay_ms=12.5")
	if want := "delay 12.5 ms, jitter 10 ms, 5 Mbit/s"; err != nil || got.Links.N3.Describe() != want || got.Links.N2.Shaped() {
		t.Errorf("got %+v, %v; want %s", got.Links, err, want)
	}
}

func TestAStepMustFitItsTopology(t *testing.T) {
	topology, err := LoadTopology("qore-ipsec")
	if err != nil {
		t.Fatal(err)
	}
	for step, want := range map[string]string{
		"{kind: call, count: 101}":                                   "steps.0.count: want 1 to 100",
		"{kind: call, procedures: [register, hold]}":                 "steps.0.hold_seconds: missing",
		"{kind: call, procedures: [register, session, xn-handover]}": "two gNBs",
		"{kind: call, procedures: [register, session, churn]}":       "steps.0.hold_seconds: missing",
		"{kind: call, no_growth: true}":                              "steps.0.no_growth: the processes are measured during",
		"{kind: call, rekey_seconds: 0.1}":                           "steps.0.rekey_seconds",
		"{kind: call, procedures: []}":                               "procedures is empty",
		"{kind: ike, link: e2}":                                      "qore-ipsec has no link e2",
		"{kind: command, node: ric, command: [true]}":                "qore-ipsec has no node ric",
	} {
		_, err := LoadExperimentFor(file(t, "e.yaml", "schema: pq5g.experiment/v1\nsteps: ["+step+"]"), topology)
		wantBadInput(t, step, err, want)
	}
	for _, name := range []string{"default", "procedures", "sctp-checksum"} {
		if _, err := LoadExperimentFor(name, topology); err != nil {
			t.Error(err)
		}
	}
}
