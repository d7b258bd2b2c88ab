package agent

import (
	"context"
	"os"
	"syscall"

	"pq5g/harness/internal/blueprint"
)

// ServeStandAlone is a hub that runs its own owner, the command c, and returns how that ended. A SIGTERM to any of the
// lab's containers goes to the owner, so that the results are completed while the nodes are still there.
func ServeStandAlone(ctx context.Context, c blueprint.Command) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h, owners, err := newHub(cancel)
	if err != nil {
		return err
	}
	exited := make(chan syscall.WaitStatus, 1)
	pid, err := h.reaper.spawn(treePlace(), c, [3]*os.File{os.Stdin, os.Stdout, os.Stderr}, exited)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { h.reaper.signal(pid, syscall.SIGTERM) })()
	go func() { _ = h.serveOwner(context.WithoutCancel(ctx), owners) }() // the owner reports what goes wrong there
	if status := <-exited; status != 0 {
		return exitOf(status)
	}
	return nil
}
