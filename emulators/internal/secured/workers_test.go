package secured

import (
	"context"
	"net"
	"sync"
	"testing"
)

// Each connection here is served only once all have begun, so the test would hang if one waited for a busy goroutine.
func TestWorkersNeverQueue(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var tasks, begun, served sync.WaitGroup
	w := newWorkers(ctx, &tasks, func(net.Conn) {
		begun.Done()
		begun.Wait()
		served.Done()
	})
	count := 3 * cap(w.idle)
	for range 3 {
		begun.Add(count)
		served.Add(count)
		for range count {
			w.give(new(net.TCPConn))
		}
		served.Wait()
	}
	cancel()
	tasks.Wait()
}
