package lab

import (
	"context"
	"fmt"

	"pq5g/harness/internal/runtimes"
)

// Prepare gets the runtime of some labs ready, and says what any of them lacks on it.
func Prepare(ctx context.Context, labs ...Options) (runtime runtimes.Runtime, err error) {
	checked := map[string]bool{}
	for _, o := range labs {
		wants := fmt.Sprint(o.Plan.Network.Images(), o.Plan.Network.Uplink != nil, o.needsKernelSCTP())
		if !checked[wants] && err == nil {
			runtime, _, err = prepare(ctx, o)
		}
		checked[wants] = true
	}
	return runtime, err
}

// prepare also returns the IDs of the lab's images, by name.
func prepare(ctx context.Context, o Options) (runtimes.Runtime, map[string]string, error) {
	runtime, err := runtimes.Get(o.Plan.Topology.Runtime)
	if err == nil {
		err = runtime.Prepare(ctx, o.Progress)
	}
	if err != nil {
		return runtime, nil, err
	}
	images, err := runtime.Check(ctx, o.Plan.Network, o.needsKernelSCTP())
	runtime.Emulated = runtime.Emulated || images.Foreign
	return runtime, images.IDs, err
}

func (o Options) needsKernelSCTP() bool { return o.Plan.NeedsKernelSCTP(o.Experiment) }
