package kubetest

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const pauseImage = "localhost/pause:1"

// Load gives the node the images of an archive in the format of docker save.
func (c *Cluster) Load(ctx context.Context, archive io.Reader) error {
	cmd := c.Command(ctx, "ctr", "--address", filepath.Join(c.dir, "containerd.sock"), "--namespace", "k8s.io", "images", "import", "-")
	cmd.Stdin = archive
	return run(cmd)
}

// LoadFiles gives the node an image that holds only some of the host's files, each under the path that is its key.
func (c *Cluster) LoadFiles(ctx context.Context, image string, files map[string]string, entrypoint ...string) error {
	contents := map[string][]byte{}
	for path, source := range files {
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		contents[strings.TrimPrefix(path, "/")] = data
	}
	layer, err := tarOf(contents)
	if err != nil {
		return err
	}
	command, err := json.Marshal(entrypoint)
	if err != nil {
		return err
	}
	const config = `{"os": "linux", "architecture": %q, "config": {"Entrypoint": %s}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`
	archive, err := tarOf(map[string][]byte{
		"layer.tar":     layer,
		"config.json":   fmt.Appendf(nil, config, runtime.GOARCH, command, sha256.Sum256(layer)),
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image),
	})
	if err != nil {
		return err
	}
	return c.Load(ctx, bytes.NewReader(archive))
}

// Programs lists some of the host's programs with their libraries, for LoadFiles.
func Programs(paths ...string) (map[string]string, error) {
	files := map[string]string{}
	for _, path := range paths {
		libraries, err := exec.Command("ldd", path).Output()
		if err != nil {
			return nil, fmt.Errorf("ldd %s: %w", path, err)
		}
		for word := range strings.FieldsSeq(path + " " + string(libraries)) {
			if filepath.IsAbs(word) {
				files[word] = word
			}
		}
	}
	return files, nil
}

// loadPause makes the image that holds a pod's namespaces.
func (c *Cluster) loadPause(ctx context.Context) error {
	const sleep = "/bin/sleep"
	files, err := Programs(sleep)
	if err != nil {
		return err
	}
	return c.await(ctx, "containerd", func() error { return c.LoadFiles(ctx, pauseImage, files, sleep, "infinity") })
}

func tarOf(files map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
