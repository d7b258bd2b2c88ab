package lab

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/registry"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
	"pq5g/internal/usage"
)

func logName(process string) string { return "logs/" + process + ".log" }

// running is a process of the plan, with its log and its output in the result directory.
type running struct {
	*agent.Process
	name    string
	planned plan.Process // as startAll was given it
	said    *marker
	meter   meter
	ready   <-chan struct{}
	// ended is closed once the process is over and its files are closed.
	ended chan struct{}
	// expected says that its end is no crash.
	expected atomic.Bool
	// abandoned says that it was killed, for it did not end when it was asked to.
	abandoned bool
}

func (r *running) over() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// residents owns the goroutines that follow a lab's processes.
type residents struct {
	all       []*running
	followers sync.WaitGroup
}

func (r *residents) expectAll() {
	for _, p := range r.all {
		p.expected.Store(true)
	}
}

func (r *residents) wait() { r.followers.Wait() }

// fitted adapts the plan's commands to the back ends, and to the speed of the processor.
func (l *lab) fitted(processes []plan.Process) []plan.Process {
	filled := make([]plan.Process, len(processes))
	for i, p := range processes {
		filled[i] = p.With(l.manifest.Backends).Stretched(l.patience)
	}
	return filled
}

func (l *lab) start(ctx context.Context, p plan.Process) (*running, error) {
	return l.launch(ctx, p, p.Ready)
}

// launch starts p, whose channel ready is closed once it logs first.
func (l *lab) launch(ctx context.Context, p plan.Process, first string) (*running, error) {
	log, err := l.dir.Append(logName(p.Name))
	if err != nil {
		return nil, err
	}
	r := &running{name: p.Name, said: new(marker), meter: meter{told: make(chan usage.Usage, 1)}, ended: make(chan struct{})}
	r.ready = r.said.await(first)
	r.expected.Store(p.Ready == "")
	output := &lazyFile{create: func() (*os.File, error) { return l.dir.Create(p.Output) }}
	stdout := io.MultiWriter(log, r.said) // other people's programs log there too
	if p.Output != "" {
		stdout = output
	}
	fmt.Fprintf(log, "%s$ %s\n", p.Node, plaintext.Line(p.Line()))
	if r.Process, err = l.instance.Start(ctx, p.Command, stdout, io.MultiWriter(log, r.said, &r.meter)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", p.Name, err), log.Close())
	}
	r.Feed(strings.NewReader(""))
	if p.Ready != "" {
		l.record(registry.Process{Name: p.Name, Node: p.Node, PID: r.PID})
	}
	l.residents.all = append(slices.DeleteFunc(l.residents.all, (*running).over), r)
	l.residents.followers.Go(func() {
		defer close(r.ended)
		end := errors.Join(r.Wait(), log.Close(), output.Close())
		if r.expected.Load() {
			return
		}
		if errors.Is(end, agent.ErrGone) {
			l.abort(lost())
			return
		}
		end = cmp.Or(end, errors.New("exit code 0"))
		l.record(registry.Process{Name: p.Name, Node: p.Node, PID: r.PID, Ended: end.Error()})
		if l.Experiment != nil || l.entry.Record().State != registry.Up {
			l.abort(l.crash(p.Node, r, end))
		}
	})
	return r, nil
}

func (l *lab) crash(node string, r *running, end error) error {
	return fault.Failedf("the node %s crashed: %w", node, l.explain(r, end))
}

func lost() error {
	return fault.Failedf("%w: its runtime ended (%s)", agent.ErrGone, logName("runtime"))
}

// record keeps pq5g status current. A run does not depend on that, so a failure here is only mentioned.
func (l *lab) record(p registry.Process) {
	err := l.entry.Update(func(r *registry.Record) {
		r.Processes = append(slices.DeleteFunc(slices.Clone(r.Processes), func(q registry.Process) bool { return q.Name == p.Name }), p)
	})
	if err != nil {
		l.sayf("pq5g status will be out of date: %v", err)
	}
}

func (l *lab) explain(r *running, err error) error {
	return fmt.Errorf("%s: %w (%s)\n%s", r.name, err, logName(r.name), plaintext.Tail(l.dir.Path(logName(r.name)), 5))
}

