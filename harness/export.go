package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/containers"
	"pq5g/harness/internal/engine"
	"pq5g/harness/internal/runtimes"
	"pq5g/internal/fault"
	"pq5g/internal/release"
)

// The variables in which an exported file carries its lab.
const (
	topologyVariable   = "PQ5G_TOPOLOGY"
	experimentVariable = "PQ5G_EXPERIMENT"
	seedVariable       = "PQ5G_SEED"
)

// OwnerVariable marks the process that owns a lab which stays up, and that pq5g up does not send to the background.
const OwnerVariable = "PQ5G_LAB_OWNER"

// Export returns a Compose file, or for the runtime kind Kubernetes objects, that need only image to start the lab.
// The lab stays up, or with experiment runs the job's and ends. No key is in the file: each start makes its own.
func (j *Job) Export(ctx context.Context, image string, experiment bool) ([]byte, error) {
	lab, err := j.exported(image, experiment)
	if err != nil {
		return nil, err
	}
	runtime := j.Plan().Topology.Runtime
	switch runtime {
	case "compose":
		lab.OldEngine = engine.Current().Old(ctx)
		return lab.Compose()
	case "kind":
		return lab.Kubernetes().YAML()
	}
	return nil, fault.BadInputf("the runtime %s has no files to export", runtime)
}

func (j *Job) exported(image string, experiment bool) (*containers.Lab, error) {
	p := j.Plan()
	if experiment && j.options.Experiment.IsStudy() {
		return nil, fault.BadInputf("%s is a study, which needs a fresh lab for each run: use pq5g run", j.options.Experiment.Name)
	}
	if p.Topology.Core.Kubernetes.Namespace != "" {
		return nil, fault.BadInputf("core.kubernetes is looked up from the host: list core.endpoints, or use pq5g run")
	}
	for _, c := range p.Copies {
		if filepath.IsAbs(c.From) {
			return nil, fault.BadInputf("the topology names %s, and an exported file holds no secret: use pq5g run", c.From)
		}
	}
	topology, topologyErr := json.Marshal(p.Topology)
	steps, stepsErr := json.Marshal(j.options.Experiment)
	if err := errors.Join(topologyErr, stepsErr); err != nil {
		return nil, err
	}
	lab := &containers.Lab{
		Name:    "pq5g-" + strings.Trim(strings.ToLower(strings.ReplaceAll(p.Topology.Name, "_", "-")), "-"),
		Network: p.Network, Image: cmp.Or(image, os.Getenv(release.ImageVariable), release.Image),
		Owner: map[string]string{topologyVariable: string(topology), seedVariable: fmt.Sprint(p.Seed)},
	}
	if experiment {
		lab.Owner[experimentVariable] = string(steps)
	}
	return lab, nil
}

// exportedOwner saves the environment's documents, and returns the command that runs them.
func exportedOwner() (blueprint.Command, error) {
	const topology, experiment = "/tmp/topology.json", "/tmp/experiment.json"
	argv := []string{"pq5g", "up", topology}
	if os.Getenv(experimentVariable) != "" {
		argv = []string{"pq5g", "run", topology, "--experiment", experiment}
	}
	owner := blueprint.Command{
		Argv: slices.Concat(argv, []string{"--seed", os.Getenv(seedVariable), "--out", containers.OutDir}),
		Env:  []string{runtimes.InsideVariable + "=1", OwnerVariable + "=1"},
	}
	return owner, errors.Join(
		os.WriteFile(topology, []byte(os.Getenv(topologyVariable)), 0o644),
		os.WriteFile(experiment, []byte(os.Getenv(experimentVariable)), 0o644),
	)
}
