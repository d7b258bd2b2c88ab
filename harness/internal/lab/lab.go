// Package lab takes a plan through its life on a runtime: up, the experiment's steps, down, and the result directory.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/runtimes"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

// Options says what to run.
type Options struct {
	Plan *plan.Plan
	// Experiment is nil for a lab that stays up until its context ends. Such a lab outlives a node's crash.
	Experiment *spec.Experiment
	// OnUp is called once such a lab is up.
	OnUp func(registry.Record) error
	// Exercise makes such a lab a classroom's.
	Exercise *Exercise
	Out      string // the folder of result directories
	Progress io.Writer
}

// Outcome is a finished run.
type Outcome struct {
	results.Summary
	Directory string `json:"directory"`
	Report    string `json:"report"` // empty if it could not be written
}

type lab struct {
	Options
	runtime  runtimes.Runtime
	instance *runtimes.Instance
	entry    *registry.Entry
	dir      results.Dir
	manifest results.Manifest
	summary  results.Summary
	started  time.Time

	// abort ends the run, when a process that should stay has gone.
	abort               context.CancelCauseFunc
	observers, services []*running
	residents           residents
	unshare             func()
	// uncollected is set where the containers have results for which this host had no room.
	uncollected error
}

// errKilled is the reason that stands in the summary until the run ends in order.
var errKilled = errors.New("the run did not end in order: it was killed, or is still going")

// Run returns an Outcome whenever there is a result directory, and an error unless the run passed.
func Run(ctx context.Context, o Options) (*Outcome, error) {
	runtime, images, err := prepare(ctx, o)
	if err != nil {
		return nil, err
	}
	l := &lab{Options: o, runtime: runtime, started: time.Now()}
	l.manifest = NewManifest(o.Plan, o.Experiment, runtime, l.started)
	l.manifest.Images, l.manifest.Exercise = images, cmp.Or(o.Exercise, new(Exercise)).Name
	if err := l.open(); err != nil {
		return nil, err
	}
	defer l.dir.Close()

	ctx, cancel := l.entry.UntilStopped(ctx)
	cause := l.live(ctx)
	cancel()
	if full := l.fullDisk(cause); full != nil {
		cause = full
	}
	saveErr := l.complete(cause)
	outcome := &Outcome{l.summary, l.dir.Name(), ""}
	if _, err := l.dir.Stat(results.ReportFile); err == nil {
		outcome.Report = l.dir.Path(results.ReportFile)
	}
	switch {
	case saveErr != nil:
		return outcome, fault.Wrap(fault.CouldNotRun, errors.Join(cause, saveErr))
	case cause != nil:
		return outcome, cause
	case l.summary.Status != results.Passed:
		return outcome, fault.Failedf("%s", l.summary.Reason)
	}
	return outcome, nil
}

// fullDisk names the disk that has filled, which makes processes fail in many ways, and some in silence.
func (l *lab) fullDisk(cause error) error {
	switch state := l.entry.Dir(); {
	case host.Full(l.dir.Name()):
	case !host.IsFull(cause):
		return nil
	case host.Full(state):
		return host.NoRoom(state)
	}
	return host.NoRoom(l.dir.Name())
}

// complete writes the results, and lets go of the lab's record. A failure is saved at once, and a pass only with its report.
func (l *lab) complete(cause error) error {
	status, reason := l.conclusion(cause)
	if status != results.Passed {
		l.summary.Status, l.summary.Reason = status, reason
	}
	err := errors.Join(l.uncollected, l.save())
	l.summary.Status, l.summary.Reason = status, reason
	l.sayf("writing the report")
	if !host.IsFull(err) || status != results.Passed {
		err = errors.Join(err, finish(l.dir, &l.summary, host.Caller()))
	}
	if host.IsFull(err) && status == results.Passed {
		full := host.NoRoom(l.dir.Name())
		l.summary.Status, l.summary.Reason = results.Failed, full.Error()
		err = errors.Join(err, l.save(), host.Caller().Give(l.dir.Name()))
		return errors.Join(full, release(l.entry, l.summary, err))
	}
	return release(l.entry, l.summary, err)
}

