package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/usage"
)

// tellUsage is Linux's SIGUSR1, which has another number or none where the harness may run.
const tellUsage = syscall.Signal(10)

// measure samples the harness, the agent, the gNB and every process that stays, but for those of a real core.
func (l *lab) measure(ctx context.Context, gnb *running, seconds float64) ([]results.Sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, l.patience(30*time.Second), errors.New("it did not say what it holds"))
	defer cancel()
	agent, err := l.instance.Usage(ctx)
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	taken := []results.Sample{{Process: "harness", Seconds: seconds, Usage: usage.Self()}, {Process: "agent", Seconds: seconds, Usage: agent}}
	for _, r := range l.residents.all {
		var held usage.Usage
		switch {
		case r.expected.Load() && r != gnb:
			continue
		case r == gnb || r.planned.Argv[0] == "pq5g":
			held, err = r.askUsage(ctx)
		case slices.ContainsFunc(l.Plan.Daemons, func(d plan.Process) bool { return d.Name == r.name }):
			held, err = l.readUsage(ctx, r)
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		taken = append(taken, results.Sample{Process: r.name, Seconds: seconds, Usage: held})
	}
	return taken, nil
}

func (r *running) askUsage(ctx context.Context) (usage.Usage, error) {
	select {
	case <-r.meter.told: // someone else has asked
	default:
	}
	r.Signal(tellUsage)
	select {
	case held := <-r.meter.told:
		return held, nil
	case <-r.ended:
		return usage.Usage{}, errors.New("it has ended")
	case <-ctx.Done():
		return usage.Usage{}, context.Cause(ctx)
	}
}

func (l *lab) readUsage(ctx context.Context, r *running) (usage.Usage, error) {
	var line bytes.Buffer
	err := l.instance.Run(ctx, blueprint.Command{Node: r.planned.Node, Argv: []string{"pq5g", "agent", "--usage", strconv.Itoa(r.PID)}}, nil, &line)
	held, ok := usage.Parse(line.Bytes())
	if err == nil && !ok {
		err = fmt.Errorf("%q is no usage", line.String())
	}
	return held, err
}

// meter is a writer that picks the lines of usage out of a log.
type meter struct {
	told chan usage.Usage
	line []byte // the start of one that has yet to end
}

func (m *meter) Write(p []byte) (int, error) {
	const longest = 200
	for piece := range bytes.Lines(p) {
		if m.line = append(m.line, piece[:min(len(piece), longest-len(m.line))]...); piece[len(piece)-1] != '\n' {
			break
		}
		if held, ok := usage.Parse(m.line); ok {
			select {
			case m.told <- held:
			default:
			}
		}
		m.line = m.line[:0]
	}
	return len(p), nil
}
