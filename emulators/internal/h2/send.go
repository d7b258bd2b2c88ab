package h2

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// congested is how many bytes may be queued before senders wait. The reader's answers cannot wait, so at maxQueued
	// the connection ends.
	congested = 256 << 10
	maxQueued = 4 * congested
)

var errNotReading = errors.New("the HTTP/2 peer sends, and does not read")

// output is the frames on their way out. Writing one to the queue cannot fail.
type output struct {
	framer        *http2.Framer
	encoder       *hpack.Encoder
	block         buffer
	queued, spare buffer
	flushing      bool
}

type buffer []byte

func (b *buffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	return len(p), nil
}

// literal returns a name's place in the static table (RFC 7541 A) if its values do not repeat, or are too long for the
// dynamic table, as a post-quantum access token is. They are sent as they are: Huffman's code costs more than the bytes.
func literal(name string) (index uint64) {
	switch name {
	case ":path":
		return 4
	case "authorization":
		return 23
	case "content-length":
		return 28
	case "location":
		return 46
	}
	return 0
}

// appendInteger follows RFC 7541 5.1, with zeros before the prefix.
func appendInteger(b []byte, bits int, n uint64) []byte {
	if full := uint64(1)<<bits - 1; n >= full {
		return binary.AppendUvarint(append(b, byte(full)), n-full)
	}
	return append(b, byte(n))
}

// queueHeaders needs a first field that is no literal, since the encoder puts a change of its table's size before it.
func (c *conn) queueHeaders(id uint32, m Message) {
	c.block = c.block[:0]
	for _, f := range m.Fields {
		if index := literal(f.Name); index != 0 {
			c.block = append(appendInteger(appendInteger(c.block, 4, index), 7, uint64(len(f.Value))), f.Value...)
		} else {
			_ = c.encoder.WriteField(f)
		}
	}
	n := min(len(c.block), frameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: c.block[:n], EndHeaders: n == len(c.block), EndStream: len(m.Body) == 0})
	for rest := c.block[n:]; len(rest) > 0; rest = rest[n:] {
		n = min(len(rest), frameSize)
		_ = c.framer.WriteContinuation(id, n == len(rest), rest[:n])
	}
}

// queueBody waits wherever the peer's windows or the queue have no room. The caller flushes the rest.
func (c *conn) queueBody(ctx context.Context, s *stream, body []byte) error {
	for len(body) > 0 && s.err == nil {
		n := min(int64(len(body)), frameSize, s.window, c.sendWindow)
		if n <= 0 || len(c.queued) >= congested {
			c.flushLater()
			if err := c.wait(ctx); err != nil {
				return err
			}
			continue
		}
		_ = c.framer.WriteData(s.id, n == int64(len(body)), body[:n])
		body, s.window, c.sendWindow = body[n:], s.window-n, c.sendWindow-n
	}
	return s.err
}

// flush writes what is queued, unless someone else is at it. It lets go of the lock meanwhile.
func (c *conn) flush() {
	if c.flushing {
		return
	}
	c.flushing = true
	if len(c.streams) > 1 { // others that are ready to send can share the write
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	c.write()
	c.flushing = false
	c.announce()
	c.flushLater()
}

// flushLater is flush for those who must not wait.
func (c *conn) flushLater() {
	if len(c.queued) > maxQueued {
		c.fail(errNotReading)
	}
	if c.flushing || len(c.queued) == 0 || c.err != nil {
		return
	}
	c.flushing = true
	c.tasks.Go(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for len(c.queued) > 0 && c.err == nil {
			c.write()
		}
		c.flushing = false
		c.announce()
	})
}

func (c *conn) write() {
	if c.err != nil || len(c.queued) == 0 {
		return
	}
	data := c.queued
	c.queued, c.spare = c.spare[:0], data
	c.announce()
	err := c.transport.SetWriteDeadline(time.Now().Add(c.patience))
	c.mu.Unlock()
	if err == nil {
		_, err = c.transport.Write(data)
	}
	c.mu.Lock()
	if err != nil {
		c.fail(fmt.Errorf("the HTTP/2 connection ended: %w", err))
	}
}
