package decode

import (
	"net/netip"
	"time"

	"pq5g/bpf/internal/packet"
	"pq5g/internal/ike"
)

const ikeBudget = 4 << 20 // about 4,000 SAs

// saKey leaves out the ports, which move from 500 to 4500, and the responder's SPI, which the first message lacks.
type saKey struct {
	initiator, responder netip.Addr
	initiatorSPI         uint64
}

type ikeTracker struct {
	out *output
	// sas keeps an SA after it was emitted, so that its later messages are known.
	sas     *table[saKey, *sa]
	emitted *recent[[2]uint64]
}

func newIKETracker(out *output) *ikeTracker {
	t := &ikeTracker{out: out, emitted: newRecent[[2]uint64]()}
	t.sas = newTable[saKey](ikeBudget, func(s *sa) {
		if !s.emitted && (s.requested || s.methods != nil) {
			out.lost++
		}
		t.emit(s)
	})
	return t
}

func (t *ikeTracker) flush() { t.sas.drain(t.emit) }

// datagram reads a whole UDP datagram. What is not well-formed IKEv2 sets up no SA, and is passed over.
func (t *ikeTracker) datagram(p *packet.Packet) {
	from, to, b := p.IKEMessage()
	src, dst := netip.AddrPortFrom(p.Src.Addr(), from), netip.AddrPortFrom(p.Dst.Addr(), to)
	m, err := ike.Parse(b)
	if err != nil {
		return
	}
	if m.FromInitiator {
		t.message(endpoints{src, dst}, m, p.Time)
	} else {
		t.message(endpoints{dst, src}, m, p.Time)
	}
}

func (t *ikeTracker) message(ends endpoints, m *ike.Message, now time.Time) {
	key := saKey{ends.client.Addr(), ends.server.Addr(), m.InitiatorSPI}
	s := t.sas.get(key)
	switch {
	case s == nil && t.emitted.has([2]uint64{m.InitiatorSPI, m.ResponderSPI}):
		return // a known SA that has moved to other addresses, or was evicted
	case s == nil && m.Exchange != ike.ExchangeInit && (m.Encrypted == nil || m.ResponderSPI == 0):
		return
	case s == nil:
		s = &sa{endpoints: ends, began: now, initiatorSPI: m.InitiatorSPI}
	case accepts(m) && s.responderSPI != m.ResponderSPI && (s.emitted || s.responderSPI != 0):
		// The same request, or one with the same SPI, has made another SA.
		t.emit(s)
		s = &sa{endpoints: ends, began: now, initiatorSPI: m.InitiatorSPI, offer: s.offer}
	}
	if s.read(m) {
		t.emit(s)
	}
	// Every rekey makes an SA of which only such later exchanges show. t.emitted knows it, at a fraction of the memory.
	if m.Exchange != ike.ExchangeInit && m.Exchange != ike.ExchangeIntermediate && m.Exchange != ike.ExchangeAuth && s.emitted && t.sas.get(key) == nil {
		return
	}
	t.sas.put(key, s, s.buffered())
}

func (t *ikeTracker) emit(s *sa) {
	if s.emitted {
		return
	}
	s.emitted = true
	if s.responderSPI != 0 {
		t.emitted.add([2]uint64{s.initiatorSPI, s.responderSPI})
	}
	t.out.emit(s.session())
	s.answers = nil
}
