package report

import (
	"fmt"

	"pq5g/internal/document"
	"pq5g/internal/stats"
)

// e2 has the gNB's side of each call, and the RIC's side of the whole run.
func (r run) e2() section {
	loops, kpm, samples := &table{name: "e2"}, &table{name: "e2-kpm"}, &table{name: "e2-loops"}
	plot := &figure{name: "e2-loops", Title: "Latency of the E2 control loop", unit: "milliseconds"}
	s := section{Title: "O-RAN E2", tables: []*table{loops, kpm, samples}, Figures: []*figure{plot}}
	add := func(step, leg string, doc *document.E2) {
		if doc == nil || len(doc.Nodes) == 0 {
			return
		}
		var times []float64
		for _, l := range doc.Loops {
			times = append(times, l.MS)
			samples.add(text("step", "", step), text("side", "", doc.Side), text("node", "", l.Node),
				decimal("at_ms", "", 3, &l.AtMS), decimal("ms", "", 3, &l.MS), r.emulationMark())
		}
		if !r.SoftwareEmulation {
			plot.add(leg, 0, times...)
		}
		spread := stats.Summarise(times)
		if doc.LoopStride > 1 { // thinned samples may lack the extremes
			spread.Min, spread.Max = nil, nil
		}
		loops.add(append([]cell{
			text("step", "", step), text("side", "", doc.Side), text("leg", "Leg", leg), count("nodes", "gNBs", len(doc.Nodes)),
			count("indications", "Indications", doc.Indications), count("controls", "Controls", doc.Controls),
			count("acknowledgements", "Acknowledged", doc.Acknowledgements), count("failures", "Refused", doc.Failures),
		}, r.spreadOf(spread)...)...)
		s.Note = fmt.Sprintf("E2AP %s, E2SM-KPM %s and E2SM-RC %s, with an indication every %d ms. Each leg is timed on one clock: "+
			"the first at the gNB, the second at the xApp. The measurements are the gNB's own counters, as the xApp received them.",
			doc.Versions.E2AP, doc.Versions.KPM, doc.Versions.RC, r.Topology.E2.PeriodMS)
	}
	for _, from := range r.Calls {
		add(from.Step, titled("indication to control", stepCell(r.Calls, from.Step)), from.Doc.E2)
	}
	for _, from := range r.Measured.Functions {
		if from.Doc.E2 == nil {
			continue
		}
		add(from.Step, "control to acknowledgement", from.Doc.E2)
		for _, node := range from.Doc.E2.Nodes {
			for _, m := range node.Measurements {
				kpm.add(text("node", "gNB", node.Node), text("measurement", "Measurement", m.Name), count("values", "Values", m.N),
					decimal("sum", "", 3, &m.Sum), decimal("mean", "Mean", 1, new(m.Sum/float64(max(1, m.N)))), decimal("max", "Max", 1, &m.Max))
			}
		}
	}
	return s
}
