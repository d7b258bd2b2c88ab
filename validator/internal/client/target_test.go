package client

import (
	"strings"
	"testing"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
)

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]Target{
		"udm:8000":                    {"udm", 8000},
		"[::1]:443":                   {"::1", 443},
		"[fe80::1%eth0]:1":            {"fe80::1%eth0", 1},
		"https://udm.test/nudm?x=1":   {"udm.test", 443},
		"HTTPS://[fd00::2]:8000/":     {"fd00::2", 8000},
		"http://coran-udm-service":    {"coran-udm-service", 80},
		"https://[fe80::1%25eth0]:80": {"fe80::1%eth0", 80},
	} {
		if got, err := ParseTarget(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "udm", ":443", "udm:", "udm:0", "udm:65536", "udm:https", "udm:-1", "::1", "::1:443", "[::1]", "a b:1", "é:1", ".:1",
		"udm:1/path", "ftp://udm", "https://", "https://::1", "https://user:secret@udm", strings.Repeat("a", 300) + ":1",
	} {
		if got, err := ParseTarget(text); fault.Of(err) != fault.BadInput || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"udm:8000", "[fe80::1%eth0]:1", "https://[fd00::2]/x"} {
		f.Add(seed)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err != nil {
			return
		}
		if again, err := ParseTarget(target.String()); again != target {
			t.Errorf("%q gave %q, and that %q, %v", text, target, again, err)
		}
	}))
}
