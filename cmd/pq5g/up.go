package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"pq5g/harness"
)

func newUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up TOPO",
		Short: "Start a lab that stays up until pq5g down",
		Args:  cobra.ExactArgs(1),
	}
	options, f := labFlags(cmd), formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o := options(args[0])
		o.ByHand = true
		return hold(cmd, *f, func() (*harness.Job, error) { return harness.LoadContext(cmd.Context(), o) }, printUp)
	}
	return cmd
}

// hold starts a lab in the background, and returns once it is up. In that background, it is the lab's owner.
func hold(cmd *cobra.Command, f format, load func() (*harness.Job, error), text func(io.Writer, harness.Status) error) error {
	isOwner := os.Getenv(harness.OwnerVariable) != ""
	if !isOwner && os.Geteuid() == 0 {
		return startOwner(cmd)
	}
	job, err := load()
	if err != nil {
		return err
	}
	if !isOwner {
		if err := job.BecomeRoot(cmd.ErrOrStderr()); err != nil { // the files are sound, so sudo is worth asking
			return err
		}
		if err := job.Prepare(cmd.Context()); err != nil {
			return err
		}
		return startOwner(cmd)
	}
	signal.Ignore(syscall.SIGPIPE) // the command that started this one may be killed
	_, err = job.Hold(cmd.Context(), func(l harness.Lab) error {
		return errors.Join(emit(cmd, f, l.Status(), text), harness.OwnerIsUp())
	})
	return err
}

func printUp(w io.Writer, s harness.Status) error {
	_, err := fmt.Fprintf(w, `%s is up. Logs and captures go to %s. Try:
  pq5g exec gnb -- pq5g tunnels
  pq5g exec gnb -- pq5g emulate gnb --config /etc/pq5g/node.json
  pq5g exec scanner -- pq5g validate udm:8000
  pq5g down
`, s.Labs[0].Name, s.Labs[0].Results)
	return err
}

// startOwner runs this command again in the background, and passes on its output until it lets go of that or fails.
func startOwner(cmd *cobra.Command) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	owner := exec.Command(self, os.Args[1:]...)
	owner.Stdin = os.Stdin
	owner.Env = append(os.Environ(), harness.OwnerVariable+"=1")
	harness.Detach(owner)
	stdout, outErr := owner.StdoutPipe()
	stderr, errErr := owner.StderrPipe()
	if err := errors.Join(outErr, errErr); err != nil {
		return err
	}
	if err := owner.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(cmd.Context(), func() { stopOwner(owner.Process) })()
	// Standard output is short and comes last, so it waits in its pipe.
	_, _ = io.Copy(cmd.ErrOrStderr(), stderr)
	if status, _ := io.ReadAll(stdout); len(status) > 0 {
		_, err := cmd.OutOrStdout().Write(status)
		return err
	}
	if exit, ok := errors.AsType[*exec.ExitError](owner.Wait()); ok && exit.Exited() {
		return exitCode(exit.ExitCode())
	}
	return errors.New("the lab's owner ended before the lab was up")
}

func stopOwner(owner *os.Process) {
	if owner.Signal(syscall.SIGTERM) == nil {
		return
	}
	status, _ := harness.Labs() // Windows has no such signal
	for _, l := range status.Labs {
		if l.Owner == owner.Pid {
			l.Stop()
		}
	}
}