// open registers the lab and makes its result directory, which from then on is readable whatever happens.
func (l *lab) open() (err error) {
	t := l.Plan.Topology
	if l.entry, err = registry.Claim(registry.Record{Topology: t.Name, Runtime: t.Runtime, User: host.Caller(), Exercise: l.manifest.Exercise}); err != nil {
		return err
	}
	if l.dir, err = results.Create(l.Out, t.Name, l.started, host.Caller()); err != nil {
		return errors.Join(err, l.entry.Release())
	}
	l.summary = results.Summary{Schema: results.SummarySchema, Status: results.Interrupted, Reason: errKilled.Error()}
	for _, s := range l.steps() {
		l.summary.Steps = append(l.summary.Steps, results.Step{Name: s.Name, Kind: s.Kind, Verdict: results.Verdict{Status: results.NotRun}})
	}
	if err := errors.Join(l.entry.Update(func(r *registry.Record) { r.Results = l.dir.Name() }), l.save()); err != nil {
		return errors.Join(cmp.Or(l.fullDisk(err), err), l.entry.Release(), l.dir.Discard())
	}
	return nil
}

func (l *lab) steps() []spec.Step {
	fixed := func(k spec.Kind, name string) spec.Step {
		return spec.Step{Kind: k, Name: cmp.Or(name, string(k)), TimeoutSeconds: 600}
	}
	own := []spec.Step{fixed(spec.Tunnels, "")} // so that whoever brings a lab up by hand hears of a fallback
	if l.Experiment != nil {
		own = l.Experiment.Steps
	} else if l.Exercise != nil {
		own = nil // it would give the fault away
	}
	return slices.Concat([]spec.Step{fixed(spec.Up, "")}, own,
		[]spec.Step{fixed(spec.Tunnels, spec.LastTunnels), fixed(spec.Functions, ""), fixed(spec.Wire, "")})
}

func (l *lab) save() error {
	l.summary.Seconds = results.SecondsSince(l.started)
	return errors.Join(results.WriteJSON(l.dir, results.ManifestFile, l.manifest), results.WriteJSON(l.dir, results.SummaryFile, l.summary))
}

// live runs the steps, and removes the lab. It returns what cut the run short, if anything did.
func (l *lab) live(ctx context.Context) (err error) {
	ctx, l.abort = context.WithCancelCause(ctx)
	defer l.abort(nil)
	defer func(life context.Context) {
		collectErr := l.remove()
		// A step can fail over a crash before the news of it has come.
		if crash := context.Cause(life); fault.Of(crash) == fault.Failed && !errors.Is(err, errInterrupted) {
			err = crash
		}
		if host.IsFull(collectErr) {
			l.uncollected = collectErr
		} else {
			err = errors.Join(err, collectErr)
		}
	}(ctx)
	for _, s := range l.steps() {
		if s.Name == spec.LastTunnels && l.Experiment == nil {
			if err := l.hold(ctx); err != nil {
				return err
			}
			ctx = context.WithoutCancel(ctx)
		}
		if err := l.step(ctx, s, &l.summary.Steps[l.stepIndex(s.Name)]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) stepIndex(name string) int {
	return slices.IndexFunc(l.summary.Steps, func(s results.Step) bool { return s.Name == name })
}

// remove gives every process its chance to say what it saw, and then removes the lab.
func (l *lab) remove() error {
	if l.instance == nil {
		return nil
	}
	l.stopServices()
	l.stop(l.observers)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	err := l.instance.Collect(ctx)
	l.residents.expectAll()
	l.instance.Close()
	l.residents.wait()
	if l.unshare != nil {
		l.unshare()
	}
	return err
}

func (l *lab) failed() bool {
	return slices.ContainsFunc(l.summary.Steps, func(s results.Step) bool { return s.Status != results.Passed && s.Status != results.Skipped })
}

func (l *lab) conclusion(cause error) (status results.Status, reason string) {
	var reasons []string
	if cause != nil {
		reasons = append(reasons, cause.Error())
	}
	for _, s := range l.summary.Steps {
		if (s.Status == results.Failed || s.Status == results.Inconclusive) && len(s.Findings) > 0 {
			reasons = append(reasons, fmt.Sprintf("step %s %s: %s", s.Name, s.Status, strings.Join(s.Findings, "\n  ")))
		}
	}
	switch reason = strings.Join(reasons, "\n"); {
	case errors.Is(cause, errInterrupted):
		return results.Interrupted, reason
	case cause != nil || l.failed():
		return results.Failed, cmp.Or(reason, "a step failed")
	}
	return results.Passed, ""
}

func (l *lab) sayf(format string, args ...any) {
	fmt.Fprintf(l.Progress, "%6.1fs  %s\n", results.SecondsSince(l.started), plaintext.Line(fmt.Sprintf(format, args...)))
}