// startAll starts processes that stay, and waits until each is ready. It returns those that started.
func (l *lab) startAll(ctx context.Context, processes []plan.Process) ([]*running, error) {
	var started []*running
	for i, p := range l.fitted(processes) {
		r, err := l.start(ctx, p)
		if err != nil {
			return started, err
		}
		r.planned, started = processes[i], append(started, r)
	}
	ctx, cancel := context.WithTimeout(ctx, l.patience(30*time.Second))
	defer cancel()
	for _, r := range started {
		select {
		case <-r.ready:
		case <-r.ended:
			return started, l.explain(r, errors.New("it ended as it started"))
		case <-ctx.Done():
			return started, l.explain(r, errors.New("it did not become ready"))
		}
	}
	return started, nil
}

// runAll runs processes side by side to their end, or until ctx ends.
func (l *lab) runAll(ctx context.Context, processes []plan.Process) error {
	var started []*running
	defer func() { l.stop(started) }()
	for _, p := range processes {
		r, err := l.start(ctx, p)
		if err != nil {
			return err
		}
		started = append(started, r)
	}
	return l.await(ctx, started...)
}

// await waits for processes to end by themselves, or for ctx to end.
func (l *lab) await(ctx context.Context, started ...*running) error {
	var failures []error
	for _, r := range started {
		select {
		case <-r.ended:
			if err := r.Wait(); errors.Is(err, agent.ErrGone) {
				l.abort(lost())
				return err
			} else if err != nil {
				failures = append(failures, l.explain(r, err))
			}
		case <-ctx.Done():
			return l.explain(r, context.Cause(ctx))
		}
	}
	return errors.Join(failures...)
}

// stop asks processes to end, which makes them print what they have, and kills those that do not.
func (l *lab) stop(processes []*running) {
	for _, r := range processes {
		r.expected.Store(true)
		r.Signal(syscall.SIGTERM)
	}
	grace, cancel := context.WithTimeout(context.Background(), l.patience(5*time.Second))
	defer cancel()
	for _, r := range processes {
		select {
		case <-r.ended:
		case <-grace.Done():
			r.abandoned = r.abandoned || !r.over()
			r.Abandon()
			<-r.ended
		}
	}
}

// badEnds names those of pq5g's own processes that did not end in order when they were stopped, since their files may lack their end.
func (l *lab) badEnds(stopped []*running) (faults []string) {
	for _, r := range stopped {
		switch err := r.Wait(); {
		case err == nil || r.planned.Output == "":
		case r.abandoned:
			faults = append(faults, l.explain(r, errors.New("it did not end when it was asked to, and was killed")).Error())
		case errors.Is(err, agent.ErrGone):
			l.abort(lost())
		default:
			faults = append(faults, l.crash(r.planned.Node, r, err).Error())
		}
	}
	return faults
}

// patience stretches a time limit for an emulated processor.
func (l *lab) patience(d time.Duration) time.Duration {
	if l.runtime.Emulated {
		return plan.EmulatedLimit(d)
	}
	return d
}

// marker is a writer that notices a text in what it is given.
type marker struct {
	mu         sync.Mutex
	text, tail []byte
	seen       chan struct{}
}

// await returns a channel that is closed once text is written from now on. It replaces the text awaited before.
func (m *marker) await(text string) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text, m.tail, m.seen = []byte(text), nil, make(chan struct{})
	return m.seen
}

func (m *marker) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.text) == 0 {
		return len(p), nil
	}
	m.tail = append(m.tail, p...)
	if bytes.Contains(m.tail, m.text) {
		m.text = nil
		close(m.seen)
	}
	m.tail = m.tail[max(0, len(m.tail)-len(m.text)):]
	return len(p), nil
}

// lazyFile is made by the first write, so that a command that prints nothing leaves no empty document.
type lazyFile struct {
	create func() (*os.File, error)
	file   *os.File
}

func (f *lazyFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = f.create(); err != nil {
			return 0, err
		}
	}
	return f.file.Write(p)
}

func (f *lazyFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
