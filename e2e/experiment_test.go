package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"pq5g/internal/testenv"
)

func (r result) eachFile(visit func(name string, info fs.FileInfo)) {
	r.t.Helper()
	check(r.t, filepath.Walk(r.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(strings.TrimPrefix(path, r.dir+"/"), info)
		}
		return err
	}))
}

// conforms holds a document against the published schema that it names.
func conforms(t testing.TB, compiler *jsonschema.Compiler, name, text string) {
	t.Helper()
	id := parse[struct{ Schema string }](t, text).Schema
	file := strings.ReplaceAll(strings.TrimPrefix(id, "pq5g."), "/", "-") + ".json"
	schema, schemaErr := compiler.Compile(filepath.Join(testenv.Repository(t), "schemas", file))
	doc, docErr := jsonschema.UnmarshalJSON(strings.NewReader(text))
	check(t, schemaErr, docErr)
	if err := schema.Validate(doc); err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

// whole checks what every finished result directory promises, however its run went.
func (r result) whole() {
	r.t.Helper()
	sums := exec.Command("sha256sum", "--check", "--strict", "--quiet", "SHA256SUMS")
	sums.Dir = r.dir
	if out, err := sums.CombinedOutput(); err != nil {
		r.t.Errorf("sha256sum: %v\n%s", err, out)
	}
	compiler := jsonschema.NewCompiler()
	r.eachFile(func(name string, _ fs.FileInfo) {
		switch filepath.Ext(name) {
		case ".json":
			conforms(r.t, compiler, name, r.text(name))
		case ".jsonl":
			for line := range strings.Lines(r.text(name)) {
				conforms(r.t, compiler, name, line)
			}
		}
	})
	if outside := regexp.MustCompile(`(src|href)="(https?:)?//|<script|<link`).FindString(r.text("report.html")); outside != "" {
		r.t.Errorf("report.html is not self-contained: %s", outside)
	}
}

type validation struct {
	Targets []struct {
		Address, Level, Grade string
		Checks                []struct{ ID, Group, Verdict, Actual string }
		Evidence              struct {
			KEX struct {
				GroupID int `json:"group_id"`
				Dialect string
			} `json:"kex_evidence"`
			Signature struct {
				SchemeID int `json:"scheme_id"`
			} `json:"sig_evidence"`
			Chain struct {
				Depth int `json:"chain_depth"`
			} `json:"chain_evidence"`
		}
	}
}

// posture is what the validator must find in a topology.
type posture struct {
	level, grade, dialect string
	group, scheme, depth  int
}

func postures() map[string]posture {
	return map[string]posture{
		"qore-ipsec": {"full-pq", "A", "qore", 0x11ec, 0xfe62, 1},
		"pq-strict":  {"full-pq", "A+", "standard", 0x11ec, 0x0905, 2},
		"oran-e2":    {"full-pq", "A+", "standard", 0x11ec, 0x0905, 2},
		"free5gc":    {"classical", "F", "standard", 0x001d, 0x0403, 1},
	}
}

func (r result) validates(want posture) {
	r.t.Helper()
	targets := parse[validation](r.t, r.text("raw/validate/scanner.json")).Targets
	if len(targets) != 8 {
		r.t.Errorf("%d functions were validated", len(targets))
	}
	for _, target := range targets {
		e := target.Evidence
		if got := (posture{target.Level, target.Grade, e.KEX.Dialect, e.KEX.GroupID, e.Signature.SchemeID, e.Chain.Depth}); got != want {
			r.t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestDefaultExperiment(t *testing.T) {
	u := newUser(t)
	cmd := u.command("run", "qore-ipsec")
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET // a warm run needs no network
	out := start(t, cmd).exits(0).stdout.String()

	r := u.latest()
	contains(t, out, "100 of 100 UEs registered", "X25519 + ML-KEM-768, PPK, AES_GCM_16-256", filepath.Join(r.dir, "report.html"))
	if !regexp.MustCompile(`/results/\d{4}-\d\d-\d\dT\d{6}Z-qore-ipsec$`).MatchString(r.dir) {
		t.Errorf("the result directory is %s", r.dir)
	}
	r.want("passed", "tunnels=passed", "call=passed", "validate=passed", "bench=passed", "functions=passed", "wire=passed")
	r.whole()
	r.validates(postures()["qore-ipsec"])
	r.findsTable11()
	r.attests("Ed448-Dilithium3", 3)
	r.findsTheCall(100, "1356")
	r.findsNoCleartext()
	contains(t, r.text("report.html"), "hold by construction", "<b>full-pq, A</b>")
	for _, text := range []string{out, r.text("report.html"), r.text("csv/validation.csv"), r.text("csv/findings.csv")} {
		contains(t, text, "pq_standard_dialect")
	}
	contains(t, r.text("plots/call-legs.svg"), "<svg")
	contains(t, r.text("plots/bench-latency.png"), "PNG")
	if rows := strings.Count(r.text("csv/handshakes.csv"), "\n"); rows != 1+5*100 {
		t.Errorf("handshakes.csv has %d rows", rows)
	}
	if m := parse[manifest](t, r.text("manifest.json")); m.Core != "emulated" || m.Runtime != "netns" || m.SoftwareEmulation || len(m.KeyLogs) != 4 {
		t.Errorf("the manifest has %+v", m)
	}

	plan := u.pq5g(0, "run", "qore-ipsec", "--dry-run", "--format", "json").stdout.String()
	conforms(t, jsonschema.NewCompiler(), "the plan", plan)
	subscriberKey := regexp.MustCompile(`\\"k\\": \\"(\w{32})`).FindStringSubmatch(plan)[1]
	r.eachFile(func(name string, info fs.FileInfo) {
		if !info.IsDir() && (strings.Contains(r.text(name), "PRIVATE KEY") || strings.Contains(r.text(name), subscriberKey)) {
			t.Errorf("%s holds a key", name)
		}
	})

	sums := r.text("SHA256SUMS")
	check(t, os.RemoveAll(filepath.Join(r.dir, "csv")), os.Remove(filepath.Join(r.dir, "report.html")))
	contains(t, u.pq5g(1, "verify", "results/latest").stderr.String(), "report.html: missing")
	u.pq5g(0, "report", "results/latest")
	u.pq5g(0, "verify", "results/latest")
	if r.text("SHA256SUMS") != sums {
		t.Error("pq5g report did not rebuild the same files")
	}
	check(t, os.WriteFile(filepath.Join(r.dir, "raw/call/gnb.json"), []byte("{"), 0o644))
	u.pq5g(0, "report", "results/latest")
	contains(t, r.text("report.html"), "cannot be read")
	contains(t, u.pq5g(1, "verify", "results/latest").stderr.String(), "raw/call/gnb.json: changed")
}

func TestFree5GCBaseline(t *testing.T) {
	u := newUser(t)
	u.pq5g(0, "run", "free5gc")
	r := u.latest()
	r.want("passed", "tunnels=skipped", "wire=passed")
	r.whole()
	r.validates(postures()["free5gc"])
	r.findsTheCall(100, "1456")
	r.attests("ECDSA-P256", 0)
	r.finds("", "transit.pcap", "gtp || esp", "udp.dstport", map[string]int{"2152": 600, "7": 300, "49152": 300})
}

func TestPQStrict(t *testing.T) {
	u := newUser(t)
	u.pq5g(0, "run", "pq-strict")
	r := u.latest()
	r.want("passed")
	r.whole()
	r.validates(postures()["pq-strict"])
	r.passesEverySBICheck()
	r.attests("ML-DSA-65", 3)
	r.findsNothingMalformed()
}

func TestOpenSSLConnectsToAStandardCoreOnly(t *testing.T) {
	connect := []string{"exec", "scanner", "--", "openssl", "s_client", "-connect", "udm:8000", "-alpn", "h2", "-brief"}
	u := newUser(t)
	u.pq5g(0, "up", "pq-strict")
	out := u.pq5g(0, append(connect, "-CAfile", "/lab/sbi-ca.crt", "-verify_return_error", "-verify_hostname", "udm.pq5g.svc.cluster.local",
		"-cert", "/etc/pq5g/sbi.crt", "-key", "/etc/pq5g/sbi.key", "-cert_chain", "/lab/sbi-intermediate.crt")...)
	contains(t, out.stderr.String(), "X25519MLKEM768", "mldsa65", "Verification: OK")
	contains(t, u.pq5g(1, append(connect, "-ign_eof")...).stderr.String(), "certificate required")
	u.pq5g(0, "down")

	u.pq5g(0, "up", "qore-ipsec")
	contains(t, u.pq5g(1, connect...).stderr.String(), "alert")
}

func TestVariedTopologies(t *testing.T) {
	for name, c := range map[string]struct {
		set  []string
		want string
	}{
		"small MTU, packet socket": {[]string{"transport.mtu=1280", "backends.wire=socket"}, "packets of 1174 bytes back"},
		"jumbo N3 in clear":        {[]string{"transport.mtu=9000", "links.n3.ipsec=false"}, "packets of 8956 bytes back"},
		"QORE's other dialect":     {[]string{"core.groups=QORE-MLKEM768,QORE-X25519MLKEM768,X25519"}, "8 full-pq (QORE-"},
		"classical group first":    {[]string{"core.groups=X25519,X25519MLKEM768"}, "8 full-pq (X25519MLKEM768"},
		"classical signature":      {[]string{"core.groups=X25519MLKEM768", "core.signature=ECDSA-P256", "core.mutual_tls=true"}, "8 hybrid-pq"},
		"other network":            {[]string{"network.mnc=001", "network.sd=", "ues.suci=null", "nas.ciphering=NEA3", "nas.integrity=NIA1"}, "5 of 5 UEs"},
		"two more exchanges": {
			[]string{"links.n2.proposal=chacha20poly1305-prfsha512-ecp384-ke1_mlkem1024-ke2_mlkem512", "links.n2.esp=chacha20poly1305", "links.n2.ppk=false"},
			"n2: P-384 + ML-KEM-1024 + ML-KEM-512, CHACHA20_POLY1305",
		},
		"classical by choice": {[]string{"links.n4.proposal=aes128gcm16-prfsha256-ecp256"}, "n4: P-256, PPK"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			args := []string{"run", "qore-ipsec", "--set=ues.count=5", u.experiment("kind: tunnels", "kind: call", "kind: validate", "{kind: bench, count: 5, mode: pool}")}
			for _, set := range c.set {
				args = append(args, "--set", set)
			}
			contains(t, u.pq5g(0, args...).stdout.String(), c.want)
			u.latest().finds("", "transit.pcap", "ip.flags.mf == 1", "frame.number", nil)
		})
	}
}

func TestALabOfHQCAndFalcon(t *testing.T) {
	u := newUser(t)
	out := u.pq5g(0, "run", "pq-strict", "--set=ues.count=2", "--set=core.groups=X25519HQC128", "--set=core.signature=Falcon-512",
		u.experiment("kind: call", "kind: validate", "{kind: bench, count: 5}"))
	contains(t, out.stdout.String(), "2 of 2 UEs registered", "8 full-pq (X25519HQC128, Falcon-512)")
	r := u.latest()
	contains(t, r.text("csv/bench.csv"), ",variant\n", ",ref-161cd4f-2026-02-10\n")
	if shares := r.dissect("", "sbi.pcap", "tls.handshake.type == 2", "tls.handshake.extensions_key_share_key_exchange_length"); len(shares) != 1 || shares["4465"] == 0 {
		t.Errorf("the servers' key shares have the sizes %v", shares)
	}
}

func TestAGradeBelowTheGateFailsTheRun(t *testing.T) {
	u := newUser(t)
	out := u.pq5g(1, "run", "pq-strict", "--set=core.signature=ECDSA-P256", u.experiment("{kind: validate, min_grade: A}"))
	contains(t, out.stderr.String(), "udm has the grade B, and min_grade is A")
}

func TestManyUEs(t *testing.T) {
	testenv.Full(t)
	u := newUser(t)
	contains(t, u.pq5g(0, "run", "qore-ipsec", "--set", "ues.count=10000", "--set", "ues.concurrency=1000").stdout.String(), "10000 of 10000 UEs")
}
