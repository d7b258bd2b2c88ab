package agent

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/fabric"
)

// Serve is the agent of the netns runtime. Its connection is descriptor 3. With uplink, 4 is the host's network namespace.
func Serve(dirs Dirs, uplink bool) error {
	if err := checkFirstProcess(); err != nil {
		return err
	}
	if err := enterTree(dirs); err != nil {
		return err
	}
	conn, err := inherited(3)
	if err != nil {
		return err
	}
	var outside *os.File
	if uplink {
		unix.CloseOnExec(4)
		outside = os.NewFile(4, "outside")
	}
	return serve(conn, newOwnNodes(outside))
}

// ownNodes are threads of the agent, each with namespaces of its own.
type ownNodes struct {
	wiring
	mu     sync.Mutex
	images map[string]place // by node
}

func newOwnNodes(outside *os.File) *ownNodes {
	return &ownNodes{wiring: wiring{reaper: startReaper(), outside: outside}, images: map[string]place{}}
}

func (o *ownNodes) build(network blueprint.Network) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.wire(network, fabric.Hooks{Enter: enterNode}); err != nil {
		return err
	}
	for _, n := range network.Nodes {
		if n.Image == "" {
			continue
		}
		if err := o.in(n.Name, func() (err error) { o.images[n.Name], err = mountImage(n); return err }); err != nil {
			return err
		}
	}
	return nil
}

func (o *ownNodes) run(st *stream, c blueprint.Command) error {
	at, ok := treePlace(), true
	if c.InImage {
		o.mu.Lock()
		at, ok = o.images[c.Node]
		o.mu.Unlock()
	}
	if !ok {
		return noImage(c.Node)
	}
	return o.reaper.run(st, c, at, func(f func() error) error { return o.in(c.Node, f) })
}

func (o *ownNodes) showCgroup(node string) ([]string, error) {
	return []string{blueprint.CgroupDir}, o.in(node, showCgroup)
}
