package per

import (
	"encoding/hex"
	"errors"
	"math"
	"testing"

	"pq5g/internal/fuzztest"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The contents are worked out from X.690 8.5.7.
func TestReal(t *testing.T) {
	for contents, want := range map[string]float64{"": 0, "800001": 1, "80fb05": 0.15625, "c00105": -10, "81fbce01": 5e-324, "80001fffffffffffff": 1<<53 - 1} {
		if got := hex.EncodeToString(realContents(want)); got != contents {
			t.Errorf("%v is written as %s, want %s", want, got, contents)
		}
		if got, err := parseReal(unhex(t, contents)); err != nil || got != want {
			t.Errorf("%s reads as %v, %v; want %v", contents, got, err, want)
		}
	}
	for contents, want := range map[string]float64{"900103": 24, "a40101": 32, "43": 0} { // bases 8 and 16, a scale, minus zero
		if got, err := parseReal(unhex(t, contents)); err != nil || got != want {
			t.Errorf("%s reads as %v, %v; want %v", contents, got, err, want)
		}
	}
	for _, contents := range []string{"80", "8001", "b00101", "0331"} {
		if got, err := parseReal(unhex(t, contents)); err == nil {
			t.Errorf("%s reads as %v", contents, got)
		}
	}
}

func TestExtensionAdditionsAreSkipped(t *testing.T) {
	var inside, after int
	// An extended SEQUENCE of 7, with the second of two additions present; then 9.
	err := Unmarshal(unhex(t, "8007"+"0280"+"02abcd"+"09"), func(c *Codec) {
		c.Sequence(func() { Int(c, &inside, 0, 255) })
		Int(c, &after, 0, 255)
	})
	if err != nil || inside != 7 || after != 9 {
		t.Errorf("got %d and %d, %v; want 7 and 9", inside, after, err)
	}
}

func TestValuesOutsideTheirType(t *testing.T) {
	for name, tc := range map[string]struct {
		data     string
		describe func(*Codec)
	}{
		"an index beyond the root":  {"60", func(c *Codec) { Choice(c, new(int), 3) }},
		"too wide for the Go type":  {"020100", func(c *Codec) { AnyInt(c, new(uint8)) }},
		"a bit string that is long": {"f0ffffffffff", func(c *Codec) { SizedBits(c, new(uint32), new(uint64), 22, 32) }},
		"a count without its items": {"3000", func(c *Codec) { List(c, new([]bool), 1, 65535, func(b *bool, c *Codec) { c.Bool(b) }) }},
	} {
		if err := Unmarshal(unhex(t, tc.data), tc.describe); err == nil {
			t.Errorf("%s is read", name)
		}
	}
	if err := Unmarshal([]byte{0x80, 1, 0}, func(c *Codec) { c.Only("the first", 1) }); !errors.Is(err, ErrUnsupported) {
		t.Errorf("an extension of a CHOICE gives %v", err)
	}
	if _, err := Marshal(func(c *Codec) { Bits(c, new(16), 4) }); err == nil {
		t.Error("16 is written in 4 bits")
	}
}

func FuzzReal(f *testing.F) {
	f.Add([]byte{0x80, 0xfb, 5})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, contents []byte) {
		v, err := parseReal(contents)
		if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
			return
		}
		if again, err := parseReal(realContents(v)); err != nil || again != v {
			t.Errorf("%v becomes %v, %v", v, again, err)
		}
	}))
}
