// Package n4test tests a UPF alone: the gNB takes the SMF's place on N4, and needs no AMF.
package n4test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/n4"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

const (
	// maxSending keeps a burst of packets from overflowing a socket on the way.
	maxSending = 32
	// farewell is for the release of the association, which some UPFs never answer.
	farewell = time.Second
)

var errInterrupted = errors.New("interrupted")

// patience is how long the UPF has to associate, and to deliver a packet, a report or an end marker.
type patience struct{ association, delivery time.Duration }

type test struct {
	nodeconfig.N4Test
	patience patience
	dnn      string
	log      *slog.Logger
	upf      *n4.Client
	n3       *n3.Endpoint
	ues      []*ue
	// abort ends the run early, and aborted says why.
	abort   context.CancelCauseFunc
	aborted func() error
	doc     document.Call
}

// phase is a procedure that all UEs go through before any goes on, so that all sessions are held at once.
type phase struct {
	name string
	leg  string // its first
	run  func(*ue, context.Context) error
}

// Run takes each UE through its session. Unless the error is of the class fault.BadInput, the document holds what was measured.
func Run(ctx context.Context, c nodeconfig.N4Test, dnn string, log *slog.Logger) (document.Call, error) {
	return run(ctx, c, dnn, log, patience{10 * time.Second, 5 * time.Second})
}

func run(parent context.Context, c nodeconfig.N4Test, dnn string, log *slog.Logger, p patience) (document.Call, error) {
	c, err := complete(c)
	if fault.Of(err) == fault.BadInput {
		return document.Call{}, err
	}
	t := &test{N4Test: c, patience: p, dnn: dnn, log: log}
	t.doc = document.Call{Schema: document.CallSchema, SCTP: "none", OfferedRate: c.Rate, UEs: make([]document.UE, c.Count)}
	if c.Echo.IsValid() {
		t.doc.PacketSize = c.PacketSize
	}
	for i, address := 0, c.Pool.Addr().Next(); i < c.Count; i, address = i+1, address.Next() {
		t.doc.UEs[i] = document.UE{SUPI: fmt.Sprintf("ue-%d", i+1), Legs: []document.Leg{}}
		t.ues = append(t.ues, &ue{test: t, result: &t.doc.UEs[i], number: uint32(i + 1), address: address})
	}
	for _, p := range t.phases() {
		t.doc.Procedures = append(t.doc.Procedures, p.name)
	}

	ctx, abort := context.WithCancelCause(context.WithoutCancel(parent))
	defer abort(nil)
	defer context.AfterFunc(parent, func() { abort(errInterrupted) })()
	t.abort, t.aborted = abort, func() error { return context.Cause(ctx) }
	if err == nil {
		err = t.connect(ctx)
	}
	if err != nil {
		for _, u := range t.ues {
			u.leg = document.LegN4Establishment
			u.fail(failure{document.CauseNoAssociation, err})
		}
	} else {
		for _, p := range t.phases() {
			t.runPhase(ctx, p)
		}
		err = context.Cause(ctx)
		t.disconnect(context.WithoutCancel(ctx))
	}
	return t.conclude(err)
}

func (t *test) phases() []phase {
	return slices.DeleteFunc([]phase{
		{session, document.LegN4Establishment, (*ue).open},
		{traffic, document.LegRoundTrip, (*ue).exchange},
		{buffering, document.LegN4Report, (*ue).buffer},
		{endMarker, document.LegN4EndMarker, (*ue).switchTunnel},
		{deletion, document.LegN4Deletion, (*ue).close},
	}, func(p phase) bool {
		return slices.Contains(t.Skip, p.name) || !t.Echo.IsValid() && (p.name == traffic || p.name == buffering)
	})
}

