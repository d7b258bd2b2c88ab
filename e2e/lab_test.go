// Package e2e runs bin/pq5g as a user does. Run it through make test, which builds that and gives it root.
package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pq5g/internal/testenv"
)

// user is someone at a terminal, with a working directory and labs of their own.
type user struct {
	t      testing.TB
	binary string
	dir    string
	state  string
	env    []string
	as     *syscall.Credential // nil for root
}

func newUser(t testing.TB) *user {
	t.Helper()
	testenv.Root(t)
	u := &user{t: t, binary: built(t, "pq5g"), dir: t.TempDir()}
	var err error
	if u.state, err = os.MkdirTemp("", "pq5g"); err != nil { // short, for it holds sockets
		t.Fatal(err)
	}
	u.env = append(os.Environ(), "PQ5G_STATE="+u.state, "SUDO_UID=", "SUDO_GID=")
	t.Cleanup(func() {
		if out, err := u.command("down", "--all").CombinedOutput(); err != nil {
			t.Errorf("down --all: %v\n%s", err, out)
		}
		_ = os.RemoveAll(u.state)
	})
	return u
}

func built(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(testenv.Repository(t), "bin", name)
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "bin/"+name+": run make test")
	}
	return path
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(u.binary, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM, Credential: u.as}
	return cmd
}

// job is a command under way.
type job struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	progress       *bufio.Reader
}

func start(t testing.TB, cmd *exec.Cmd) *job {
	t.Helper()
	j := &job{t: t, cmd: cmd}
	cmd.Stdout = &j.stdout
	pipe, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	j.progress = bufio.NewReader(io.TeeReader(pipe, &j.stderr))
	return j
}

// await returns once the job has printed text.
func (j *job) await(text string) {
	j.t.Helper()
	for {
		line, err := j.progress.ReadString('\n')
		if err != nil {
			j.t.Fatalf("it ended without printing %q:\n%s", text, &j.stderr)
		}
		if strings.Contains(line, text) {
			return
		}
	}
}

// exits waits for the job, and ends the test unless it exits with code. A signal gives -1.
func (j *job) exits(code int) *job {
	j.t.Helper()
	_, _ = io.Copy(io.Discard, j.progress)
	if err := j.cmd.Wait(); j.cmd.ProcessState.ExitCode() != code {
		j.t.Fatalf("%v: got %v, want exit code %d\n%s%s", j.cmd.Args[1:], err, code, &j.stdout, &j.stderr)
	}
	return j
}

// pq5g runs a command to its end.
func (u *user) pq5g(code int, args ...string) *job {
	u.t.Helper()
	return start(u.t, u.command(args...)).exits(code)
}

// experiment writes an experiment, each step one line of YAML, and returns the flag that selects it.
func (u *user) experiment(steps ...string) string {
	u.t.Helper()
	text := "schema: pq5g.experiment/v1\nsteps:\n  - " + strings.Join(steps, "\n  - ") + "\n"
	check(u.t, os.WriteFile(filepath.Join(u.dir, "steps.yaml"), []byte(text), 0o644))
	return "--experiment=steps.yaml"
}

// result is a result directory.
type result struct {
	t   testing.TB
	dir string
}

func (u *user) latest() result {
	u.t.Helper()
	dir, err := filepath.EvalSymlinks(filepath.Join(u.dir, "results", "latest"))
	check(u.t, err)
	return result{u.t, dir}
}

func (r result) text(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	check(r.t, err)
	return string(data)
}

func parse[T any](t testing.TB, text string) T {
	t.Helper()
	var doc T
	check(t, json.Unmarshal([]byte(text), &doc))
	return doc
}

// These spell out the fields that scripts rely on, apart from the types that write them.
type (
	summary struct {
		Status, Reason string
		Steps          []struct{ Name, Status string }
	}
	manifest struct {
		Core, Runtime, Kernel string
		SoftwareEmulation     bool     `json:"software_emulation"`
		KeyLogs               []string `json:"key_logs"`
		Backends              struct{ SCTP, ESP, Wire, Shaper string }
	}
	status struct {
		Labs []struct {
			Name, State string
			Processes   []process
		}
	}
	process struct {
		Name, Ended string
		PID         int
	}
)

// want checks the run's status and, for each "step=status", that step's.
func (r result) want(runStatus string, steps ...string) summary {
	r.t.Helper()
	s := parse[summary](r.t, r.text("summary.json"))
	var got []string
	for _, step := range s.Steps {
		got = append(got, step.Name+"="+step.Status)
	}
	if s.Status != runStatus || slices.ContainsFunc(steps, func(want string) bool { return !slices.Contains(got, want) }) {
		r.t.Errorf("got %s %v, want %s %v\n%s", s.Status, got, runStatus, steps, s.Reason)
	}
	return s
}

func (u *user) status() status {
	u.t.Helper()
	return parse[status](u.t, u.pq5g(0, "status", "--format", "json").stdout.String())
}

func (u *user) process(name string) process {
	u.t.Helper()
	processes := u.status().Labs[0].Processes
	i := slices.IndexFunc(processes, func(p process) bool { return p.Name == name })
	if i < 0 {
		u.t.Fatalf("no %s among %v", name, processes)
	}
	return processes[i]
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.3000s", want, text)
		}
	}
}
