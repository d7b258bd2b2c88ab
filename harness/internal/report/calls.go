package report

import (
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/results"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

type callTables struct{ legs, failures, phases, samples, ues *table }

func (r run) calls() section {
	s := section{Title: "Calls"}
	t := callTables{&table{name: "legs"}, &table{name: "failures"}, &table{name: "procedures"}, &table{name: "leg-samples"}, &table{name: "ues"}}
	var pacing []string
	for _, from := range r.Calls {
		step := stepCell(r.Calls, from.Step)
		s.Figures = append(s.Figures, r.legs(t, from, step))
		r.outcomes(t, from, step)
		if text := paceOf(from.Doc); !slices.Contains(pacing, text) {
			pacing = append(pacing, text)
		}
		s.Note = fmt.Sprintf("Timed at the gNB, %s, so the times include queueing. "+
			"Registration spans the three legs above it, the first connections between functions included. "+
			"Each round trip is a UE's median over IP packets of %d bytes, the most that fits N3.", strings.Join(pacing, ", or "), from.Doc.PacketSize)
	}
	s.tables = []*table{t.legs, t.failures, t.phases, t.samples, t.ues}
	return s
}

func paceOf(call *document.Call) string {
	if call.OfferedRate > 0 {
		return fmt.Sprintf("from the scheduled starts of %g UEs a second", call.OfferedRate)
	}
	return fmt.Sprintf("with up to %d UEs in a procedure at once", call.Concurrency)
}

// legs adds the times of a call, and returns their plot.
func (r run) legs(t callTables, from results.From[document.Call], step cell) *figure {
	times, through := map[string][]float64{}, map[string]int{}
	sample := func(supi string, leg document.Leg) {
		var service *float64
		if leg.ServiceMS > 0 {
			service = &leg.ServiceMS
		}
		times[leg.Name] = append(times[leg.Name], leg.MS)
		t.samples.add(text("step", "", from.Step), text("supi", "", supi), text("leg", "", leg.Name), decimal("ms", "", 3, &leg.MS),
			r.emulationMark(), decimal("service_ms", "", 3, service))
	}
	if ms := from.Doc.NGSetupMS; ms != nil {
		sample("", document.Leg{Name: document.LegNGSetup, MS: *ms})
		through[document.LegNGSetup] = 1
	}
	for _, ue := range from.Doc.UEs {
		seen := map[string]bool{ue.FailedLeg: true}
		for _, leg := range ue.Legs {
			if sample(ue.SUPI, leg); !seen[leg.Name] {
				seen[leg.Name] = true
				through[leg.Name]++
			}
		}
	}
	plot := &figure{name: from.Step + "-legs", Title: titled("Time of each leg, over all UEs", step), unit: "milliseconds"}
	for _, leg := range append([]string{document.LegNGSetup}, document.Legs()...) {
		tries := len(from.Doc.UEs)
		switch {
		case leg == document.LegNGSetup:
			tries = 1
		case len(times[leg]) == 0 && !expected(from.Doc, leg):
			continue
		case !r.SoftwareEmulation && leg != document.LegRecovery && leg != document.LegNetworkDeregistration: // which time the harness
			plot.add(leg, tries-through[leg], times[leg]...)
		}
		t.legs.add(append([]cell{
			step, text("leg", "Leg", leg), count("completed", "Completed", len(times[leg])), count("not_completed", "UEs that did not", tries-through[leg]),
		}, r.spread(times[leg])...)...)
	}
	return plot
}

// expected reports whether a leg has a row although no UE completed it.
func expected(call *document.Call, leg string) bool {
	procedure := map[string]string{
		document.LegAuthentication: "register", document.LegSecurityMode: "register", document.LegContextSetup: "register",
		document.LegRegistration: "register", document.LegSession: "session", document.LegRoundTrip: "traffic", document.LegDeregistration: "deregister",
	}[leg]
	return procedure != "" && (call.Procedures == nil || slices.Contains(call.Procedures, procedure)) ||
		slices.ContainsFunc(call.Failures, func(f document.CallFailure) bool { return f.Leg == leg })
}

func (r run) outcomes(t callTables, from results.From[document.Call], step cell) {
	for _, ue := range from.Doc.UEs {
		t.ues.add(text("step", "", from.Step), text("supi", "", ue.SUPI), text("address", "", ue.Address),
			count("packets_sent", "", ue.PacketsSent), count("packets_returned", "", ue.PacketsReturned),
			text("failed_leg", "", ue.FailedLeg), text("error", "", ue.Error), text("cause", "", ue.Cause),
			count("sessions", "", len(ue.Sessions)), count("resynchronisations", "", ue.Resynchronisations))
	}
	for _, f := range from.Doc.Failures {
		t.failures.add(step, text("leg", "Failed in", f.Leg), text("cause", "Cause", f.Cause), count("ues", "UEs", f.Count))
	}
	for _, p := range from.Doc.Phases {
		var rate *float64
		if nodeconfig.Procedure(p.Procedure).HasRate() {
			rate = &p.PerSecond
		}
		t.phases.add(step, text("procedure", "Procedure", p.Procedure), count("ok", "UEs through", p.OK), count("failed", "Failed", p.Failed),
			decimal("seconds", "Seconds", 3, r.timed(&p.Seconds)), decimal("per_second", "UEs a second", 0, r.timed(rate)))
	}
}
