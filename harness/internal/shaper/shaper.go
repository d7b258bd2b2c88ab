//go:build linux

// Package shaper delays, drops and paces one direction of a wire: through netem, or in user space by the same rules.
//
// A frame is first lost by chance, then dropped if the queue is full, and otherwise leaves at
//
//	max(arrival + delay ± jitter, when the frame before it leaves) + size/rate
package shaper

import (
	"math/rand/v2"
	"time"

	"pq5g/harness/internal/blueprint"
)

const (
	ethernetHeader = 14
	smallFrame     = 64
	// spareFrames is netem's own default limit.
	spareFrames = 1000
	// maxQueueBytes bounds the memory of one direction.
	maxQueueBytes = 64 << 20
)

// Rules are a shape in the units that both back ends work in.
type Rules struct {
	delay, jitter  time.Duration
	loss           float64 // from 0 to 1
	bytesPerSecond uint64  // 0 for no limit
	limit          int     // frames
	seed           uint64
}

// For returns the rules for what one end of a wire sends. The shape must have passed its Check.
func For(w blueprint.Wire, end int) Rules {
	s := w.Shape
	r := Rules{
		delay: time.Duration(s.DelayMS * 1e6), jitter: time.Duration(s.JitterMS * 1e6),
		loss: s.LossPercent / 100, bytesPerSecond: uint64(s.RateMbit * 1e6 / 8),
		limit: maxQueueBytes / (w.MTU + ethernetHeader),
		seed:  rand.NewPCG(s.Seed, uint64(end)).Uint64(),
	}
	if s.QueuePackets > 0 {
		r.limit = min(r.limit, s.QueuePackets)
	} else if r.bytesPerSecond > 0 {
		// Delayed frames count against the limit, and even small ones must be able to reach the rate.
		r.limit = min(r.limit, spareFrames+int(float64(r.bytesPerSecond)*(r.delay+r.jitter).Seconds()/smallFrame))
	}
	return r
}

type frame struct {
	data []byte
	due  time.Duration
}

// queue applies the rules. Its times are on any one clock.
type queue struct {
	Rules
	random *rand.Rand
	frames []frame
}

func newQueue(r Rules) *queue { return &queue{Rules: r, random: rand.New(rand.NewPCG(r.seed, 0))} }

// add keeps a copy of data, unless it is lost.
func (q *queue) add(data []byte, now time.Duration) {
	// Both are drawn for every frame, so that a full queue does not change what becomes of later ones.
	lost, offset := q.random.Float64() < q.loss, 2*q.random.Float64()-1
	if lost || len(q.frames) >= q.limit {
		return
	}
	due := now + q.delay + time.Duration(offset*float64(q.jitter))
	if n := len(q.frames); n > 0 {
		due = max(due, q.frames[n-1].due)
	}
	if q.bytesPerSecond > 0 {
		due += time.Duration(uint64(len(data)) * uint64(time.Second) / q.bytesPerSecond)
	}
	q.frames = append(q.frames, frame{append([]byte(nil), data...), due})
}

// next returns when the first frame is due.
func (q *queue) next() (due time.Duration, ok bool) {
	if len(q.frames) == 0 {
		return 0, false
	}
	return q.frames[0].due, true
}

// take returns the first frame if it is due, and otherwise nil.
func (q *queue) take(now time.Duration) []byte {
	if due, ok := q.next(); !ok || due > now {
		return nil
	}
	data := q.frames[0].data
	q.frames[0] = frame{}
	q.frames = q.frames[1:]
	return data
}
