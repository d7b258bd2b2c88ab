package probe

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// The kinds of the program's struct socket_event.
const (
	socketConnected = iota
	socketAccepted
	socketRetransmitted
	socketClosed
)

// maxOpen is the most connections that are followed to their end at once.
const maxOpen = 1 << 16

// Sockets is the loaded sock_ops program.
type Sockets struct {
	objects socketsObjects
	attachment
	open      map[uint64]*document.TCPConnection // by the socket's cookie
	unwatched atomic.Uint64
}

// AttachSockets starts to watch the TCP connections that the processes in and below some cgroups establish from now on.
func AttachSockets(cgroups []string) (*Sockets, error) {
	var seen []string
	for _, cgroup := range cgroups {
		var fs unix.Statfs_t
		if err := unix.Statfs(cgroup, &fs); err != nil {
			return nil, fault.BadInputf("cgroup %s: %w", cgroup, err)
		} else if fs.Type != unix.CGROUP2_SUPER_MAGIC || unix.Access(cgroup+"/cgroup.procs", unix.F_OK) != nil {
			return nil, fault.BadInputf("%s is no folder of cgroup version 2, such as /sys/fs/cgroup or /sys/fs/cgroup/unified", cgroup)
		}
		path, _ := filepath.Abs(cgroup)
		path += "/"
		if slices.ContainsFunc(seen, func(other string) bool { return strings.HasPrefix(path, other) || strings.HasPrefix(other, path) }) {
			return nil, fault.BadInputf("the cgroup %s overlaps another, and its sockets would count twice", cgroup)
		}
		seen = append(seen, path)
	}
	s := &Sockets{open: map[uint64]*document.TCPConnection{}}
	err := loadSocketsObjects(&s.objects, nil)
	if err != nil {
		return nil, explain("load the sock_ops program", err)
	}
	if s.ring, err = ringbuf.NewReader(s.objects.Events); err != nil {
		return nil, errors.Join(err, s.objects.Close())
	}
	for _, cgroup := range cgroups {
		l, err := link.AttachCgroup(link.CgroupOptions{Path: cgroup, Attach: ebpf.AttachCGroupSockOps, Program: s.objects.WatchSockets})
		if err != nil {
			return nil, errors.Join(explain("attach sock_ops to "+cgroup, err), s.Close())
		}
		s.links = append(s.links, l)
	}
	return s, nil
}

// Run calls handle with each connection as it closes, until ctx ends. It then detaches, and hands over those still open.
func (s *Sockets) Run(ctx context.Context, handle func(document.TCPConnection)) error {
	err := s.run(ctx, func(event []byte, boot time.Time) { s.event(event, boot, handle) })
	for _, c := range slices.SortedFunc(maps.Values(s.open), func(a, b *document.TCPConnection) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Client, b.Client))
	}) {
		handle(*c)
	}
	return err
}

func (s *Sockets) event(b []byte, boot time.Time, handle func(document.TCPConnection)) {
	order := binary.NativeEndian
	cookie, kind := order.Uint64(b), order.Uint32(b[56:])
	state := document.TCPState{MSS: order.Uint32(b[60:]), Cwnd: order.Uint32(b[64:]), SRTT: order.Uint32(b[68:])}
	c := s.open[cookie]
	if kind == socketConnected || kind == socketAccepted {
		end := func(addr, port int) string {
			return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[addr:])).Unmap(), uint16(order.Uint32(b[port:]))).String()
		}
		c = &document.TCPConnection{
			Schema: document.TCPConnectionSchema, Time: boot.Add(time.Duration(order.Uint64(b[8:]))).UTC(),
			Client: end(16, 48), Server: end(32, 52), Side: document.SideClient, Established: state,
		}
		if kind == socketAccepted {
			c.Client, c.Server, c.Side = c.Server, c.Client, document.SideServer
		}
		s.open[cookie] = c
	} else if c == nil {
		return // it is older than the watch
	}
	c.Retransmissions = order.Uint32(b[72:])
	switch {
	case kind == socketClosed:
		c.Closed = new(state)
	case len(s.open) > maxOpen:
		s.unwatched.Add(1)
	default:
		return
	}
	delete(s.open, cookie)
	handle(*c)
}

// Lost counts the events for which the ring had no room, and the connections that were not followed to their end.
// It may be called during Run.
func (s *Sockets) Lost() (uint64, error) {
	lost, err := readLosses(s.objects.Losses)
	return lost + s.unwatched.Load(), err
}

func readLosses(losses *ebpf.Map) (lost uint64, err error) {
	if err := losses.Lookup(uint32(0), &lost); err != nil {
		return 0, fmt.Errorf("read the count of lost events: %w", err)
	}
	return lost, nil
}

// Close detaches and unloads the program. It must not be called during Run.
func (s *Sockets) Close() error { return errors.Join(s.close(), s.objects.Close()) }
