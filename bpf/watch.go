// Package bpf gathers evidence from the wire: which key exchange each TLS connection and IKE SA agreed on, and what
// kinds of packet crossed a link. It reads from an eBPF program, a packet socket or a capture file.
package bpf

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"pq5g/bpf/internal/journal"
	"pq5g/bpf/internal/keylog"
	"pq5g/bpf/internal/ledger"
	"pq5g/bpf/internal/metrics"
	"pq5g/bpf/internal/packet"
	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// The sources of a live watch, and the choice that leaves it to ResolveSource.
const (
	SourceAuto   = "auto"
	sourceEBPF   = "ebpf"
	sourceSocket = "socket"
	sourceFile   = "pcap"
)

// ProtectAll stands for every interface that is watched, or for a file. Linux lets no interface have that name.
const ProtectAll = "all"

// SBIPorts are the TCP ports that count as the SBI unless others are named: HTTPS, and those of Open5GS, free5GC and QORE.
func SBIPorts() []string { return []string{"443", "7777", "8000", "8443", "29500-29600"} }

// WatchOptions say what a watch looks at.
type WatchOptions struct {
	Interfaces []string
	Inbound    bool   // only what arrives
	Source     string // a choice for ResolveSource
	File       string // a pcap or pcapng file, in place of the three above

	SBIPorts []string // ports and ranges; nil means SBIPorts()
	// Signatures makes a TLS session wait for the rest of its handshake. A file and a key log imply it.
	Signatures bool
	KeyLog     string

	Protected []string // the interfaces on which N2, N3, N4 and E2 must be in ESP, or ProtectAll
	Scanners  []string // addresses and prefixes
	Names     []string // ADDRESS=NAME

	XDP    bool   // count arrivals with XDP as well
	Cgroup string // the folder of a cgroup whose TCP sockets are watched
	// MoreCgroups are watched beside Cgroup. None may lie within another.
	MoreCgroups []string
	Processes   []int // whose libcrypto or crypto/tls is probed

	Log     LogOptions
	Metrics string // where to serve Prometheus metrics: a port on the loopback interface, or ADDRESS:PORT
}

// CaptureOptions say which IP packets to record.
type CaptureOptions struct {
	Interfaces []string     // none means all, including those made later
	Inbound    bool         // only what arrives
	To         []netip.Addr // only packets for these addresses, if there are any
}

// Watcher is a source that is ready to be decoded.
type Watcher struct {
	options    WatchOptions
	source     source
	sourceName string
	interfaces []string
	table      algo.Table
	keys       *keylog.Log
	// protected has the interfaces' names by index. A file is index 0, without a name.
	protected      map[int]string
	protectedNames []string
	metrics        net.Listener
	onAlert        func(document.Alert) error
	onConnection   func(document.TCPConnection) error
	unavailable    []string
	probes
	cancel context.CancelFunc
	closed bool

	mu           sync.Mutex
	ledger       *ledger.Ledger
	journal      *journal.Journal
	checkpoint   checkpoint
	checkpointed time.Time
	undecoded    uint64
	failure      error  // of what Run has called
	flaw         string // why the verdict cannot be more than inconclusive
}

// Watch opens a file, or attaches to interfaces of the calling thread's network namespace. Packets count from its return.
func Watch(o WatchOptions) (*Watcher, error) {
	o.Signatures = o.Signatures || o.File != "" || o.KeyLog != ""
	if o.SBIPorts == nil {
		o.SBIPorts = SBIPorts()
	}
	w := &Watcher{options: o, protected: map[int]string{}}
	for _, open := range []func() error{w.open, w.attachInside, w.openOutputs} {
		if err := open(); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

// WatchFile opens a pcap or pcapng file.
func WatchFile(path string) (*Watcher, error) { return Watch(WatchOptions{File: path}) }

func (w *Watcher) open() error {
	o := w.options
	sbi, err := packet.ParsePorts(o.SBIPorts)
	if err != nil {
		return err
	}
	hosts, err := ledger.ParseHosts(o.Scanners, o.Names)
	if err != nil {
		return err
	}
	w.ledger = ledger.New(hosts, w.raise)
	sorter := &sorter{sbi: sbi, protected: w.protected}
	if o.KeyLog != "" {
		if w.keys, err = keylog.Open(o.KeyLog); err != nil {
			return err
		}
	}
	if o.File == "" {
		return w.attach(sorter)
	}
	for _, name := range o.Protected {
		if name != ProtectAll {
			return fault.BadInputf("protected interface %q: a file is protected as a whole, by %q", name, ProtectAll)
		}
		w.protected[0] = ""
	}
	file, err := openCapture(o.File)
	if err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	w.source, w.sourceName = fileSource{file, sorter}, sourceFile
	return nil
}

func (w *Watcher) openOutputs() (err error) {
	if w.options.Metrics != "" {
		if w.metrics, err = metrics.Listen(w.options.Metrics); err != nil {
			return err
		}
	}
	if log := w.options.Log; log.Dir != "" {
		if log.FileSize < 1 || log.Files < 0 {
			return fault.BadInputf("log: want a positive file size, and 0 or more files")
		}
		w.journal, err = journal.Open(log.Dir, log.FileSize, log.Files)
	}
	return err
}

// MetricsAddress returns where the metrics are served, or "".
func (w *Watcher) MetricsAddress() string {
	if w.metrics == nil {
		return ""
	}
	return w.metrics.Addr().String()
}

// OverrideCodePoints takes NAME=CODE for each TLS algorithm that the peers number otherwise. It must come before Run.
func (w *Watcher) OverrideCodePoints(overrides []string) (err error) {
	w.table, err = algo.NewTable(overrides)
	return err
}

// Unavailable names what the watch could not have, and what it does without it.
func (w *Watcher) Unavailable() []string { return slices.Clone(w.unavailable) }

// OnConnection has Run call f for each socket of the cgroup, as it closes or the run ends. It must come before Run.
func (w *Watcher) OnConnection(f func(document.TCPConnection) error) { w.onConnection = f }

// Source names what the watcher reads: "ebpf", "socket", "pcap" or "none".
func (w *Watcher) Source() string { return w.sourceName }

// Close releases the source. It must not be called during Run.
func (w *Watcher) Close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	err := w.closeProbes()
	if w.source != nil {
		err = errors.Join(err, w.source.Close())
	}
	if w.metrics != nil {
		w.metrics.Close() // Run has, if it was called
	}
	if w.journal != nil {
		err = errors.Join(err, w.journal.Close())
	}
	if w.keys != nil {
		err = errors.Join(err, w.keys.Close())
	}
	return err
}
