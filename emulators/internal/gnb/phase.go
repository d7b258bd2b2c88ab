package gnb

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

const (
	// maxPacketsInFlight fits a UDP socket of the default size, as kernel-libipsec's is. A larger burst would lose packets
	// there, and the loss would pass for a fault of the tunnel.
	maxPacketsInFlight = 32
	// settleTime stands for the radio between two procedures, and is part of no measurement. Most end with a message that
	// gets no answer, and a core may take the next one first if it comes on another connection or on N3.
	settleTime = 50 * time.Millisecond
)

// step is how a procedure is run.
type step struct {
	leg string // that a failure belongs to, at first
	// all, if there is one, acts on the gNBs. Then each only takes note.
	all  func(g *GNB, outer context.Context) error
	each func(*call, context.Context) error
	// tidies marks a step that a UE which has failed still takes, if it is registered.
	tidies bool
	// fromIdle marks a step whose UEs are made idle before its clock starts.
	fromIdle bool
}

func stepOf(name nodeconfig.Procedure) step {
	return map[nodeconfig.Procedure]step{
		nodeconfig.Register:            {leg: document.LegAuthentication, each: (*call).register},
		nodeconfig.GUTIRegister:        {leg: document.LegGUTIRegistration, each: (*call).registerByGUTI, fromIdle: true},
		nodeconfig.Session:             {leg: document.LegSession, each: (*call).openSessions},
		nodeconfig.Traffic:             {leg: document.LegRoundTrip, each: (*call).exchange},
		nodeconfig.ReleaseSession:      {leg: document.LegSessionRelease, each: (*call).releaseSessions},
		nodeconfig.Idle:                {leg: document.LegIdle, each: (*call).goIdle},
		nodeconfig.ServiceRequest:      {leg: document.LegServiceRequest, each: (*call).requestService, fromIdle: true},
		nodeconfig.Paging:              {leg: document.LegPaging, each: (*call).getPaged, fromIdle: true},
		nodeconfig.XnHandover:          {leg: document.LegXnHandover, each: toNext((*call).handOverXn)},
		nodeconfig.N2Handover:          {leg: document.LegN2Handover, each: toNext((*call).handOverN2)},
		nodeconfig.Reset:               {leg: document.LegReset, all: (*GNB).reset, each: (*call).noteReset},
		nodeconfig.Hold:                {leg: document.LegHold, all: (*GNB).hold, each: (*call).noteNothing},
		nodeconfig.Churn:               {leg: document.LegChurn, all: (*GNB).churn, each: (*call).mustHaveSessions},
		nodeconfig.AwaitRestart:        {leg: document.LegRecovery, all: (*GNB).awaitRestart, each: (*call).mustBeRegistered},
		nodeconfig.AwaitDeregistration: {leg: document.LegNetworkDeregistration, all: (*GNB).awaitDismissal, each: (*call).noteDismissal},
		nodeconfig.Deregister:          {leg: document.LegDeregistration, each: (*call).deregister, tidies: true},
		nodeconfig.SwitchOff:           {leg: document.LegSwitchOff, each: (*call).switchOff, tidies: true},
	}[name]
}

// runPhase takes every UE that is fit through one procedure. Once the run has ended it marks them as failed.
func (g *GNB) runPhase(outer context.Context, name nodeconfig.Procedure, last bool) {
	if name == nodeconfig.Traffic && g.config.Packets == 0 {
		return
	}
	s, began := stepOf(name), g.ctx.Err() == nil
	var fit []*call
	g.locked(func() {
		g.phase, g.phaseStart = name, time.Now()
		fit = slices.DeleteFunc(slices.Clone(g.calls), func(c *call) bool { return c.failed && (!s.tidies || !c.registered) })
	})
	if s.fromIdle && began {
		g.makeIdle(fit, s.leg)
	}
	done := func() {}
	if g.Gate != nil && began {
		done = g.Gate(g.ctx, string(name))
	}
	start := time.Now()
	rate, width := g.config.Rate, g.config.Concurrency
	if rate > 0 {
		width = len(fit)
	}
	if name == nodeconfig.Traffic {
		width = min(width, maxPacketsInFlight)
	}
	var common error
	if s.all != nil {
		if rate, width = 0, g.width(); began && len(fit) > 0 {
			common = s.all(g, outer)
		}
		g.locked(func() { g.phase = "" })
	}
	phase := document.Phase{Procedure: string(name)}
	g.pace(fit, rate, width, func(c *call, due time.Time) {
		err := c.attempt(s, due, common)
		g.locked(func() {
			if err == nil {
				phase.OK++
			} else if !errors.Is(err, errExcused) {
				phase.Failed++
			}
		})
	})
	if began {
		phase.Time(time.Since(start), rate)
		done()
		g.endPhase(phase, last)
	}
}

