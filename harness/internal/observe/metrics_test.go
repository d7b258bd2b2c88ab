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

func ofCall(call document.Call) []Metric {
	return Metrics(&results.Measured{Calls: []results.From[document.Call]{{Step: "call", Doc: &call}}}, false)
}

func TestChurnsRateIsThatOfItsReturns(t *testing.T) {
	got := ofCall(document.Call{Returns: 600, Phases: []document.Phase{
		{Procedure: "register", PerSecond: 7}, {Procedure: "churn", Seconds: 40, PerSecond: 1}, {Procedure: "hold", Seconds: 5, PerSecond: 8}, {Procedure: "churn", Seconds: 20, PerSecond: 2},
	}})
	want := []Metric{{Key: Key{Step: "call", Name: "register_per_second"}, Samples: []float64{7}}, {Key: Key{Step: "call", Name: "churn_per_second"}, Samples: []float64{10}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestThinnedLoopsHaveNoExtremes(t *testing.T) {
	run := func(stride int) Run {
		return Run{Metrics: ofCall(document.Call{E2: &document.E2{LoopStride: stride, Loops: []document.E2Loop{{MS: 3}}}})}
	}
	if d := (Condition{Runs: []Run{run(1), run(1)}}).Metrics()[0].Describe(); d.Max == nil || *d.Max != 3 {
		t.Errorf("of all loops: %+v", d)
	}
	if d := (Condition{Runs: []Run{run(2), run(1)}}).Metrics()[0].Describe(); d.Max != nil || d.Min != nil || *d.Median != 3 {
		t.Errorf("of thinned ones: %+v", d)
	}
}
