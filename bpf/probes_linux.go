package bpf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pq5g/bpf/internal/device"
	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/probe"
	"pq5g/bpf/internal/process"
	"pq5g/internal/document"
)

// probes are what only a live watch has. The programs are there if they are asked for.
type probes struct {
	roster  *device.Roster
	xdp     *probe.Counters
	sockets *probe.Sockets
	calls   *probe.Calls
}

func (w *Watcher) attachXDP(devices []device.Device, sbi *packet.Ports) {
	var err error
	if w.xdp, err = probe.AttachCounters(devices, sbi); err != nil {
		w.unavailable = append(w.unavailable, fmt.Sprintf("XDP: %v; the same services are counted in traffic", err))
	}
}

// attachInside attaches what has no fallback.
func (w *Watcher) attachInside() (err error) {
	if w.options.Cgroup != "" {
		if w.sockets, err = probe.AttachSockets(append([]string{w.options.Cgroup}, w.options.MoreCgroups...)); err != nil {
			return err
		}
	}
	var points []process.Point
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(w.options.Processes))) {
		program, err := process.Find(pid)
		if err != nil {
			return err
		}
		defer program.Close()
		points, w.unavailable = append(points, program.Points...), append(w.unavailable, program.Notes...)
	}
	if points != nil {
		w.calls, err = probe.AttachCalls(points)
	}
	return err
}

func (w *Watcher) startProbes(start func(func(context.Context) error)) {
	if w.xdp != nil {
		start(func(ctx context.Context) error {
			<-ctx.Done()
			return w.xdp.Detach()
		})
	}
	if w.sockets != nil {
		start(func(ctx context.Context) error { return w.sockets.Run(ctx, w.connection) })
	}
	if w.calls != nil {
		start(func(ctx context.Context) error { return w.calls.Run(ctx, w.call) })
	}
}

func (w *Watcher) connection(c document.TCPConnection) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger.Connection(&c)
	w.record(document.WatchRecord{Kind: document.RecordConnection, Connection: &c})
	if w.onConnection != nil {
		w.report(func() error { return w.onConnection(c) })
	}
}

func (w *Watcher) call(c probe.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !c.Go {
		w.ledger.Call(document.CryptoCalls{PID: c.PID, Operation: c.Operation, Algorithm: c.Algorithm, Size: c.Value}, c.Duration, c.Failed)
		return
	}
	h := document.GoHandshakes{PID: c.PID, Side: c.Operation, GroupID: uint16(c.Value)}
	if g := w.table.GroupByID(h.GroupID); g != nil {
		h.Group = g.Name
	}
	w.ledger.Handshake(h)
}

// count adds the probes' counts and losses to a summary.
func (p *probes) count(s *document.WatchSummary) (err error) {
	add := func(lost uint64, readErr error) { s.Lost, err = s.Lost+lost, errors.Join(err, readErr) }
	if p.xdp != nil {
		tally, readErr := p.xdp.Tally()
		s.XDP = tally.Traffic.Document()
		add(tally.Lost, readErr)
	}
	if p.sockets != nil {
		add(p.sockets.Lost())
	}
	if p.calls != nil {
		add(p.calls.Lost())
	}
	return err
}

// replaced returns the name of an interface that was made anew, or "".
func (p *probes) replaced() string {
	if p.roster == nil {
		return ""
	}
	return p.roster.Replaced()
}

func (p *probes) closeProbes() (err error) {
	if p.roster != nil {
		err = p.roster.Close()
	}
	if p.xdp != nil {
		err = errors.Join(err, p.xdp.Close())
	}
	if p.sockets != nil {
		err = errors.Join(err, p.sockets.Close())
	}
	if p.calls != nil {
		err = errors.Join(err, p.calls.Close())
	}
	return err
}
