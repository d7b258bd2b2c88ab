package wiremap

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pq5g/harness/internal/results"
)

// The frozen run asked for ML-KEM on every link, and got it. It has no captures. Each case gives N2 other sessions.
func TestOnlyEvidenceMarksALink(t *testing.T) {
	session := func(port, rest string) string {
		return `{"schema":"pq5g.session/v1","protocol":"ikev2","client":"10.0.1.2:` + port + `","server":"10.0.2.2:500",` + rest + "}\n"
	}
	const hybrid, fallback = `"post_quantum":true,"pq_offered":true,"key_exchanges":["X25519","ML-KEM-768"]`, `"post_quantum":false,"pq_offered":true,"key_exchanges":["X25519"]`
	const modest = `"post_quantum":false,"key_exchanges":["P-256"]`
	for name, c := range map[string]struct {
		sessions string
		want     Protection
		suspect  bool
		says     string
	}{
		"nothing":               {"", Unseen, false, "No key exchange"},
		"no answer":             {session("500", `"pq_offered":true`), Unseen, false, "No key exchange"},
		"a half-written line":   {session("500", hybrid) + `{"sch`, Hybrid, false, "X25519 + ML-KEM-768"},
		"rekeyed":               {session("500", hybrid) + session("4500", `"post_quantum":null`), Hybrid, false, "1 more"},
		"the weakest counts":    {session("500", fallback) + session("500", hybrid), Classical, true, "Of 2 key exchanges, 1"},
		"a fallback stays seen": {session("500", fallback) + session("500", modest), Classical, true, "chose X25519"},
		"nothing offered":       {session("500", modest), Classical, false, "nothing post-quantum"},
		"a prober's offer":      {session("500", hybrid) + session("40000", fallback), Hybrid, false, ""},
		"refused of late":       {session("500", hybrid) + session("500", `"refusal":"NO_PROPOSAL_CHOSEN"`), Hybrid, true, "refused the latest"},
		"refused":               {session("500", `"refusal":"NO_PROPOSAL_CHOSEN"`), Refused, true, "NO_PROPOSAL_CHOSEN"},
	} {
		folder := t.TempDir()
		if err := os.CopyFS(folder, os.DirFS("../../testdata/v1/result")); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(folder, "raw/wire/transit.jsonl"), []byte(c.sessions), 0o644); err != nil {
			t.Fatal(err)
		}
		dir, err := results.Open(folder)
		if err != nil {
			t.Fatal(err)
		}
		m, _, err := dir.Documents()
		if err != nil {
			t.Fatal(err)
		}
		links := Read(dir, m).Links
		if n2 := links[0]; n2.Protection != c.want || n2.Suspect != c.suspect || !strings.Contains(n2.Explanation, c.says) || n2.Packets != nil {
			t.Errorf("%s: %+v", name, n2)
		}
		if n3, sbi := links[1], links[3]; n3.Protection != Unseen || sbi.Protection != Hybrid || !strings.Contains(sbi.Explanation, "at least") {
			t.Errorf("%s: N3 is %+v, and without its signature %+v", name, n3, sbi)
		}
		_ = dir.Close()
	}
}
