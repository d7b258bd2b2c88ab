package kubetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// volumes is how many claims can be bound in a cluster's life. None is used twice.
const volumes = 32

const storageClass = `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
`

const volume = `---
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%d}
spec: {storageClassName: standard, capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce, ReadWriteMany], hostPath: {path: %q}}
`

func (c *Cluster) startNode(ctx context.Context) error {
	if err := c.loadPause(ctx); err != nil {
		return err
	}
	if _, err := io.WriteString(c.stdin, "\n"); err != nil {
		return err
	}
	if err := c.makeVolumes(ctx); err != nil {
		return err
	}
	if err := c.await(ctx, "the node", func() error { return c.nodeReady(ctx) }); err != nil {
		return err
	}
	return c.await(ctx, "kube-proxy", func() error {
		conn, err := c.Dial(ctx, "tcp", "10.96.0.1:443")
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (c *Cluster) nodeReady(ctx context.Context) error {
	node, err := c.Client.Nodes().Get(ctx, "node")
	if err != nil {
		return err
	}
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(node.Status.Conditions, ready) || len(node.Spec.Taints) > 0 {
		return errors.New("it is not ready")
	}
	return run(c.Command(ctx, "kubectl", "get", "serviceaccount", "default"))
}

// makeVolumes makes folders that any user can write to, as kind's provisioner does.
func (c *Cluster) makeVolumes(ctx context.Context) error {
	manifest := storageClass
	for i := range volumes {
		folder := filepath.Join(c.dir, fmt.Sprint("volume-", i))
		if err := errors.Join(os.Mkdir(folder, 0), os.Chmod(folder, 0o777)); err != nil {
			return err
		}
		manifest += fmt.Sprintf(volume, i, folder)
	}
	return c.Create(ctx, manifest)
}

// Create makes the objects of a manifest with kubectl.
func (c *Cluster) Create(ctx context.Context, manifest string) error {
	cmd := c.Command(ctx, "kubectl", "create", "--validate=false", "--filename", "-")
	cmd.Stdin = strings.NewReader("---\n" + manifest) // some versions take YAML that begins with a brace for JSON
	return run(cmd)
}
