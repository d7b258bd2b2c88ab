package lab

import (
	"context"
	"errors"
	"slices"
	"time"

	"pq5g/harness/internal/plan"
)

func (l *lab) change(ctx context.Context, phase plan.Phase) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.patience(time.Minute), errors.New("it took too long"))
	defer cancel()
	if phase.Restart != nil {
		return l.restart(ctx, *phase.Restart, phase.Rejoin)
	}
	// Each is tried: there is no SA to end where the last change failed to bring one up.
	var err error
	for _, p := range phase.Run {
		if err = l.runAll(ctx, []plan.Process{p}); ctx.Err() != nil {
			break
		}
	}
	return err
}

// restart ends a service in order, keeps what it served, and starts p in its place.
func (l *lab) restart(ctx context.Context, p plan.Process, rejoin []string) error {
	i := slices.IndexFunc(l.services, func(r *running) bool { return r.name == p.Name })
	l.stop(l.services[i : i+1])
	if err := l.dir.RetireFunction(p.Node); err != nil {
		return err
	}
	rejoined := map[*running]<-chan struct{}{}
	for _, r := range l.services {
		if slices.Contains(rejoin, r.name) {
			rejoined[r] = r.said.await(plan.RejoinedLine)
		}
	}
	started, err := l.startAll(ctx, []plan.Process{p})
	if copy(l.services[i:], started); err != nil {
		return err
	}
	for r, seen := range rejoined {
		select {
		case <-seen:
		case <-ctx.Done():
			return l.explain(r, errors.New("it did not register again"))
		}
	}
	return nil
}
