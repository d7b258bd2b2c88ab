package gnb

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

func newDocument(c nodeconfig.GNB) document.Call {
	doc := document.Call{Schema: document.CallSchema, PacketSize: c.PacketSize, GNBs: c.Count, OfferedRate: c.Rate}
	for _, p := range c.Procedures {
		doc.Procedures = append(doc.Procedures, string(p))
	}
	debug.FreeOSMemory() // or the UEs would grow unseen into what reading the file has left
	heap, rss := memory()
	doc.Memory = &document.CallMemory{BaseHeap: heap, PeakHeap: heap, BaseRSS: rss, PeakRSS: rss}
	return doc
}

// memory collects the garbage, so it belongs between phases.
func memory() (heap, rss uint64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	var size, pages uint64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &pages)
	}
	return stats.HeapAlloc + stats.StackInuse, pages * uint64(os.Getpagesize())
}

func (g *GNB) measureMemory() {
	heap, rss := memory()
	m := g.doc.Memory
	m.PeakHeap, m.PeakRSS = max(m.PeakHeap, heap), max(m.PeakRSS, rss)
}

// report completes the document of a run that has stopped, and judges it.
func (g *GNB) report(ended error) (document.Call, error) {
	doc := g.doc
	var failed []document.UE
	for _, c := range g.calls {
		if doc.NGSetupMS == nil {
			c.ue.Begin(document.LegNGSetup, time.Time{})
			c.ue.Fail(notStarted(ended))
		}
		if c.ue.Result.FailedLeg != "" {
			failed = append(failed, c.ue.Result)
		}
		doc.UEs = append(doc.UEs, c.ue.Result)
		doc.Retransmissions += c.ue.Retransmissions
		doc.StaleKeys += c.ue.StaleKeys
	}
	if len(doc.Phases) > 0 {
		doc.AchievedRate = doc.Phases[0].PerSecond
	}
	if doc.StaleKeys > 0 {
		g.log.Warn("the AMF gave a K_gNB again for a new connection, which a real UE would refuse", "times", doc.StaleKeys)
	}
	doc.Failures = countFailures(failed)
	switch {
	case len(failed) == 0:
		return doc, nil
	case ended != nil:
		doc.Error = ended.Error()
		return doc, ended
	}
	u := failed[0]
	return doc, fault.Failedf("%d of %d UEs failed; the first is %s, in %s: %s", len(failed), len(doc.UEs), u.SUPI, u.FailedLeg, u.Error)
}

func countFailures(failed []document.UE) (counts []document.CallFailure) {
	for _, u := range failed {
		i := slices.IndexFunc(counts, func(f document.CallFailure) bool { return f.Leg == u.FailedLeg && f.Cause == u.Cause })
		if i < 0 {
			i, counts = len(counts), append(counts, document.CallFailure{Leg: u.FailedLeg, Cause: u.Cause})
		}
		counts[i].Count++
	}
	slices.SortStableFunc(counts, func(a, b document.CallFailure) int { return cmp.Compare(b.Count, a.Count) })
	return counts
}
