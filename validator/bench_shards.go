package validator

import (
	"cmp"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// ShardedBench is a benchmark whose count and rate are dealt to several processes.
type ShardedBench struct {
	// Count is that of all shards together.
	Count int
	// Merge joins the documents of at least one shard.
	Merge func(parts []document.Bench, fleet *document.Fleet) (*document.Bench, error)
}

// ShardBench checks the options as each of so many shards would get them. It sends nothing.
func ShardBench(target string, o BenchOptions, shards int) (ShardedBench, error) {
	count := cmp.Or(o.Count, defaultCount)
	switch {
	case o.Mode == single:
		return ShardedBench{}, fault.BadInputf("the mode single makes one handshake, so --shards does not apply")
	case len(o.Processes) > 0:
		return ShardedBench{}, fault.BadInputf("--process measures this host, so it does not go with --shards")
	case count < shards || count > maxCount/max(o.Repeats, 1):
		return ShardedBench{}, fault.BadInputf("--count must be from %d, one for each shard, to %d", shards, maxCount/max(o.Repeats, 1))
	}
	var sharded ShardedBench
	rate := o.Rate
	for _, o.Count = range []int{count / shards, (count + shards - 1) / shards} {
		o.Rate = rate * float64(o.Count) / float64(count)
		plan, err := o.plan(target)
		if err != nil {
			return ShardedBench{}, err
		}
		sharded = ShardedBench{count, plan.Merge}
	}
	return sharded, nil
}
