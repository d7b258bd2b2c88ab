package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// Witnessed holds the documents of the step wire.
type Witnessed struct {
	Agreement   results.Agreement
	Attestation results.Attestation
}

// Wire holds the probes' view against that of the validator, the benchmark and the daemons. It wants no alert, and no
// protected link in clear on the transit node. What a probe that lost packets did not see is inconclusive; what it saw counts.
//
// exposed counts the packets with each link's addresses that were captured on the transit node, whatever their protocol.
// It is nil where the lab has no captures. faults are those of probes and captures that ended badly.
func Wire(p *plan.Plan, m *results.Measured, exposed map[string]uint64, faults ...string) (results.Verdict, Witnessed) {
	w := wire{plan: p, measured: m, exposed: exposed, planted: map[string]bool{}}
	for _, fault := range faults {
		w.failf("%s", fault)
	}
	w.sbiWhole, w.transitWhole = w.whole(plan.SBIWatch, m.SBI), w.whole(plan.TransitWatch, m.Transit)
	a := results.Agreement{Schema: results.AgreementSchema, InClear: map[string]uint64{}}
	w.join(&a)
	a.Functions, a.Daemons = w.functions(), w.daemons()
	transit := w.transit(a.InClear)
	alerts := w.alerts(a.InClear)
	for _, c := range m.Captures {
		if c.Doc.Dropped > 0 {
			w.doubtf("the capture on %s lacks %d packets", c.Node, c.Doc.Dropped)
		}
	}
	for _, damage := range m.Unreadable {
		w.failf("%s", damage)
	}
	if len(p.Links) > 0 && p.Network.Uplink != nil {
		w.details = append(w.details, "the tunnels end in the lab: beyond the uplink, N2 and N3 are in clear")
	}
	attestation := w.attest(alerts)
	tls := a.Validator.Agree + a.Bench.Agree + a.Functions.Agree
	return w.result("%d of %d TLS and %d of %d IKE sessions agree; %s; alerts: %d",
		tls, a.Validator.Total()+a.Bench.Total()+a.Functions.Total(), a.Daemons.Agree, a.Daemons.Total(), transit, attestation.Standing()), Witnessed{a, attestation}
}

type wire struct {
	verdict
	plan                   *plan.Plan
	measured               *results.Measured
	exposed                map[string]uint64
	sbiWhole, transitWhole bool
	// planted has the SPIs of the IKE SAs that a step made fall back.
	planted map[string]bool
}

func (w *wire) whole(name string, watch results.Watch) bool {
	switch s := watch.Summary; {
	case s == nil:
		w.doubtf("the %s probe left no summary", name)
	case s.Lost > 0:
		w.doubtf("the %s probe lost %d packets or events", name, s.Lost)
	case s.Sessions != len(watch.Sessions):
		w.doubtf("the %s probe saw %d sessions, and %d were saved", name, s.Sessions, len(watch.Sessions))
	default:
		return true
	}
	return false
}

// tally counts one claim. Only a witness's first disagreement is spelt out.
func (w *wire) tally(t *results.Tally, seen, whole bool, claim, observed string) results.Finding {
	finding := results.Agree
	switch {
	case !seen:
		if finding = results.Unseen; t.Unseen == 0 && whole {
			w.failf("the wire lacks %s", claim)
		}
	case observed != "":
		if finding = results.Disagree; t.Disagree == 0 {
			w.failf("%s, but the wire shows %s", claim, observed)
		}
	}
	t.Add(finding)
	return finding
}

// functions holds an emulated core's connections against the topology. Of a real core's it only tells.
func (w *wire) functions() (t results.Tally) {
	core := w.plan.Topology.Core
	if core.Kind == spec.External {
		w.details = append(w.details, "the connections between the functions of an external core do not cross the lab, and were not seen")
		return t
	}
	seen := map[string]int{}
	for _, s := range w.measured.SBI.Sessions {
		client, server := plan.RoleAt(w.plan.Functions, s.Client), plan.RoleAt(w.plan.Functions, s.Server)
		if client == "" || server == "" || s.GroupID == 0 {
			continue
		}
		if seen[groupName(s.Group, s.GroupID)]++; core.Real() {
			continue
		}
		want, observed := core.GroupsBetween(client, server), ""
		if !slices.Contains(want, s.Group) {
			observed = fmt.Sprintf("%s (%#04x)", s.Group, s.GroupID)
		}
		w.tally(&t, true, true, fmt.Sprintf("%s should reach %s in %s", client, server, strings.Join(want, " or ")), observed)
	}
	for _, group := range slices.Sorted(maps.Keys(seen)) {
		if core.Real() {
			w.details = append(w.details, fmt.Sprintf("connections between the functions in %s: %d", group, seen[group]))
		}
	}
	if len(seen) == 0 && w.sbiWhole {
		w.failf("the wire lacks the functions' connections to the NRF")
	}
	return t
}

