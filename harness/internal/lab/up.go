package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/probe"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/runtimes"
	"pq5g/harness/internal/spec"
)

// up returns once the tunnels are up, every function is registered with the NRF, and PFCP is associated.
func (l *lab) up(ctx context.Context) (results.Verdict, error) {
	for _, phase := range []func(context.Context) error{l.boot, l.chooseBackends, l.startObservers, l.startTunnels, l.startServices} {
		if err := phase(ctx); err != nil {
			return results.Verdict{}, err
		}
	}
	b := l.manifest.Backends
	remarks := l.Plan.Remarks(b)
	if l.Experiment == nil { // whoever asked for it sees no summary until it is down
		for _, line := range remarks {
			l.sayf("%s", line)
		}
	}
	if l.manifest.Rootless {
		remarks = append(remarks, "without root, in a user namespace: its buffers are smaller, so compare its times only with others of that kind")
	}
	return results.Verdict{
		Status:  results.Passed,
		Result:  fmt.Sprintf("%d nodes; SCTP: %s, ESP: %s, wire: %s", len(l.Plan.Network.Nodes), b.SCTP, b.ESP, b.Wire),
		Details: remarks,
	}, l.entry.Update(func(r *registry.Record) { r.State = registry.Up })
}

func (l *lab) boot(ctx context.Context) error {
	if err := writeFiles(l.entry.FilesDir(), l.Plan, l.started); err != nil {
		return fmt.Errorf("writing the lab's files: %w", err)
	}
	errs := []error{l.dir.MkdirAll("logs", 0o755), l.dir.MkdirAll(path.Join("raw", string(spec.Wire)), 0o755)}
	for _, n := range l.Plan.Network.Nodes {
		errs = append(errs, l.dir.MkdirAll(path.Join(plan.PartsDir, n.Name), 0o755))
	}
	err := errors.Join(errs...)
	if err != nil {
		return err
	}
	l.instance, err = l.runtime.Start(ctx, runtimes.Lab{
		Name: l.entry.Record().Name, Network: l.Plan.Network, Progress: l.Progress,
		Files: l.entry.FilesDir(), Results: l.dir.Name(), Log: l.dir.Path(logName("runtime")),
		Remember: func(c registry.Containers) error {
			return l.entry.Update(func(r *registry.Record) { r.Containers = &c })
		},
	})
	if err != nil {
		return err
	}
	if l.instance.Images != nil {
		l.manifest.Images = l.instance.Images
	}
	l.unshare, err = l.entry.Share(l.instance.Client)
	return err
}

// chooseBackends probes inside the lab, since the kernel there need not be the host's.
func (l *lab) chooseBackends(ctx context.Context) error {
	b := l.Plan.Topology.Backends
	command := blueprint.Command{Node: plan.Scanner, Argv: []string{"pq5g", "agent", "--probe", b.SCTP, b.ESP, b.Wire, b.Shaper}}
	if l.runtime.Containers {
		command.Node = agent.Itself // the one container that may try everything
	}
	var (
		stdout bytes.Buffer
		found  probe.Result
	)
	err := l.instance.Run(ctx, command, nil, &stdout)
	if err == nil {
		err = json.Unmarshal(stdout.Bytes(), &found)
	}
	switch {
	case err != nil:
		return fmt.Errorf("choosing the back ends: %w", err)
	case found.Commit != Commit():
		return fmt.Errorf("the image has pq5g %s, and this is %s: use an image of the same build", found.Commit, Commit())
	case l.needsKernelSCTP() && found.Backends.SCTP != "kernel":
		return runtimes.ErrNoSCTP
	}
	l.manifest.Kernel, l.manifest.Backends = found.Machine.Kernel, found.Backends
	maps.Copy(l.manifest.Versions, found.Versions)
	if found.Machine.OS = l.manifest.Host.OS; l.runtime.Containers && found.Machine != l.manifest.Host {
		l.manifest.Host = found.Machine // the times are of that machine, not of this one
		l.manifest.Host.OS = "Linux, under containers"
	}
	return l.save()
}

func (l *lab) startTunnels(ctx context.Context) error {
	if err := l.runAll(ctx, l.Plan.Load); err != nil {
		return err
	}
	err := l.runAll(ctx, l.Plan.Initiate)
	if err == nil {
		return nil
	}
	var failures []error
	for _, from := range l.dir.Measured(l.summary.Steps[0]).Tunnels {
		for _, f := range from.Doc.Failures {
			failures = append(failures, fmt.Errorf("%s: IKE failed with %s: %s (%s)",
				f.Name, f.Cause, judge.Offers(l.Plan.Link(f.Name)), logName(plan.DaemonName(from.Node))))
		}
	}
	if len(failures) == 0 {
		return err
	}
	return errors.Join(failures...)
}

func (l *lab) startServices(ctx context.Context) error {
	start := func(processes ...plan.Process) error {
		started, err := l.startAll(ctx, processes)
		l.services = append(l.services, started...)
		return err
	}
	for _, p := range l.Plan.Prelude {
		var err error
		if p.Ready != "" {
			err = start(p)
		} else {
			err = l.runAll(ctx, l.fitted([]plan.Process{p}))
		}
		if err != nil {
			return err
		}
	}
	return start(l.Plan.Services...)
}

// stopServices ends the prelude last, and backwards, so that the functions can take their leave of the NRF.
func (l *lab) stopServices() {
	early := func(r *running) bool {
		return slices.ContainsFunc(l.Plan.Prelude, func(p plan.Process) bool { return p.Name == r.name })
	}
	l.stop(slices.DeleteFunc(slices.Clone(l.services), early))
	for _, r := range slices.Backward(l.services) {
		l.stop([]*running{r})
	}
}
