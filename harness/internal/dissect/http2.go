package dissect

import (
	"bytes"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// Exchange is a request and its answer. An answer that never came has no Time.
type Exchange struct {
	Client, Server    netip.AddrPort
	Request, Response Part
}

// Part is a request or an answer. Its Time is that of its headers.
type Part struct {
	Time    time.Time
	Headers []hpack.HeaderField
	// Body is cut at 64 KiB, and Size is not.
	Body []byte
	Size int
}

// Header returns the first value of a header, or "".
func (p Part) Header(name string) string {
	for _, h := range p.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

type frameState struct {
	frames, block []byte
	prefaced      bool
	endsStream    bool // the header block that is under way does
	table         *hpack.Decoder
}

// frames reads HTTP/2 (RFC 9113 4.1).
func (cs *Connections) frames(c *Connection, side int, at time.Time, data []byte) {
	const header, maxFrame = 9, 1 << 20
	if cs.OnExchange == nil {
		return
	}
	h := &c.halves[side]
	if h.frames = append(h.frames, data...); side == 0 && !h.prefaced {
		if len(h.frames) < len(http2.ClientPreface) {
			return
		}
		h.frames, h.prefaced = bytes.CutPrefix(h.frames, []byte(http2.ClientPreface))
		c.Unread = !h.prefaced
	}
	buffer := h.frames[:0]
	for len(h.frames) >= header && !c.Unread {
		size := header + int(binary.BigEndian.Uint32(h.frames)>>8)
		if size > len(h.frames) {
			c.Unread = size > maxFrame
			return
		}
		frame := http2.FrameHeader{Type: http2.FrameType(h.frames[3]), Flags: http2.Flags(h.frames[4]), StreamID: binary.BigEndian.Uint32(h.frames[5:]) &^ (1 << 31)}
		c.Unread = !cs.frame(c, side, at, frame, h.frames[header:size])
		h.frames = keepRest(buffer, h.frames[size:])
	}
}

// frame reports whether the frame was sound.
func (cs *Connections) frame(c *Connection, side int, at time.Time, f http2.FrameHeader, payload []byte) bool {
	const maxBody, maxTable, priority = 64 << 10, 1 << 20, 5
	if f.Type != http2.FrameData && f.Type != http2.FrameHeaders && f.Type != http2.FrameContinuation {
		return true
	}
	h := &c.halves[side]
	if f.Type != http2.FrameContinuation {
		if h.endsStream = f.Flags.Has(http2.FlagDataEndStream); f.Flags.Has(http2.FlagDataPadded) {
			if len(payload) == 0 || int(payload[0]) >= len(payload) {
				return false
			}
			payload = payload[1 : len(payload)-int(payload[0])]
		}
	}
	e := c.streams[f.StreamID]
	if e == nil {
		if e = (&Exchange{Client: c.Client, Server: c.Server}); c.streams == nil {
			c.streams = map[uint32]*Exchange{}
		}
		c.streams[f.StreamID] = e
	}
	part := []*Part{&e.Request, &e.Response}[side]
	if f.Type == http2.FrameData {
		part.Body, part.Size = append(part.Body, payload[:min(len(payload), maxBody-len(part.Body))]...), part.Size+len(payload)
	} else {
		if f.Type == http2.FrameHeaders && f.Flags.Has(http2.FlagHeadersPriority) {
			payload = payload[min(priority, len(payload)):]
		}
		if h.block = append(h.block, payload...); !f.Flags.Has(http2.FlagHeadersEndHeaders) {
			return len(h.block) < maxTable
		}
		if h.table == nil {
			h.table = hpack.NewDecoder(4096, nil)
			h.table.SetAllowedMaxDynamicTableSize(maxTable)
		}
		fields, err := h.table.DecodeFull(elide(h.block))
		if h.block = h.block[:0]; err != nil {
			return false
		}
		if part.Headers = append(part.Headers, fields...); part.Time.IsZero() {
			part.Time = at
		}
	}
	if side == 1 && h.endsStream {
		delete(c.streams, f.StreamID)
		cs.OnExchange(e)
	}
	return true
}

func (cs *Connections) unanswered(c *Connection) {
	for _, id := range slices.Sorted(maps.Keys(c.streams)) {
		if e := c.streams[id]; !e.Request.Time.IsZero() {
			cs.OnExchange(e)
		}
	}
	c.streams = nil
}
