package classroom

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/nodeconfig"
)

func registration() exercise {
	return exercise{
		name: "registration", title: "A first registration in Wireshark",
		task:     "One of five UEs cannot register. The core's subscriptions are right.",
		topology: "pq-strict", set: []string{"nas.ciphering=NEA0"},
		plant: func(a *Assignment, random *rand.Rand) error {
			a.criteria = []criterion{
				{"The core's subscriptions are as they were", func(_ context.Context, h lab.Held, _ string) (results.Verdict, error) {
					const path = "udr/node.json"
					now, _ := os.ReadFile(filepath.Join(h.Files(), path)) // one that is gone has changed
					return verdictOf(slices.Contains(a.Plan.Files, plan.File{Path: path, Text: string(now)}), "unchanged"), nil
				}},
				everyUEGetsThrough(),
			}
			return alter(a.Plan, "gnb/node.json", func(n *nodeconfig.Node) {
				ue := 1 + random.IntN(len(n.GNB.Subscribers)-1) // the first is the sheet's example
				s := &n.GNB.Subscribers[ue]
				what := pick(random, "K", "OPc", "SUPI")
				value := map[string]*string{"K": &s.K, "OPc": &s.OPc, "SUPI": &s.SUPI}[what]
				right, wrong := *value, []byte(*value)
				// Past the network's code, and short of the digit that would make it another subscriber.
				at := 10 + random.IntN(len(wrong)-11)
				for wrong[at] == right[at] {
					wrong[at] = byte('0' + random.IntN(10))
				}
				*value = string(wrong)
				a.Answer.Fault = fmt.Sprintf("UE %d had a wrong digit in its %s.", ue+1, what)
				a.Answer.Repair = []string{edit("gnb/node.json", *value, right)}
			})
		},
	}
}
