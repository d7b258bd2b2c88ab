package strictyaml

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
)

type link struct {
	Proposal string `json:"proposal"`
	MTU      int    `json:"mtu"`
}

type sample struct {
	SD     string     `json:"sd"`
	Scheme string     `json:"scheme"`
	SST    uint8      `json:"sst"`
	PPK    bool       `json:"ppk"`
	Addr   netip.Addr `json:"addr"`
	Groups []string   `json:"groups"`
	N2     link       `json:"n2"`
	N3     *link      `json:"n3"`
}

const good = `# comment
sd: 010203
scheme: null
sst: 010
ppk: Yes
addr: 10.0.0.1
groups: [a, "b"]
n2: &l
  proposal: x
n3: *l
`

func TestEverySavedFormReadsAlike(t *testing.T) {
	want := sample{"010203", "null", 10, true, netip.MustParseAddr("10.0.0.1"), []string{"a", "b"}, link{"x", 1500}, &link{"x", 0}}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":              good,
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"),
		"UTF-16":             utf16,
		"tabs around values": strings.NewReplacer(": ", ":\t", "010\n", "010\t# ten\n", ", ", ",\t").Replace(good),
		"markers":            "---\n" + good + "...\n",
		"Latin-1 comment":    "# caf\xe9\n" + good,
		"no-break spaces":    strings.ReplaceAll(good, " ", "\u00a0"),
	} {
		got := sample{N2: link{MTU: 1500}}
		if _, err := Decode("f", []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"n2:\n  propsal: x":             `f:2:3: unknown key "propsal"; did you mean "proposal"?`,
		"n2:\n  colour: x":              `f:2:3: unknown key "colour"; known: proposal, mtu`,
		"n2:\n  mtu: 1,500":             `f:2:8: n2.mtu: want a whole number, not "1,500"`,
		"n2:\n  mtu:":                   `n2.mtu: want a whole number, not ""`,
		"sst: 256":                      `f:1:6: sst: want a whole number from 0 to 255`,
		"sd: 1\nsd: 2":                  `f:2:1: mapping key "sd" already defined`,
		"groups: a":                     `f:1:9: groups: want a list`,
		"sd: [a]":                       `f:1:5: sd: want a single value`,
		"n2:\n\tmtu: 1":                 `f:2:1: found character tab`,
		"n2:\n  mtu: 1\t500":            `n2.mtu: a tab within the value`,
		"n2: &l {mtu: 1}\nn3: {<<: *l}": `f:2:6: n3: merging with << is not read`,
		"SD: 1":                         `f:1:1: unknown key "SD"; did you mean "sd"?`,
		"Our lab\nsd: 1":                `f:1:1: `,
		"s\x00d\x00:\x00":               `f:1:1: not UTF-8`,
		"sd: 1\n---\nsst: 1":            `a second YAML document`,
		"n3: *nothing":                  `f:1:5: n3: no anchor`,
		"# only a comment\n":            `f:1:1: the file is empty`,
		"sst: 1\nsd: caf\xe9 ":          `f:2:1: not UTF-8`,
	} {
		_, err := Decode("f", []byte(text), new(sample))
		if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestSet(t *testing.T) {
	var s sample
	src, err := Decode("f", []byte(good), &s)
	if err != nil {
		t.Fatal(err)
	}
	for _, set := range []string{"n3.mtu=1280", "groups=c,d", "sd="} {
		if err := Set(src, set, &s); err != nil {
			t.Fatal(err)
		}
	}
	if *s.N3 != (link{"x", 1280}) || strings.Join(s.Groups, "|") != "c|d" || s.SD != "" {
		t.Errorf("got %+v", s)
	}
	for path, want := range map[string]string{"n3.mtu": "--set n3.mtu=1280: n3.mtu: bad", "n2.mtu": "f:8:1: n2.mtu: bad"} {
		if got := src.Errorf(path, "bad").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, set := range []string{"n2.mut=1", "sd.x=1", "sst", "sst=x"} {
		if err := Set(src, set, &s); fault.Of(err) != fault.BadInput {
			t.Errorf("%s: got %v", set, err)
		}
	}
}

func TestFractions(t *testing.T) {
	var got struct {
		Rate float64 `json:"rate"`
	}
	if _, err := Decode("f", []byte("rate: 0.25"), &got); err != nil || got.Rate != 0.25 {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"0,25", "5ms", "1%", "NaN", "inf"} {
		if _, err := Decode("f", []byte("rate: "+text), &got); err == nil || !strings.Contains(err.Error(), "f:1:7: rate: want a number") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(good))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		if _, err := Decode("f", data, new(sample)); err != nil && fault.Of(err) != fault.BadInput {
			t.Errorf("%v is not bad input", err)
		}
	}))
}

func TestTextKeepsItsTab(t *testing.T) {
	var got struct {
		Text string   `json:"text"`
		List []string `json:"list"`
	}
	if _, err := Decode("f", []byte("text: Lab 1 \tbase # note\nlist: [a\tb, c]\n"), &got); err != nil || got.Text != "Lab 1 \tbase" || got.List[0] != "a\tb" {
		t.Errorf("%q, %v", got, err)
	}
}
