package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"pq5g/internal/fault"
)

// Gate returns when all shards are ready for a stage, or ctx has ended. The caller calls done at the stage's end.
type Gate = func(ctx context.Context, stage string) (done func())

// Command runs pq5g with a task's arguments, and returns what it printed.
type Command func(ctx context.Context, args []string, gate Gate) ([]byte, error)

// shard is the pod's side.
type shard struct {
	sender[report]
	epoch time.Time
	tasks chan *Task
	goes  chan struct{}
	gone  chan struct{} // closed when the launcher is
	spans []span
}

// Serve takes one task from the launcher, and runs it in the working directory. If ctx ends, as when the pod is
// evicted, it gives no result: what that cuts short would pass for the target's failures.
func Serve(ctx context.Context, in io.Reader, out io.Writer, patience time.Duration, run Command) error {
	s := &shard{epoch: time.Now(), tasks: make(chan *Task, 1), goes: make(chan struct{}, 1), gone: make(chan struct{})}
	s.encoder = json.NewEncoder(out)
	work, stop := context.WithCancel(ctx)
	defer stop()
	go s.obey(in, stop) // a read of standard input cannot be interrupted
	go s.beat()

	var task *Task
	select {
	case task = <-s.tasks:
	case <-work.Done():
		return errors.New("stopped before there was a task")
	case <-time.After(patience):
		return fmt.Errorf("no task came within %s", patience)
	}
	var r result
	err := writeFiles(task.Files)
	if err == nil {
		r.Document, err = run(work, task.Args, s.gate(task.Delay))
	}
	if ctx.Err() != nil {
		return errors.New("the pod was ended")
	}
	if r.Class, r.Spans = fault.Of(err), s.spans; err != nil {
		r.Error = err.Error()
	}
	s.send(report{Result: &r})
	select { // the last output of a container that has ended may not reach whoever is attached
	case <-s.gone:
	case <-ctx.Done():
	}
	return err
}

func (s *shard) obey(in io.Reader, stop func()) {
	defer close(s.gone)
	defer stop()
	for decoder := json.NewDecoder(in); ; {
		var o order
		switch err := decoder.Decode(&o); {
		case err != nil:
			return
		case o.Clock:
			s.send(report{Clock: &reading{version, time.Since(s.epoch)}})
		case o.Task != nil:
			offer(s.tasks, o.Task)
		case o.Go:
			offer(s.goes, struct{}{})
		case o.Stop:
			stop()
		}
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *shard) beat() {
	for {
		select {
		case <-time.After(heartbeat):
			s.send(report{})
		case <-s.gone:
			return
		}
	}
}

func (s *shard) gate(delay time.Duration) Gate {
	return func(ctx context.Context, stage string) func() {
		s.send(report{Waiting: stage})
		select {
		case <-s.goes:
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		case <-s.gone:
		case <-ctx.Done():
		}
		start := time.Since(s.epoch)
		return func() { s.spans = append(s.spans, span{stage, start, time.Since(s.epoch)}) }
	}
}

func writeFiles(files map[string][]byte) error {
	for name, data := range files {
		if !filepath.IsLocal(name) {
			return fault.BadInputf("the task's file %q is outside its folder", name)
		}
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
