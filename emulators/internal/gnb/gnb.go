// Package gnb is one or more gNBs that take their UEs through a list of procedures, and time them.
//
// A cell is a gNB with its association, whose reader handles NGAP. A call is a UE. A connection is a call's context in
// a cell. One lock guards them all, and is never held while sending on N2. A UE's NAS belongs to whoever has its turn.
package gnb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"pq5g/emulators/internal/aka"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/suci"
	"pq5g/emulators/internal/ue"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// answerTimeout is how long an NGAP procedure may take, before the timers' scale.
const answerTimeout = 15 * time.Second

// GNB runs once.
type GNB struct {
	// Gate, if set before Run, is passed before each procedure.
	Gate func(ctx context.Context, stage string) (done func())

	config  nodeconfig.GNB
	profile *ue.Profile
	log     *slog.Logger
	cells   []*cell
	calls   []*call
	ready   chan struct{}
	dial    func(context.Context, sctp.Backend) (sctp.Conn, error)

	// Run sets these.
	ctx      context.Context // its cause is what UEs are told
	abort    context.CancelCauseFunc
	backend  sctp.Backend
	endpoint *n3.Endpoint
	tasks    sync.WaitGroup

	mu         sync.Mutex
	doc        document.Call
	changed    chan struct{} // made by whoever waits, and closed at the next change
	running    bool
	phase      nodeconfig.Procedure
	phaseStart time.Time
	endHold    func() // set while an interruption ends only a hold
	paged      map[ue.STMSI]*call
	arriving   map[string]*call // in N2 handover, by RRC container
	active     int              // UEs in a procedure
	registered int              // UEs
	lingering  int              // bearers that wait for an end marker
}

// New checks the configuration.
func New(c nodeconfig.GNB, network ident.Network, log *slog.Logger) (*GNB, error) {
	c = withDefaults(c)
	if err := check(c); err != nil {
		return nil, fault.BadInputf("gnb.%w", err)
	}
	g := &GNB{config: c, log: log, ready: make(chan struct{}), paged: map[ue.STMSI]*call{}, arriving: map[string]*call{}}
	g.dial = func(ctx context.Context, b sctp.Backend) (sctp.Conn, error) { return sctp.Dial(ctx, b, c.N2, c.AMF) }
	g.doc = newDocument(c)
	credentials, err := aka.ParseSubscribers(c.Subscribers)
	if err != nil {
		return nil, fault.BadInputf("gnb.%w", err)
	}
	concealer, err := suci.NewConcealer(c.SUCI)
	if err != nil {
		return nil, fault.BadInputf("gnb.%w", err)
	}
	g.profile = &ue.Profile{Network: network, Concealer: concealer, TimerScale: c.TimerScale}
	for i := range c.Count {
		g.cells = append(g.cells, newCell(g, c.ID+uint32(i)))
	}
	for i, s := range c.Subscribers {
		usim := aka.USIM{Credentials: credentials[s.SUPI]}
		if sqn, err := aka.ParseSQN(s.SQN); err == nil {
			usim.Reach(sqn)
		}
		g.calls = append(g.calls, newCall(g.cells[i%c.Count], s.SUPI, usim))
	}
	return g, nil
}

// Run goes through the procedures. The document holds what was measured, whatever the error.
// The end of ctx interrupts the run, except in a hold without a time, which it ends.
func (g *GNB) Run(ctx context.Context, choice sctp.Backend) (document.Call, error) {
	g.ctx, g.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer g.abort(nil)
	defer context.AfterFunc(ctx, g.interrupt)()
	if ctx.Err() != nil {
		g.interrupt()
	}
	return g.report(g.run(ctx, choice))
}

func (g *GNB) interrupt() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.endHold != nil {
		g.endHold()
	} else {
		g.abort(fault.Wrap(fault.Failed, ue.Failf(document.CauseInterrupted, "interrupted")))
	}
}

// run returns what ended the run early, if anything did. Nothing of the run goes on after it.
func (g *GNB) run(outer context.Context, choice sctp.Backend) (err error) {
	if g.ctx.Err() != nil {
		return context.Cause(g.ctx)
	}
	if g.backend, err = sctp.Resolve(choice); err != nil {
		return ue.Failf(document.CauseLocal, "%w", err)
	}
	g.doc.SCTP = string(g.backend)
	if g.endpoint, err = n3.Listen(g.config.N3); err != nil {
		return ue.Failf(document.CauseLocal, "gnb.n3: %w", err)
	}
	g.locked(func() {
		g.running = true
		for _, c := range g.cells {
			c.bearers = g.endpoint.NewGroup()
		}
	})
	defer g.stop()

	var first time.Duration
	for i, c := range g.cells {
		took, err := c.associate(g.ctx, answerTimeout)
		if err != nil {
			return err
		}
		if i == 0 {
			first = took
		}
	}
	g.doc.NGSetupMS = new(document.Milliseconds(first))
	close(g.ready)
	for i, name := range g.config.Procedures {
		g.runPhase(outer, name, i == len(g.config.Procedures)-1)
	}
	return fault.Wrap(fault.Failed, context.Cause(g.ctx))
}

func (g *GNB) stop() {
	g.locked(func() { g.running = false })
	g.abort(ue.Failf(document.CauseInterrupted, "the run has ended"))
	g.tasks.Wait()
	var devices sync.WaitGroup // the kernel takes long over each
	for _, c := range g.calls {
		for _, s := range c.sessions {
			if g.config.TUN {
				devices.Go(func() { c.closeDevice(s) })
			}
		}
	}
	devices.Wait()
	if err := g.endpoint.Close(); err != nil {
		g.log.Warn("N3 failed", "reason", err)
	}
}

func (g *GNB) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// spawn starts a task that the run waits for, unless it has ended. It needs the lock.
func (g *GNB) spawn(task func()) bool {
	if g.running {
		g.tasks.Go(task)
	}
	return g.running
}

// announce wakes those who wait in until. It needs the lock.
func (g *GNB) announce() {
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// until waits for a condition, which runs under the lock.
func (g *GNB) until(ctx context.Context, condition func() bool) error {
	for {
		g.mu.Lock()
		if g.changed == nil {
			g.changed = make(chan struct{})
		}
		met, changed := condition(), g.changed
		g.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

var errNoAnswer = errors.New("no answer")

// limit applies the timers' scale to d.
func (g *GNB) limit(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	d = g.profile.Scaled(d)
	return context.WithTimeoutCause(ctx, d, ue.Failf(document.CauseTimeout, "%w within %s", errNoAnswer, d))
}

func notStarted(reason error) error { return fmt.Errorf("not started: %w", reason) }
