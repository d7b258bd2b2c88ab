package console

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"pq5g/internal/plaintext"
)

// These are how long a cancelled job has to save what it measured, before it is killed. A lab must also remove its containers.
const (
	patience    = time.Minute
	labPatience = 15 * time.Minute
)

// capped keeps up to maxOutput bytes, and drops the rest so that the writer never blocks.
type capped struct {
	data []byte
	over bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.over = c.over || len(c.data)+len(p) > maxOutput; !c.over {
		c.data = append(c.data, p...)
	}
	return len(p), nil
}

// runChild runs pq5g, and passes each line of its standard error to say, and an empty one at its start. For a job that
// starts a lab it also passes one at each tick, since the lab appears without a word.
// Unless there is an error, there is an exit code.
func runChild(ctx context.Context, program string, t task, say func(pid int, line string)) (output []byte, code *int, err error) {
	// The child hears of the console's death through the thread that started it, so that must not end sooner.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var stdout capped
	cmd := exec.CommandContext(ctx, program, t.args...)
	var ticks <-chan time.Time
	if cmd.WaitDelay, cmd.Stdout = patience, &stdout; t.startsLab {
		cmd.WaitDelay, ticks = labPatience, time.Tick(tick)
	}

	var feeding sync.WaitGroup
	defer feeding.Wait()
	for _, text := range t.inputs {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		defer r.Close() // which ends a write that the child did not read
		cmd.ExtraFiles = append(cmd.ExtraFiles, r)
		feeding.Go(func() {
			_, _ = io.WriteString(w, text)
			_ = w.Close()
		})
	}
	if err := adopt(cmd); err != nil {
		return nil, nil, err
	}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	lines := make(chan string)
	feeding.Go(func() { readLines(stderr, lines) })
	for line, more := "", true; more; {
		say(cmd.Process.Pid, line)
		select {
		case line, more = <-lines:
		case <-ticks:
			line = ""
		}
	}
	err = cmd.Wait()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return nil, nil, errors.Join(errors.New("the job was killed"), err)
	}
	if code = new(cmd.ProcessState.ExitCode()); stdout.over {
		return nil, code, fmt.Errorf("its result has more than %d MiB", maxOutput>>20)
	}
	return stdout.data, code, nil
}

// readLines leaves out the empty ones. A long one comes in pieces.
func readLines(from io.Reader, to chan<- string) {
	defer close(to)
	for lines := bufio.NewReaderSize(from, 4096); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if len(bytes.TrimSpace(line)) > 0 {
			to <- plaintext.Line(string(line))
		}
	}
}
