package fuzztest

import "testing"

type witness struct {
	testing.TB
	failed bool
}

func (w *witness) Errorf(string, ...any) { w.failed = true }

var kept []byte

func TestBelievingALengthFails(t *testing.T) {
	parse := Bounded(func(_ testing.TB, _ []byte, length int) { kept = make([]byte, length) })
	for _, c := range []struct {
		input, length int
		fails         bool
	}{{4, 1 << 16, false}, {4, 1<<24 - 1, true}, {1 << 20, 1<<24 - 1, false}} {
		w := &witness{TB: t}
		parse(w, make([]byte, c.input), c.length)
		if w.failed != c.fails {
			t.Errorf("%d bytes for an input of %d: failed is %v", len(kept), c.input, w.failed)
		}
	}
}
