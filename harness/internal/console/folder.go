package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/results"
	"pq5g/internal/fault"
)

// nesting stands for a slash in the ID of a run inside a study.
const nesting = "~"

var validRunID = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]*(~[A-Za-z0-9_][A-Za-z0-9_.+-]*){0,8}$`)

// folder is the results folder. Every read goes through root, which no name and no link can leave.
type folder struct {
	path string
	root *os.Root // nil if it is missing, and cannot be made
	// readOnly says why nothing can be written there, or is nil.
	readOnly error
	readers  chan struct{}

	mu      sync.Mutex
	entries map[string]cachedEntry
	// idle says of each lab's run that was asked about whether it has no experiment.
	idle map[string]bool
}

func openFolder(path string) (*folder, error) {
	if path == "" {
		return nil, fault.BadInputf("--results cannot be empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		return nil, fault.BadInputf("--results: %s is no folder", path)
	}
	f := &folder{path: path, readers: make(chan struct{}, maxReaders), idle: map[string]bool{}}
	if err = host.Caller().MkdirAll(path); err == nil {
		if f.root, err = os.OpenRoot(path); err != nil {
			return nil, fault.BadInputf("--results: %w", err)
		}
		err = tryWriting(path)
	}
	if err != nil {
		f.readOnly = fmt.Errorf("the results folder %s cannot be written: %w", path, err)
	}
	return f, nil
}

func tryWriting(folder string) error {
	file, err := os.CreateTemp(folder, ".pq5g")
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (f *folder) close() {
	if f.root != nil {
		_ = f.root.Close() // it was only a handle
	}
}

// idOf returns the ID of a result directory, or "" if that is not in the folder.
func (f *folder) idOf(directory string) string {
	relative, ok := strings.CutPrefix(directory, strings.TrimSuffix(f.path, "/")+"/")
	if id := strings.ReplaceAll(relative, "/", nesting); ok && validRunID.MatchString(id) {
		return id
	}
	return ""
}

func (f *folder) open(id string) (results.Dir, error) {
	if f.root != nil && validRunID.MatchString(id) {
		name := strings.ReplaceAll(id, nesting, "/")
		if info, err := f.root.Stat(name + "/" + results.ManifestFile); err == nil && info.Mode().IsRegular() {
			root, err := f.root.OpenRoot(name)
			return results.Dir{Root: root}, err
		}
	}
	return results.Dir{}, refuse(http.StatusNotFound, "there is no run %.200q", id)
}

// resolve gives the run to which a link such as latest leads now.
func (f *folder) resolve(id string) string {
	if f.root != nil && validRunID.MatchString(id) {
		if target, err := f.root.Readlink(id); err == nil && validRunID.MatchString(target) {
			return target
		}
	}
	return id
}

// staysUp reports whether a run is that of pq5g up.
func (f *folder) staysUp(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known, ok := f.idle[id]; ok {
		return known
	}
	dir, err := f.open(id)
	if err != nil {
		return false
	}
	defer dir.Close()
	m, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema)
	if err != nil {
		return false
	}
	f.idle[id] = m.Experiment == nil
	return f.idle[id]
}

// turn waits until this request may decode a run. It returns what ends its turn.
func (f *folder) turn(ctx context.Context) (done func(), err error) {
	select {
	case f.readers <- struct{}{}:
		return func() { <-f.readers }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
