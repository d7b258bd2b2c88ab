package gnb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"pq5g/internal/document"
)

// churnRate is how many UEs of each half act in a second, where no rate is configured.
const churnRate = 10

// churn has the first half of the UEs keep their sessions and pass traffic, while the others leave and come back.
// It ends early once a UE fails. It times nothing, so that a long one needs no more memory than a short one.
func (g *GNB) churn(context.Context) error {
	ctx, end := context.WithTimeout(g.ctx, time.Duration(g.config.HoldSeconds*float64(time.Second)))
	defer end()
	var fit []*call
	g.locked(func() { fit = slices.DeleteFunc(slices.Clone(g.calls), func(c *call) bool { return c.failed }) })
	staying, leaving := fit[:len(fit)/2], fit[len(fit)/2:]
	g.log.Info("churning", "seconds", g.config.HoldSeconds, "staying", len(staying), "leaving", len(leaving))
	var halves sync.WaitGroup
	halves.Go(func() { g.rotate(ctx, end, staying, (*call).useSessions) })
	halves.Go(func() { g.rotate(ctx, end, leaving, (*call).leaveAndReturn) })
	halves.Wait()
	return context.Cause(g.ctx)
}

// rotate has the UEs act in turn until ctx ends, and calls failed if one does. While all are busy, none is added.
func (g *GNB) rotate(ctx context.Context, failed func(), calls []*call, act func(*call, context.Context) error) {
	var acting sync.WaitGroup
	defer acting.Wait()
	resting := make(chan *call, len(calls))
	for _, c := range calls {
		resting <- c
	}
	turns := time.NewTicker(max(time.Microsecond, time.Duration(float64(time.Second)/cmp.Or(g.config.Rate, churnRate))))
	defer turns.Stop()
	for {
		var c *call
		select {
		case c = <-resting:
		case <-ctx.Done():
			return
		}
		select {
		case <-turns.C:
		case <-ctx.Done():
			return
		}
		acting.Go(func() {
			c.take()
			defer c.yield()
			c.ue.Begin(document.LegChurn, time.Time{})
			if c.fail(c.ue.Untimed(func() error { return act(c, g.ctx) })); c.ue.Result.FailedLeg != "" {
				failed()
			} else {
				resting <- c
			}
		})
	}
}

func (c *call) useSessions(ctx context.Context) error {
	if c.gnb.config.Packets == 0 {
		return c.mustHaveSessions(ctx)
	}
	return c.exchange(ctx)
}

func (c *call) leaveAndReturn(ctx context.Context) error {
	g := c.gnb
	for _, part := range []struct {
		doing string
		run   func(context.Context) error
	}{
		{"leaving", c.deregister}, {"staying away", g.settle}, {"registering again", c.register},
		{"opening its sessions again", c.openSessions}, {"waiting for its tunnels", g.settle}, {"using its new sessions", c.useSessions},
	} {
		if err := part.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", part.doing, err)
		}
	}
	g.locked(func() { g.doc.Returns++ })
	return nil
}
