package lab

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

// Exercise is what a classroom does with a lab that stays up.
type Exercise struct {
	Name string
	// Begin is called before anyone hears that the lab is up.
	Begin func(context.Context, Held) error
	// Attend then serves requests, until its context ends.
	Attend func(context.Context, Held, net.Listener)
}

// hold keeps a lab up until it is told to end.
func (l *lab) hold(ctx context.Context) error {
	attend := func() { <-ctx.Done() }
	if e := l.Exercise; e != nil {
		requests, err := l.entry.Listen()
		if err != nil {
			return err
		}
		defer requests.Close()
		if err := e.Begin(ctx, Held{l}); err != nil {
			return err
		}
		attend = func() { e.Attend(ctx, Held{l}, requests) }
	}
	if err := errors.Join(l.save(), l.OnUp(l.entry.Record())); err != nil {
		return err
	}
	attend()
	if cause := context.Cause(ctx); fault.Of(cause) == fault.Failed {
		return cause
	}
	return nil
}

// Held is a lab that is up. It takes one call at a time.
type Held struct{ l *lab }

// Results is the lab's result directory.
func (h Held) Results() results.Dir { return h.l.dir }

// Files is the host's folder that the nodes see as blueprint.LabDir.
func (h Held) Files() string { return h.l.entry.FilesDir() }

// Step runs and judges a step, which joins the summary.
func (h Held) Step(ctx context.Context, s spec.Step) (results.Verdict, error) {
	l := h.l
	i := l.stepIndex(spec.LastTunnels)
	l.summary.Steps = slices.Insert(l.summary.Steps, i, results.Step{Name: s.Name, Kind: s.Kind})
	err := errors.Join(l.step(ctx, s, &l.summary.Steps[i]), l.save())
	return l.summary.Steps[i].Verdict, err
}

// Run runs a command to its end, and keeps no record of it.
func (h Held) Run(ctx context.Context, c blueprint.Command, stdout io.Writer) error {
	return h.l.instance.Run(ctx, c, nil, stdout)
}

// Start adds processes that stay, and waits until they are ready.
func (h Held) Start(ctx context.Context, processes ...plan.Process) error {
	started, err := h.l.startAll(ctx, processes)
	h.l.services = append(h.l.services, started...)
	return err
}

// Restart starts a function or a process of Start again, so that it reads its files anew.
func (h Held) Restart(ctx context.Context, name string) error {
	var names, rejoin []string
	for _, r := range h.l.services {
		if names = append(names, r.name); name == "nrf" && r.name != name && slices.Contains(spec.SBIRoles(), r.name) {
			rejoin = append(rejoin, r.name)
		}
	}
	i := slices.Index(names, name)
	if i < 0 {
		return fault.Wrap(fault.BadInput, suggest.Unknown("process", name, names))
	}
	return h.l.change(ctx, plan.Phase{Restart: &h.l.services[i].planned, Rejoin: rejoin})
}

// JoinCaptures puts the captures so far, and their keys, where they will be once the lab is down.
func (h Held) JoinCaptures() error {
	return errors.Join(h.l.dir.JoinCaptures(&h.l.manifest), h.l.save())
}
