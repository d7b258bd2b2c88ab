package judge

import (
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

func TestNothingIsPlannedOfARealCoreButItsIssuer(t *testing.T) {
	p, m := recorded(t)
	p.Topology.Core = spec.Core{Kind: spec.FromImages, Profile: spec.Free5GC, Signature: "RSA-PSS"} // and the run found QORE's posture
	wantVerdict(t, validateVerdict(p, m), results.Passed, "8 full-pq")
	wantVerdict(t, benchVerdict(p, m), results.Passed, "handshakes completed")
	if v, docs := Wire(p, m, nil); v.Status != results.Passed || docs.Agreement.Functions.Total() != 0 || !strings.Contains(v.Details[0], "QORE-X25519MLKEM768") {
		t.Errorf("got %+v and %+v", v, docs.Agreement.Functions)
	}

	firstTarget(m).Evidence.Chain.Trusted = nil
	wantVerdict(t, validateVerdict(p, m), results.Failed, "does not verify")
	p.Topology.Core = spec.Core{Kind: spec.External}
	if v := validateVerdict(p, m); v.Status != results.Passed || !slices.Contains(v.Details, "no chain was verified, as there is no core.ca") {
		t.Errorf("got %+v", v)
	}
	m.Benches[0].Doc.Results = nil
	wantVerdict(t, benchVerdict(p, m), results.Failed, "no handshake")
}

func TestAQuirkIsExcusedOnlyWhereItIsKnown(t *testing.T) {
	p, m := recorded(t)
	call := m.Calls[0].Doc
	step := spec.Step{Script: spec.Script{Procedures: []nodeconfig.Procedure{"register", "session", "traffic", "idle", "guti-register"}}}
	for _, name := range step.Procedures {
		call.Phases = append(call.Phases, document.Phase{Procedure: string(name), OK: 2})
	}
	call.StaleKeys = 2
	p.Topology.Core = spec.Core{Kind: spec.External}
	wantVerdict(t, Call(p, step, m), results.Failed, "stale K_gNB")
	p.Topology.Core = spec.Core{Kind: spec.FromImages, Profile: spec.Free5GC}
	if v := Call(p, step, m); v.Status != results.Passed || !strings.Contains(v.Details[0], "known of free5GC, and seen 2 times") {
		t.Errorf("got %+v", v)
	}
	wantVerdict(t, callVerdict(p, m), results.Failed, "stale K_gNB") // in a call with no update
	call.PagedPacketsLost = 1                                        // which our UPF never loses
	wantVerdict(t, Call(p, step, m), results.Failed, "1 packets were lost")
}
