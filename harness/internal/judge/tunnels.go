package judge

import (
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// Tunnels wants every protected link up at both ends, with its PPK, and post-quantum if either end offers that.
// It wants no alarm from the IPsec checks at a node whose links give no cause for one, and every rekey to succeed.
func Tunnels(p *plan.Plan, m *results.Measured) results.Verdict {
	var v verdict
	seen := v.tunnels(p, m)
	sights := tunnelSights(p, m)
	for _, s := range sights {
		for _, c := range s.checks {
			if s.flawless && alarming(c) || c.ID == "ipsec_kernel_state" { // which no topology spoils on purpose
				v.check(s.name, c)
			}
		}
	}
	for _, from := range m.Tunnels {
		for _, r := range from.Doc.Rekeys {
			v.rekey(r)
		}
		for _, e := range from.Doc.Establishments {
			if l := p.Link(e.Tunnel); e.Error == "" && l.OffersPQ() && !e.PostQuantum {
				v.failf("%s: a set-up was classical, though ML-KEM was offered: %s", l.Name, Offers(l))
				break
			}
		}
		if len(from.Doc.Liveness) > 0 {
			v.details = append(v.details, "liveness of "+checkByID(from.Doc.Checks, "ipsec_dpd_observed").Actual)
		}
	}
	v.list(sights)
	return v.result("%s", seen.join(func(names []string, text string) string { return strings.Join(names, ", ") + ": " + text }))
}

// tunnelSights are named after the nodes' daemons, as two of those nodes are functions too.
func tunnelSights(p *plan.Plan, m *results.Measured) (all []sight) {
	for _, from := range m.Tunnels {
		flawed := func(l plan.Link) bool {
			return l.IPsec && !l.Sound() && (l.Initiator.Node == from.Node || l.Responder.Node == from.Node)
		}
		all = append(all, sight{name: plan.DaemonName(from.Node), checks: from.Doc.Checks, flawless: !slices.ContainsFunc(p.Links, flawed)})
	}
	return all
}

// rekey reports whether it succeeded.
func (v *verdict) rekey(r document.Rekey) bool {
	for _, sa := range append([]document.Replacement{r.IKE}, r.Children...) {
		if sa.Error != "" {
			v.failf("%s: the rekey failed: %s", r.Tunnel, sa.Error)
			return false
		}
	}
	text := r.Tunnel + ": rekeyed with " + strings.Join(r.IKE.After, " + ")
	if e := r.Echoes; e != nil {
		text += fmt.Sprintf(", %d of %d echoes answered meanwhile", e.Answered, e.Sent)
	}
	v.details = append(v.details, text)
	return true
}

func (v *verdict) tunnels(p *plan.Plan, m *results.Measured) (seen groups) {
	for _, l := range p.Links {
		if !l.IPsec {
			seen.add(l.Name, "no IPsec")
			continue
		}
		for _, end := range []plan.End{l.Initiator, l.Responder} {
			live := liveTunnels(m, end.Node, l.Name)
			if len(live) == 0 {
				v.failf("%s: the tunnel is not up at %s (logs/%s.log)", l.Name, end.Node, plan.DaemonName(end.Node))
				seen.add(l.Name, "down")
			}
			for _, t := range live {
				seen.add(l.Name, v.tunnel(l, t))
			}
		}
	}
	return seen
}

func liveTunnels(m *results.Measured, node, link string) []document.Tunnel {
	var live []document.Tunnel
	for _, from := range m.Tunnels {
		for _, t := range from.Doc.Tunnels {
			if from.Node == node && t.Name == link && t.Up() {
				live = append(live, t)
			}
		}
	}
	return live
}

// tunnel judges one SA, and describes it.
func (v *verdict) tunnel(l plan.Link, t document.Tunnel) string {
	exchanges := strings.Join(t.KeyExchanges, " + ")
	if l.OffersPQ() && !t.PostQuantum {
		v.failf("%s: the tunnel came up classical (%s), though ML-KEM was offered: %s", l.Name, exchanges, Offers(l))
	}
	if l.PPK && !t.PPK {
		v.failf("%s: the tunnel came up without its PPK", l.Name)
	}
	if t.PPK {
		exchanges += ", PPK"
	}
	return exchanges + ", " + t.Children[0].Cipher
}

// Offers words the proposals of a link's two ends.
func Offers(l plan.Link) string {
	return l.Initiator.Node + " offers " + l.Proposal + ", " + l.Responder.Node + " takes " + l.ResponderProposal
}
