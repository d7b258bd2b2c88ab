package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
)

var errInterrupted = errors.New("interrupted")

// step runs and judges one step. A failed step does not stop the run: an error does.
func (l *lab) step(ctx context.Context, s spec.Step, outcome *results.Step) error {
	start := time.Now()
	outcome.Status = results.Interrupted
	if err := l.save(); err != nil {
		return err
	}
	l.sayf("%s", l.announce(s))
	timed, cancel := context.WithTimeoutCause(ctx, time.Duration(s.TimeoutSeconds)*time.Second,
		fmt.Errorf("it did not end within its timeout of %d s", s.TimeoutSeconds))
	defer cancel()
	verdict, err := l.perform(timed, ctx, s)
	outcome.Seconds = results.SecondsSince(start)
	if errors.Is(err, agent.ErrGone) {
		l.abort(lost())
	}
	if verdict.Status == results.Failed || verdict.Status == results.Inconclusive {
		verdict = withCauses(verdict, l.cutLinks(ctx, s)...)
	}

	if cause := context.Cause(ctx); cause != nil {
		// What was measured stands, but a step that was cut short has not shown any fault.
		outcome.Result = verdict.Result
		if fault.Of(cause) == fault.Failed {
			outcome.Status = results.Failed
			return cause
		}
		return fmt.Errorf("%w during the step %s", errInterrupted, s.Name)
	}
	if outcome.Verdict = verdict; err != nil {
		outcome.Status = results.Failed
	}
	for _, finding := range verdict.Findings[:min(1, len(verdict.Findings))] {
		l.sayf("%s %s: %.200s", s.Name, verdict.Status, strings.SplitN(finding, "\n", 2)[0])
	}
	return err
}

func (l *lab) announce(s spec.Step) string {
	t := l.Plan.Topology
	return s.Name + ": " + map[spec.Kind]string{
		spec.Up:        fmt.Sprintf("starting %s on the %s runtime", t.Name, t.Runtime),
		spec.Tunnels:   "reading the SAs from the daemons",
		spec.Call:      announceCall(t.Load(s)),
		spec.Checksum:  "trying an association over each path, with each cure",
		spec.Validate:  "checking and grading each function",
		spec.Probe:     "sending malformed hellos to the " + s.Target,
		spec.IKE:       "making IKEv2 offers to the responder of " + s.Link,
		spec.Plant:     "scanning the clean lab",
		spec.Bench:     fmt.Sprintf("%d handshakes in each group that the %s accepts", s.Count, s.Target),
		spec.Reference: fmt.Sprintf("%d connections of each pair to the reference server, over %s", s.Count, s.Path),
		spec.Command:   strings.Join(s.Command, " "),
		spec.Functions: "stopping the functions, and reading what they served",
		spec.Wire:      "comparing the probes' view with the others",
	}[s.Kind]
}

// perform has ctx end with the step's timeout, and life with the run.
func (l *lab) perform(ctx, life context.Context, s spec.Step) (results.Verdict, error) {
	switch s.Kind {
	case spec.Plant:
		return l.plants(ctx, life, s)
	case spec.Reference:
		if groups, signatures := s.Algorithms(l.Plan.Topology.Core); len(groups) == 0 || len(signatures) == 0 {
			return results.Verdict{Status: results.Skipped, Result: "it takes the core's algorithms, and the lab does not know those of an external core"}, nil
		}
		return l.reference(ctx, s), nil
	case spec.Call:
		return l.call(ctx, life, s)
	case spec.Checksum:
		if b := l.manifest.Backends; b.SCTP != "kernel" || b.ESP != "xfrm" {
			return results.Verdict{}, fmt.Errorf("the step %s needs the kernel's SCTP and XFRM, and this lab has %s and %s: use --runtime guest, or RUNTIME=guest", s.Name, b.SCTP, b.ESP)
		}
	case spec.Up:
		return l.up(ctx)
	case spec.Functions:
		l.stopServices()
		return l.functions(), nil
	case spec.Wire:
		return l.wire(ctx)
	}

	commands := l.Plan.Commands(s)
	if len(commands) == 0 {
		if s.Link != "" {
			return results.Verdict{Status: results.Skipped, Result: s.Link + " has no IPsec"}, nil
		}
		return results.Verdict{Status: results.Skipped, Result: "no link has IPsec"}, nil
	}
	if s.Kind != spec.Command {
		commands = l.fitted(commands)
	}
	var runErr error
	for _, batch := range plan.Batches(s, commands) {
		runErr = errors.Join(runErr, l.runAll(ctx, batch))
	}
	if s.Prints != "" && ctx.Err() == nil {
		if output, _ := l.dir.ReadFile(commands[0].Output); strings.Contains(string(output), s.Prints) { // no file is no output
			runErr = nil
		} else {
			runErr = errors.Join(fmt.Errorf("it did not print %q (%s)", s.Prints, commands[0].Output), runErr)
		}
	}
	m := l.dir.Measured(results.Step{Name: s.Name, Kind: s.Kind})
	verdict := results.Verdict{Status: results.Passed, Result: s.Node + "$ " + strings.Join(s.Command, " ")}
	switch s.Kind {
	case spec.Tunnels:
		verdict = judge.Tunnels(l.Plan, m)
	case spec.Checksum:
		verdict = judge.Checksums(m)
	case spec.Validate:
		verdict = judge.Validate(l.Plan, m, s.MinGrade)
	case spec.Probe:
		verdict = judge.Probe(s.Target, m)
	case spec.IKE:
		verdict = judge.IKE(l.Plan.Link(s.Link), m)
	case spec.Bench:
		verdict = judge.Bench(l.Plan, s.Target, m)
	}
	if verdict = withFaults(verdict, m.Unreadable...); runErr != nil {
		verdict = withFaults(verdict, runErr.Error())
	}
	return verdict, nil
}

// functions is judged only in an experiment: whoever has a lab up by hand may have stopped any of them.
func (l *lab) functions() results.Verdict {
	verdict := judge.Functions(l.Plan, l.dir.Measured(l.summary.Steps...))
	if l.Experiment == nil {
		return results.Verdict{Status: results.Skipped, Result: verdict.Result}
	}
	return withCauses(verdict, l.badEnds(l.services)...)
}

// withCauses is withFaults for those that explain the other findings, and so go before them.
func withCauses(v results.Verdict, causes ...string) results.Verdict {
	if len(causes) > 0 {
		v.Status, v.Findings = results.Failed, append(causes, v.Findings...)
	}
	return v
}

func withFaults(v results.Verdict, faults ...string) results.Verdict {
	if len(faults) > 0 {
		v.Status, v.Findings = results.Failed, append(v.Findings, faults...)
	}
	return v
}
