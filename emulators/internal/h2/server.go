package h2

import (
	"context"
	"io"
	"net"
	"time"

	"golang.org/x/net/http2"
)

// idleTimeout ends a connection on which nothing arrives.
const idleTimeout = time.Hour

// Handler answers a request with a message whose first field is :status. Its context ends with the stream.
// A message without fields resets the stream.
type Handler func(ctx context.Context, request Message) Message

type server struct {
	conn
	ctx     context.Context
	handler Handler
	lastID  uint32
	// bodies counts the bytes of the requests that are held.
	bodies int
	// abandoned counts the streams that were reset, and whose handlers have yet to return.
	abandoned int
	// stop has for each stream what ends the wait for its request, and later what ends its handler.
	stop  map[uint32]func()
	heard time.Time
}

// Serve answers the requests of one connection until it or ctx ends. Then it has closed the connection, and its handlers
// have returned. patience is how long the preface, a request or a write may take.
func Serve(ctx context.Context, transport net.Conn, patience time.Duration, handler Handler) {
	defer context.AfterFunc(ctx, func() { transport.Close() })()
	if transport.SetReadDeadline(time.Now().Add(patience)) != nil || !prefaced(transport) {
		transport.Close()
		return
	}
	c := &server{ctx: context.WithoutCancel(ctx), handler: handler, stop: map[uint32]func(){}}
	c.open(transport, c, patience, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams})
	c.mu.Lock()
	c.flush()
	c.mu.Unlock()
	c.read(c.stayAwake)
	c.tasks.Wait()
}

// prefaced gives up at the first byte that differs, so that a client of HTTP/1 is not kept waiting.
func prefaced(r io.Reader) bool {
	var got [len(http2.ClientPreface)]byte
	for have := 0; have < len(got); {
		n, err := r.Read(got[have:])
		if have += n; err != nil || string(got[:have]) != http2.ClientPreface[:have] {
			return false
		}
	}
	return true
}

func (c *server) stayAwake() {
	if time.Since(c.heard) > time.Minute {
		c.heard = time.Now()
		_ = c.transport.SetReadDeadline(c.heard.Add(idleTimeout)) // the next read fails too
	}
}

func (c *server) begin(f *http2.MetaHeadersFrame) (*stream, error) {
	id := f.StreamID
	if id%2 == 0 {
		return nil, http2.ConnectionError(http2.ErrCodeProtocol)
	} else if id <= c.lastID { // trailers of a stream that was reset
		return nil, nil
	}
	c.lastID = id
	switch {
	case len(c.streams)-c.abandoned >= maxStreams || len(c.streams) >= maxHandlers: // RFC 9113 5.1.2
		return nil, http2.StreamError{StreamID: id, Code: http2.ErrCodeRefusedStream}
	case f.Truncated:
		c.queueHeaders(id, Message{Fields: []Field{{Name: ":status", Value: "431"}}})
		if c.flushLater(); f.StreamEnded() {
			return nil, nil
		}
		return nil, http2.StreamError{StreamID: id, Code: http2.ErrCodeNo}
	case !wellFormed(f):
		return nil, malformed(id)
	}
	s := &stream{id: id, window: c.streamWindow}
	if c.streams[id] = s; !f.StreamEnded() {
		late := time.AfterFunc(c.patience, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if !s.received && s.err == nil {
				c.reset(id, http2.ErrCodeCancel)
			}
		})
		c.stop[id] = func() { late.Stop() }
	}
	return s, nil
}

// wellFormed follows RFC 9113 8.2.2 and 8.3.1.
func wellFormed(f *http2.MetaHeadersFrame) bool {
	for _, field := range f.RegularFields() {
		switch field.Name {
		case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
			return false
		case "te":
			if field.Value != "trailers" {
				return false
			}
		}
	}
	return f.PseudoValue("method") != "" && f.PseudoValue("scheme") != "" && f.PseudoValue("path") != ""
}

func (c *server) admit(bytes int) bool {
	if c.bodies+bytes > maxBodies {
		return false
	}
	c.bodies += bytes
	return true
}

func (c *server) deliver(s *stream) {
	if stop := c.stop[s.id]; stop != nil {
		stop()
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.stop[s.id] = cancel
	c.tasks.Go(func() {
		defer cancel()
		growStack(0)
		answer := c.handler(ctx, s.in)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answer(ctx, s, answer)
		c.forget(s) // before the client can know, or its next request might be one too many
		c.flush()
	})
}

// growStack makes room for a handler while the stack is still empty. Left alone, it would be copied three times over.
//
//go:noinline
func growStack(at int) byte {
	var room [8 << 10]byte
	return room[at]
}

func (c *server) answer(ctx context.Context, s *stream, m Message) {
	for len(c.queued) >= congested && s.err == nil {
		_ = c.wait(ctx) // ctx ends only with s.err
	}
	switch {
	case s.err != nil:
	case len(m.Fields) == 0:
		c.reset(s.id, http2.ErrCodeInternal)
	default:
		if c.queueHeaders(s.id, m); c.queueBody(ctx, s, m.Body) == nil && !s.ended {
			c.reset(s.id, http2.ErrCodeNo) // the rest of the request is not wanted (RFC 9113 8.1)
		}
	}
}

func (c *server) forget(s *stream) {
	delete(c.streams, s.id)
	delete(c.stop, s.id)
	if c.bodies -= len(s.in.Body); s.received && s.err != nil {
		c.abandoned--
	}
}

func (c *server) abandon(s *stream) {
	if stop := c.stop[s.id]; stop != nil {
		stop()
	}
	if s.received {
		c.abandoned++
	} else {
		c.forget(s)
	}
}

func (*server) goAway(*http2.GoAwayFrame) {}
func (*server) settled()                  {}
