package fleet

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// MergeCalls joins the documents of at least one gNB's run. It has no figure for memory, which is a process's own.
func MergeCalls(parts []document.Call, fleet *document.Fleet) document.Call {
	all := document.Call{Schema: document.CallSchema, PacketSize: parts[0].PacketSize, Procedures: parts[0].Procedures, Fleet: fleet}
	var backends []string
	for _, part := range parts {
		all.NGSetupMS, all.Error = cmp.Or(all.NGSetupMS, part.NGSetupMS), cmp.Or(all.Error, part.Error)
		all.UEs, all.OfferedRate = append(all.UEs, part.UEs...), all.OfferedRate+part.OfferedRate
		if part.SCTP != "" && !slices.Contains(backends, part.SCTP) {
			backends = append(backends, part.SCTP)
		}
		theirs := counters(&part)
		for i, counter := range counters(&all) {
			*counter += *theirs[i]
		}
		all.Failures, all.Phases = addFailures(all.Failures, part.Failures), addPhases(all.Phases, part.Phases)
	}
	all.SCTP, all.OfferedRate = strings.Join(backends, ","), math.Round(all.OfferedRate*1e6)/1e6
	for i := range min(len(all.Phases), len(fleet.Stages)) {
		rate := all.OfferedRate
		if !nodeconfig.Procedure(all.Phases[i].Procedure).Paced() {
			rate = 0
		}
		all.Phases[i].Time(duration(fleet.Stages[i].Seconds), rate)
	}
	if len(all.Phases) > 0 {
		all.AchievedRate = all.Phases[0].PerSecond
	}
	slices.SortStableFunc(all.Failures, func(a, b document.CallFailure) int { return cmp.Compare(b.Count, a.Count) })
	return all
}

func counters(c *document.Call) []*int {
	return []*int{
		&c.Concurrency, &c.GNBs, &c.Retransmissions, &c.Reconnections, &c.Returns, &c.EndMarkers, &c.Pagings, &c.EarlyPackets,
		&c.PagedPacketsLost, &c.PagingRetries, &c.StaleKeys, &c.WrongPPID, &c.WrongStream, &c.ErrorIndications,
	}
}

func addFailures(all, more []document.CallFailure) []document.CallFailure {
	for _, f := range more {
		if i := slices.IndexFunc(all, func(g document.CallFailure) bool { return g.Leg == f.Leg && g.Cause == f.Cause }); i >= 0 {
			all[i].Count += f.Count
		} else {
			all = append(all, f)
		}
	}
	return all
}

// addPhases goes by position: all shards have one list of procedures, of which one that ended early has the start.
func addPhases(all, more []document.Phase) []document.Phase {
	for i, p := range more {
		if i == len(all) {
			all = append(all, document.Phase{Procedure: p.Procedure})
		}
		sum := &all[i]
		sum.OK, sum.Failed, sum.Registered, sum.Sessions = sum.OK+p.OK, sum.Failed+p.Failed, sum.Registered+p.Registered, sum.Sessions+p.Sessions
	}
	return all
}
