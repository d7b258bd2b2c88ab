// Package secured puts net/http on top of any TLS stack.
package secured

import (
	"context"
	"net"
	"sync"
	"time"
)

// acceptPause follows a failed Accept. A flood of connections can use up the descriptors.
const acceptPause = 50 * time.Millisecond

// listener gives connections whose handshake is complete.
type listener struct {
	net.Listener
	conns chan net.Conn
	done  <-chan struct{}
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

// Listen runs handshake on each connection of tcp, concurrently, and hands on what it returns. For a handshake that
// failed that is nil, with raw closed. Its goroutines belong to tasks, and end once ctx has and the listener is closed.
func Listen(ctx context.Context, tcp net.Listener, tasks *sync.WaitGroup, handshake func(raw net.Conn) net.Conn) net.Listener {
	l := listener{tcp, make(chan net.Conn), ctx.Done()}
	workers := newWorkers(ctx, tasks, func(raw net.Conn) {
		if conn := handshake(raw); conn != nil {
			select {
			case l.conns <- conn:
			case <-ctx.Done():
				raw.Close()
			}
		}
	})
	tasks.Go(func() {
		for ctx.Err() == nil {
			raw, err := tcp.Accept()
			if err != nil {
				select {
				case <-time.After(acceptPause):
				case <-ctx.Done():
				}
				continue
			}
			workers.give(raw)
		}
	})
	return l
}
