package process

import (
	"slices"
	"testing"

	"pq5g/internal/fuzztest"
)

func TestStackCheck(t *testing.T) {
	for code, want := range map[string]int{
		"\x49\x3b\x66\x10\x76\x20\x55":                                     6,
		"\x4c\x8d\x64\x24\xd8\x4d\x3b\x66\x10\x0f\x86\x20\x00\x00\x00\x55": 15,
		"\x49\x3b\x66\x10\x76\x70\x55":                                     0, // it jumps out of the function
		"\x49\x3b\x66\x10\x76\x20\x90":                                     0,
		"\x49\x3b\x66\x10\x76":                                             0,
		"\x55\x48\x89\xe5":                                                 0,
	} {
		if got := stackCheck([]byte(code), 0x60); got != want {
			t.Errorf("%x: %d, want %d", code, got, want)
		}
	}
}

func TestReturnProbesAreRefusedWhereTheyKill(t *testing.T) {
	const free, filtered = "Name:\tx\nSeccomp:\t0\n", "Name:\tx\nSeccomp:\t2\n"
	const shadowed = free + "x86_Thread_features:\tshstk \n"
	for _, c := range []struct {
		release, status string
		refused         bool
	}{
		{"6.8.0", shadowed, true}, {"6.11.0", shadowed, false}, {"6.8.0", free + "x86_Thread_features:\t\n", false},
		{"6.12.5-amd64", filtered, true}, {"6.12.5-amd64", free, false}, {"6.8.0", filtered, false}, {"6.14.0", filtered, false}, {"7.12.0", filtered, false},
	} {
		if err := checkReturnProbes(c.release, c.status); (err != nil) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestLibraries(t *testing.T) {
	const maps = "00400000-00401000 r--p 00000000 08:01 7 /a b/libcrypto.so.3\n00401000-00402000 r-xp 00001000 08:01 7 /a b/libcrypto.so.3 (deleted)\n"
	if got := libraries(maps + "7f00-8f00 r-xp 00000000 00:00 0 [vdso]\n"); !slices.Equal(got, []library{{"libcrypto.so.3 (deleted)", "401000-402000"}}) {
		t.Errorf("libraries %q", got)
	}
}

func FuzzProgram(f *testing.F) {
	f.Add([]byte("\x49\x3b\x66\x10\x76\x20\x55"), uint64(3))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte, address uint64) {
		if at := stackCheck(data, address); at != 0 && data[at] != 0x55 {
			t.Fatalf("a probe at %d of %x", at, data)
		}
		if offsets := fieldOffsets([]segment{{address, data}}, "a", "b"); slices.ContainsFunc(offsets, func(o uint64) bool { return o >= 1<<16 }) {
			t.Fatalf("offsets %d", offsets)
		}
		libraries(string(data))
		operands(data, address)
	}))
}
