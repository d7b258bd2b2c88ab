package fleet

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"pq5g/internal/document"
)

// barrier lets the shards go once all that are left wait.
type barrier struct {
	begin func(stage string)

	mu      sync.Mutex
	left    int
	waiting []*link
	stage   string
	// discord says that shards waited for different stages. They are stopped, since no rate over them would be right.
	discord error
}

func (b *barrier) arrive(l *link, stage string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 && stage != b.stage && b.discord == nil {
		b.discord = fmt.Errorf("one shard was to measure %q and another %q, so they reach servers that differ: choose with --group and --signature what all accept", b.stage, stage)
	}
	if b.stage = stage; !slices.Contains(b.waiting, l) {
		b.waiting = append(b.waiting, l)
	}
	b.release()
}

func (b *barrier) leave(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left--
	b.waiting = slices.DeleteFunc(b.waiting, func(other *link) bool { return other == l })
	b.release()
}

func (b *barrier) release() {
	if len(b.waiting) == 0 || len(b.waiting) < b.left {
		return
	}
	for _, l := range b.waiting {
		l.send(order{Go: b.discord == nil, Stop: b.discord != nil})
	}
	if b.waiting = nil; b.discord == nil {
		b.begin(b.stage)
	}
}

// mergeSpans joins each shard's nth span of a name with the others'.
func mergeSpans(byShard [][]span) []document.Stage {
	type key struct {
		name string
		nth  int
	}
	var order []key
	parts := map[key][]span{}
	for _, spans := range byShard {
		seen := map[string]int{}
		for _, s := range spans {
			k := key{s.Stage, seen[s.Stage]}
			if seen[s.Stage]++; parts[k] == nil {
				order = append(order, k)
			}
			parts[k] = append(parts[k], s)
		}
	}
	stages := []document.Stage{}
	for _, k := range order {
		whole, shared := parts[k][0], parts[k][0]
		for _, s := range parts[k] {
			whole.Start, whole.End = min(whole.Start, s.Start), max(whole.End, s.End)
			shared.Start, shared.End = max(shared.Start, s.Start), min(shared.End, s.End)
		}
		stage := document.Stage{Name: k.name, Seconds: (whole.End - whole.Start).Seconds()}
		if len(parts[k]) == len(byShard) && shared.End > shared.Start {
			stage.Overlap = (shared.End - shared.Start).Seconds() / stage.Seconds
		}
		stages = append(stages, stage)
	}
	return stages
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
