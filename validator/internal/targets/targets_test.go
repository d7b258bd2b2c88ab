package targets

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
	"pq5g/internal/sheet"
	"pq5g/validator/internal/client"
)

var both = []string{"nrf.example:8000", "[fd00::2]:443"}

// spellings are files that all hold both.
var spellings = map[string]string{
	"a list":               "nrf.example:8000\n[fd00::2]:443",
	"comments and blanks":  "# the \"core, 5G; all\n\n  nrf.example:8000  # Bob's\n\t\n\t[fd00::2]:443\n#amf.example:1\n",
	"CRLF and a BOM":       "\ufeffnrf.example:8000\r\n\r\n[fd00::2]:443\r\n",
	"CR":                   "nrf.example:8000\r[fd00::2]:443\r",
	"files joined":         "\ufefftarget\nnrf.example:8000\n\ufeffhost,port\nfd00::2,443\n",
	"a header":             "name,Target,note\nNRF,nrf.example:8000,\"a, b\nc\"\n,,\nAMF,[fd00::2]:443,old.example:1\n",
	"semicolons":           "sep=;\nHost Name;Port;Load\nnrf.example;8000;0,5\n;;\n[fd00::2];443;1,5\n",
	"tabs":                 "\thost\tport\nNRF\tnrf.example\t8000\n\tfd00::2\t443\n",
	"quotes":               "\"# a comment, quoted\"\n\"nrf.example:8000\"\n \"[fd00::2]:443\"\n",
	"no header":            "NRF, nrf.example, 8000\nAMF, [fd00::2]:443, 12:30\n",
	"a title":              "Our core,\nas of May,\n\nhost,port\nnrf.example,8000\nfd00::2,443\n",
	"ports with fractions": "host,port\nnrf.example,8000.0\n[fd00::2]:443,\n",
	"a port given twice":   "address,port\nnrf.example:8000,8000\n[fd00::2]:443,443\n",
	"Windows-1252":         "target;site\nnrf.example:8000;Z\xfcrich\n[fd00::2]:443;K\xf6ln\n",
}

func TestSpellingsOfOneList(t *testing.T) {
	for name, text := range spellings {
		if got, err := Read("f", strings.NewReader(text)); err != nil || !slices.Equal(got, both) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(spellings["tabs"])
		if got, err := Read("f", strings.NewReader(text)); err != nil || !slices.Equal(got, both) {
			t.Errorf("UTF-16: %q, %v", got, err)
		}
	}
}

func TestURLsStayWhole(t *testing.T) {
	want := []string{"https://nrf.example/nnrf-nfm/v1#x", "http://[fd00::2]:8000"}
	if got, err := Read("f", strings.NewReader("URL\n"+strings.Join(want, "\n"))); err != nil || !slices.Equal(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "f: holds no target",
		"# nothing\ntarget\n":                 "f: holds no target",
		"a:1\r\n\r\n# c\r\nnrf.example\r\n":   `f:4: target "nrf.example": want host:port`,
		"a:1\n::1:443":                        "f:2: ",
		"a:1\nb:65536":                        "f:2: target \"b:65536\": the port must be",
		"a:1 b:2":                             "f:1: ",
		"a.example,1\nTotal,1":                `f:2: ["Total" "1"] may be a label and a number`,
		"a:1,b:2":                             `f:1: "a:1" and "b:2" could both be the target`,
		"host,ip,port\na,10.0.0.1,1":          `f:1: the columns "host" and "ip" could both hold`,
		"host,port,port\na,1,2":               `f:1: two columns are named "port"`,
		"host,port\na:1,2":                    `f:2: "a:1" means the port 1, but the column of ports says "2"`,
		"host,port\na,http":                   `f:2: the port "http" is no number`,
		"host,port\n10.0.0,1":                 `f:2: "10.0.0" is neither`,
		"note,target\n\"x\ny\",a:1\nlast,\n":  "f:4: column 2, which holds the targets, is empty",
		"a:1\n\"b:2\nc:3\n":                   "f:2: extraneous or missing \"",
		"PK\x03\x04\x00":                      "f: not text",
		strings.Repeat("x\n", 12):             "f:10: target \"x\": want host:port, [IPv6 address]:port or a URL\nf: and 2 more lines",
		strings.Repeat("\n", sheet.MaxSize+1): "f: larger than 16 MiB",
	} {
		if got, err := Read("f", strings.NewReader(text)); got != nil || fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %q and %v, want %s", text, got, err, want)
		}
	}
}

func TestAnErrorShowsNoPassword(t *testing.T) {
	for _, text := range []string{"https://me:secret@a", "NRF,https://me:secret@a", "url,port\nhttps://me:secret@a,443"} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, text string) {
		list, err := Read("f", strings.NewReader(text))
		if (err == nil) != (len(list) > 0) || err != nil && (fault.Of(err) != fault.BadInput || !strings.HasPrefix(err.Error(), "f:")) {
			t.Fatalf("%q, %v", list, err)
		}
		for _, target := range list {
			if _, err := client.ParseTarget(target); err != nil {
				t.Error(err)
			}
		}
	}))
}
