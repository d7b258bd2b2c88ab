package judge

import (
	"slices"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// Functions wants each function to have served a peer, as part of a call if there was one that needs it.
// Only emulators say what they served.
func Functions(p *plan.Plan, m *results.Measured) results.Verdict {
	var v verdict
	total, busy := 0, 0
	emulators := slices.DeleteFunc(slices.Concat(p.Prelude, p.Services), func(s plan.Process) bool { return s.Output == "" })
	if len(emulators) == 0 {
		return results.Verdict{Status: results.Skipped, Result: "the functions of a real core do not say what they served"}
	}
	for _, service := range emulators {
		i := slices.IndexFunc(m.Functions, func(f results.From[document.Function]) bool { return f.Node == service.Node })
		if i < 0 {
			v.failf("%s did not say what it served (logs/%s.log)", service.Name, service.Name)
			continue
		}
		served := 0
		for _, s := range m.Functions[i].Doc.Served {
			if s.InCall && s.Caller != "other" {
				served += s.OK
			}
		}
		if served > 0 {
			total, busy = total+served, busy+1
		} else if slices.ContainsFunc(m.Calls, func(c results.From[document.Call]) bool { return needs(c.Doc, service.Node) }) {
			v.failf("%s served no request during the call", service.Name)
		}
	}
	if p.Topology.Core.Real() {
		v.details = append(v.details, "these are the lab's emulators; the functions of a real core do not say what they served")
	}
	return v.result("%d of %d took part in calls, serving %d requests", busy, len(emulators), total)
}

func needs(call *document.Call, node string) bool {
	first := nodeconfig.Register
	switch node {
	case "ric":
		return true
	case "amf", "smf", "nssf", "upf": // the AMF is first called by the SMF
		first = nodeconfig.Session
	case "dn":
		first = nodeconfig.Traffic
	}
	return call.Procedures == nil || slices.Contains(call.Procedures, string(first))
}
