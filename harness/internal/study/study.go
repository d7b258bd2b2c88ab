// Package study runs an experiment many times, each time in a fresh lab, and keeps all runs in one result directory.
package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/report"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

// Condition is a cell of the sweep, ready to run.
type Condition struct {
	spec.Condition
	Plan *plan.Plan
}

// Options says what to run.
type Options struct {
	Experiment *spec.Experiment
	Conditions []Condition
	Out        string // the folder of result directories
	// Resume is the directory of a study to go on with, in place of a new one in Out.
	Resume   string
	Progress io.Writer
	// LeftOut says why a Paper goes without this study, whose Experiment then needs only its name.
	LeftOut string
}

// Order has each condition once in each repeat, shuffled anew, so that a drift of the host falls on all alike.
func Order(d spec.Design, conditions int, seed uint64) (order []results.Point) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range d.WarmUp {
		order = append(order, results.Point{Condition: i % conditions})
	}
	for repeat := range d.Repeats {
		for _, c := range random.Perm(conditions) {
			order = append(order, results.Point{Condition: c, Repeat: repeat + 1})
		}
	}
	return order
}

type study struct {
	Options
	dir      results.Dir
	manifest *results.Manifest
	summary  *results.Summary
	// couldNotRun is set once a lab has not come up.
	couldNotRun bool
}

// labs has one for each condition.
func (o Options) labs() (labs []lab.Options) {
	for _, c := range o.Conditions {
		labs = append(labs, lab.Options{Plan: c.Plan, Experiment: o.Experiment.OneRun(c.Condition), Progress: o.Progress})
	}
	return labs
}

// Run returns an Outcome whenever there is a result directory, and an error unless every run and expectation passed.
func Run(ctx context.Context, o Options) (*lab.Outcome, error) {
	s := &study{Options: o}
	runtime, err := lab.Prepare(ctx, o.labs()...)
	if err != nil {
		return nil, err
	}
	s.manifest = new(lab.NewManifest(o.Conditions[0].Plan, o.Experiment, runtime, time.Now()))
	release, err := s.open(o.Experiment.Name, s.begin, s.resume)
	if err != nil {
		return nil, err
	}
	defer release()
	cause := s.runAll(ctx)
	if cause == nil {
		cause = s.judge()
	}
	return s.finish(cause, "pq5g run")
}

func (s *study) save() error {
	return errors.Join(results.WriteJSON(s.dir, results.ManifestFile, s.manifest), results.WriteJSON(s.dir, results.SummaryFile, s.summary),
		host.Caller().Give(s.dir.Path(results.ManifestFile)), host.Caller().Give(s.dir.Path(results.SummaryFile)))
}

// runAll goes on after a run that fails, since that is a result. It returns what cut the study short.
func (s *study) runAll(ctx context.Context) error {
	order := s.manifest.Study.Order
	for i, point := range order {
		step := &s.summary.Steps[i]
		if step.Directory != "" {
			continue
		}
		fmt.Fprintf(s.Progress, "[%d/%d] %s%s\n", i+1, len(order), plaintext.Line(step.Name), s.timeLeft(i))
		began := time.Now()
		outcome, err := s.run(ctx, point)
		s.summary.Seconds += results.SecondsSince(began)
		switch {
		case host.Full(s.dir.Name()):
			return host.NoRoom(s.dir.Name())
		case err != nil && (ctx.Err() != nil || errors.Is(err, host.ErrNoRoom) || !isResult(outcome)):
			return err
		}
		s.couldNotRun = s.couldNotRun || fault.Of(err) == fault.CouldNotRun
		s.record(step, outcome, results.SecondsSince(began))
		if err := s.save(); err != nil {
			return err
		}
	}
	return nil
}

// isResult reports whether a run that gave an error is a sealed result which says so. Any other is for --resume to repeat.
func isResult(o *lab.Outcome) bool {
	if o == nil || o.Report == "" || o.Status == results.Passed || o.Status == results.Interrupted {
		return false
	}
	_, err := os.Stat(filepath.Join(o.Directory, results.SumsFile))
	return err == nil
}

// run gives each repeat a seed of its own. With one for all, a shaped link would lose the same packets in each, and the
// repeats would not be independent.
func (s *study) run(ctx context.Context, point results.Point) (*lab.Outcome, error) {
	c := s.Conditions[point.Condition]
	e := s.Experiment.OneRun(c.Condition)
	p, err := plan.For(c.Plan.Topology, c.Plan.Seed+uint64(max(0, point.Repeat-1)), e)
	if err != nil {
		return nil, err
	}
	return lab.Run(ctx, lab.Options{Plan: p, Experiment: e, Out: s.dir.Path("raw"), Progress: io.Discard})
}

