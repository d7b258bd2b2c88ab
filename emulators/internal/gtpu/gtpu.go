// Package gtpu carries user packets over N3: GTP-U (TS 29.281) with the PDU session container (TS 38.415).
package gtpu

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/time/rate"

	"pq5g/emulators/internal/sockbuf"
	"pq5g/internal/fault"
	"pq5g/internal/ports"
)

const (
	// Port is GTP-U's UDP port.
	Port = ports.GTPU
	// HeaderLength is what GTP-U adds to each packet that is sent.
	HeaderLength = 16
	// MaxPayload is the largest packet that fits in one UDP datagram over IPv4.
	MaxPayload = 65535 - 20 - 8 - HeaderLength
	// MaxQFI is the largest QoS flow identifier.
	MaxQFI = 63

	// complaintsPerSecond bounds Error Indications and notifications, so that a stream into a lost tunnel is not mirrored.
	complaintsPerSecond = 1000
)

// Tunnel is the receiving end of a tunnel: an F-TEID.
type Tunnel struct {
	Addr netip.Addr
	TEID uint32
}

// Path is a tunnel, and how the packets sent into it are marked.
type Path struct {
	Tunnel
	QFI    uint8
	Uplink bool
}

// Packet is a G-PDU. One that arrives without a PDU session container has a QFI of zero, and Uplink false.
type Packet struct {
	TEID    uint32
	QFI     uint8
	Uplink  bool
	Payload []byte
}

// Endpoint is one end of any number of tunnels. Any number of goroutines may send.
type Endpoint struct {
	addr       netip.Addr
	conn       *net.UDPConn
	raw        syscall.RawConn
	complaints *rate.Limiter
	echoes     echoes
}

// Listen opens an endpoint on addr.
func Listen(addr netip.Addr) (*Endpoint, error) {
	if !addr.IsValid() {
		return nil, fault.BadInputf("GTP-U needs a local address")
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, Port)))
	if err != nil {
		return nil, fmt.Errorf("GTP-U: %w", err)
	}
	sockbuf.Grow(conn)
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("GTP-U: %w", err), conn.Close())
	}
	return &Endpoint{
		addr: addr.Unmap(), conn: conn, raw: raw,
		complaints: rate.NewLimiter(complaintsPerSecond, complaintsPerSecond/10),
		echoes:     echoes{awaited: map[echoKey]echo{}},
	}, nil
}

// Close ends Serve and Receive.
func (e *Endpoint) Close() error { return e.conn.Close() }
