package classroom

import (
	"context"
	"fmt"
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
			node, mtu := pick(random, "gnb", "amf", "upf"), strconv.Itoa(1100+4*random.IntN(40)) // IKE's fragments have 1280
			a.Answer.Fault = fmt.Sprintf("The wire of the %s took only %s bytes, and dropped longer packets in silence.", node, mtu)
			a.Answer.Repair = []string{"pq5g exec " + node + " -- ip link set transport mtu " + mtu}
			// A veth drops what is too long for its own end, and tells no one.
			a.commands = []blueprint.Command{{Node: "transit", Argv: []string{"ip", "link", "set", "dev", node, "mtu", mtu}}}
			a.criteria = []criterion{
				{"The carrier's wires are as they were", func(ctx context.Context, h lab.Held, _ string) (results.Verdict, error) {
					var now strings.Builder
					err := h.Run(ctx, blueprint.Command{Node: "transit", Argv: []string{"cat", "/sys/class/net/" + node + "/mtu"}}, &now)
					return verdictOf(now.String() == mtu+"\n", "an MTU of %s", strings.TrimSpace(now.String())), err
				}},
				byStep("N2 comes up anew, with ML-KEM", spec.Step{Kind: spec.Tunnels, Link: "n2", Establish: 1}),
				byStep("N3 comes up anew, with ML-KEM", spec.Step{Kind: spec.Tunnels, Link: "n3", Establish: 1}),
				everyUEGetsThrough(),
			}
			return nil
		},
	}
}
