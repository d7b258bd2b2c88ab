package bpf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pq5g/bpf/internal/device"
	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/probe"
	"pq5g/bpf/internal/tap"
	"pq5g/internal/fault"
)

// ResolveSource returns the source that a choice comes to in this process: "ebpf" or "socket".
// It probes the kernel, and attaches to no interface. Its error names what lacks.
func ResolveSource(choice string) (string, error) {
	var err error
	switch choice {
	case SourceAuto:
		ebpfErr := probe.Available()
		if ebpfErr == nil {
			return sourceEBPF, nil
		}
		if choice, err = sourceSocket, tap.Available(); err != nil {
			return "", fmt.Errorf("source %s: %w; source %s: %w", sourceEBPF, ebpfErr, sourceSocket, err)
		}
	case sourceEBPF:
		err = probe.Available()
	case sourceSocket:
		err = tap.Available()
	default:
		return "", fault.BadInputf("unknown source %q: want %s, %s or %s", choice, SourceAuto, sourceEBPF, sourceSocket)
	}
	if err != nil {
		return "", fmt.Errorf("source %s: %w", choice, err)
	}
	return choice, nil
}

func (w *Watcher) attach(sorter *sorter) error {
	o := w.options
	if len(o.Interfaces) == 0 && (o.Cgroup != "" || len(o.Processes) > 0) {
		if o.XDP || len(o.Protected) > 0 || o.Signatures {
			return fault.BadInputf("XDP, protected interfaces and signatures need an interface to watch")
		}
		w.source, w.sourceName = noSource{}, "none"
		return nil
	} else if len(o.Interfaces) == 0 {
		return fault.BadInputf("no interface or file to watch")
	}
	devices, err := device.Find(o.Interfaces)
	if err != nil {
		return err
	}
	for _, d := range devices {
		if _, ok := d.Type.Link(); !ok {
			return fault.BadInputf("interface %q has hardware type %d: want Ethernet, loopback or raw IP", d.Name, d.Type)
		}
		w.interfaces = append(w.interfaces, d.Name)
		if slices.Contains(o.Protected, d.Name) || slices.Contains(o.Protected, ProtectAll) {
			w.protected[d.Index], w.protectedNames = d.Name, append(w.protectedNames, d.Name)
		}
	}
	for _, name := range o.Protected {
		if name != ProtectAll && !slices.Contains(w.protectedNames, name) {
			return fault.BadInputf("protected interface %q is not among those that are watched", name)
		}
	}
	if w.sourceName, err = ResolveSource(o.Source); err != nil {
		return err
	}
	if w.roster, err = device.NewRoster(devices); err != nil {
		return err
	}
	if o.XDP {
		w.attachXDP(devices, sorter.sbi)
	}
	return w.attachSource(devices, sorter)
}

func (w *Watcher) attachSource(devices []device.Device, sorter *sorter) (err error) {
	o := w.options
	if w.sourceName == sourceEBPF {
		var p *probe.Probe
		if p, err = probe.Attach(probe.Options{Devices: devices, Inbound: o.Inbound, SBI: *sorter.sbi, Sealed: o.Signatures, Protected: w.protected}); err == nil {
			w.source = p
			return nil
		} else if o.Source != SourceAuto {
			return err
		}
	} else if o.Source == SourceAuto {
		err = probe.Available()
	}
	if err != nil {
		w.unavailable = append(w.unavailable, fmt.Sprintf("TC: %v; a packet socket is used instead", err))
	}
	t, socketErr := tap.Open(tap.Options{Devices: devices, Inbound: o.Inbound})
	if socketErr != nil {
		return errors.Join(err, socketErr)
	}
	w.source, w.sourceName = socketSource{t, sorter}, sourceSocket
	return nil
}

type socketSource struct {
	*tap.Tap
	*sorter
}

func (s socketSource) Run(ctx context.Context, handle func(packet.Packet)) error {
	return s.Tap.Run(ctx, func(f packet.Frame) error {
		s.sort(f, handle)
		return nil
	}, func() error { return nil })
}

func (s socketSource) Tally() (packet.Tally, error) {
	dropped, err := s.Dropped()
	return s.lose(dropped), err
}

// noSource stands where only sockets or processes are watched.
type noSource struct{}

func (noSource) Run(ctx context.Context, _ func(packet.Packet)) error {
	<-ctx.Done()
	return nil
}

func (noSource) Tally() (packet.Tally, error) { return packet.Tally{}, nil }
func (noSource) Close() error                 { return nil }
