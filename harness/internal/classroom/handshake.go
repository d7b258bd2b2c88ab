package classroom

import (
	"fmt"
	"math/rand/v2"

	"pq5g/internal/nodeconfig"
)

const hybrid = "X25519MLKEM768"

// ownClient gives a function's client its own settings, so that one side can be changed alone.
func ownClient(tls *nodeconfig.TLS, groups ...string) {
	tls.Client = &nodeconfig.TLSClient{Groups: groups, Certificate: tls.Certificate, Key: tls.Key}
}

func hybridHandshake() exercise {
	return exercise{
		name: "hybrid-handshake", title: "The anatomy of a hybrid handshake",
		task:     "One function is post-quantum, and yet no other can reach it. All should accept " + hybrid + " alone.",
		topology: "pq-strict",
		plant: func(a *Assignment, random *rand.Rand) error {
			role := pick(random, "smf", "ausf", "udm", "udr", "pcf", "nssf")
			group := pick(random, "QORE-X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024", "MLKEM768")
			a.Answer.Fault = fmt.Sprintf("The %s accepted only %s.", role, group)
			a.Answer.Repair = []string{edit(role+"/node.json", quoted(group), quoted(hybrid)), "pq5g lab restart " + role}
			a.criteria = []criterion{everyFunctionIsAsPlanned(), everyUEGetsThrough()}
			return alter(a.Plan, role+"/node.json", func(n *nodeconfig.Node) {
				ownClient(&n.SBI.TLS, hybrid)
				n.SBI.TLS.Groups = []string{group}
			})
		},
	}
}
