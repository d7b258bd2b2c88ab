package probe

import (
	"context"
	"errors"
	"net"
	"time"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/validator/internal/client"
)

// The hellos here are valid, and only come in an unusual way.

// firstWrite hands the first write of a connection, which is the ClientHello's record, to deliver.
type firstWrite struct {
	net.Conn
	deliver func(conn net.Conn, record []byte) error
	done    bool
}

func (c *firstWrite) Write(p []byte) (int, error) {
	if c.done {
		return c.Conn.Write(p)
	}
	c.done = true
	return len(p), c.deliver(c.Conn, p)
}

// completes judges a handshake whose hello is sent by deliver. It fails only if it does so twice.
func (t *target) completes(ctx context.Context, deliver func(net.Conn, []byte) error) finding {
	var a client.Attempt
	for range 2 {
		a = t.try(ctx, t.config(t.groups[0]), func(conn net.Conn) net.Conn { return &firstWrite{Conn: conn, deliver: deliver} })
		switch {
		case a.Accepted():
			return found(document.Pass, "the server's Finished verified")
		case errors.Is(a.Err, client.ErrTimeout) || a.Trace.ClientShareSize == 0:
			return found(document.Inconclusive, "%v", a.Err)
		}
	}
	return found(document.Fail, "%v", a.Err)
}

func splitRecords(ctx context.Context, t *target) finding {
	const size = 100
	return t.completes(ctx, func(conn net.Conn, record []byte) error {
		_, err := conn.Write(fragments(record[recordHeaderSize:], size))
		return err
	})
}

// splitSegments cuts inside the record's header and inside its content, and pauses so that the pieces stay apart.
func splitSegments(ctx context.Context, t *target) finding {
	const gap = 50 * time.Millisecond
	return t.completes(ctx, func(conn net.Conn, record []byte) error {
		for _, piece := range [][]byte{record[:3], record[3 : len(record)/2]} {
			if _, err := conn.Write(piece); err != nil {
				return err
			}
			if err := clock.Pause(ctx, gap); err != nil {
				return err
			}
		}
		_, err := conn.Write(record[len(record)/2:])
		return err
	})
}

// stall leaves a connection in the middle of its hello.
func (t *target) stall(ctx context.Context) (net.Conn, error) {
	input := t.hello().record()
	return t.send(ctx, input[:len(input)/2])
}

// helloInTime fails only on a delay that repeats. RFC 8446 sets no time limit, so the limit is the user's.
func helloInTime(ctx context.Context, t *target) finding {
	var a answer
	for range 2 {
		stalled, err := t.stall(ctx)
		if err != nil {
			return found(document.Inconclusive, "%v", err)
		}
		stalled.Close()
		if a = t.ask(ctx, t.hello().record()); a.reaction != silent {
			return progress(a, proceeded, t.groups[0].ID)
		}
	}
	return found(document.Fail, "no ServerHello within %s, twice", t.Wait)
}

// stalledClient does not fail a server that takes its clients in turn, which no standard forbids.
func stalledClient(ctx context.Context, t *target) finding {
	stalled, err := t.stall(ctx)
	if err != nil {
		return found(document.Inconclusive, "%v", err)
	}
	beside := t.ask(ctx, t.hello().record())
	stalled.Close()
	if beside.reaction == proceeded || beside.reaction == unheard {
		return progress(beside, proceeded, t.groups[0].ID)
	}
	if err := t.control(ctx); err != nil {
		return found(document.Fail, "beside a stalled client: %s; after it left: %v", beside, err)
	}
	return found(document.Info, "one stalled client kept out another (%s) until it left: the server takes one connection at a time", beside)
}
