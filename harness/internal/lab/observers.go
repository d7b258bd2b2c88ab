package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
)

func (l *lab) startObservers(ctx context.Context) error {
	observers := l.Plan.ObserversWith(l.choosePrograms(ctx))
	started, err := l.startAll(ctx, slices.Concat(observers, l.Plan.Daemons))
	l.observers = started[:min(len(started), len(observers))]
	return err
}

// choosePrograms decides on XDP and sock_ops. The manifest gets the reason for each that the lab goes without.
func (l *lab) choosePrograms(ctx context.Context) (xdp bool, cgroups []string) {
	without := func(reason string) { l.manifest.Unavailable = append(l.manifest.Unavailable, reason) }
	if l.manifest.Backends.Wire != "ebpf" {
		without("XDP and sock_ops: the back end of the wire is a packet socket, and not eBPF")
		return false, nil
	}
	if xdp = l.Plan.Topology.Capturing(); !xdp {
		without("XDP: it is off with the captures, since it copies packets and so slows a bulk transfer")
	}
	cgroups, err := l.showCgroup(ctx)
	if err != nil {
		without("sock_ops: " + err.Error())
		return xdp, nil
	}
	return xdp, cgroups
}

// showCgroup lets the switch see cgroups that hold this lab's sockets and no others, for all labs have the same addresses.
func (l *lab) showCgroup(ctx context.Context) ([]string, error) {
	if !l.runtime.OwnKernel && !l.runtime.Containers {
		parent, err := host.OwnCgroup()
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(parent, "pq5g-"+rand.Text()[:12])
		if err := l.entry.Update(func(r *registry.Record) { r.Cgroup = dir }); err != nil { // first, so that a kill leaves no stray one
			return nil, err
		}
		if err := host.MakeCgroup(dir, l.instance.PID); err != nil {
			return nil, fmt.Errorf("making the lab's cgroup: %w", err)
		}
	}
	return l.instance.ShowCgroup(ctx, plan.Switch)
}

// wire ends the probes, and judges what they saw.
func (l *lab) wire(ctx context.Context) (results.Verdict, error) {
	l.stop(l.observers)
	faults := l.badEnds(l.observers)
	if err := l.instance.Collect(ctx); err != nil {
		return results.Verdict{}, err
	}
	m := l.dir.Measured(l.summary.Steps...)
	var exposed map[string]uint64
	if l.Plan.Topology.Capturing() {
		var exposedErr, signaturesErr error
		exposed, exposedErr = l.dir.Exposed(l.Plan.Links)
		if m.Signatures, signaturesErr = l.dir.Signatures(ctx); !l.Plan.LogsTLSKeys() {
			l.manifest.Unavailable = append(l.manifest.Unavailable, "signatures: they are read with the functions' TLS secrets, which this lab does not log")
		}
		if err := errors.Join(exposedErr, signaturesErr, l.dir.SaveIKETimes()); err != nil {
			m.Unreadable = append(m.Unreadable, err.Error())
		}
	} else {
		l.manifest.Unavailable = append(l.manifest.Unavailable, "signatures: they are read from the captures, which are off")
	}
	verdict, docs := judge.Wire(l.Plan, m, exposed, faults...)
	docs.Attestation.Unavailable = slices.Concat(l.manifest.Unavailable, docs.Attestation.Unavailable)
	return verdict, errors.Join(results.WriteJSON(l.dir, results.AgreementPath, docs.Agreement), results.WriteJSON(l.dir, results.AttestationPath, docs.Attestation))
}
