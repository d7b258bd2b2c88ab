package h2

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
)

// Client is one connection to a server. Its methods may be called concurrently.
type Client struct {
	conn
	nextID uint32
	// done has a channel for each stream, which is closed when it is answered or has failed.
	done map[uint32]chan struct{}
	// leaving is why no more streams begin. The connection ends with the last that it has.
	leaving error
	// line has those who wait to begin a stream, as they came. Each is a chan struct{} that wakes the first.
	line list.List
	// frames counts those that have come.
	frames uint64
}

// NewClient takes over a connection. patience is how long a write may take.
func NewClient(transport net.Conn, patience time.Duration) *Client {
	c := &Client{nextID: 1, done: map[uint32]chan struct{}{}}
	c.queued = buffer(http2.ClientPreface)
	c.open(transport, c, patience, http2.Setting{ID: http2.SettingEnablePush})
	c.tasks.Go(func() {
		c.read(func() { c.frames++ })
		c.mu.Lock()
		defer c.mu.Unlock()
		c.offerVacancy()
	})
	return c
}

// Close ends the connection, and any request on it.
func (c *Client) Close() {
	c.mu.Lock()
	c.fail(net.ErrClosed)
	c.mu.Unlock()
	c.tasks.Wait()
}

// Usable reports whether the connection takes more requests. One that does not closes itself.
func (c *Client) Usable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err == nil && c.leaving == nil
}

// Do sends a request, whose first field is :method, and returns the status and the answer.
func (c *Client) Do(ctx context.Context, request Message) (int, Message, error) {
	size := uint32(0)
	for _, f := range request.Fields {
		if size += f.Size(); !httpguts.ValidHeaderFieldValue(f.Value) {
			return 0, Message{}, fmt.Errorf("the header %s has a control character", f.Name)
		}
	}
	if size > maxHeaders {
		return 0, Message{}, fmt.Errorf("the headers exceed %d bytes", maxHeaders)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitVacancy(ctx); err != nil {
		return 0, Message{}, err
	}
	s, done := &stream{id: c.nextID, window: c.streamWindow}, make(chan struct{})
	c.streams[s.id], c.done[s.id] = s, done
	if c.nextID += 2; c.nextID > math.MaxInt32 {
		c.leaving = errors.New("the HTTP/2 connection has used all its streams")
	}
	defer c.finish(s)

	heard, began := c.frames, time.Now()
	c.queueHeaders(s.id, request)
	err := c.queueBody(ctx, s, request.Body)
	if err == nil {
		c.flush()
		c.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	failure := cmp.Or(s.err, ctx.Err())
	// TCP may take minutes to notice. A handler's request is cancelled, and not timed out, if its caller gives up first.
	if c.frames == heard && c.leaving == nil && (errors.Is(failure, context.DeadlineExceeded) || failure != nil && time.Since(began) > c.patience/4) {
		c.leaving = errors.New("the HTTP/2 connection has gone silent")
	}
	if err != nil || !s.ended {
		c.reset(s.id, http2.ErrCodeCancel)
	}
	if !s.received { // an answer counts even if the rest of the request was not wanted (RFC 9113 8.1)
		return 0, Message{}, failure
	}
	status, _ := strconv.Atoi(s.in.Get(":status")) // begin has checked it
	return status, s.in, nil
}

func (c *Client) awaitVacancy(ctx context.Context) error {
	var place *list.Element
	defer func() {
		if place != nil {
			c.line.Remove(place)
			c.offerVacancy()
		}
	}()
	for {
		switch {
		case c.err != nil:
			return c.err
		case c.leaving != nil:
			return c.leaving
		case ctx.Err() != nil:
			return ctx.Err()
		case uint32(len(c.streams)) >= c.peerStreams || c.line.Front() != place:
			if place == nil {
				place = c.line.PushBack(make(chan struct{}, 1))
			}
			turn := place.Value.(chan struct{})
			c.mu.Unlock()
			select {
			case <-turn:
			case <-ctx.Done():
			}
			c.mu.Lock()
		case len(c.queued) >= congested:
			_ = c.wait(ctx) // the next pass sees why
		default:
			return nil
		}
	}
}

func (c *Client) offerVacancy() {
	if first := c.line.Front(); first != nil {
		select {
		case first.Value.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

func (c *Client) finish(s *stream) {
	delete(c.streams, s.id)
	delete(c.done, s.id)
	c.offerVacancy()
	if c.leaving != nil && len(c.streams) == 0 {
		c.fail(c.leaving)
	}
}

func (c *Client) begin(f *http2.MetaHeadersFrame) (*stream, error) {
	s := c.streams[f.StreamID]
	if s == nil {
		return nil, nil
	}
	switch status, err := strconv.Atoi(f.PseudoValue("status")); {
	case err != nil || status < 100 || status > 999 || f.Truncated || status < 200 && f.StreamEnded():
		return nil, malformed(s.id)
	case status < 200: // the real answer follows
		return nil, nil
	}
	return s, nil
}

func (*Client) admit(int) bool { return true }

func (c *Client) deliver(s *stream) { c.abandon(s) }

func (c *Client) abandon(s *stream) {
	if done := c.done[s.id]; done != nil {
		close(done)
		delete(c.done, s.id)
	}
}

func (c *Client) settled() { c.offerVacancy() }

// goAway lets the requests end that the server has begun on (RFC 9113 6.8).
func (c *Client) goAway(f *http2.GoAwayFrame) {
	c.leaving = fmt.Errorf("the server ended the HTTP/2 connection with %s", f.ErrCode)
	for _, s := range c.streams {
		if s.id > f.LastStreamID {
			c.drop(s, c.leaving)
		}
	}
	if c.offerVacancy(); len(c.streams) == 0 {
		c.fail(c.leaving)
	}
}
