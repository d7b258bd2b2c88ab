package lab

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/roottree"
	"pq5g/harness/internal/runtimes"
	"pq5g/harness/internal/spec"
)

// NewManifest has all that is known before a lab starts.
func NewManifest(p *plan.Plan, e *spec.Experiment, on runtimes.Runtime, started time.Time) results.Manifest {
	m := results.Manifest{
		Schema: results.ManifestSchema, Started: started.UTC().Truncate(time.Second), Commit: Commit(),
		Versions: roottree.Versions(roottree.Tree().Path()), Host: host.Describe(),
		Runtime: on.Name, SoftwareEmulation: on.Emulated, Rootless: on.Name == "netns" && os.Geteuid() != 0,
		Seed: p.Seed, Core: p.Topology.Core.Nature(), Topology: p.Topology, Experiment: e,
		Links: p.Links, Functions: p.Functions, Uplink: p.Network.Uplink, KeyLogs: []string{},
	}
	m.Versions["go"] = runtime.Version()
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			m.Versions[module.Path] = module.Version
		}
	}
	return m
}
