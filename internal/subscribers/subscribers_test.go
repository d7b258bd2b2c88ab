package subscribers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
	"pq5g/internal/nodeconfig"
)

// The keys are test set 1 of TS 35.208.
const (
	k   = "465b5ce8b199b49faa5f0a2ee238a6bc"
	op  = "cdc202d5123e20f62b6d676ac72cb318"
	opc = "cd63cb71954a9f4e48a5994e37a02baf"
)

var expand = strings.NewReplacer("$K", k, "$OPC", opc, "$OP", op, "$I", "001010000000001").Replace

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []nodeconfig.Subscriber{{SUPI: "imsi-001010000000001", K: k, OPc: opc}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(expand("IMSI\tKi\tOP\r\n$I\t$K\t$OP\r\n"))
	for _, c := range []struct {
		name, text string
		keys       Keys
	}{
		{name: "a.csv", text: "supi,k,opc,sqn\nimsi-$I,$K,$OPC,\n"},
		{name: "a.csv", text: "supi,type,k,opc\n$I,IMSI,$K,$OPC\n"},
		{name: "a.txt", text: utf16},
		{name: "a.csv", text: "\ufeffTest SIMs, 2026;;;\r\n;;;\r\nName;OPc (hex);Key;IMSI\r\nAnn;0x$OPC;465B5CE8 B199B49F AA5F0A2E E238A6BC;'$I\r\n;;;\r\n"},
		{name: "a.csv", text: "imsi,k,op,opc\n$I,$K,$OP,$OPC"},
		{name: "a.csv", text: "imsi\n$I\n", keys: Keys{K: k, OP: op}},
		{name: "a.csv", text: "imsi,k,opc\n$I,$K,$K\n", keys: Keys{OP: op}},
		{name: "a.yaml", text: "- {imsi: $I, key: $K, op: $OP}"},
		{name: "A.YML", text: "subscribers:\n  - supi: imsi-$I\n    k: $K\n    opc: $OPC\n"},
		{name: "a.json", text: `[{"supi": "imsi-$I", "k": "$K", "opc": "$OPC"}]`},
	} {
		if got, err := parse(c.name, []byte(expand(c.text)), c.keys); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %v, %v", c.text, got, err)
		}
	}
}

func TestErrorsNameTheCauseAndNoKey(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.csv", "imsi,k,opc\n1010000000001,$K,$OPC", "a.csv:2: the IMSI 1010000000001 has only 13 digits: write imsi-001010000000001 if"},
		{"a.csv", "imsi;k;opc\n2,08E+14;$K;$OPC", "a.csv:2: the IMSI 2,08E+14 has been rounded"},
		{"a.csv", "imsi,k,opc\n$I,1.23457E+31,$OPC", "k has been rounded"},
		{"a.csv", "imsi,k,opc\n$I,$K,11111111111111100000000000000000", "a.csv:2: a key has 15 digits and then zeros"},
		{"a.csv", "imsi,k,opc,sqn\n$I,$K,$OPC,23", "sqn has 2 hex digits: want 12. If a spreadsheet"},
		{"a.csv", "imsi,k,opc\n$K,$I,$OPC", "supi has 32 characters"},
		{"a.csv", "imsi,k,opc\n$I,$K0,$OPC", "k has 33 hex digits"},
		{"a.csv", "imsi,k,opc\n$I,$K,$OPCg", "opc is not hex"},
		{"a.csv", "imsi,k,opc\n$I,$K", "opc or op is missing"},
		{"a.csv", "imsi,k,opc\n# spare\n#N/A,$K,$OPC", `a.csv:3: supi is "#N/A"`},
		{"a.csv", "imsi,k,opc\n2.08930000000003E+14,$K,$OPC\n208930000000003.0,$K,$OPC", "a.csv:3: imsi-208930000000003 is listed twice"},
		{"a.csv", "imsi,k,opc\n,$K,$OPC", "supi is missing"},
		{"a.csv", "imsi,k,opc,op\n$I,$K,$OPC,$OPC", "opc is not what k and op give"},
		{"a.csv", "imsi,k,op,opType\n$I,$K,$OPC,OPC", `a.csv:1: the column "opType"`},
		{"a.csv", "imsi,k,key,opc\n", `"k" and "key" mean the same`},
		{"a.csv", "imsi,k,opc\n$I,$K,$OPC\nimsi-$I,$K,$OPC", "a.csv:3: imsi-001010000000001 is listed twice"},
		{"a.csv", "$I,$K,$OPC\nimsi,k,opc\n", "a.csv:1: a subscriber before any header"},
		{"a", "- supi: x", "no row names a column supi"},
		{"a.csv", "imsi,k,opc\n", "holds no subscriber"},
		{"a.csv", "imsi\n" + strings.Repeat("x\n", 9), "and 4 more subscribers"},
		{"a.xlsx", "PK\x03\x04\x00", "save it as CSV"},
		{"a.yaml", "- {imsi: $I, k: $K, opx: $OPC}", `a.yaml:1:64: unknown key "opx"`},
		{"a.yaml", "subscribers:\n- {imsi: $I, opc: $OPC}", "a.yaml:2:3: subscribers.0: k is missing"},
		{"a.yaml", "- {imsi: $I, k: $K, key: $K}", "keep one of"},
	} {
		_, err := parse(c.name, []byte(expand(c.text)), Keys{})
		text := fmt.Sprint(err)
		if fault.Of(err) != fault.BadInput || !strings.Contains(text, c.want) || strings.Contains(text, k[:8]) || strings.Contains(text, opc[:8]) {
			t.Errorf("%q: got %s, want %s", c.text, text, c.want)
		}
	}
}

func TestRange(t *testing.T) {
	list, err := Range("001010000000099", 2, Keys{K: k, OP: op, SQN: "000000000020"})
	if want := (nodeconfig.Subscriber{SUPI: "imsi-001010000000100", K: k, OPc: opc, SQN: "000000000020"}); err != nil || len(list) != 2 || list[1] != want {
		t.Errorf("%v, %v", list, err)
	}
	for first, count := range map[string]int{"999999999999999": 2, "001010000000001": 0, "001010000000002": MaxRange + 1} {
		if _, err := Range(first, count, Keys{K: k, OPc: opc}); fault.Of(err) != fault.BadInput {
			t.Errorf("%d from %s: %v", count, first, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(expand("title\nimsi;k;op\n$I;$K;$OP\n"))
	f.Add(expand("- {imsi: $I, k: $K, opc: $OPC}"))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, text string) {
		for _, name := range []string{"a.csv", "a.yaml"} {
			list, err := parse(name, []byte(text), Keys{})
			if err != nil && fault.Of(err) != fault.BadInput || err == nil && len(list) == 0 {
				t.Fatal(list, err)
			}
			if again := slices.Clone(list); Rekey(again, Keys{}) != nil || !slices.Equal(again, list) {
				t.Fatalf("%v is not clean", list)
			}
		}
	}))
}
