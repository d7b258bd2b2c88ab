package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"pq5g/harness/internal/blueprint"
)

// reaper waits for every child, as PID 1 must: orphans come to it too.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan syscall.WaitStatus{}}
	died := make(chan os.Signal, 1)
	signal.Notify(died, syscall.SIGCHLD)
	go func() {
		for range died {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exited, ok := r.waiting[pid]; ok {
			delete(r.waiting, pid)
			exited <- status
		}
	}
}

// spawn starts a child of the calling thread, and so in its namespaces.
func (r *reaper) spawn(at place, c blueprint.Command, files [3]*os.File, exited chan syscall.WaitStatus) (int, error) {
	if len(c.Argv) == 0 {
		return 0, errors.New("no command")
	}
	path, err := at.find(c.Argv[0])
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(path, c.Argv, &syscall.ProcAttr{
		Dir:   cmp.Or(c.Dir, at.Dir, "/"),
		Env:   (&exec.Cmd{Env: slices.Concat(at.Env, c.Env)}).Environ(), // which lets the last of each name win
		Files: []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Chroot: at.root},
	})
	if err != nil {
		return 0, fmt.Errorf("starting %s from %s: %w", path, at.name, err)
	}
	r.waiting[pid] = exited
	return pid, nil
}

// runToEnd runs a child of the calling thread. Its error has what the child printed.
func (r *reaper) runToEnd(argv ...string) error {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ours.Close()
	exited := make(chan syscall.WaitStatus, 1)
	_, err = r.spawn(treePlace(), blueprint.Command{Argv: argv}, [3]*os.File{theirs, theirs, theirs}, exited)
	if err = errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	output, err := io.ReadAll(ours)
	if status := <-exited; status != 0 {
		return fmt.Errorf("%w: %s", exitOf(status), bytes.TrimSpace(output))
	}
	return err
}

func exitOf(s syscall.WaitStatus) ExitError {
	if s.Signaled() {
		return ExitError{128 + int(s.Signal()), fmt.Sprintf("ended by signal %d (%s)", s.Signal(), s.Signal())}
	}
	return ExitError{Code: s.ExitStatus()}
}

// signal reaches the process group of pid, unless pid has been reaped and may be another's.
func (r *reaper) signal(pid int, s syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.waiting[pid]; ok {
		_ = syscall.Kill(-pid, s)
	}
}

// run runs a command for as long as its stream is open. It has on call a function on the thread that is to be the parent.
func (r *reaper) run(st *stream, c blueprint.Command, at place, on func(func() error) error) (err error) {
	var ours, theirs [3]*os.File
	defer closeAll(&ours)
	defer closeAll(&theirs)
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]

	var pid int
	exited := make(chan syscall.WaitStatus, 1)
	if err := on(func() (err error) { pid, err = r.spawn(at, c, theirs, exited); return err }); err != nil {
		return err
	}
	closeAll(&theirs)
	_ = st.send(frame{PID: pid}) // if the client has left, obey finds that out
	go r.obey(st, pid, ours[0])

	var output sync.WaitGroup
	output.Go(func() { relay(frameWriter{st, func(b []byte) frame { return frame{Stdout: b} }}, ours[1]) })
	output.Go(func() { relay(frameWriter{st, func(b []byte) frame { return frame{Stderr: b} }}, ours[2]) })
	status := <-exited
	_ = ours[1].SetReadDeadline(time.Now())
	_ = ours[2].SetReadDeadline(time.Now())
	output.Wait()
	return st.send(frame{Exited: true, Exit: exitOf(status)})
}

// anyThread is for a command that runs where the agent does.
func anyThread(f func() error) error { return f() }

// relay copies a process's output. A deadline on the pipe says that the process has ended: what the pipe holds
// then is still copied, but no more is waited for, since a child left in the background may keep it open for ever.
func relay(w io.Writer, pipe *os.File) {
	if _, err := io.Copy(w, struct{ io.Reader }{pipe}); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			rest := make([]byte, 1<<20) // the most that a pipe holds
			if n, _ := syscall.Read(int(fd), rest); n > 0 {
				_, _ = w.Write(rest[:n])
			}
		})
	}
}

// obey applies the client's frames, and kills the process if the client leaves first.
func (r *reaper) obey(st *stream, pid int, stdin *os.File) {
	for {
		f, err := st.receive()
		switch {
		case err != nil:
			r.signal(pid, syscall.SIGKILL)
			return
		case f.Signal != 0:
			r.signal(pid, f.Signal)
		case f.StdinEnd:
			_ = stdin.Close()
		default:
			go func() { // ends with the process at the latest, when run closes stdin
				if _, err := stdin.Write(f.Stdin); err == nil {
					_ = st.send(frame{StdinTaken: true})
				}
			}()
		}
	}
}

func closeAll(files *[3]*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
