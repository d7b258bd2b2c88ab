package dissect

import (
	"encoding/binary"
	"net/netip"
	"time"
)

// Message is a whole message of SCTP, or marks where an association begins or ends.
type Message struct {
	Time         time.Time
	From, To     netip.AddrPort
	Begins, Ends bool
	Data         []byte
}

// Associations turns packets into messages (RFC 9260 3.3.1, 6.9). It gives each once, however often it was sent.
type Associations struct {
	chunks map[chunkID]*chunk
}

type chunkID struct {
	from     netip.AddrPort
	tag, tsn uint32
}

type chunk struct {
	first, last bool
	data        []byte // nil once it has been given
}

// Add returns the messages that a packet completes.
func (a *Associations) Add(p Packet) (complete []Message) {
	const dataChunk, initChunk, abortChunk, shutdownChunk, commonHeader, dataHeader = 0, 1, 6, 7, 12, 16
	fromPort, toPort := p.Ports()
	if p.Protocol != SCTP || p.Later || len(p.Payload) < commonHeader {
		return nil
	}
	if a.chunks == nil {
		a.chunks = map[chunkID]*chunk{}
	}
	m := Message{Time: p.Time, From: netip.AddrPortFrom(p.From, fromPort), To: netip.AddrPortFrom(p.To, toPort)}
	for rest := p.Payload[commonHeader:]; len(rest) >= 4; {
		size := int(binary.BigEndian.Uint16(rest[2:]))
		if size < 4 || size > len(rest) {
			break
		}
		m.Begins, m.Ends, m.Data = rest[0] == initChunk, rest[0] == abortChunk || rest[0] == shutdownChunk, nil
		if rest[0] == dataChunk && size > dataHeader {
			if id := (chunkID{m.From, binary.BigEndian.Uint32(p.Payload[4:]), binary.BigEndian.Uint32(rest[4:])}); a.chunks[id] == nil {
				a.chunks[id] = &chunk{rest[1]&2 != 0, rest[1]&1 != 0, append([]byte{}, rest[dataHeader:size]...)}
				m.Data = a.join(id)
			}
		}
		if m.Begins || m.Ends || m.Data != nil {
			complete = append(complete, m)
		}
		rest = rest[min(len(rest), (size+3)&^3):]
	}
	return complete
}

// join returns the message that a chunk is part of, if all its parts have come.
func (a *Associations) join(id chunkID) (data []byte) {
	const maxParts = 64
	for n := 0; !a.chunks[id].first; n++ {
		if id.tsn--; a.chunks[id] == nil || n == maxParts {
			return nil
		}
	}
	var parts []*chunk
	for ; len(parts) == 0 || !parts[len(parts)-1].last; id.tsn++ {
		if c := a.chunks[id]; c == nil || c.data == nil || len(parts) == maxParts {
			return nil
		}
		parts = append(parts, a.chunks[id])
	}
	for _, c := range parts {
		data, c.data = append(data, c.data...), nil
	}
	return data
}
