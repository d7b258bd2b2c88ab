//go:build linux

package shaper

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"pq5g/harness/internal/blueprint"
)

func rules(s blueprint.Shape, end int) Rules { return For(blueprint.Wire{MTU: 1500, Shape: s}, end) }

type departure struct {
	number int
	at     time.Duration
}

// play sends frames a gap apart, on a clock that jumps from event to event.
func play(t *testing.T, r Rules, count, size int, gap time.Duration) (out []departure) {
	q := newQueue(r)
	drain := func(until time.Duration) {
		for due, ok := q.next(); ok && due <= until; due, ok = q.next() {
			if q.take(due-1) != nil {
				t.Fatal("a frame left early")
			}
			out = append(out, departure{int(binary.BigEndian.Uint32(q.take(due))), due})
		}
	}
	data := make([]byte, size)
	for i := range count {
		drain(time.Duration(i) * gap)
		binary.BigEndian.PutUint32(data, uint32(i))
		q.add(data, time.Duration(i)*gap)
	}
	drain(math.MaxInt64)
	return out
}

func TestDelayRateAndQueue(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		shape blueprint.Shape
		gap   time.Duration
		want  []departure
	}{
		"delay":           {blueprint.Shape{DelayMS: 2.5}, ms, []departure{{0, 5 * ms / 2}, {1, 7 * ms / 2}, {2, 9 * ms / 2}}},
		"a burst's rate":  {blueprint.Shape{DelayMS: 10, RateMbit: 4}, 0, []departure{{0, 12 * ms}, {1, 14 * ms}, {2, 16 * ms}}},
		"no saved credit": {blueprint.Shape{RateMbit: 4}, 9 * ms, []departure{{0, 2 * ms}, {1, 11 * ms}, {2, 20 * ms}}},
		"a full queue":    {blueprint.Shape{DelayMS: 3, QueuePackets: 1}, 2 * ms, []departure{{0, 3 * ms}, {2, 7 * ms}}},
		"total loss":      {blueprint.Shape{LossPercent: 100}, ms, nil},
	} {
		if got := play(t, rules(c.shape, 0), 3, 1000, c.gap); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestJitterIsUniformAndKeepsOrder(t *testing.T) {
	r := rules(blueprint.Shape{DelayMS: 10, JitterMS: 5}, 0)
	var bins [10]int
	for _, d := range play(t, r, 10000, 4, time.Second) {
		bins[(d.at%time.Second-5*time.Millisecond)/time.Millisecond]++
	}
	if slices.Min(bins[:]) < 880 || slices.Max(bins[:]) > 1120 { // four standard deviations
		t.Errorf("delays of 5 to 15 ms: %v", bins)
	}
	dense := play(t, r, 1000, 4, time.Microsecond)
	for i, d := range dense {
		if d.number != i || d.at < dense[max(i-1, 0)].at || d.at > 16*time.Millisecond {
			t.Fatalf("departure %d is %v", i, d)
		}
	}
}

func TestLossFollowsTheSeedAndTheDirection(t *testing.T) {
	run := func(seed uint64, end int) []departure {
		return play(t, rules(blueprint.Shape{LossPercent: 10, Seed: seed}, end), 10000, 4, 1)
	}
	got := run(1, 0)
	if len(got) < 8880 || len(got) > 9120 {
		t.Errorf("%d of 10000 passed", len(got))
	}
	if !slices.Equal(got, run(1, 0)) || slices.Equal(got, run(2, 0)) || slices.Equal(got, run(1, 1)) {
		t.Error("the same frames must be lost exactly when seed and direction are the same")
	}
}

func TestTheQueueSuitsTheShapeAndIsBounded(t *testing.T) {
	for shape, want := range map[blueprint.Shape]int{
		{RateMbit: 10}:                        1000,
		{RateMbit: 51.2, DelayMS: 10}:         2000,
		{DelayMS: 10}:                         44325,
		{RateMbit: 100000, DelayMS: 10000}:    44325,
		{DelayMS: 1, QueuePackets: 100000000}: 44325,
	} {
		if got := rules(shape, 0).limit; got != want {
			t.Errorf("%+v: %d frames, want %d", shape, got, want)
		}
	}
}
