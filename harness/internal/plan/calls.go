package plan

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/nodeconfig"
)

// call passes as flags what the step has of its own. The rest is in the gNB's file.
func (p *Plan) call(s spec.Step) blueprint.Command {
	c := p.withSubscribers(emulate("gnb", nodeFile))
	if p.Topology.UEs.Subscribers != "" { // of which there may be more
		s.Count = p.Topology.Load(s).UEs
	}
	flag := func(given bool, name, value string) {
		if given {
			c.Argv = append(c.Argv, name, value)
		}
	}
	var procedures []string
	for _, procedure := range s.Procedures {
		procedures = append(procedures, string(procedure))
	}
	flag(s.Procedures != nil, "--procedures", strings.Join(procedures, ","))
	flag(s.Count > 0, "--count", strconv.Itoa(s.Count))
	flag(s.GNBs > 0, "--gnbs", strconv.Itoa(s.GNBs))
	flag(s.Rate > 0, "--rate", fmt.Sprint(s.Rate))
	flag(s.HoldSeconds > 0, "--hold", fmt.Sprintf("%gs", s.HoldSeconds))
	return c
}

// Cue is what the lab does to the core once the gNB has logged Line, and so waits for it.
type Cue struct {
	Line string
	Phase
	// Holding is set where the gNB does not wait, but must still be holding its sessions when the phase ends.
	Holding bool
}

// RekeyScan is the folder, below a call step's, of the rekeys made during it.
const RekeyScan = "rekey"

// Cues returns those of a call step, in order.
func (p *Plan) Cues(s spec.Step) (cues []Cue) {
	for _, procedure := range p.Topology.Load(s).Procedures {
		switch procedure {
		case nodeconfig.Hold:
			if rekeys := p.rekeys(s); len(rekeys) > 0 {
				cues = append(cues, Cue{Line: "holding", Phase: Phase{Name: "rekeying the tunnels", Run: rekeys}, Holding: true})
			}
		case nodeconfig.AwaitRestart:
			cues = append(cues, Cue{Line: "awaiting restart", Phase: Phase{Name: "restarting the AMF", Restart: new(p.service("amf", nodeFile))}})
		case nodeconfig.AwaitDeregistration:
			withdraw := Process{Name: s.Name + ".udm", Command: pq5g("udm", "emulate", "withdraw", "--config", inNode(nodeFile), "--all")}
			cues = append(cues, Cue{Line: "awaiting deregistration", Phase: Phase{Name: "withdrawing the subscriptions", Run: []Process{withdraw}}})
		}
	}
	return cues
}

func (p *Plan) rekeys(s spec.Step) (all []Process) {
	for _, d := range p.Daemons {
		if s.Rekey && slices.ContainsFunc(p.Links, func(l Link) bool { return l.IPsec && l.Initiator.Node == d.Node }) {
			all = append(all, Process{Name: s.Name + "-rekey." + d.Node, Command: pq5g(d.Node, "tunnels", "--rekey"), Output: RawPath(path.Join(s.Name, RekeyScan), d.Node)})
		}
	}
	return all
}
