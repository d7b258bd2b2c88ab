// Package h2 is HTTP/2 (RFC 9113) for small messages that are sent and received whole, as the SBI's are.
//
// Frames and HPACK are those of x/net. What it leaves out of net/http is streaming, and with that the goroutines between
// a message and its socket: a sender writes its own message, in one write with those of any others.
package h2

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// MaxBody is the largest body that is received. Of a larger one the receiver gets MaxBody+1 bytes.
const MaxBody = 1 << 20

const (
	maxHeaders = 64 << 10
	// maxStreams is how many requests a server takes at once on a connection, and maxBodies how many bytes of them.
	maxStreams = 1000
	maxBodies  = 16 * MaxBody
	// maxHandlers also counts those of streams that were reset, so that a flood of resets is bounded.
	maxHandlers = 4 * maxStreams
	// window is what a peer may send ahead, on the connection and on each stream. All of it is read at once.
	window = 16 << 20

	// These are the protocol's initial values (RFC 9113 6.5.2).
	frameSize     = 16 << 10
	tableSize     = 4096
	initialWindow = 65535
)

// Field is a header. Its name is in lower case.
type Field = hpack.HeaderField

// Message is a request or an answer, with its pseudo-headers first.
type Message struct {
	Fields []Field
	Body   []byte
}

// Get returns the first value of a header, or "".
func (m *Message) Get(name string) string {
	for _, f := range m.Fields {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// stream is one exchange. Its connection's lock guards it.
type stream struct {
	id     uint32
	window int64 // for sending
	in     Message
	// received says that in changes no more, and ended that the peer has said so.
	received, ended bool
	// err is why nothing more is sent.
	err error
}

// role is what differs between a client and a server. Its methods are called under the lock.
type role interface {
	// begin takes the headers that start a message, and returns its stream, or nil to ignore them.
	begin(*http2.MetaHeadersFrame) (*stream, error)
	// admit says whether there is room for more bytes of a body.
	admit(bytes int) bool
	// deliver is told once of a message that is whole, and abandon once of a stream that has failed.
	deliver(*stream)
	abandon(*stream)
	goAway(*http2.GoAwayFrame)
	settled()
}

// conn is what both roles share.
type conn struct {
	transport net.Conn
	role      role
	// patience is for a write, and at a server for a request to arrive whole.
	patience time.Duration
	tasks    sync.WaitGroup

	mu      sync.Mutex
	err     error         // set once, when the connection ends
	changed chan struct{} // made by whoever waits to send, and closed when that may be possible
	streams map[uint32]*stream
	output
	// These are the peer's settings, and what it has left us of its window.
	peerStreams              uint32
	streamWindow, sendWindow int64
	// unacknowledged counts the bytes of our window that the peer has used.
	unacknowledged uint32
}

// open queues the settings, which begin a connection (RFC 9113 3.4).
func (c *conn) open(transport net.Conn, r role, patience time.Duration, own http2.Setting) {
	c.transport, c.role, c.patience, c.streams = transport, r, patience, map[uint32]*stream{}
	c.peerStreams, c.streamWindow, c.sendWindow = 100, initialWindow, initialWindow
	c.framer, c.encoder = http2.NewFramer(&c.queued, nil), hpack.NewEncoder(&c.block)
	_ = c.framer.WriteSettings(own, http2.Setting{ID: http2.SettingInitialWindowSize, Val: window}, http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaders})
	_ = c.framer.WriteWindowUpdate(0, window-initialWindow)
}

// fail ends the connection and its streams, and makes the reader close the transport. It needs the lock, as do all below.
func (c *conn) fail(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	_ = c.transport.SetDeadline(time.Unix(1, 0)) // it fails only if the transport is closed
	c.announce()
	for _, s := range c.streams {
		c.drop(s, err)
	}
}

// drop ends a stream without a word to the peer.
func (c *conn) drop(s *stream, err error) {
	if s.err == nil {
		s.err = err
		c.role.abandon(s)
		c.announce()
	}
}

// reset ends a stream, which may be unknown, and tells the peer.
func (c *conn) reset(id uint32, code http2.ErrCode) {
	if s := c.streams[id]; s != nil {
		if s.err != nil {
			return
		}
		defer c.drop(s, http2.StreamError{StreamID: id, Code: code})
	}
	_ = c.framer.WriteRSTStream(id, code)
	c.flushLater()
}

func (c *conn) announce() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// wait lets go of the lock until something has changed.
func (c *conn) wait(ctx context.Context) error {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read takes frames until the connection ends, and then closes it. It never waits for a write, and it takes the lock itself.
func (c *conn) read(beforeEach func()) {
	defer c.transport.Close()
	frames := http2.NewFramer(nil, c.transport)
	frames.ReadMetaHeaders, frames.MaxHeaderListSize = hpack.NewDecoder(tableSize, nil), maxHeaders
	frames.SetMaxReadFrameSize(frameSize)
	frames.SetReuseFrames()
	for first := true; ; first = false {
		frame, err := frames.ReadFrame()
		c.mu.Lock()
		if _, settings := frame.(*http2.SettingsFrame); err == nil && first && !settings {
			err = http2.ConnectionError(http2.ErrCodeProtocol)
		}
		if err == nil && c.err == nil {
			beforeEach()
			err = c.take(frame)
		}
		if err != nil {
			c.refuse(err)
		}
		ended := c.err != nil
		c.mu.Unlock()
		if ended {
			return
		}
	}
}

// refuse ends a stream or the connection, whichever the error is of (RFC 9113 5.4).
func (c *conn) refuse(err error) {
	if e, ok := errors.AsType[http2.StreamError](err); ok {
		c.reset(e.StreamID, e.Code)
		return
	}
	code, told := errors.AsType[http2.ConnectionError](err)
	if errors.Is(err, http2.ErrFrameTooLarge) {
		code, told = http2.ConnectionError(http2.ErrCodeFrameSize), true
	}
	if told && c.err == nil {
		_ = c.framer.WriteGoAway(math.MaxInt32, http2.ErrCode(code), nil) // any request may have been acted on
		for c.flushLater(); c.flushing && c.err == nil; {
			_ = c.wait(context.Background()) // a write has its own limit
		}
	}
	c.fail(fmt.Errorf("the HTTP/2 connection ended: %w", err))
}
