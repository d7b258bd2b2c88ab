// Package runtimes starts the agent in which a lab lives, and ends it. It knows nothing of 5G.
package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/registry"
	"pq5g/internal/plaintext"
)

// Runtime is one way to hold a lab.
type Runtime struct {
	Name string
	// Emulated says that the processor is software, so that times are no performance data.
	Emulated bool
	// OwnKernel says that the lab shares its kernel with nothing else.
	OwnKernel bool
	// Containers says that an engine or a cluster holds the lab, which needs no root here, and may be on another machine.
	Containers bool
	// OwnProcesses says that a node sees no other's processes.
	OwnProcesses bool
	driver
}

type driver interface {
	// Prepare installs and builds whatever is missing. When nothing is, it uses no network.
	Prepare(ctx context.Context, progress io.Writer) error
	// Check says what a network lacks here, before anything starts.
	Check(ctx context.Context, network blueprint.Network, kernelSCTP bool) (Images, error)
	// start returns what holds the lab, with its connection to the agent.
	start(context.Context, Lab) (*Instance, error)
}

// Images are those that a lab runs.
type Images struct {
	IDs map[string]string // by name
	// Foreign says that one is for another processor, which is then emulated.
	Foreign bool
}

// Get returns the runtime of that name.
func Get(name string) (Runtime, error) {
	for _, r := range []Runtime{
		{Name: "netns", driver: local{}},
		{Name: "guest", Emulated: true, OwnKernel: true, driver: local{guest: true}},
		{Name: "compose", Containers: true, driver: unlessInside(project{})},
		{Name: "kind", Containers: true, OwnProcesses: true, driver: unlessInside(cluster{})},
	} {
		if r.Name == name {
			return r, nil
		}
	}
	return Runtime{}, fmt.Errorf("no runtime %q", name)
}

// ErrNoSCTP is the lack of what a real AMF needs.
var ErrNoSCTP = errors.New("a real AMF takes calls only over kernel SCTP, which the lab's kernel lacks: " +
	"run modprobe sctp there, use --runtime guest, or leave out the steps that make calls")

// Lab is what a runtime starts.
type Lab struct {
	Name    string
	Network blueprint.Network
	// Files and Results are the host's folders for blueprint.LabDir and blueprint.ResultsDir.
	Files, Results string
	// Log is the file for what the runtime itself prints.
	Log      string
	Progress io.Writer
	// Remember is told what is about to be made that can outlive this process, and that Clear must be given.
	Remember func(registry.Containers) error
}

// Instance is a running agent.
type Instance struct {
	agent.Client
	// PID is that of the process which holds the lab on the host, unless containers do.
	PID int
	// Images has the IDs that only starting could tell, by name.
	Images map[string]string

	conn    io.ReadWriteCloser
	network blueprint.Network // as the agent needs it
	end     func()
	results string // the host's folder, where the nodes do not write to it
}

const bootTimeout = 3 * time.Minute

// Start boots a lab, whose nodes are wired and idle.
func (r Runtime) Start(ctx context.Context, l Lab) (*Instance, error) {
	i, err := r.start(ctx, l)
	if err != nil {
		return nil, err
	}
	if err := i.connect(ctx); err != nil {
		i.Close()
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the %s runtime did not start: %w\n%s", r.Name, err, plaintext.Tail(l.Log, 12)))
	}
	if r.Containers {
		i.results, err = l.Results, i.furnish(ctx, l)
	}
	if err == nil {
		err = i.Build(ctx, i.network)
	}
	if err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

func (i *Instance) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	conn := i.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.ReadFull(conn, make([]byte, len(agent.Greeting))); errors.Is(err, io.EOF) {
		return cmp.Or(ctx.Err(), errors.New("its agent ended before it was ready"))
	} else if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	client, session, err := agent.Connect(conn)
	if err == nil {
		end := i.end
		i.Client, i.end = client, func() { end(); _ = session.Close() }
	}
	return err
}

// Close ends the lab. When it returns, no process, namespace, mount or BPF link of it is left, but for what Clear removes.
func (i *Instance) Close() {
	_ = i.conn.Close()
	i.end()
}

// Salvage copies what the nodes of a Compose project wrote, after its owner could not. A pod that has ended has no such way.
func Salvage(c registry.Containers, results string) error {
	if c.Project == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return salvageProject(ctx, c, results)
}

// Clear removes a lab's containers and what came with them.
func Clear(c registry.Containers) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	if c.Project != "" {
		return clearProject(ctx, c)
	}
	return clearCluster(ctx, c)
}
