package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// standing says what a run's verdicts are evidence of.
func (r run) standing() string {
	if !r.Topology.Core.Real() {
		return "The core is emulated with a profile's TLS posture, so these verdicts hold by construction: they test the validator, not QORE or free5GC. "
	}
	return "These verdicts are of a real core: " + r.Topology.Core.Describe() + ". "
}

// unlikeThePaper warns where a table's two sides are of different cores.
func (r run) unlikeThePaper() string {
	if core := r.Topology.Core; core.Real() && core.Profile != spec.QORE {
		return r.standing() + "The paper's are of QORE. "
	}
	return ""
}

func (s study) validationTables(dir results.Dir) (all []section) {
	core, inner, ok := s.firstRun(dir, s.condition("core=under-test"))
	if !ok {
		return nil
	}
	defer inner.Close()
	all = append(all, oneTable("Table 9: validation of each function", core.standing()+
		"Each suite has its checks passed, of those that passed or failed. pq5g has more checks than the paper, so the counts differ. "+
		"The paper has X25519MLKEM768, in QORE's dialect, with Ed448-Dilithium3: full-pq, grade A, no mTLS.",
		core.validated("table9", "QORE-X25519MLKEM768, Ed448-Dilithium3, full-pq, A, no mTLS", "amf", "smf", "nrf", "ausf", "udm", "udr", "pcf", "nssf")))
	if baseline, other, ok := s.firstRun(dir, s.condition("core=baseline")); ok {
		defer other.Close()
		all = append(all, oneTable("Table 10: the classical baseline", baseline.standing()+"The paper has X25519 with ECDSA-P256: classical, grade F, no mTLS. A free5GC that is built with Go 1.26 negotiates X25519MLKEM768.",
			baseline.validated("table10", "X25519, ECDSA-P256, classical, F, no mTLS", "amf", "smf", "nrf")))
	}
	return append(all, core.table11(), core.table16(inner), core.table17())
}

// target is empty for a role that was not validated.
func (r run) target(role string) document.Target {
	for _, f := range r.Manifest.Functions {
		if f.Role == role && len(f.Names) > 0 {
			return *cmp.Or(r.Target(f), new(document.Target))
		}
	}
	return document.Target{}
}

func posture(t document.Target) string {
	if t.Evidence == nil || t.Level == nil || t.Grade == nil {
		return "not judged"
	}
	mutual := map[bool]string{true: "mTLS", false: "no mTLS"}[t.Evidence.ClientCertificateRequested]
	return strings.Join([]string{t.Evidence.KEX.NegotiatedGroup, t.Evidence.Signature.NegotiatedScheme, string(*t.Level), string(*t.Grade), mutual}, ", ")
}

func (r run) validated(name, paper string, roles ...string) *table {
	t := &table{name: name}
	for _, role := range roles {
		target := r.target(role)
		cells := []cell{
			text("function", "Function", role), text("posture", "Ours", posture(target)), text("posture_paper", "", paper),
			flag("same", "As in the paper", posture(target) == paper),
		}
		for _, suite := range [][3]string{{"tls", "TLS", "14/15"}, {"pq", "PQC", "10/10"}, {"5g", "5G", "5/8"}, {"nrf", "NRF", "9/10"}} {
			n := map[document.Verdict]int{}
			for _, c := range target.Checks {
				if strings.HasPrefix(c.ID, suite[0]+"_") {
					n[c.Verdict]++
				}
			}
			ours := ""
			if judged := n[document.Pass] + n[document.Fail]; judged > 0 {
				ours = fmt.Sprintf("%d of %d", n[document.Pass], judged)
			}
			if name != "table9" || suite[0] == "nrf" && role != "nrf" {
				suite[2] = ""
			}
			cells = append(cells, text(suite[0], suite[1], ours), text(suite[0]+"_paper", "Paper", strings.Replace(suite[2], "/", " of ", 1)))
		}
		t.add(cells...)
	}
	return t
}