func (s *study) record(step *results.Step, outcome *lab.Outcome, took float64) {
	step.Directory, step.Seconds = path.Join("raw", filepath.Base(outcome.Directory)), took
	step.Status, step.Result, step.Findings = outcome.Status, step.Directory, nil
	if outcome.Reason != "" {
		step.Findings = []string{outcome.Reason}
		fmt.Fprintf(s.Progress, "  %s: %.200s\n", outcome.Status, plaintext.Line(strings.SplitN(outcome.Reason, "\n", 2)[0]))
	}
	dir, err := s.dir.Inner(step.Directory)
	if err != nil {
		return
	}
	defer dir.Close()
	// Only a lab that came up knows its machine, which under containers need not be this one.
	switch m, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema); {
	case err != nil || m.Kernel == "":
	case s.manifest.Kernel == "":
		s.manifest.TakeGround(m)
	case !sameMachine(m.Host, s.manifest.Host):
		step.Status = results.Failed
		step.Findings = append(step.Findings, fmt.Sprintf("it ran on another machine than the first (%s; %d × %s), so their times do not compare", m.Host.Kernel, m.Host.CPUs, m.Host.CPU))
	}
}

// timeLeft takes each run to last as long as those of its condition did, or else as all did.
func (s *study) timeLeft(next int) string {
	if next == 0 {
		return ""
	}
	order, sums, counts, all := s.manifest.Study.Order, map[int]float64{}, map[int]float64{}, 0.0
	for i, point := range order[:next] {
		sums[point.Condition] += s.summary.Steps[i].Seconds
		counts[point.Condition]++
		all += s.summary.Steps[i].Seconds
	}
	left := 0.0
	for _, point := range order[next:] {
		left += cmp.Or(sums[point.Condition]/max(1, counts[point.Condition]), all/float64(next))
	}
	return fmt.Sprintf("; about %s left", time.Duration(left)*time.Second)
}

// finish reports and seals whatever has been run. command is the one that can go on with it.
func (s *study) finish(cause error, command string) (*lab.Outcome, error) {
	fmt.Fprintln(s.Progress, "writing the report")
	if cause != nil {
		s.summary.Reason = cause.Error()
	}
	saveErr := errors.Join(s.dir.RemoveAll("raw/latest"), results.WriteJSON(s.dir, results.ManifestFile, s.manifest))
	manifest, err := results.ReadJSON[results.Manifest](s.dir, results.ManifestFile, results.ManifestSchema) // as pq5g report will have it
	if saveErr = errors.Join(saveErr, err); saveErr == nil {
		saveErr = report.BuildWith(s.dir, manifest, s.summary)
	}
	if saveErr == nil {
		saveErr = s.dir.Conclude(*s.summary)
	}
	if saveErr != nil { // no pass is saved without its report
		s.summary.Status, s.summary.Reason = results.Interrupted, errors.Join(cause, saveErr).Error()
		_ = s.save() // the one that is there says interrupted too
	}
	outcome := &lab.Outcome{Summary: *s.summary, Directory: s.dir.Name()}
	if saveErr == nil {
		outcome.Report = s.dir.Path(results.ReportFile)
	}
	switch err := errors.Join(cause, saveErr, host.Caller().Give(s.dir.Name())); {
	case err != nil:
		return outcome, fault.Wrap(fault.CouldNotRun, fmt.Errorf("%w\ngo on with: %s --resume %s", err, command, s.dir.Name()))
	case s.couldNotRun:
		return outcome, errors.New(s.summary.Reason)
	case s.summary.Status != results.Passed:
		return outcome, fault.Failedf("%s", s.summary.Reason)
	}
	return outcome, nil
}

func (s *study) judge() error {
	set, err := observe.Read(s.dir)
	if err != nil {
		return err
	}
	for i, e := range s.Experiment.Expect {
		s.summary.Steps[len(s.manifest.Study.Order)+i].Verdict = judge(e, set)
	}
	s.conclude(set.Unreadable)
	return nil
}

func (s *study) conclude(reasons []string) {
	for _, step := range s.summary.Steps {
		if step.Status != results.Passed && step.Status != results.Skipped {
			reasons = append(reasons, fmt.Sprintf("%s %s: %s", step.Name, step.Status, strings.Join(step.Findings, "\n  ")))
		}
	}
	s.summary.Status, s.summary.Reason = results.Passed, strings.Join(reasons, "\n")
	if len(reasons) > 0 {
		s.summary.Status = results.Failed
	}
}
