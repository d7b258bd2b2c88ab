package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Unpack returns the name of the folder in cache that has an image's files in "root", and its configuration in
// "config.json". The folder appears only when whole.
func (e Engine) Unpack(ctx context.Context, image Image, cache string) (string, error) {
	id := strings.TrimPrefix(image.ID, "sha256:")
	id = id[:min(len(id), 24)]
	// Only root may enter, since an image may have programs that set their user.
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cache, ".lock"))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(cache, id)); err == nil {
		return id, nil
	}
	work := filepath.Join(cache, ".work")
	config, err := json.Marshal(image.Config)
	if err := errors.Join(err, os.RemoveAll(work), os.MkdirAll(filepath.Join(work, "root"), 0o755), os.WriteFile(filepath.Join(work, "config.json"), config, 0o644)); err != nil {
		return "", err
	}
	made, err := e.Run(ctx, nil, "create", "--network", "none", "--entrypoint", "never-started", image.ID)
	if err != nil {
		return "", err
	}
	container := strings.TrimSpace(string(made))
	defer e.Run(context.WithoutCancel(ctx), nil, "rm", "--volumes", container) //nolint:errcheck // one that stays does no harm
	err = Pipe(e.Command(ctx, "export", container), func(archive io.Reader) error {
		_, err := output(exec.CommandContext(ctx, "tar", "--extract", "--numeric-owner", "--directory", filepath.Join(work, "root")), archive)
		return err
	}, func() { _ = os.RemoveAll(work) })
	if err != nil {
		return "", fmt.Errorf("unpacking the image: %w", err)
	}
	return id, os.Rename(work, filepath.Join(cache, id))
}
