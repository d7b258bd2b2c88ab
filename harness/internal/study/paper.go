package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/runtimes"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

// Paper is several studies with one report.
type Paper struct {
	results.Paper
	// Studies have their Out, Resume and Progress set here.
	Studies []Options
	// Out, Resume and Progress are those of the whole.
	Options
}

// Run goes on after a study that fails. It returns an Outcome whenever there is a result directory.
func (p Paper) Run(ctx context.Context) (*lab.Outcome, error) {
	first, runtime, err := p.prepare(ctx)
	if err != nil {
		return nil, err
	}
	s := &study{Options: p.Options, manifest: new(lab.NewManifest(first, nil, runtime, time.Now()))}
	release, err := s.open("paper", func() error { return p.begin(s) }, func() error { return p.resume(s) })
	if err != nil {
		return nil, err
	}
	defer release()
	cause := p.runAll(ctx, s)
	if cause == nil {
		s.conclude(nil)
	}
	return s.finish(cause, "pq5g paper")
}

// prepare returns the first lab's plan. Once a study can run, it leaves out those that fail only for a real AMF's SCTP.
func (p Paper) prepare(ctx context.Context) (first *plan.Plan, runtime runtimes.Runtime, err error) {
	for i, o := range p.Studies {
		if o.Progress = p.Progress; o.LeftOut != "" {
			continue
		}
		ready, err := lab.Prepare(ctx, o.labs()...)
		switch own := o.Conditions[0].Plan; {
		case err == nil:
			first, runtime = cmp.Or(first, own), ready
		case first != nil && ctx.Err() == nil && own.NeedsKernelSCTP(o.Experiment):
			p.Studies[i].LeftOut = err.Error()
		default:
			return nil, runtime, err
		}
	}
	if first == nil {
		return nil, runtime, fault.BadInputf("no study can run on this core; for the first, %s", p.Studies[0].LeftOut)
	}
	return first, runtime, nil
}

func (p Paper) begin(s *study) error {
	s.manifest.Paper, s.summary = &p.Paper, &results.Summary{Schema: results.SummarySchema}
	for _, o := range p.Studies {
		s.summary.Steps = append(s.summary.Steps, results.Step{Name: o.Experiment.Name, Kind: results.StudyStep, Verdict: results.Verdict{Status: results.NotRun}})
	}
	return nil
}

func (p Paper) resume(s *study) error {
	if err := s.takeOver(); err != nil {
		return err
	}
	if len(s.summary.Steps) != len(p.Studies) {
		return fault.BadInputf("%s has other studies than this release runs", s.dir.Name())
	}
	if _, err := s.verifyEnded(); err != nil {
		return err
	}
	return s.dir.RemoveAll(results.SumsFile)
}

func (p Paper) runAll(ctx context.Context, s *study) error {
	for i, o := range p.Studies {
		step := &s.summary.Steps[i]
		if step.Status == results.Passed || step.Status == results.Failed {
			continue
		}
		if o.LeftOut != "" {
			step.Status, step.Result = results.Skipped, o.LeftOut
			fmt.Fprintf(p.Progress, "\n%s is left out: %s\n", step.Name, plaintext.Line(o.LeftOut))
			continue
		}
		fmt.Fprintf(p.Progress, "\n%s (%d of %d)\n", step.Name, i+1, len(p.Studies))
		o.Out, o.Progress = s.dir.Path("raw"), p.Progress
		began := time.Now()
		outcome, err := s.goOn(ctx, o)
		if s.summary.Seconds += results.SecondsSince(began); outcome == nil || err != nil && outcome.Status == results.Passed {
			return err
		}
		s.couldNotRun = s.couldNotRun || fault.Of(err) == fault.CouldNotRun
		s.record(step, outcome, outcome.Seconds)
		if outcome.Status == results.Interrupted || outcome.Report == "" {
			step.Status = results.Interrupted
			return errors.New(cmp.Or(outcome.Reason, "its results could not be written"))
		}
		if err := errors.Join(s.save(), host.Caller().Give(s.dir.Path("raw"))); err != nil {
			return err
		}
	}
	return nil
}

// goOn runs a study, or the rest of one that was begun. One that ended before it could be recorded is taken as it is.
func (s *study) goOn(ctx context.Context, o Options) (*lab.Outcome, error) {
	begun, _ := fs.Glob(s.dir.FS(), path.Join("raw", "*Z-"+o.Experiment.Name, results.SummaryFile)) // the pattern is sound
	if len(begun) == 0 {
		return Run(ctx, o)
	}
	name := path.Dir(begun[len(begun)-1])
	if err := s.dir.NoLink(name); err != nil {
		return nil, err
	}
	o.Resume = s.dir.Path(name)
	if summary, err := results.ReadJSON[results.Summary](s.dir, begun[len(begun)-1], results.SummarySchema); err == nil &&
		summary.Status != results.Interrupted && s.verify(name) == nil {
		return &lab.Outcome{Summary: *summary, Directory: o.Resume, Report: path.Join(o.Resume, results.ReportFile)}, nil
	}
	return Run(ctx, o)
}
