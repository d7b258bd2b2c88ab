package classroom

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
)

func ikeMTU() exercise {
	const proposal = "aes256gcm16-prfsha384-x25519-ke1_mlkem1024"
	return exercise{
		name: "ike-mtu", title: "ML-KEM in IKEv2, fragments and MTU",
		task:     "The tunnels are up, but since then the carrier has changed a wire, and one would not come up again. The node transit is the carrier's.",
		topology: "pq-strict", set: []string{"links.n2.proposal=" + proposal, "links.n3.proposal=" + proposal},
		plant: func(a *Assignment, random *rand.Rand) error {
			node, limit := pick(random, "gnb", "amf", "upf"), 1100+4*random.IntN(40) // IKE's fragments have 1280
			a.Answer.Fault = fmt.Sprintf("The wire of the %s took only %d bytes from it, and dropped longer packets in silence.", node, limit)
			a.Answer.Repair = []string{fmt.Sprintf("pq5g exec %s -- ip link set transport mtu %d", node, limit)}
			// A veth drops what is too long for its own end, and tells no one. It leaves room for a VLAN tag.
			mtu := strconv.Itoa(limit - 4)
			a.commands = []blueprint.Command{{Node: "transit", Argv: []string{"ip", "link", "set", "dev", node, "mtu", mtu}}}
			var carrier string
			for _, w := range a.Plan.Network.Wires {
				if w.Ends[0].Node == node && w.Ends[1].Node == "transit" {
					carrier = w.Ends[1].Address.Addr().String()
				}
			}
			a.criteria = []criterion{
				{"The carrier's wires are as they were", func(ctx context.Context, h lab.Held, _ string) (results.Verdict, error) {
					var now strings.Builder
					err := h.Run(ctx, blueprint.Command{Node: "transit", Argv: []string{"cat", "/sys/class/net/" + node + "/mtu"}}, &now)
					return verdictOf(now.String() == mtu+"\n", "an MTU of %s", strings.TrimSpace(now.String())), err
				}},
				{"A packet of 1,500 bytes crosses the bad wire, if need be in fragments", func(ctx context.Context, h lab.Held, _ string) (results.Verdict, error) {
					err := h.Run(ctx, blueprint.Command{Node: node, Argv: []string{"ping", "-c1", "-W3", "-s1472", carrier}}, io.Discard)
					return verdictOf(err == nil, "it crosses that of the %s", node), context.Cause(ctx)
				}},
				byStep("N2 comes up anew, with ML-KEM", spec.Step{Kind: spec.Tunnels, Link: "n2", Establish: 1}),
				byStep("N3 comes up anew, with ML-KEM", spec.Step{Kind: spec.Tunnels, Link: "n3", Establish: 1}),
				everyUEGetsThrough(),
			}
			return nil
		},
	}
}
