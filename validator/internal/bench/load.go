package bench

import (
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/validator/internal/client"
)

// slot is one handshake's place in the result. It keeps no certificates.
type slot struct {
	measured  bool // not so if it was never begun, or the user cut it short
	refused   bool
	sample    document.Handshake
	signature *algo.Signature
}

// handshake makes one connection.
func (p Plan) handshake(life context.Context, c *pair) (client.Attempt, slot) {
	ctx, cancel := client.WithTimeout(life, p.Timeout)
	defer cancel()
	var a client.Attempt
	var h document.Handshake
	began := clock.Now()
	offer := client.Offer{
		Group: c.group, Signatures: c.signatures, VerifyChain: len(p.Client.Roots) > 0, VerdictWait: p.Timeout, Blocking: p.blocking,
		Transport: func(conn net.Conn) net.Conn {
			h.ConnectMS = document.Milliseconds(clock.Since(began))
			return conn
		},
	}
	if p.Get == nil {
		a = p.Client.Handshake(ctx, offer)
	} else {
		a = p.fetch(ctx, offer, began, &h)
	}
	h.Connection, h.HandshakeMS = a.Connection, document.Milliseconds(a.Trace.Total)
	h.KeyGenUS, h.DecapUS, h.VerifyUS = document.Microseconds(a.Trace.KeyGen), document.Microseconds(a.Trace.Decap), document.Microseconds(a.Trace.Verify)
	h.BytesSent, h.BytesReceived = a.Trace.BytesSent, a.Trace.BytesReceived
	return a, slot{a.Err == nil || life.Err() == nil, a.Refused(), h, a.Trace.Signature}
}

// measure makes one repeat of a pair.
func (p Plan) measure(ctx context.Context, c *pair, doc *document.Bench) {
	slots, schedule := make([]slot, p.Count), p.inPool
	if p.Rate > 0 {
		schedule = p.atRate
	}
	done := p.enter(ctx, c)
	stop := p.meter(c)
	used := cpuTime()
	c.took += schedule(ctx, c, slots)
	done()
	c.cpu += cpuTime() - used
	stop()
	c.repeats++
	for _, s := range slots {
		if p.Repeats > 1 {
			s.sample.Repeat = c.repeats
		}
		if s.measured {
			c.slots = append(c.slots, s)
		} else if s.sample.ClientRandom != "" {
			doc.Setup = append(doc.Setup, s.sample.Connection)
		}
	}
}

func (p Plan) enter(ctx context.Context, c *pair) (done func()) {
	switch {
	case p.Gate == nil:
		return func() {}
	case len(c.signatures) > 0:
		return p.Gate(ctx, stage(c.group.Name, c.signatures[0].Name))
	}
	return p.Gate(ctx, stage(c.group.Name))
}

// yieldInterval is for a worker that blocks. Go preempts a goroutine that has not yielded for 10 ms, which would be in the
// middle of a handshake, and its monitor thread then polls every 20 µs for a while.
const yieldInterval = 4 * time.Millisecond

// inPool lets each worker begin a handshake when its last has ended.
func (p Plan) inPool(ctx context.Context, c *pair, slots []slot) time.Duration {
	var taken atomic.Int64
	var workers sync.WaitGroup
	begin := make(chan struct{})
	for range p.Workers {
		workers.Go(func() {
			<-begin
			yielded := clock.Now()
			for i := taken.Add(1) - 1; i < int64(len(slots)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				_, slots[i] = p.handshake(ctx, c)
				if p.blocking && clock.Since(yielded) > yieldInterval {
					runtime.Gosched()
					yielded = clock.Now()
				}
			}
		})
	}
	start := clock.Now()
	close(begin)
	workers.Wait()
	return clock.Since(start)
}

// atRate begins each handshake when it is due, however many are still open, and times it from then.
func (p Plan) atRate(ctx context.Context, c *pair, slots []slot) time.Duration {
	var running sync.WaitGroup
	open, start := make(chan struct{}, p.Workers), clock.Now()
	offset := func(n int) time.Duration { return time.Duration(float64(n) / p.Rate * float64(time.Second)) }
	begun := 0
	for i := range slots {
		due := start.Add(offset(i))
		if !sleepUntil(ctx, due) {
			break
		}
		open <- struct{}{}
		begun++
		running.Go(func() {
			defer func() { <-open }()
			late := document.Milliseconds(clock.Since(due))
			_, slots[i] = p.handshake(ctx, c)
			h := &slots[i].sample
			if h.LateMS = late; h.Error == "" {
				h.ResponseMS = late + h.ConnectMS + h.HandshakeMS
			}
		})
	}
	running.Wait()
	// The last of n is due after only n-1 intervals, which would put a quick server above the rate offered.
	return max(clock.Since(start), offset(begun))
}

// sleepUntil reports whether ctx is still live. Go's timers can be a millisecond late, which is more than a handshake
// takes, so they cover only the long part of a wait.
func sleepUntil(ctx context.Context, due time.Time) bool {
	if long := due.Sub(clock.Now()) - 2*time.Millisecond; long > 0 {
		select {
		case <-time.After(long):
		case <-ctx.Done():
		}
	}
	for ctx.Err() == nil && clock.Now().Before(due) {
		nap(due.Sub(clock.Now()))
	}
	return ctx.Err() == nil
}
