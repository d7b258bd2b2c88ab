package classroom

import (
	"fmt"
	"math/rand/v2"

	"pq5g/harness/internal/spec"
)

func sctpChecksum() exercise {
	return exercise{
		name: "sctp-checksum", title: "The SCTP checksum puzzle",
		task:     "The AMF is behind an IPsec gateway. Pings cross the tunnel, but the gNB gets no association.",
		topology: "pq-strict",
		set: []string{
			"runtime=guest", "backends.sctp=kernel", "backends.esp=xfrm", "gateway.enabled=true",
			"ues.count=1", "links.n3.ipsec=false", "links.n4.ipsec=false", // to spare the emulated processor
		},
		vary: func(random *rand.Rand) []string {
			return pick(random,
				[]string{"gateway.checksum=" + spec.ChecksumNone, "gateway.service_nat=true"},
				[]string{"gateway.checksum=" + spec.ChecksumNone},
				[]string{"gateway.checksum=" + spec.ChecksumFill})
		},
		plant: func(a *Assignment, _ *rand.Rand) error {
			g, circumstance := a.Plan.Topology.Gateway, "had no NAT, so checksum-fill would not have helped"
			if g.ServiceNAT {
				circumstance = "had NAT, so checksum-fill would have helped too"
			} else if g.Checksum == spec.ChecksumFill {
				circumstance = "had the checksum-fill rule, which does not help without NAT"
			}
			a.Answer.Fault = fmt.Sprintf("The AMF left SCTP's checksum to its veth. The gateway %s.", circumstance)
			a.Answer.Repair = []string{"pq5g exec amf -- ethtool -K n2 tx-checksum-sctp off"}
			a.criteria = []criterion{everyUEGetsThrough(), byStep("N2 is still in its post-quantum tunnel", spec.Step{Kind: spec.Tunnels})}
			return nil
		},
	}
}
