package judge

import (
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// Call wants every UE of the step through every procedure, with all its full-size packets back unless N3 loses some on purpose.
func Call(p *plan.Plan, s spec.Step, m *results.Measured) results.Verdict {
	var v verdict
	if len(m.Calls) == 0 {
		v.failf("the gNB gave no result")
		return v.result("no result")
	}
	call, load := m.Calls[0].Doc, p.Topology.Load(s)
	if call.Error != "" {
		v.failf("gnb: %s", call.Error)
	}
	got := v.ues(call)
	want := wantedOf(p, load)
	lossy := p.Link("n3").LossPercent > 0
	if got.registered != want.registered || got.sessions != want.sessions || got.sent < want.sent || !lossy && got.returned != got.sent {
		v.failf("wanted %d registrations, %d sessions and %d packets back", want.registered, want.sessions, max(want.sent, got.sent))
	}
	v.lapses(p, load, call)
	v.rekeys(p, s, m)
	if call.PacketSize != p.UEMTU && (want.sent > 0 || p.Topology.Core.Kind != spec.External) {
		v.failf("the packets had %d bytes, not the full %d", call.PacketSize, p.UEMTU)
	}
	v.phases(call, load)
	v.oddities(call)
	text := fmt.Sprintf("%d of %d UEs registered, %d sessions", got.registered, load.UEs, got.sessions)
	if want.sent > 0 {
		text += fmt.Sprintf(", %d of %d packets of %d bytes back", got.returned, max(want.sent, got.sent), call.PacketSize)
	}
	if load.Times(nodeconfig.Churn) > 0 {
		if text += fmt.Sprintf(", %d returns in churn", call.Returns); call.Returns == 0 {
			v.failf("no UE left and came back during churn")
		}
	}
	if p.Topology.E2.Enabled {
		text += "; " + v.e2(p.Topology.E2, load.GNBs, call.E2)
	}
	return v.result("%s", text)
}

// rekeys wants each to succeed. Where they repeat, it counts them in place of listing them.
func (v *verdict) rekeys(p *plan.Plan, s spec.Step, m *results.Measured) {
	known, done := len(v.details), map[string]int{}
	for _, from := range m.Rekeys {
		for _, r := range from.Doc.Rekeys {
			if v.rekey(r) {
				done[r.Tunnel]++
			}
		}
	}
	if s.RekeySeconds == 0 {
		return
	}
	v.details = v.details[:known]
	for _, l := range p.Links {
		if !l.IPsec {
			continue
		}
		if v.details = append(v.details, fmt.Sprintf("%s: rekeyed %d times", l.Name, done[l.Name])); done[l.Name] == 0 {
			v.failf("%s: the tunnel was never rekeyed", l.Name)
		}
	}
}

// lapses fails the step for what the gNB made up for and a real one would not, unless it is a known quirk of this core.
func (v *verdict) lapses(p *plan.Plan, load spec.Load, call *document.Call) {
	core := p.Topology.Core
	free5GC := core.Kind == spec.FromImages && core.Profile == spec.Free5GC
	ownUPF := free5GC && core.Images.UPF != ""
	// unexplained returns n, unless the core is known for it.
	unexplained := func(n int, known bool, quirk string) int {
		if n == 0 || !known {
			return n
		}
		v.details = append(v.details, fmt.Sprintf("known of free5GC, and seen %d times: %s", n, quirk))
		return 0
	}
	unexplained(call.WrongStream, free5GC, "its AMF sends everything on SCTP stream 0")
	if n := unexplained(call.StaleKeys, free5GC && load.Times(nodeconfig.GUTIRegister) > 0,
		"in a registration update its AMF gives a stale K_gNB, which a real UE would refuse"); n > 0 {
		v.failf("%d connections got a stale K_gNB, which a real UE would refuse", n)
	}
	if p.Link("n3").LossPercent > 0 {
		return
	}
	lost := call.PagingRetries + unexplained(call.PagedPacketsLost, ownUPF, "its UPF never sends a packet that it buffered") +
		unexplained(call.EarlyPackets, free5GC && load.Times(nodeconfig.Reset) > 0 || ownUPF && load.Times(nodeconfig.Paging) > 0,
			"the first packet on a new tunnel is lost after an NG Reset, and with its UPF after paging")
	if lost > 0 {
		v.failf("%d packets were lost on a new tunnel or for an idle UE, and had to be sent again", lost)
	}
}

// totals are over all UEs. A UE that registers twice, or opens a session again, counts once.
type totals struct{ registered, sessions, sent, returned int }

func wantedOf(p *plan.Plan, load spec.Load) (t totals) {
	t.registered = load.UEs * min(1, load.Times(nodeconfig.Register))
	t.sessions = load.UEs * min(1, load.Times(nodeconfig.Session)) * (1 + len(p.Topology.Network.Slices))
	t.sent = t.sessions * load.Times(nodeconfig.Traffic) * p.Topology.UEs.Packets
	return t
}

func (v *verdict) ues(call *document.Call) (t totals) {
	type failure struct{ leg, cause string }
	var order []failure
	counts, examples := map[failure]int{}, map[failure]string{}
	for _, ue := range call.UEs {
		has := func(name string) bool {
			return slices.ContainsFunc(ue.Legs, func(l document.Leg) bool { return l.Name == name })
		}
		if has(document.LegRegistration) {
			t.registered++
		}
		if has(document.LegSession) {
			t.sessions += max(1, len(ue.Sessions))
		}
		t.sent, t.returned = t.sent+ue.PacketsSent, t.returned+ue.PacketsReturned
		if f := (failure{ue.FailedLeg, ue.Cause}); ue.Error != "" {
			if counts[f]++; counts[f] == 1 {
				order, examples[f] = append(order, f), ue.Error
			}
		}
	}
	slices.SortStableFunc(order, func(a, b failure) int { return counts[b] - counts[a] })
	for _, f := range order[:min(len(order), 5)] {
		v.failf("%d UEs failed in %s: %s", counts[f], f.leg, examples[f])
	}
	return t
}

// phases holds the gNB's own count of each procedure against the step's list. A plain call is told by its totals.
func (v *verdict) phases(call *document.Call, load spec.Load) {
	if slices.Equal(load.Procedures, nodeconfig.DefaultProcedures()) {
		return
	}
	var done []string
	for i, procedure := range load.Procedures {
		if i >= len(call.Phases) || call.Phases[i].Procedure != string(procedure) {
			v.failf("the procedure %s was not run", procedure)
			break
		}
		if ok := call.Phases[i].OK; ok != load.UEs {
			v.failf("%d of %d UEs completed the procedure %s", ok, load.UEs, procedure)
			break
		}
		done = append(done, string(procedure))
	}
	if len(done) > 0 {
		v.details = append(v.details, "every UE completed: "+strings.Join(done, ", "))
	}
}

// oddities lists what the gNB overcame, since each lengthens a leg or tells of a fault in the core.
func (v *verdict) oddities(call *document.Call) {
	resynchronised := 0
	for _, ue := range call.UEs {
		resynchronised += ue.Resynchronisations
	}
	var seen []string
	for _, count := range []struct {
		n    int
		what string
	}{
		{resynchronised, "resynchronisations"}, {call.Retransmissions, "NAS retransmissions"}, {call.Reconnections, "reconnections"},
		{call.PagedPacketsLost + call.PagingRetries, "packets lost in paging"},
		{call.ErrorIndications, "Error Indications sent"}, {call.WrongPPID, "messages with a wrong PPID"}, {call.WrongStream, "messages on a wrong stream"},
	} {
		if count.n > 0 {
			seen = append(seen, fmt.Sprintf("%s: %d", count.what, count.n))
		}
	}
	if len(seen) > 0 {
		v.details = append(v.details, strings.Join(seen, "; "))
	}
}

// e2 wants each gNB subscribed to, with its indications sent and, under control, each answered and acknowledged.
func (v *verdict) e2(want spec.E2, gnbs int, got *document.E2) string {
	if got == nil {
		v.failf("the gNB gave no result for E2")
		return "E2: no result"
	}
	if len(got.Nodes) != gnbs {
		v.failf("E2: %d of %d gNBs reached the RIC", len(got.Nodes), gnbs)
	}
	for _, n := range got.Nodes {
		switch {
		case n.Indications < want.Indications:
			v.failf("E2: %s sent %d of %d indications", n.Node, n.Indications, want.Indications)
		case n.Failures > 0 || n.ErrorIndications > 0:
			v.failf("E2: %s had %d failures and %d Error Indications: %s", n.Node, n.Failures, n.ErrorIndications, n.Error)
		case want.Control && (n.Unanswered > 0 || n.Controls == 0 || n.Acknowledgements != n.Controls):
			v.failf("E2: %s sent %d indications, got %d controls and acknowledged %d", n.Node, n.Indications, n.Controls, n.Acknowledgements)
		}
	}
	return fmt.Sprintf("E2: %d indications, %d controls acknowledged", got.Indications, got.Acknowledgements)
}
