package judge

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// plannedLevel is Definition 1 applied to the topology.
func plannedLevel(p *plan.Plan, role string) document.Level {
	core := p.Topology.Core
	return document.LevelOf(slices.ContainsFunc(core.Function(role).Groups, spec.PostQuantumGroup), spec.PostQuantumSignature(core.Signature))
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// plannedGrade is the grade of an emulated profile, or "" where the topology has altered that or the core is real.
func plannedGrade(p *plan.Plan, role string) document.Grade {
	core := p.Topology.Core
	core.Groups = core.Function(role).Groups
	if core.Real() || !reflect.DeepEqual(core.Posture(), spec.Core{Profile: core.Profile}.Posture()) {
		return ""
	}
	return core.Posture().Grade
}

func functionSights(p *plan.Plan, m *results.Measured) (all []sight) {
	for _, f := range p.Functions {
		if t := m.Target(f); t != nil {
			all = append(all, sight{f.Role, t.Checks, t, plannedGrade(p, f.Role) == document.GradeAPlus})
		}
	}
	return all
}

// Validate wants the validator, which is told nothing of the topology, to find each function as it was planned,
// and no grade below least, which may be "". Of a real core nothing is planned but who issued its certificates.
func Validate(p *plan.Plan, m *results.Measured, least document.Grade) results.Verdict {
	var v verdict
	seen := v.functions(p, m, least)
	v.list(functionSights(p, m))
	if ns := p.Topology.Core.Kubernetes.Namespace; ns != "" {
		v.details = append(v.details, "one address of each Service was scanned; pq5g validate --namespace "+ns+" scans every pod")
	}
	if core := p.Topology.Core; core.Kind == spec.External && core.CA == "" {
		v.details = append(v.details, "no chain was verified, as there is no core.ca")
	}
	return v.result("%s", cmp.Or(seen.join(func(names []string, text string) string { return fmt.Sprintf("%d %s", len(names), text) }), "no result"))
}

func (v *verdict) functions(p *plan.Plan, m *results.Measured, least document.Grade) (seen groups) {
	for _, f := range p.Functions {
		t := m.Target(f)
		if t == nil {
			v.failf("%s: no result", f.Role)
			continue
		}
		if t.Level == nil || t.Evidence == nil {
			v.failf("%s: %s", f.Role, t.Error)
			seen.add(f.Role, "without a level")
			continue
		}
		text := fmt.Sprintf("%s (%s, %s)", *t.Level, t.Evidence.KEX.NegotiatedGroup, t.Evidence.Signature.NegotiatedScheme)
		v.target(p, f.Role, *t)
		if t.Grade != nil {
			text += ", grade " + string(*t.Grade)
			v.grade(f.Role, *t, plannedGrade(p, f.Role), least)
		} else if least != "" {
			v.failf("%s has no grade", f.Role)
		}
		if t.Conformance != nil {
			text += ", 3GPP conformance: " + string(t.Conformance.Verdict)
		}
		seen.add(f.Role, text)
	}
	return seen
}

// grade is in doubt where the checks that were not settled decide.
func (v *verdict) grade(role string, t document.Target, planned, least document.Grade) {
	worst, best := *t.Grade, cmp.Or(t.GradeAtBest, *t.Grade)
	complain := func(certain bool, want document.Grade, claim string) {
		var causes []string
		for _, d := range t.Trail {
			if d.Cap.Below(want) {
				causes = append(causes, fmt.Sprintf("; %s: %s", d.ID, d.Reason))
			}
		}
		if certain {
			v.failf("%s has the grade %s, %s %s%s", role, worst, claim, want, strings.Join(causes, ""))
		} else {
			v.doubtf("%s has a grade from %s to %s, %s %s%s", role, worst, best, claim, want, strings.Join(causes, ""))
		}
	}
	if planned != "" && worst != planned {
		complain(planned.Below(worst) || best.Below(planned), planned, "and its profile makes it")
	}
	if least != "" && worst.Below(least) {
		complain(best.Below(least), least, "and min_grade is")
	}
}

func (v *verdict) target(p *plan.Plan, role string, t document.Target) {
	core := p.Topology.Core
	if len(t.InconclusiveGroups) > 0 {
		v.doubtf("%s neither accepted nor refused %v", role, t.InconclusiveGroups)
	}
	if !core.Real() {
		v.posture(p, role, t)
	}
	if chain := t.Evidence.Chain; (core.Kind != spec.External || core.CA != "") && (chain.Trusted == nil || !*chain.Trusted) {
		v.failf("%s: its certificate does not verify: %s", role, chain.TrustError)
	}
}

func (v *verdict) posture(p *plan.Plan, role string, t document.Target) {
	core := p.Topology.Core
	if want := plannedLevel(p, role); *t.Level != want {
		v.failf("%s is %s, and the topology makes it %s", role, *t.Level, want)
	}
	if groups := core.Function(role).Groups; len(t.InconclusiveGroups) == 0 && !sameSet(t.AcceptedGroups, groups) {
		v.failf("%s accepts %v, and the topology gives it %v", role, t.AcceptedGroups, groups)
	}
	if asked := t.Evidence.ClientCertificateRequested; asked != core.Posture().MutualTLS {
		v.failf("%s: asking for a client certificate is %t, against the topology", role, asked)
	}
}

// Bench wants every group of its target measured, with no handshake failing.
func Bench(p *plan.Plan, target string, m *results.Measured) results.Verdict {
	var v verdict
	var measured []string
	ok, failed := 0, 0
	for _, from := range m.Benches {
		for _, r := range from.Doc.Results {
			measured, ok, failed = append(measured, r.Group), ok+r.OK, failed+r.Failed
			if i := slices.IndexFunc(r.Samples, func(h document.Handshake) bool { return h.Error != "" }); i >= 0 {
				v.failf("%s: %d handshakes failed, the first with: %s", r.Group, r.Failed, r.Samples[i].Error)
			}
		}
	}
	if core := p.Topology.Core; core.Real() && ok == 0 {
		v.failf("no handshake with the %s completed", target)
	} else if groups := core.Function(target).Groups; !core.Real() && !sameSet(measured, groups) {
		v.failf("measured %v, and the topology has %v", measured, groups)
	}
	return v.result("%d of %d handshakes completed; groups: %d", ok, ok+failed, len(measured))
}
