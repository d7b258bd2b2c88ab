package classroom

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

func assign(t *testing.T, name string, seed uint64) *Assignment {
	t.Helper()
	a, err := Assign(name, seed, "")
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestFaultsDifferWithinAClass(t *testing.T) {
	for _, e := range exercises() {
		faults := map[string]bool{}
		for seed := range uint64(30) {
			faults[assign(t, e.name, 1000+seed).Answer.Fault] = true
		}
		if least := map[bool]int{true: 3, false: 8}[e.name == "sctp-checksum"]; len(faults) < least {
			t.Errorf("%s: thirty students get only %v", e.name, faults)
		}
		if !reflect.DeepEqual(assign(t, e.name, 7).Plan, assign(t, e.name, 7).Plan) {
			t.Errorf("%s: one seed gives two labs", e.name)
		}
	}
}

// The file is frozen, since instructors keep hand-ins. A new exercise adds lines to it.
func TestSeedsKeepTheirFaults(t *testing.T) {
	var got strings.Builder
	for _, e := range exercises() {
		for seed := range uint64(3) {
			fmt.Fprintln(&got, e.name, seed, assign(t, e.name, seed).Answer.Fault)
		}
	}
	want, _ := os.ReadFile("testdata/faults.txt")
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("%s\nnow:\n%s", diff, &got)
	}
}

func TestOnlyTheNewestConnectionCounts(t *testing.T) {
	p := assign(t, "downgrade", 1).Plan
	session := func(f plan.Function, group string) document.Session {
		return document.Session{Client: f.Listen.String(), Server: p.Function("nrf").Listen.String(), Group: group}
	}
	var sound []document.Session
	for _, f := range p.Functions[1:] {
		sound = append(sound, session(f, hybrid))
	}
	classical := []document.Session{session(p.Function("udm"), "X25519")}
	for name, c := range map[string]struct {
		sessions []document.Session
		want     results.Status
	}{
		"repaired":   {slices.Concat(classical, sound), results.Passed},
		"broken":     {slices.Concat(sound, classical), results.Failed},
		"never seen": {sound[1:], results.Failed},
	} {
		if got := newestConnections(p, c.sessions); got.Status != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
