//go:build linux

// Package fabric makes the network namespaces and wires of a blueprint. They have no names, and end with the process.
package fabric

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/suggest"
)

// Hooks are what differs between the owners of a fabric. Each is called on the node's thread.
type Hooks struct {
	// Adopt, if it is set, gives the network namespace that a node has already. Its way out is then taken away.
	Adopt func(node string) *os.File
	// Enter, if it is set, prepares a new node further.
	Enter func(node string) error
	// Run runs a program to its end. Its error has what the program printed.
	Run func(argv ...string) error
	// Outside runs f on a thread in the host's network namespace. It is nil unless the network may have an uplink.
	Outside func(f func() error) error
}

// Fabric is a network that has been built.
type Fabric struct {
	nodes  map[string]*Node
	hidden []*Node // in the middle of wires

	stop   int // an eventfd that ends the relays
	relays sync.WaitGroup
	taps   []int
}

// Build makes the nodes and wires.
func Build(network blueprint.Network, hooks Hooks) (*Fabric, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := &Fabric{nodes: map[string]*Node{}, stop: stop}
	if err := f.build(network, hooks); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fabric) build(network blueprint.Network, hooks Hooks) (err error) {
	backend := network.Shaper
	if slices.ContainsFunc(network.Wires, func(w blueprint.Wire) bool { return !w.Shape.Plain() }) {
		if backend, err = ResolveShaper(backend); err != nil {
			return err
		}
	}
	for _, spec := range network.Nodes {
		if f.nodes[spec.Name], err = newNode(spec, hooks); err != nil {
			return fmt.Errorf("node %s: %w", spec.Name, err)
		}
	}
	for _, w := range network.Wires {
		if err := f.connect(w, backend); err != nil {
			return fmt.Errorf("wire from %s to %s: %w", w.Ends[0].Node, w.Ends[1].Node, err)
		}
	}
	for _, spec := range network.Nodes {
		if err := f.nodes[spec.Name].Do(func() error { return errors.Join(route(spec.Routes), filter(spec, hooks.Run)) }); err != nil {
			return fmt.Errorf("node %s: %w", spec.Name, err)
		}
	}
	if network.Uplink != nil {
		if err := f.uplink(*network.Uplink, hooks.Outside); err != nil {
			return fmt.Errorf("uplink: %w", err)
		}
	}
	return nil
}

// Node returns the node of that name.
func (f *Fabric) Node(name string) (*Node, error) {
	if n, ok := f.nodes[name]; ok {
		return n, nil
	}
	return nil, suggest.Unknown("node", name, slices.Sorted(maps.Keys(f.nodes)))
}

// Close lets go of the namespaces. Each ends with its last process or socket.
func (f *Fabric) Close() {
	_, _ = unix.Write(f.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	f.relays.Wait()
	for _, fd := range append(f.taps, f.stop) {
		_ = unix.Close(fd)
	}
	for _, n := range slices.AppendSeq(f.hidden, maps.Values(f.nodes)) {
		n.close()
	}
}
