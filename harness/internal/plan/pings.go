package plan

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
)

// Ping is a command that succeeds if anything crosses a link and comes back.
type Ping struct {
	blueprint.Command
	// Silence says what its failure means.
	Silence string
}

// Pings has one for each link, as far as it runs in the lab. stretch is given the time that each may take.
func (p *Plan) Pings(stretch func(time.Duration) time.Duration) (all []Ping) {
	add := func(link, from string, source netip.Addr, to string, target netip.Addr, path spec.Shape) {
		if path.LossPercent > 10 && path.LossPercent < 100 { // where silence may be chance
			return
		}
		wait := stretch(3*time.Second).Seconds() + 2*(path.DelayMS+path.JitterMS)/1000
		all = append(all, Ping{
			blueprint.Command{Node: from, Argv: []string{"ping", "-nq", "-c1", "-i0.2", fmt.Sprint("-w", math.Ceil(wait)), "-I", source.String(), target.String()}},
			fmt.Sprintf("the link %s carries nothing: %s gets no answer to a ping from %s (%s)", link, from, to, target),
		})
	}
	for _, l := range p.Links {
		switch a, b := l.Initiator, l.Responder; {
		case a.Outside || b.Outside || b.Node == gateway: // a gateway need not forward a ping
			add(l.Name, a.Node, a.Transport, b.Node, b.Transport, l.Shape)
		default:
			add(l.Name, a.Node, a.Address, b.Node, b.Address, l.Shape)
		}
	}
	if slices.Contains(p.Topology.Nodes(), "dn") {
		add("n6", "dn", dnAddress(), "upf", dnAddress().Prev(), spec.Shape{})
	}
	for _, f := range p.Functions {
		if p.Topology.Core.Kind != spec.External {
			add("sbi", Scanner, scannerPort(), f.Role, f.Listen.Addr(), spec.Shape{})
		}
	}
	return all
}
