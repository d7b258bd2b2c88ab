package harness

import (
	"io"
	"os"
	"path/filepath"
	"slices"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/runtimes"
	"pq5g/internal/fault"
)

// BecomeRoot starts the calling program again through sudo, if the job's runtime has a use for root and sudo allows it.
// Otherwise the lab runs in containers, or in a user namespace.
func (j *Job) BecomeRoot(progress io.Writer) error {
	if j.exercise != nil {
		return nil
	}
	return becomeRootFor(j.Plan(), progress)
}

// BecomeRoot is as a Job's.
func (p *Paper) BecomeRoot(progress io.Writer) error {
	return becomeRootFor(p.paper.Studies[0].Conditions[0].Plan, progress)
}

func becomeRootFor(p *Plan, progress io.Writer) error {
	if r, _ := runtimes.Get(p.Topology.Runtime); r.Containers || !couldBecomeRoot() {
		return nil
	}
	// Root has another home. The variables are passed only where they matter, since a sudo rule may forbid them.
	var variables []string
	keep := func(name, usual, sign string) {
		home, _ := os.UserHomeDir()
		if _, err := os.Stat(filepath.Join(home, usual, sign)); err == nil && os.Getenv(name) == "" {
			_ = os.Setenv(name, filepath.Join(home, usual))
		}
		variables = append(variables, name)
	}
	if p.Network.Images() != nil {
		variables = host.EngineVariables()
		keep("DOCKER_CONFIG", ".docker", "contexts")
	}
	if p.Topology.Core.Kubernetes.Namespace != "" {
		keep("KUBECONFIG", ".kube/config", "")
	}
	return host.BecomeRoot(progress, variables...)
}

func couldBecomeRoot() bool { return os.Geteuid() != 0 && host.MayUseSudo() }

// BecomeRootForLabs goes through sudo if the user has no lab that runs without root, and root may have started some.
func BecomeRootForLabs(progress io.Writer) error {
	if registry.Unprivileged() == nil && registry.Privileged() && couldBecomeRoot() {
		return host.BecomeRoot(progress)
	}
	return nil
}

// BecomeRootForLab is that for the lab of one name or, for no name, the only one.
func BecomeRootForLab(name string, progress io.Writer) error {
	own := registry.Unprivileged()
	switch {
	case slices.Contains(own, name) || !registry.Privileged() || !couldBecomeRoot():
		return nil
	case name == "" && own != nil:
		return fault.BadInputf("labs are up both with root and without: choose %s with --lab, or use sudo for the others", own[0])
	}
	return host.BecomeRoot(progress)
}