// makeIdle releases the UEs that are connected, so that neither the release nor the pause after it is in any figure.
func (g *GNB) makeIdle(calls []*call, leg string) {
	connected := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return !c.Connected() })
	g.pace(connected, 0, g.width(), func(c *call, _ time.Time) {
		c.take()
		defer c.yield()
		if c.ue.Begin(leg, time.Time{}); c.ue.Registered() && c.Connected() {
			c.fail(c.ue.Untimed(func() error { return c.goIdle(g.ctx) }))
		}
	})
	if len(connected) > 0 {
		_ = g.settle(g.ctx)
	}
}

func (g *GNB) endPhase(phase document.Phase, last bool) {
	g.locked(func() {
		for _, c := range g.calls {
			if phase.Sessions += len(c.sessions); c.registered {
				phase.Registered++
			}
		}
	})
	g.doc.Phases = append(g.doc.Phases, phase)
	g.log.Info("phase ended", "procedure", phase.Procedure, "ok", phase.OK, "failed", phase.Failed, "seconds", phase.Seconds)
	_ = g.until(g.ctx, func() bool { return g.lingering == 0 })
	if phase.Registered > 0 {
		g.measureMemory()
	}
	if !last && phase.OK > 0 && phase.Procedure != string(nodeconfig.Register) && phase.Procedure != string(nodeconfig.Traffic) {
		_ = g.settle(g.ctx)
	}
}

func (g *GNB) settle(ctx context.Context) error {
	return clock.Pause(ctx, g.profile.Scaled(settleTime))
}

// width is how many UEs act at once in what no rate paces.
func (g *GNB) width() int {
	if g.config.Concurrency > 0 {
		return g.config.Concurrency
	}
	return maxPacketsInFlight
}

// pace runs act for each call, at most width at once. With a rate each has its time, which it is told however late it is.
func (g *GNB) pace(calls []*call, rate float64, width int, act func(c *call, due time.Time)) {
	var running sync.WaitGroup
	slots, start := make(chan struct{}, width), time.Now()
	for i, c := range calls {
		var due time.Time
		if rate > 0 {
			due = start.Add(time.Duration(float64(i) / rate * float64(time.Second)))
			_ = clock.Pause(g.ctx, time.Until(due))
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			act(c, due)
		})
	}
	running.Wait()
}

// attempt takes the UE through a step, unless common has failed it for all.
func (c *call) attempt(s step, due time.Time, common error) error {
	g := c.gnb
	c.take()
	defer c.yield()
	c.ue.Begin(s.leg, due)
	err := common
	switch {
	case err != nil:
	case g.ctx.Err() != nil:
		err = notStarted(context.Cause(g.ctx))
	case c.ue.Result.FailedLeg != "" && !s.tidies: // since the phase chose it
		return errors.New(c.ue.Result.Error)
	case s.all != nil:
		err = s.each(c, g.ctx)
	default:
		g.count(+1)
		defer g.count(-1)
		err = s.each(c, g.ctx)
	}
	if !errors.Is(err, errExcused) {
		c.fail(err)
	}
	return err
}

func (g *GNB) count(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active += change
	g.doc.Concurrency = max(g.doc.Concurrency, g.active)
}
