package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"pq5g/harness/internal/engine"
	"pq5g/harness/internal/registry"
)

const (
	// kindContext begins the name of each context that kind makes.
	kindContext = "kind-"
	// nodeImageVariable names kind's node image, and so the version of Kubernetes.
	nodeImageVariable = "PQ5G_KIND_IMAGE"
)

func kindProvider() *kind.Provider { return kind.NewProvider(kind.ProviderWithDocker()) }

// readyKind makes the cluster unless it is the user's, and loads the images into it. It returns the name of pq5g's.
func readyKind(ctx context.Context, c registry.Containers, images []string, progress io.Writer) (string, error) {
	docker := engine.Current()
	own, err := docker.OwnImage(ctx, progress)
	if err != nil {
		return "", err
	}
	name := cmp.Or(c.Kind, strings.TrimPrefix(c.Context, kindContext))
	if c.Kind != "" {
		fmt.Fprintf(progress, "making the kind cluster %s\n", name)
		err := kindProvider().Create(name, kind.CreateWithKubeconfigPath(c.Kubeconfig), kind.CreateWithNodeImage(os.Getenv(nodeImageVariable)),
			kind.CreateWithWaitForReady(2*time.Minute))
		if err != nil {
			return "", fmt.Errorf("kind could not make a cluster; %s names one that is there: %w", contextVariable, withOutput(err))
		}
	}
	nodes, err := kindProvider().ListInternalNodes(name)
	if err != nil {
		return "", withOutput(err)
	} else if len(nodes) == 0 {
		return "", fmt.Errorf("this Docker engine has no kind cluster %s", name)
	}
	dir, err := os.MkdirTemp("", "pq5g")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "images.tar")
	if _, err := docker.Run(ctx, nil, append([]string{"save", "--output", archive, own}, images...)...); err != nil {
		return "", err
	}
	for _, node := range nodes {
		f, err := os.Open(archive)
		if err != nil {
			return "", err
		}
		err = nodeutils.LoadImageArchive(node, f)
		if _ = f.Close(); err != nil {
			return "", fmt.Errorf("loading the images into %s: %w", node, withOutput(err))
		}
	}
	return own, nil
}

func withOutput(err error) error {
	if run := kindexec.RunErrorForError(err); run != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(run.Output)))
	}
	return err
}

// deleteKind finds the cluster in the engine that docker uses now, which kind gives no way to choose.
func deleteKind(c registry.Containers) error {
	if err := kindProvider().Delete(c.Kind, c.Kubeconfig); err != nil {
		return fmt.Errorf("removing the kind cluster %s: %w", c.Kind, withOutput(err))
	}
	return nil
}
