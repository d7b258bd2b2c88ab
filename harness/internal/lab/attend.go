package lab

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
)

// samples is how often the processes are measured in one hold.
const samples = 24

// attend rekeys the tunnels and measures the processes while the gNB holds or churns. It does one thing at a time, so
// that no rekey is in a sample.
func (l *lab) attend(ctx context.Context, s spec.Step, gnb *running) (err error) {
	hold, began := l.Plan.Topology.Load(s).HoldSeconds, time.Now()
	now := func() float64 { return time.Since(began).Seconds() }
	held := results.Usage{Schema: results.UsageSchema, Seconds: hold, Samples: []results.Sample{}}
	nextRekey, nextSample, interval := hold, hold, hold/samples
	if len(l.Plan.Rekeys(s, 1)) > 0 {
		nextRekey = 0
	}
	if s.NoGrowth {
		nextSample = interval / 4
		defer func() { err = errors.Join(err, results.WriteJSON(l.dir, results.UsagePath(s.Name), held)) }()
	}
	for round := 1; min(nextRekey, nextSample) < hold; {
		select {
		case <-time.After(time.Duration((min(nextRekey, nextSample) - now()) * float64(time.Second))):
		case <-gnb.ended:
			return nil
		case <-ctx.Done():
			return nil
		}
		if nextSample <= nextRekey {
			taken, err := l.measure(ctx, gnb, results.SecondsSince(began))
			if now() > hold-interval/4 || ctx.Err() != nil || gnb.over() { // the UEs may have left
				return nil
			} else if err != nil {
				return fmt.Errorf("measuring the processes: %w", err)
			}
			held.Samples, nextSample = append(held.Samples, taken...), max(nextSample+interval, now())
			continue
		}
		if err := l.rekey(ctx, s, round); err != nil {
			return fmt.Errorf("rekeying the tunnels: %w", err)
		}
		if round == 1 && now() > hold {
			return errors.Join(fmt.Errorf("rekeying the tunnels took %.1f s, and outlasted the hold: raise hold_seconds", now()), l.await(ctx, gnb))
		}
		if round, nextRekey = round+1, max(nextRekey+s.RekeySeconds, now()); s.RekeySeconds == 0 {
			nextRekey = hold
		}
	}
	return nil
}

func (l *lab) rekey(ctx context.Context, s spec.Step, round int) error {
	for _, p := range l.Plan.Rekeys(s, round) {
		if err := l.runAll(ctx, []plan.Process{p}); err != nil {
			return err
		}
	}
	return nil
}

// withGrowth adds to the verdict of a call that has passed.
func (l *lab) withGrowth(v results.Verdict, s spec.Step) results.Verdict {
	held, err := results.ReadJSON[results.Usage](l.dir, results.UsagePath(s.Name), results.UsageSchema)
	if err != nil {
		return withFaults(v, err.Error())
	}
	growth := judge.Growth(*held)
	v.Status, v.Findings, v.Details = growth.Status, growth.Findings, append(v.Details, growth.Result)
	return v
}
