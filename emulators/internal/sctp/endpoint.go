package sctp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"pq5g/emulators/internal/sockbuf"
)

// endpoint is one SCTP port on a raw IP socket. It hands each packet to the path that owns it.
type endpoint struct {
	socket *net.IPConn
	port   uint16
	claim  net.PacketConn
	users  atomic.Int32 // the listener and the associations
	reader sync.WaitGroup
	// corrupt counts the packets for this port that had a wrong checksum.
	corrupt atomic.Uint64

	mu    sync.Mutex
	paths map[netip.AddrPort][]*path // several while a peer restarts
}

// openEndpoint returns an endpoint with one user, which must start it.
func openEndpoint(local netip.AddrPort) (*endpoint, error) {
	// Raw sockets have no ports. An abstract name is as exclusive as a port, has the same scope (the network
	// namespace), and likewise goes with its process.
	claim, err := net.ListenPacket("unixgram", "@pq5g/sctp/"+local.String())
	if err != nil {
		return nil, fmt.Errorf("claim the port: %w", err)
	}
	network := "ip6:132"
	if local.Addr().Is4() {
		network = "ip4:132"
	}
	socket, err := net.ListenIP(network, ipAddr(local.Addr()))
	if err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	sockbuf.Grow(socket)
	keepOnly(socket, local)
	e := &endpoint{socket: socket, port: local.Port(), claim: claim, paths: map[netip.AddrPort][]*path{}}
	e.users.Store(1)
	return e, nil
}

func ipAddr(addr netip.Addr) *net.IPAddr { return &net.IPAddr{IP: addr.AsSlice(), Zone: addr.Zone()} }

// start reads until the last user has gone. open is given each INIT that no path owns, and must not keep it.
func (e *endpoint) start(open func(init packet, from netip.AddrPort)) {
	e.reader.Go(func() {
		buffer := make([]byte, 1<<16)
		for {
			n, source, err := e.socket.ReadFromIP(buffer)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				continue // the error is about one packet
			}
			in, ok := parsePacket(buffer[:n])
			if !ok && corrupt(buffer[:n], e.port) {
				e.corrupt.Add(1)
			}
			if !ok || in.destination() != e.port {
				continue
			}
			addr, _ := netip.AddrFromSlice(source.IP)
			e.dispatch(in, netip.AddrPortFrom(addr.Unmap().WithZone(source.Zone), in.source()), open)
		}
	})
}

func (e *endpoint) dispatch(in packet, from netip.AddrPort, open func(packet, netip.AddrPort)) {
	paths := e.pathsTo(from)
	if i := slices.IndexFunc(paths, func(p *path) bool { return p.owns(in) }); i >= 0 {
		paths[i].deliver(in)
		return
	}
	switch first := in.first(); {
	case first.kind() == chunkInit:
		if in.tag() == 0 && first.initiateTag() != 0 && len(first.next()) == 0 {
			open(in, from)
		}
	case len(paths) == 0:
		e.answerOutOfTheBlue(in, from)
	}
}

// answerOutOfTheBlue follows RFC 9260 8.4, so that a peer learns of an association that is gone.
func (e *endpoint) answerOutOfTheBlue(in packet, from netip.AddrPort) {
	answer := byte(chunkAbort)
	for c := in.first(); len(c) > 0; c = c.next() {
		switch c.kind() {
		case chunkAbort, chunkShutdownComplete, chunkCookieEcho, chunkCookieAck, chunkError:
			return
		case chunkShutdownAck:
			answer = chunkShutdownComplete
		}
	}
	_ = e.send(bare(in.tag(), answer, flagReflected), from)
}

// refuse answers an INIT with ABORT.
func (e *endpoint) refuse(init packet, from netip.AddrPort) {
	_ = e.send(bare(init.first().initiateTag(), chunkAbort, 0), from)
}

func (e *endpoint) send(out packet, to netip.AddrPort) error {
	out.seal(e.port, to.Port())
	_, err := e.socket.WriteToIP(out, ipAddr(to.Addr()))
	return err
}

func (e *endpoint) addPath(remote netip.AddrPort) *path {
	p := newPath(e, remote)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.paths[remote] = append(e.paths[remote], p)
	return p
}

// pathsTo returns a slice that is never written to again.
func (e *endpoint) pathsTo(remote netip.AddrPort) []*path {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.paths[remote]
}

func (e *endpoint) forget(gone *path) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.paths[gone.remote] = slices.DeleteFunc(slices.Clone(e.paths[gone.remote]), func(p *path) bool { return p == gone })
	if len(e.paths[gone.remote]) == 0 {
		delete(e.paths, gone.remote)
	}
}

// release closes the endpoint when its last user goes.
func (e *endpoint) release() error {
	if e.users.Add(-1) > 0 {
		return nil
	}
	err := errors.Join(e.socket.Close(), e.claim.Close())
	e.reader.Wait()
	return err
}
