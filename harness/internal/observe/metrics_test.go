package observe

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

func TestOneFailedNGSetupFailsEveryRegistration(t *testing.T) {
	ue := document.UE{FailedLeg: document.LegNGSetup}
	m := &results.Measured{Calls: []results.From[document.Call]{{Step: "call", Doc: &document.Call{UEs: []document.UE{ue, ue, ue}}}}}
	want := []Metric{{Key: Key{Step: "call", Name: "ng-setup_ms"}, Failed: 1}, {Key: Key{Step: "call", Name: "registration_ms"}, Failed: 3}}
	if diff := cmp.Diff(want, Metrics(m, false)); diff != "" {
		t.Error(diff)
	}
}
