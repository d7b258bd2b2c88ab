package tls13

import (
	"slices"
	"sync"
)

// scratch is the buffers that a handshake borrows. Grown anew for each, they would be half of all that it allocates.
// Nothing that outlives the handshake may point into them.
type scratch struct {
	received, flight, encoded, transcript [scratchSize]byte
}

// scratchSize holds a flight with an ML-DSA-87 leaf. A buffer that needs more moves to the heap.
const scratchSize = 16 << 10

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// borrow gives the handshake its buffers until release is called.
func (h *handshake) borrow() (release func()) {
	s := scratches.Get().(*scratch)
	h.in.buffer, h.flight, h.encoded, h.earlyTranscript = s.received[:0], s.flight[:0], s.encoded[:0], s.transcript[:0]
	return func() {
		h.in.buffer, h.in.start = slices.Clone(h.in.unread()), 0
		h.flight, h.encoded, h.earlyTranscript = nil, nil, nil
		scratches.Put(s)
	}
}
