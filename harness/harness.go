// Package harness plans labs, runs experiments in them, and reports the results.
package harness

import (
	"context"
	"io"
	"os"
	"os/exec"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/doctor"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/runtimes"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

// BecomeRoot starts the calling program again through sudo, unless it runs as root already.
func BecomeRoot(progress io.Writer) error { return host.BecomeRoot(progress) }

// Detach keeps the terminal's signals from a child that is to own a lab.
func Detach(owner *exec.Cmd) { owner.SysProcAttr = host.Detached() }

// OwnerIsUp is called by such a child once its lab is up, and lets go of the terminal.
func OwnerIsUp() error {
	if os.Getenv(runtimes.InsideVariable) != "" { // its output is the container's log
		return agent.MarkHealthy()
	}
	return host.LetGoOfTerminal()
}

// Agent is AgentContext without a context.
func Agent(args []string, stdout io.Writer) error {
	return AgentContext(context.Background(), args, stdout)
}

// Setup installs and builds what a runtime lacks, through sudo if need be.
func Setup(ctx context.Context, name string, progress io.Writer) error {
	r, err := runtimes.Get(name)
	if err != nil {
		return fault.Wrap(fault.BadInput, suggest.Unknown("runtime", name, spec.Runtimes()))
	}
	if !r.Containers {
		if err := host.BecomeRoot(progress); err != nil {
			return err
		}
	}
	return r.Prepare(ctx, progress)
}

// Commit is the one that this program was built from, or "unknown".
func Commit() string { return lab.Commit() }

// Nodes lists every node that a lab can have.
func Nodes() []string { return spec.Nodes() }

// Doctor says what this host can do.
func Doctor() document.Doctor { return doctor.Examine() }

// List returns what is shipped.
func List() (document.List, error) {
	list := document.List{Schema: document.ListSchema, Runtimes: spec.Runtimes()}
	for _, name := range spec.Topologies() {
		t, err := spec.LoadTopology(name)
		if err != nil {
			return list, err
		}
		list.Topologies = append(list.Topologies, document.Shipped{Name: name, Description: t.Description})
	}
	for _, name := range spec.Experiments() {
		e, err := spec.LoadExperiment(name)
		if err != nil {
			return list, err
		}
		list.Experiments = append(list.Experiments, document.Shipped{Name: name, Description: e.Description})
	}
	return list, nil
}