func (w *wire) daemons() (t results.Tally) {
	sessions := w.measured.Transit.Sessions
	counted := map[string]bool{}
	for _, from := range slices.Concat(w.measured.Tunnels, w.measured.Renegotiations) {
		_, scan, renegotiated := strings.Cut(from.Step, "/")
		for _, sa := range from.Doc.Tunnels {
			// A rekeyed SA is agreed under encryption, so the wire can speak only for those that a command initiated.
			initiated := from.Step == "up" || renegotiated && sa.SetupMS != nil
			if !initiated || !sa.Up() || counted[sa.InitiatorSPI] {
				continue
			}
			w.planted[sa.InitiatorSPI] = scan == spec.IKEFallback
			counted[sa.InitiatorSPI] = true
			i := slices.IndexFunc(sessions, func(s document.Session) bool {
				return s.InitiatorSPI == sa.InitiatorSPI && s.ResponderSPI == sa.ResponderSPI
			})
			observed := ""
			if i >= 0 {
				s := sessions[i]
				if !slices.Equal(s.KeyExchanges, sa.KeyExchanges) || s.PostQuantum == nil || *s.PostQuantum != sa.PostQuantum {
					observed = fmt.Sprintf("%v with %d intermediate exchanges", s.KeyExchanges, s.Intermediates)
				}
			}
			w.tally(&t, i >= 0, w.transitWhole, fmt.Sprintf("%s: the SA that %s reports, with %v", sa.Name, from.Node, sa.KeyExchanges), observed)
		}
	}
	w.classicalSAs()
	return t
}

// classicalSAs catches a fallback at any time of the run, whether or not a step asked the daemons then.
func (w *wire) classicalSAs() {
	for _, s := range w.measured.Transit.Sessions {
		if l := w.linkBetween(s.Client, s.Server); s.Protocol == document.ProtocolIKEv2 && classical(s) && w.excuse(s) == "" && l.IPsec && l.OffersPQ() {
			w.failf("%s: the wire shows a classical IKE SA (%s)", l.Name, strings.Join(s.KeyExchanges, " + "))
		}
	}
}

// transit fills inClear with the larger of two counts for each link: the probe's by protocol, and the capture's by address.
func (w *wire) transit(inClear map[string]uint64) string {
	var packets document.Packets
	if s := w.measured.Transit.Summary; s != nil {
		packets = s.Packets
	}
	var total, userPlane uint64
	for _, call := range w.measured.Calls {
		for _, ue := range call.Doc.UEs {
			userPlane += 2 * uint64(ue.PacketsReturned)
		}
	}
	for _, l := range w.plan.Links {
		ofProtocol := map[string]uint64{"SCTP": packets.SCTP, "GTP-U": packets.GTPU, "PFCP": packets.PFCP}[l.Protocol]
		counted := w.share(l, ofProtocol)
		n, what := counted, l.Protocol
		if w.exposed[l.Name] > counted {
			n, what = w.exposed[l.Name], "its traffic"
		}
		inClear[l.Name], total = n, total+n
		switch {
		case l.IPsec && n > 0:
			w.failf("%s: %s crossed the transit node in clear (packets: %d; see pcap/transit.pcap)", l.Name, what, n)
		case userPlane == 0 || !w.transitWhole: // then nothing had to be seen
		case l.IPsec && packets.ESP == 0, l.IPsec && l.Protocol == "GTP-U" && packets.ESP < userPlane:
			w.failf("%d ESP packets crossed the transit node, too few for the call's %d on N3", packets.ESP, userPlane)
		case !l.IPsec && ofProtocol == 0:
			w.failf("%s has no IPsec, yet the transit probe saw no %s", l.Name, l.Protocol)
		}
	}
	if !w.transitWhole {
		return fmt.Sprintf("transit: not wholly counted, at least %d packets in clear", total)
	}
	return fmt.Sprintf("transit: %d ESP packets, %d in clear", packets.ESP, total)
}

// share is the part of a protocol's count that is a link's. N2 and E2 are both SCTP, and are told apart by their ports
// or, in a capture, their addresses. What neither accounts for goes to the first that has no IPsec, or else to the first.
func (w *wire) share(l plan.Link, counted uint64) uint64 {
	alike := slices.DeleteFunc(slices.Clone(w.plan.Links), func(o plan.Link) bool { return o.Protocol != l.Protocol })
	owner := alike[max(0, slices.IndexFunc(alike, func(o plan.Link) bool { return !o.IPsec }))]
	t := cmp.Or(cmp.Or(w.measured.Transit.Summary, new(document.WatchSummary)).Traffic, new(document.Traffic))
	byPort := map[string]uint64{"n2": t.NGAP.Packets, "e2": t.E2AP.Packets}
	if l.Name != owner.Name {
		if w.exposed == nil && l.IPsec && !owner.IPsec && counted > byPort[l.Name]+byPort[owner.Name] {
			w.doubtf("%s: without captures its %s cannot be told from that of %s, which is in clear", l.Name, l.Protocol, owner.Name)
		}
		return byPort[l.Name]
	}
	for _, o := range alike {
		if o.Name != l.Name {
			counted -= min(counted, max(w.exposed[o.Name], byPort[o.Name]))
		}
	}
	return counted
}
