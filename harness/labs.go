package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
	"pq5g/internal/suggest"
)

type (
	// Lab is a lab on this host.
	Lab = registry.Record
	// Summary is the outcome of a run.
	Summary = results.Summary
	// Status is the output of pq5g status.
	Status = registry.Status
)

// Labs returns the calling user's labs: those that are up, those of runs under way, and those that a kill left.
func Labs() (Status, error) {
	labs, err := registry.List(host.Caller())
	return registry.NewStatus(labs...), err
}

// FindLab returns the lab of that name or, for no name, the only one.
func FindLab(name string) (Lab, error) {
	status, err := Labs()
	if err != nil {
		return Lab{}, err
	}
	var names []string
	for _, l := range status.Labs {
		if l.Name == name || name == "" && len(status.Labs) == 1 {
			return l, nil
		}
		names = append(names, l.Name)
	}
	switch {
	case len(names) == 0:
		return Lab{}, errors.New("no lab is up: start one with pq5g up TOPO")
	case name == "":
		return Lab{}, fault.BadInputf("several labs are up; choose one with --lab: %s", strings.Join(names, ", "))
	}
	return Lab{}, fault.Wrap(fault.BadInput, suggest.Unknown("lab", name, names))
}

// Exec runs a command in a node, and returns its exit code. When ctx ends, the command gets SIGINT.
func Exec(ctx context.Context, l Lab, node string, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if !slices.Contains(spec.Nodes(), node) {
		return 0, fault.Wrap(fault.BadInput, suggest.Unknown("node", node, spec.Nodes()))
	}
	if l.State == registry.Killed {
		return 0, fmt.Errorf("the lab %s was killed: clear it with pq5g down", l.Name)
	}
	p, err := l.Agent().Start(ctx, blueprint.Command{Node: node, Argv: argv}, stdout, stderr)
	if err != nil {
		return 0, err
	}
	go p.Feed(stdin) // a read of a terminal cannot be cancelled, so this is not waited for
	select {
	case <-p.Done():
	case <-ctx.Done():
		defer time.AfterFunc(5*time.Second, p.Abandon).Stop()
		p.Signal(syscall.SIGINT)
	}
	if exit, ok := errors.AsType[agent.ExitError](p.Wait()); ok {
		return exit.Code, nil
	}
	return 0, p.Wait()
}

// Logs writes the log of one of a lab's processes.
func Logs(l Lab, process string, w io.Writer) error {
	dir, err := results.Open(l.Results)
	if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Files("logs")
	if err != nil {
		return err
	}
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(path.Base(file), ".log"))
	}
	i := slices.Index(names, process)
	if i < 0 {
		return fault.Wrap(fault.BadInput, suggest.Unknown("log", process, names))
	}
	text, err := dir.ReadFile(files[i])
	if err == nil {
		_, err = io.WriteString(w, plaintext.Lines(string(text)))
	}
	return err
}

// Down ends a lab and waits for its results. After a kill it completes them, and clears what was left.
// It returns their summary, or nil if they have been moved or removed.
func Down(ctx context.Context, l Lab) (*Summary, error) { return lab.Down(ctx, l) }
