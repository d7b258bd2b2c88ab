package agent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/fabric"
	"pq5g/internal/sctpsum"
)

// wiring is the part of an agent that holds the nodes' networks.
type wiring struct {
	reaper *reaper
	fabric atomic.Pointer[fabric.Fabric]
	// outside is the host's network namespace, if the lab may have an uplink.
	outside *os.File
}

func (w *wiring) wire(network blueprint.Network, hooks fabric.Hooks) error {
	if hooks.Run = w.reaper.runToEnd; w.outside != nil && network.Uplink != nil {
		hooks.Outside = w.goOutside
	}
	built, err := fabric.Build(network, hooks)
	w.fabric.Store(built)
	return err
}

func (w *wiring) goOutside(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good
		if err := unix.Setns(int(w.outside.Fd()), unix.CLONE_NEWNET); err != nil {
			result <- fmt.Errorf("entering the host's network: %w", err)
			return
		}
		result <- f()
	}()
	return <-result
}

// in runs f on a node's thread.
func (w *wiring) in(name string, f func() error) error {
	built := w.fabric.Load()
	if built == nil {
		return errors.New("the lab has no nodes yet")
	}
	n, err := built.Node(name)
	if err != nil {
		return err
	}
	return n.Do(f)
}

func (w *wiring) checksumErrors(node string) (n uint64, err error) {
	err = w.in(node, func() (err error) { n, err = sctpsum.KernelErrors(); return err })
	return n, err
}
