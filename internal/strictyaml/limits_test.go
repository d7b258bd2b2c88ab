package strictyaml

import (
	"fmt"
	"strings"
	"testing"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
	"pq5g/internal/testenv"
)

type cube struct {
	Text  string       `json:"text"`
	Cells [][][]string `json:"cells"`
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(format, "N", fmt.Sprint(i)))
	}
	return b.String()
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 1000) }
	laughs := "cells: &0 [[[lol]]]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("l%d: &%d [*%[1]d, *%[1]d, *%[1]d]\n", i, i+1)
	}
	for _, c := range [][2]string{
		{laughs, `f:2:1: unknown key "l0"`},
		{"cells: [&b [&a [" + many("x,") + "]," + many("*a,") + "]," + many("*b,") + "]", "aliases repeat too much"},
		{"text: &a " + many("long text ") + "\ncells: [[[" + many("*a,") + "]]]", "aliases repeat too much"},
		{"cells: &a [*a]", "want a single value"},
		{"cells: " + many("[[[[[[[["), "f:1:39: nested more than 32 deep"},
		{many("- - - - ") + "x", "nested more than 32 deep"},
		{many("? ? ? ? ") + "x", "nested more than 32 deep"},
		{"text: " + many("&a !t ") + "x", "nested more than 32 deep"},
		{many("long") + ": [" + many("x,x,x,") + "]", "f:1:1: a key of more than 200 bytes"},
		{numbered("kN: x\n", 10000), "more than 200 keys"},
	} {
		fuzztest.Within(t, len(c[0]), func() {
			if _, err := Decode("f", []byte(c[0]), new(cube)); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), c[1]) {
				t.Errorf("%.40q: got %.200v, want %s", c[0], err, c[1])
			}
		})
	}
}

// Whatever the parser nests or joins, it does so for some short text that is repeated.
func TestNoRepeatedTextCostsItsSquare(t *testing.T) {
	testenv.Full(t)
	pieces := []string{"", "[", "]", "{", ", ", "- ", "? ", ": ", "kN: ", "x ", "&a ", "*a ", "!t ", "\n", "\n ", "|\n", "#\n"}
	for _, a := range pieces {
		for _, b := range pieces[1:] {
			for _, c := range pieces[1:] {
				text := numbered(a+b+c, 3000)
				if fuzztest.Within(t, len(text), func() { _, _ = Decode("f", []byte(text), new(cube)) }); t.Failed() {
					t.Fatalf("%q", a+b+c)
				}
			}
		}
	}
}

func TestALongListMayShareItsValues(t *testing.T) {
	const key, n = "465b5ce8b199b49faa5f0a2ee238a6bc", 8000
	var list []link
	_, err := Decode("f", []byte("- proposal: &k "+key+"\n"+numbered("- proposal: *k\n  mtu: N\n", n)), &list)
	if err != nil || len(list) != 1+n || list[n] != (link{key, n - 1}) {
		t.Errorf("%d entries, %v", len(list), err)
	}
}
