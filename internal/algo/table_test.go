package algo

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
)

func TestOverrides(t *testing.T) {
	table := must(NewTable([]string{"hqc1=0x0200", " ml-kem-512 = 0XFE33", "falcon512=65000", "QORE-MLKEM768=0x0201"}))
	if table.GroupByID(0x0200).Name != "HQC-128" || table.GroupByID(0xFE33).Name != "MLKEM512" || table.GroupByID(0x0201).Name != "MLKEM768" ||
		table.SignatureByID(65000) != must(table.SignatureByName("Falcon-512")) || table.SignatureByID(0xFED7) != nil {
		t.Error("an override was lost")
	}
	if GroupByID(0x0200).Name != "MLKEM512" || SignatureByID(0xFED7) == nil {
		t.Error("an override changed the shipped table")
	}
	for given, want := range map[string]string{
		"HQC-128": "want NAME=CODE", "HQC-128=": "want NAME=CODE", "HQC-128=FE30": "want NAME=CODE", "HQC-128=0201": "want NAME=CODE",
		"HQC-128=0x10000": "want NAME=CODE", "HQC-128=0": "want NAME=CODE", "HQC-128=-1": "want NAME=CODE",
		"Frodo=1":                       `is named "Frodo"`,
		"HQC-128=0x11EC":                "X25519MLKEM768 and HQC-128 would both have the code point 0x11EC",
		"Falcon-512=0x0905":             "ML-DSA-65 and Falcon-512",
		"Falcon-512=0x0401":             "RSA PKCS #1 and Falcon-512",
		"TLS_AES_128_CCM_SHA256=0x1301": "cipher suites",
	} {
		if _, err := NewTable([]string{given}); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestOverridesRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, g := range Groups() {
		id := uint16(0x7000 + random.IntN(0x1000))
		for _, format := range []string{"%s=%#x", "%s=%d"} {
			if got := must(must(NewTable([]string{fmt.Sprintf(format, g, id)})).GroupByName(g.Name)); got.ID != id || got.Name != g.Name {
				t.Errorf("%s=%#x gave %+v", g, id, got)
			}
		}
	}
}

func FuzzOverride(f *testing.F) {
	f.Add("HQC-128=0xFE30")
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, text string) {
		table, err := NewTable([]string{text})
		if err != nil {
			return
		}
		for _, g := range table.Groups() {
			if g.Dialect == Standard && table.GroupByID(g.ID) != g {
				t.Errorf("%q hides %s", text, g)
			}
		}
	}))
}
