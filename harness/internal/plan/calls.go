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
	// Holding is set where the gNB does not wait, and the lab rekeys or measures for as long as the hold lasts.
	Holding bool
}

// RekeyScan is the folder in raw/ of a round of the rekeys made during a call. Rounds count from 1.
func RekeyScan(step string, round int) string {
	if round == 1 {
		return path.Join(step, "rekey")
	}
	return path.Join(step, fmt.Sprint("rekey-", round))
}

// Cues returns those of a call step, in order.
func (p *Plan) Cues(s spec.Step) (cues []Cue) {
	for _, procedure := range p.Topology.Load(s).Procedures {
		switch procedure {
		case nodeconfig.Hold, nodeconfig.Churn:
			var tasks []string
			if len(p.Rekeys(s, 1)) > 0 {
				tasks = append(tasks, "rekeying the tunnels")
			}
			if s.NoGrowth {
				tasks = append(tasks, "measuring the processes")
			}
			if tasks != nil { // the gNB logs "holding" or "churning"
				cues = append(cues, Cue{Line: string(procedure) + "ing", Phase: Phase{Name: strings.Join(tasks, " and ")}, Holding: true})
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

// Rekeys returns the commands of a round of rekeys during a call.
func (p *Plan) Rekeys(s spec.Step, round int) (all []Process) {
	for _, d := range p.Daemons {
		if (s.Rekey || s.RekeySeconds > 0) && slices.ContainsFunc(p.Links, func(l Link) bool { return l.IPsec && l.Initiator.Node == d.Node }) {
			all = append(all, Process{Name: s.Name + "-rekey." + d.Node, Command: pq5g(d.Node, "tunnels", "--rekey"), Output: RawPath(RekeyScan(s.Name, round), d.Node)})
		}
	}
	return all
}
