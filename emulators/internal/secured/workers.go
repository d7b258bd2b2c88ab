package secured

import (
	"context"
	"net"
	"runtime"
	"sync"
)

// workers gives each connection a goroutine at once, and keeps a few for later ones. Signing with ML-DSA needs a stack of
// over 100 kB, which a new goroutine would reach by doubling and copying.
type workers struct {
	tasks *sync.WaitGroup
	serve func(net.Conn)
	next  chan net.Conn
	idle  chan struct{} // has an element for each goroutine that waits on next
	done  <-chan struct{}
}

func newWorkers(ctx context.Context, tasks *sync.WaitGroup, serve func(net.Conn)) *workers {
	return &workers{tasks, serve, make(chan net.Conn), make(chan struct{}, 2*runtime.GOMAXPROCS(0)), ctx.Done()}
}

func (w *workers) give(conn net.Conn) {
	select {
	case w.next <- conn:
	default:
		w.tasks.Go(func() {
			for ; conn != nil; conn = w.await() {
				w.serve(conn)
			}
		})
	}
}

// await returns nil if the goroutine is no longer needed.
func (w *workers) await() net.Conn {
	select {
	case w.idle <- struct{}{}:
		defer func() { <-w.idle }()
	default:
		return nil
	}
	select {
	case conn := <-w.next:
		return conn
	case <-w.done:
		return nil
	}
}
