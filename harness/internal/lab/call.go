package lab

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/sctpsum"
)

func announceCall(load spec.Load) string {
	var names []string
	for _, p := range load.Procedures {
		names = append(names, string(p))
	}
	return fmt.Sprintf("%d UEs: %s", load.UEs, strings.Join(names, ", "))
}

// call runs the gNB, and does to the core what its UEs wait for. ctx ends with the step's timeout, and life with the run.
func (l *lab) call(ctx, life context.Context, s spec.Step) (results.Verdict, error) {
	runErr := l.runGNB(ctx, life, s)
	m := l.dir.Measured(results.Step{Name: s.Name, Kind: s.Kind})
	verdict := withFaults(judge.Call(l.Plan, s, m), m.Unreadable...)
	if runErr != nil {
		verdict = withFaults(verdict, runErr.Error())
	}
	if s.NoGrowth && verdict.Status == results.Passed { // a call that failed was not under its load throughout
		verdict = l.withGrowth(verdict, s)
	} else if verdict.Status == results.Failed {
		verdict.Findings = slices.Concat(l.badChecksums(life), verdict.Findings, l.complaints())
	}
	return verdict, nil
}

func (l *lab) runGNB(ctx, life context.Context, s spec.Step) error {
	cues := append(l.Plan.Cues(s), plan.Cue{}) // the last awaits nothing
	gnb, err := l.launch(ctx, l.fitted(l.Plan.Commands(s))[0], cues[0].Line)
	if err != nil {
		return err
	}
	defer l.stop([]*running{gnb})
	seen := gnb.ready
	for i, cue := range cues[:len(cues)-1] {
		select {
		case <-seen:
		case <-gnb.ended:
			return l.await(ctx, gnb)
		case <-ctx.Done():
			return l.await(ctx, gnb)
		}
		seen = gnb.said.await(cues[i+1].Line)
		l.sayf("%s: %s", s.Name, cue.Name)
		if cue.Holding {
			if err := l.attend(ctx, s, gnb); err != nil {
				return err
			}
		} else if err := l.change(life, cue.Phase); err != nil {
			return fmt.Errorf("%s: %w", cue.Name, err)
		}
	}
	return l.await(ctx, gnb)
}

// badChecksums asks the kernel at each end of SCTP, since it drops such packets in silence.
func (l *lab) badChecksums(ctx context.Context) (lines []string) {
	for _, node := range l.Plan.Topology.Nodes() {
		if node != "gnb" && node != "amf" && node != "ric" {
			continue
		}
		if n, err := l.instance.ChecksumErrors(ctx, node); err == nil && n > 0 { // a lab that is gone has its own finding
			lines = append(lines, node+": "+sctpsum.Diagnosis(n))
		}
	}
	return lines
}

var complaint = regexp.MustCompile(`level=(WARN|ERROR) .*|\[ERRO\].*`)

// complaints returns each emulator's first warning and each real function's first error, since the cause that reaches a UE often hides the real one.
func (l *lab) complaints() []string {
	var lines []string
	for _, s := range slices.Concat(l.Plan.Prelude, l.Plan.Services) {
		log, _ := l.dir.ReadFile(logName(s.Name)) // without a log there is nothing to add
		if line := complaint.Find(log); line != nil {
			lines = append(lines, fmt.Sprintf("%s: %s", logName(s.Name), line))
		}
	}
	return lines
}
