package initiator

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"pq5g/internal/ike"
)

// Options are the settings of a Path.
type Options struct {
	Source netip.Addr // the zero value leaves the choice to the kernel
	// Timeout is how long an answer is waited for, retransmissions included.
	Timeout time.Duration
	// Interval is the least time between two requests.
	Interval time.Duration
	// FragmentSize is the largest IP packet of an encrypted message, where the gateway takes fragments.
	FragmentSize int
}

// Path is a socket to one port of one gateway. It carries one handshake at a time.
type Path struct {
	Options
	conn   *net.UDPConn
	to     netip.AddrPort
	marker []byte
	next   time.Time
	buffer []byte
}

// Dial sends nothing. On every port but 500, messages follow the marker that tells them from ESP.
func Dial(to netip.AddrPort, o Options) (*Path, error) {
	conn, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(o.Source, 0)), net.UDPAddrFromAddrPort(to))
	if err != nil {
		return nil, err
	}
	if err := hearICMP(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	p := &Path{Options: o, conn: conn, to: to, buffer: make([]byte, 1<<16)}
	if to.Port() != ike.Port {
		p.marker = make([]byte, 4)
	}
	return p, nil
}

// Close closes the socket.
func (p *Path) Close() error { return p.conn.Close() }

// room is the largest IKE message in an IP packet of that size.
func (p *Path) room(packet int) int {
	const ipv4, ipv6, udp = 20, 40, 8
	if p.to.Addr().Is4() {
		return packet - ipv4 - udp - len(p.marker)
	}
	return packet - ipv6 - udp - len(p.marker)
}

var errSilent = errors.New("no answer")

// roundTrip sends a request until take returns true for a datagram, and returns how often it sent it again.
func (p *Path) roundTrip(ctx context.Context, request [][]byte, take func([]byte) bool) (int, error) {
	select {
	case <-time.After(time.Until(p.next)):
	case <-ctx.Done():
	}
	p.next = time.Now().Add(p.Interval)
	defer context.AfterFunc(ctx, func() { _ = p.conn.SetReadDeadline(time.Now()) })()
	const transmissions = 3
	for n := range transmissions { // each wait is twice the last (RFC 7296 2.4)
		_ = p.conn.SetReadDeadline(time.Now().Add(max(p.Timeout<<n/(1<<transmissions-1), p.Interval)))
		if ctx.Err() != nil {
			break
		}
		if err := p.attempt(request, take); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return transmissions - 1, errSilent
}

// attempt lets EMSGSIZE pass: the kernel has learnt of a smaller MTU, and will fragment the retransmission.
func (p *Path) attempt(request [][]byte, take func([]byte) bool) error {
	for _, datagram := range request {
		if _, err := p.conn.Write(slices.Concat(p.marker, datagram)); err != nil && !errors.Is(err, errTooLong) {
			return err
		}
	}
	for {
		n, err := p.conn.Read(p.buffer)
		if errors.Is(err, errTooLong) {
			continue
		} else if err != nil {
			return err
		}
		if datagram, ok := bytes.CutPrefix(p.buffer[:n], p.marker); ok && take(bytes.Clone(datagram)) {
			return nil
		}
	}
}
