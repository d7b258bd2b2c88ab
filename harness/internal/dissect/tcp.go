package dissect

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"
)

// Connection is a TCP connection whose SYN was seen.
type Connection struct {
	Client, Server netip.AddrPort
	// Packets counts those of both directions.
	Packets uint64
	// Plain says that it began with something other than TLS.
	Plain bool
	// Random is the ClientHello's, in hex. Scheme is that of the server's CertificateVerify, or 0 if that was not read.
	Random string
	Scheme uint16
	// Unread says that it carried data which could not be decrypted or decoded.
	Unread bool

	halves [2]half // the client's, and the server's
	tlsState
	streams map[uint32]*Exchange
}

// half is one direction of a connection.
type half struct {
	began bool
	// first is the SYN's sequence number.
	first, next uint32
	early       []segment
	recordState
	frameState
}

type segment struct {
	sequence uint32
	data     []byte
}

// Connections follows TCP connections, and reads them with a key log.
type Connections struct {
	Keys Keys
	// OnExchange gets each request with its answer. If it is nil, only the handshakes are read.
	OnExchange func(*Exchange)
	All        []*Connection

	open map[[2]netip.AddrPort]*Connection
}

// Add takes the next packet of a capture.
func (cs *Connections) Add(p Packet) {
	const syn, ack = 0x02, 0x10
	fromPort, toPort := p.Ports()
	if p.Protocol != TCP || p.Later || len(p.Payload) < 20 {
		return
	}
	from, to := netip.AddrPortFrom(p.From, fromPort), netip.AddrPortFrom(p.To, toPort)
	sequence, flags := binary.BigEndian.Uint32(p.Payload[4:]), p.Payload[13]
	c, side := cs.open[[2]netip.AddrPort{from, to}], 0
	if flags&(syn|ack) == syn && (c == nil || c.halves[0].first != sequence) {
		if c = (&Connection{Client: from, Server: to}); cs.open == nil {
			cs.open = map[[2]netip.AddrPort]*Connection{}
		}
		cs.open[[2]netip.AddrPort{from, to}], cs.All = c, append(cs.All, c)
	}
	if c == nil {
		if c, side = cs.open[[2]netip.AddrPort{to, from}], 1; c == nil {
			return
		}
	}
	c.Packets++
	h := &c.halves[side]
	if flags&syn != 0 && !h.began {
		h.began, h.first, h.next = true, sequence, sequence+1
	}
	if data := p.Payload[min(len(p.Payload), int(p.Payload[12]>>4)*4):]; h.began && len(data) > 0 && cs.wants(c) {
		cs.order(c, side, p.Time, segment{sequence, data})
	}
}

func (cs *Connections) wants(c *Connection) bool {
	return !c.Unread && (cs.OnExchange != nil || c.Scheme == 0 && !c.Plain && !c.halves[1].established)
}

// order passes on each byte once, and in order.
func (cs *Connections) order(c *Connection, side int, at time.Time, s segment) {
	const maxEarly = 256
	h := &c.halves[side]
	isDue := func(s segment) bool { return int32(s.sequence-h.next) <= 0 }
	if !isDue(s) {
		h.early = append(h.early, segment{s.sequence, slices.Clone(s.data)})
		c.Unread = len(h.early) > maxEarly
		return
	}
	for {
		if seen := int(h.next - s.sequence); seen < len(s.data) {
			h.next += uint32(len(s.data) - seen)
			cs.receive(c, side, at, s.data[seen:])
		}
		i := slices.IndexFunc(h.early, isDue)
		if i < 0 || c.Unread {
			return
		}
		s = h.early[i]
		h.early = slices.Delete(h.early, i, i+1)
	}
}

// End passes on the requests that got no whole answer, and marks the connections that a lost packet has stalled.
func (cs *Connections) End() {
	for _, c := range cs.All {
		c.Unread = c.Unread || len(c.halves[0].early)+len(c.halves[1].early) > 0
		cs.unanswered(c)
	}
}
