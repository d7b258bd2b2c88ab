package charon

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/strongswan/govici/vici"
)

// watcher holds the events that the daemon has raised since it began to watch.
//
// govici v0.8.0 deadlocks if an event arrives while it subscribes or unsubscribes. So a watcher has a session of its own,
// which hears no event until it has subscribed, and which ends by being closed.
type watcher struct {
	d       *Daemon
	session *vici.Session
	events  chan vici.Event
}

func (d *Daemon) watch(names ...string) (*watcher, error) {
	conn := new(mutedConn)
	session, err := vici.NewSession(vici.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) {
		var err error
		conn.Conn, err = new(net.Dialer).DialContext(ctx, "unix", d.socket)
		return conn, err
	}))
	if err != nil {
		return nil, err
	}
	w := &watcher{d, session, make(chan vici.Event, maxEvents)}
	if err := session.Subscribe(names...); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	session.NotifyEvents(w.events)
	conn.unmuted.Store(true)
	return w, nil
}

func (w *watcher) stop() { _ = w.session.Close() }

// mutedConn drops VICI's event packets until it is unmuted.
type mutedConn struct {
	net.Conn
	unmuted atomic.Bool
	rest    int // of the packet that is being passed on, beyond head
	head    []byte
}

func (c *mutedConn) Read(b []byte) (int, error) {
	const typeEvent = 7
	for len(c.head) == 0 && c.rest == 0 {
		head := make([]byte, 5) // the length, and the type with which the packet begins
		if _, err := io.ReadFull(c.Conn, head); err != nil {
			return 0, err
		}
		rest := max(int(binary.BigEndian.Uint32(head))-1, 0)
		if head[4] != typeEvent || c.unmuted.Load() {
			c.head, c.rest = head, rest
		} else if _, err := io.CopyN(io.Discard, c.Conn, int64(rest)); err != nil {
			return 0, err
		}
	}
	if len(c.head) > 0 {
		n := copy(b, c.head)
		c.head = c.head[n:]
		return n, nil
	}
	n, err := c.Conn.Read(b[:min(len(b), c.rest)])
	c.rest -= n
	return n, err
}

// until passes events to done until it returns true. It reports false if that takes longer than limit.
func (w *watcher) until(ctx context.Context, limit time.Duration, done func(vici.Event) bool) (bool, error) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		select {
		case event, open := <-w.events:
			if !open {
				return false, errors.New("the IKE daemon has gone")
			}
			if done(event) {
				return true, nil
			}
		case <-timer.C:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// logged returns the line of a log event and the number of the IKE SA that it is about, which is 0 for none.
func logged(e vici.Event) (line string, sa uint32) {
	if e.Name != "log" {
		return "", 0
	}
	id, _ := strconv.ParseUint(text(e.Message, "ikesa-uniqueid"), 10, 32)
	return text(e.Message, "msg"), uint32(id)
}