func (r run) table11() section {
	paper := map[string]string{"5g_nf_identity_san": "critical", "5g_mutual_auth": "critical", "5g_cert_san_fqdn": "warning", "tls_cert_chain": "info"}
	t := &table{name: "table11"}
	for _, c := range r.target("udm").Checks {
		if severity := paper[c.ID]; severity != "" || c.Verdict == document.Fail {
			if severity != "" {
				severity = "fail, " + severity
			}
			t.add(text("check", "Check", c.ID), text("verdict", "Ours", string(c.Verdict)+", "+string(c.Severity)),
				text("verdict_paper", "Paper", cmp.Or(severity, "not listed")), text("seen", "Seen", c.Actual))
		}
	}
	return oneTable("Table 11: the UDM's deductions", r.unlikeThePaper()+"The paper's four checks, and every other that fails here. "+
		"The form svc.cluster.local that the paper asks of names is Kubernetes', not that of TS 23.003.", t)
}

// table16 quotes each scanner's lines about key exchange and signature.
func (r run) table16(dir results.Dir) section {
	t := &table{name: "table16"}
	telling := regexp.MustCompile(`(?i)KEMs offered|curves offered|sig_algs offered|Signature Algorithm|Server key size|TLSv1\.3 +\d+ bits +\S+( \(.*\))?$|^ ?TLS 1\.3  |^TLSv1\.3 +(en|dis)abled|doesn't seem|cannot be retrieved`)
	continuation := regexp.MustCompile(`\r?\n {30,}`) // testssl.sh folds its lists
	for _, tool := range [][3]string{
		{"testssl", "testssl.sh", "unknown group (0x11EC); cannot parse the key share"}, {"sslscan", "sslscan", "not run; sslyze aborts the handshake"},
	} {
		output, _ := dir.ReadFile("raw/" + tool[0] + "/scanner.txt") // without it the cell says so
		var lines []string
		for line := range strings.Lines(continuation.ReplaceAllString(string(output), " ")) {
			if line = strings.TrimRight(line, " \r\n"); telling.MatchString(line) {
				lines = append(lines, strings.Join(strings.Fields(line), " "))
			}
		}
		version := regexp.MustCompile(`(?i)version:? +(\S+)`).FindSubmatch(output)
		if version == nil {
			version = make([][]byte, 2)
		}
		t.add(text("tool", "Tool", tool[1]), text("version", "Version", string(version[1])),
			text("says", "Says of the AMF", cmp.Or(strings.Join(lines, "; "), "nothing")), text("says_paper", "Paper", tool[2]).wrapped())
	}
	t.add(text("tool", "Tool", "pq5g validate"), text("version", "Version", ""), text("says", "Says of the AMF", posture(r.target("amf"))),
		text("says_paper", "Paper", "full-pq, A; Ed448Dilithium3 of 4723 bytes").wrapped())
	return oneTable("Table 16: other scanners", r.unlikeThePaper()+"Their whole output is in the run's raw/. The paper had testssl.sh 3.0.8. Version 3.2.1 does read "+
		"standard X25519MLKEM768 and ML-DSA-65. But neither scanner offers Ed448-Dilithium3, so a server that has nothing else refuses all their hellos. "+
		"That signature has 3407 bytes.", t)
}

func (r run) table17() section {
	t := &table{name: "table17"}
	var names []string
	verdicts, seen := map[string][]document.Check{}, map[string]string{}
	for _, from := range r.Probes {
		for _, c := range from.Doc.Cases {
			if c.Name != "" && verdicts[c.Name] == nil {
				names = append(names, c.Name)
			}
			verdicts[c.Name], seen[c.Name] = append(verdicts[c.Name], c.Check), cmp.Or(seen[c.Name], c.Actual)
		}
	}
	for _, name := range names {
		paper := "8 pass"
		if name == "DuplicateClientHello" || name == "RenegotiationProbe" {
			paper = "8 fail"
		}
		t.add(text("case", "Case", name), text("functions", "Functions", results.CountVerdicts(verdicts[name])), text("functions_paper", "Paper", paper),
			text("seen", "Seen at the first", seen[name]))
	}
	whose := "These are of the emulated functions' TLS stack, not QORE's."
	if r.Topology.Core.Real() {
		whose = cmp.Or(r.unlikeThePaper(), r.standing())
	}
	return oneTable("Table 17: robustness", "The paper fails two cases because the server rejected them, which is the right answer. "+whose, t)
}