func (t *test) connect(ctx context.Context) (err error) {
	if t.n3, err = n3.Listen(t.N3); err != nil {
		return fault.Wrap(fault.CouldNotRun, fmt.Errorf("n4test.n3: %w", err))
	}
	limited, cancel := context.WithTimeout(ctx, t.patience.association)
	defer cancel()
	began := time.Now()
	t.upf, err = n4.Start(limited, n4.Config{Local: t.N4, UPF: t.UPF, Heartbeat: 2 * time.Second, LetChoose: true, Log: t.log})
	if err != nil {
		return errors.Join(cmp.Or(context.Cause(ctx), fault.Wrap(fault.CouldNotRun, err)), t.n3.Close())
	}
	t.doc.AssociationMS = new(document.Milliseconds(time.Since(began)))
	return nil
}

// disconnect also rids the UPF of the sessions of a run that ended early.
func (t *test) disconnect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	if err := errors.Join(t.upf.Release(ctx), t.upf.Close(), t.n3.Close()); err != nil {
		t.log.Info("the association was not released", "reason", err)
	}
}

// runPhase starts the UEs at the rate in the first phase, and as fast as there is room in the others. A UE that has
// failed takes part only in the deletion.
func (t *test) runPhase(ctx context.Context, p phase) {
	room := t.Concurrency
	if p.name == traffic || p.name == buffering {
		room = min(room, maxSending)
	}
	slots, began, live := make(chan struct{}, room), time.Now(), ctx.Err() == nil
	var working sync.WaitGroup
	var started int
	var active, failed atomic.Int64
	for i, u := range t.ues {
		if u.result.FailedLeg != "" && (p.name != deletion || u.session == nil) {
			continue
		}
		started++
		if u.leg = p.leg; p.name == session && t.Rate > 0 {
			u.scheduled = began.Add(time.Duration(float64(i) / t.Rate * float64(time.Second)))
		}
		if err := admit(ctx, u.scheduled, slots); err != nil {
			failed.Add(1)
			u.fail(err)
			continue
		}
		t.doc.Concurrency = max(t.doc.Concurrency, int(active.Add(1)))
		working.Go(func() {
			if err := p.run(u, ctx); err != nil {
				failed.Add(1)
				u.fail(err)
			}
			active.Add(-1)
			<-slots
		})
	}
	working.Wait()
	if live && started > 0 {
		ok, rate := started-int(failed.Load()), 0.0
		if p.name == session {
			rate = t.Rate
		}
		done := document.Phase{Procedure: p.name, OK: ok, Failed: started - ok}
		done.Time(time.Since(began), rate)
		t.doc.Phases = append(t.doc.Phases, done)
		t.log.Info("phase ended", "procedure", p.name, "ok", ok, "failed", started-ok)
	}
}

// admit waits for a time, and then for a slot.
func admit(ctx context.Context, at time.Time, slots chan<- struct{}) error {
	if wait := time.Until(at); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		select {
		case slots <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// conclude counts the failures. early is what ended the whole run, if anything.
func (t *test) conclude(early error) (document.Call, error) {
	if len(t.doc.Phases) > 0 {
		t.doc.AchievedRate = t.doc.Phases[0].PerSecond
	}
	failed := 0
	for _, u := range t.doc.UEs {
		if u.FailedLeg == "" {
			continue
		}
		failed++
		i := slices.IndexFunc(t.doc.Failures, func(f document.CallFailure) bool { return f.Leg == u.FailedLeg && f.Cause == u.Cause })
		if i < 0 {
			i, t.doc.Failures = len(t.doc.Failures), append(t.doc.Failures, document.CallFailure{Leg: u.FailedLeg, Cause: u.Cause})
		}
		t.doc.Failures[i].Count++
	}
	slices.SortStableFunc(t.doc.Failures, func(a, b document.CallFailure) int { return b.Count - a.Count })
	switch {
	case failed == 0:
		return t.doc, nil
	case early == nil:
		return t.doc, fault.Wrap(fault.Failed, fmt.Errorf("%d of %d UEs failed", failed, t.Count))
	}
	if t.doc.Error = early.Error(); t.doc.AssociationMS == nil && !errors.Is(early, errInterrupted) {
		return t.doc, early
	}
	return t.doc, fault.Wrap(fault.Failed, early)
}
