package classroom

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

func downgrade() exercise {
	const classical = "aes256gcm16-prfsha384-x25519"
	const tolerant = classical + "-ke1_mlkem768-ke1_none"
	return exercise{
		name: "downgrade", title: "Find the silent downgrade",
		task:     "Every call works, but one tunnel and one function's connections are not post-quantum.",
		topology: "pq-strict",
		set: []string{
			"core.groups=" + hybrid + ",X25519,P-256",
			"links.n2.proposal=" + tolerant, "links.n3.proposal=" + tolerant, "links.n4.proposal=" + tolerant,
		},
		plant: func(a *Assignment, random *rand.Rand) error {
			role, group := pick(random, "amf", "smf", "ausf", "udm", "pcf"), pick(random, "X25519", "P-256")
			link := a.Plan.Link(pick(random, "n2", "n3", "n4"))
			tunnels := link.Responder.Node + "/tunnels.json"
			a.Answer.Fault = fmt.Sprintf("The %s offered only %s as a client, and the %s took no ML-KEM on %s.", role, group, link.Responder.Node, link.Name)
			a.Answer.Repair = []string{
				fmt.Sprintf(`sed -i '/"client"/,$ s/%s/%s/' %s/%s/node.json`, quoted(group), quoted(hybrid), FilesLink, role),
				"pq5g lab restart " + role,
				edit(tunnels, quoted(classical), quoted(tolerant)),
				"pq5g exec " + link.Responder.Node + " -- pq5g tunnels --config /etc/pq5g/tunnels.json",
				"pq5g exec " + link.Initiator.Node + " -- pq5g tunnels --establish " + link.Name + " --times 1",
			}
			a.criteria = []criterion{
				byStep("Every tunnel is post-quantum", spec.Step{Kind: spec.Tunnels}), everyUEGetsThrough(),
				{"On the wire, each function's newest connection is post-quantum", func(_ context.Context, h lab.Held, _ string) (results.Verdict, error) {
					return newestConnections(a.Plan, h.Results().Measured(results.Step{Name: string(spec.Wire), Kind: spec.Wire}).SBI.Sessions), nil
				}},
			}
			return errors.Join(
				alter(a.Plan, role+"/node.json", func(n *nodeconfig.Node) { ownClient(&n.SBI.TLS, group) }),
				alter(a.Plan, tunnels, func(c *nodeconfig.Tunnels) {
					c.Tunnels[slices.IndexFunc(c.Tunnels, func(t nodeconfig.Tunnel) bool { return t.Name == link.Name })].Proposal = classical
				}))
		},
	}
}

// newestConnections looks at those to the NRF, which each function makes as it starts. A student's own handshake from a
// function's node could stand in for one, but that student has found the function.
func newestConnections(p *plan.Plan, sessions []document.Session) results.Verdict {
	newest := map[string]string{}
	for _, s := range sessions {
		if plan.RoleAt(p.Functions, s.Server) == "nrf" && s.Group != "" {
			newest[plan.RoleAt(p.Functions, s.Client)] = s.Group
		}
	}
	for _, f := range p.Functions {
		if f.Role != "nrf" && !spec.PostQuantumGroup(newest[f.Role]) {
			return verdictOf(false, "the %s reached the NRF in %q", f.Role, newest[f.Role])
		}
	}
	return verdictOf(true, "%d functions reached the NRF in a post-quantum group", len(p.Functions)-1)
}
