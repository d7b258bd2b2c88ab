package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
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
	machines, err := kindProvider().ListInternalNodes(name)
	if err != nil {
		return "", withOutput(err)
	} else if len(machines) == 0 {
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
	for _, node := range machines {
		if err := load(node, archive); err != nil {
			return "", fmt.Errorf("loading the images into %s: %w", node, withOutput(err))
		}
	}
	return own, nil
}

func load(node nodes.Node, archive string) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	if nodeutils.LoadImageArchive(node, f) == nil {
		return nil
	}
	// kind asks for every platform, and Docker's containerd store saves the list of all with the layers of one.
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return node.Command("ctr", "--namespace=k8s.io", "images", "import", "--digests", "-").SetStdin(f).Run()
}

func withOutput(err error) error {
	if run := kindexec.RunErrorForError(err); run != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(run.Output)))
	}
	return err
}

func deleteKind(c registry.Containers) error {
	if !slices.Equal(c.Engine, engine.Current()) { // kind has no way to choose one
		return fmt.Errorf("the kind cluster %s can be removed only with %s", c.Kind, strings.Join(c.Engine, " "))
	}
	if err := kindProvider().Delete(c.Kind, c.Kubeconfig); err != nil {
		return fmt.Errorf("removing the kind cluster %s: %w", c.Kind, withOutput(err))
	}
	return nil
}
