package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"

	"pq5g/compose"
	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/roottree"
	"pq5g/internal/release"
)

// OwnImage returns the name of an image with the root tree and this pq5g, and builds it unless the engine has it.
func (e Engine) OwnImage(ctx context.Context, progress io.Writer) (string, error) {
	arch, err := e.Architecture(ctx)
	if err != nil {
		return "", err
	}
	if name := os.Getenv(release.ImageVariable); name != "" {
		_, err := e.Images(ctx, []string{name})
		return name, err
	}
	binary, err := linuxBinary(arch)
	if err != nil {
		return "", err
	}
	base := "pq5g:" + filepath.Base(roottree.Tree().Path())
	sum := sha256.Sum256(binary)
	name := fmt.Sprintf("%s-%x", base, sum[:6])
	if _, err := e.Run(ctx, nil, "tag", name, release.Image); err == nil {
		return name, nil
	}
	if err := e.ensureBase(ctx, base, arch, progress); err != nil {
		return "", err
	}
	fmt.Fprintf(progress, "adding pq5g to the image, as %s\n", name)
	return name, e.build(ctx, fstest.MapFS{
		"pq5g":       {Data: binary, Mode: 0o755},
		"Dockerfile": {Data: fmt.Appendf(nil, "FROM %s\nCOPY pq5g %s\nLABEL pq5g=image\nCMD [\"pq5g\"]\n", base, blueprint.Binary)},
	}, "--tag", name, "--tag", release.Image)
}

func linuxBinary(arch string) ([]byte, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		return os.ReadFile(self)
	}
	binary, err := os.ReadFile(filepath.Join(filepath.Dir(self), "pq5g-linux-"+arch))
	if err != nil {
		return nil, fmt.Errorf("the containers need pq5g for Linux: put it beside this one (make cross builds it), or name an image in %s: %w", release.ImageVariable, err)
	}
	return binary, nil
}

func (e Engine) build(ctx context.Context, files fs.FS, args ...string) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(w.AddFS(files), w.Close()); err != nil {
		return err
	}
	_, err := e.Run(ctx, &archive, append(append([]string{"build", "--force-rm"}, args...), "-")...)
	return err
}

// ensureBase takes the cached root tree where this host can have one, and else builds the same from Debian's image.
func (e Engine) ensureBase(ctx context.Context, name, arch string, progress io.Writer) error {
	if image, err := e.Image(ctx, name); err != nil || image != nil {
		return err
	}
	self := treeArchiver()
	if runtime.GOOS != "linux" || runtime.GOARCH != arch || self == nil {
		fmt.Fprintf(progress, "building the image %s from Debian's (once; a few minutes, about 300 MB to download)\n", name)
		files := fstest.MapFS{}
		for path, text := range compose.TreeContext() {
			files[path] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
		}
		return e.build(ctx, files, "--target", compose.TreeStage, "--label", "pq5g=image", "--tag", name)
	}
	fmt.Fprintf(progress, "making the image %s of the root tree (once)\n", name)
	tree := exec.CommandContext(ctx, self[0], append(self[1:], "agent", "--tree")...)
	tree.Stderr = progress
	return Pipe(tree, func(archive io.Reader) error {
		_, err := e.Run(ctx, archive, "import", "--change", "LABEL pq5g=image", "--change", "ENV PATH="+blueprint.SearchPath, "-", name)
		return err
	}, func() { _, _ = e.Run(context.WithoutCancel(ctx), nil, "image", "rm", name) })
}

// treeArchiver returns how to run this program so that it has the root tree, or nil. Only building that takes root.
func treeArchiver() []string {
	if self, err := os.Executable(); err == nil && roottree.Tree().Built() {
		return []string{self}
	}
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 && !host.MayUseSudo() {
		return nil
	}
	self, _ := host.AsRoot()
	return self
}

// Pipe gives take what a command prints. If that fails, it calls undo, since take may have made something of a part.
func Pipe(from *exec.Cmd, take func(io.Reader) error, undo func()) error {
	out, err := from.StdoutPipe()
	if err != nil {
		return err
	}
	if err := from.Start(); err != nil {
		return err
	}
	err = take(out)
	_ = out.Close()
	if fromErr := from.Wait(); fromErr != nil {
		err = errors.Join(err, fmt.Errorf("%s: %w", from, fromErr))
	}
	if err != nil {
		undo()
	}
	return err
}
