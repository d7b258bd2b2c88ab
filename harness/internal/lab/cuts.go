package lab

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/spec"
)

// cutLinks looks for links that carry nothing, after a step has failed: what a step sees of a cut is only silence,
// and often far from it. A lab by hand gets no such help, which would give an exercise's fault away.
func (l *lab) cutLinks(ctx context.Context, s spec.Step) []string {
	usesLinks := slices.Contains([]spec.Kind{spec.Call, spec.Validate, spec.Bench, spec.Probe, spec.IKE, spec.Reference}, s.Kind) || s.Rekey || s.DPD
	if l.Experiment == nil || !usesLinks {
		return nil
	}
	pings := l.Plan.Pings(l.patience)
	findings := make([]string, len(pings))
	var all sync.WaitGroup
	for i, p := range pings {
		all.Go(func() {
			// ping exits with 1 without an answer, and with 2 without a route. Any other end tells nothing of the link.
			if exit, ok := errors.AsType[agent.ExitError](l.instance.Run(ctx, p.Command, nil, io.Discard)); ok && exit.Code <= 2 {
				findings[i] = p.Silence
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(findings, func(f string) bool { return f == "" })
}
