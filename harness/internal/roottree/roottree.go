// Package roottree builds and caches the Debian 13 tree in which every node runs, and the guest's kernel.
package roottree

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // the recipes
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"pq5g/harness/internal/host"
	"pq5g/internal/plaintext"
	"pq5g/strongswan"
)

var (
	//go:embed tree.sh
	treeRecipe string
	//go:embed kernel.sh
	kernelRecipe string
	//go:embed init.sh
	guestInit string
)

// Part is one cached directory and the recipe that builds it.
type Part struct {
	name  string
	about string
	files map[string]string // build.sh and what it reads
}

// Tree is the root tree, with strongSwan.
func Tree() Part {
	return Part{"tree", "the root tree (once; a few minutes, about 300 MB to download)",
		map[string]string{"build.sh": treeRecipe, "strongswan.sh": strongswan.Recipe()}}
}

// Kernel holds the guest's vmlinuz, initrd and modules.
func Kernel() Part {
	return Part{"kernel", "the guest kernel (once; about 150 MB to download)",
		map[string]string{"build.sh": kernelRecipe, "init.sh": guestInit}}
}

func cacheDir() string {
	dir, _ := filepath.Abs(cmp.Or(os.Getenv("PQ5G_CACHE"), "/var/cache/pq5g"))
	return dir
}

// Images is the folder for container images, unpacked.
func Images() string { return filepath.Join(cacheDir(), "images") }

// Path is named after the recipe, so that releases with different recipes can share a cache.
func (p Part) Path() string {
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		fmt.Fprintf(h, "%q %q", name, p.files[name])
	}
	return filepath.Join(cacheDir(), fmt.Sprintf("%s-%x", p.name, h.Sum(nil)[:6]))
}

// Built reports whether the part is in the cache. It appears there only when whole.
func (p Part) Built() bool {
	_, err := os.Stat(p.Path())
	return err == nil
}

// Ensure builds the part unless it is cached.
func (p Part) Ensure(ctx context.Context, progress io.Writer) error {
	if p.Built() {
		return nil
	}
	switch err := p.buildOnce(ctx, progress); {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("interrupted while building the %s: the next run begins that again", p.name)
	case host.IsFull(err):
		return fmt.Errorf("building the %s: %w: make room, or set PQ5G_CACHE", p.name, host.NoRoom(cacheDir()))
	default:
		return err
	}
}

// buildOnce leaves the building to another process that is at it already.
func (p Part) buildOnce(ctx context.Context, progress io.Writer) error {
	if err := os.MkdirAll(cacheDir(), 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cacheDir(), p.name+".lock"))
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		fmt.Fprintf(progress, "waiting for another pq5g, which is building %s\n", p.about)
		if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	if p.Built() {
		return nil
	}
	if err := host.Install(ctx, progress, host.TreeBuilder()...); err != nil {
		return err
	}
	fmt.Fprintf(progress, "building %s in %s\n", p.about, cacheDir())
	return p.build(ctx, progress)
}

func (p Part) build(ctx context.Context, progress io.Writer) error {
	work := filepath.Join(cacheDir(), p.name+".work")
	if err := os.RemoveAll(work); err != nil { // from a build that was killed
		return err
	}
	defer os.RemoveAll(work)
	if err := os.MkdirAll(filepath.Join(work, "tmp"), 0o755); err != nil {
		return err
	}
	for name, text := range p.files {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	logPath := filepath.Join(cacheDir(), p.name+".log")
	if err := runRecipe(ctx, work, logPath, progress); err != nil {
		// The recipe clears up when it fails, after which the disk has room again.
		if host.Full(work) || outOfRoom.MatchString(plaintext.Tail(logPath, 200)) {
			return syscall.ENOSPC
		}
		return fmt.Errorf("building the %s: %w (%s):\n%s", p.name, err, logPath, plaintext.Tail(logPath, 12))
	}
	// People and tests find the newest build under its plain name. The link comes first, since nothing would add it after a kill.
	if err := host.Repoint(filepath.Join(cacheDir(), p.name), filepath.Base(p.Path())); err != nil {
		return err
	}
	return os.Rename(filepath.Join(work, "out"), p.Path())
}

// outOfRoom is how libc and apt say so.
var outOfRoom = regexp.MustCompile(`No space left on device|Disk quota exceeded|have enough free space`)
