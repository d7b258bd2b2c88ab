// Package results is the result directory: its documents, its files and its checksums.
package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/internal/fault"
)

// The files at the top of a result directory.
const (
	ManifestFile = "manifest.json"
	SummaryFile  = "summary.json"
	ReportFile   = "report.html"
	SumsFile     = "SHA256SUMS"
)

// Dir is a result directory. No name given to it, and no link in it, can reach outside it.
type Dir struct {
	*os.Root
}

// Create makes a dated directory in parent, and points parent/latest at it.
func Create(parent, name string, now time.Time, owner host.User) (Dir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return Dir{}, err
	}
	if err := owner.MkdirAll(parent); err != nil {
		return Dir{}, fmt.Errorf("making the folder for results: %w", err)
	}
	if host.Full(parent) {
		return Dir{}, host.NoRoom(parent)
	}
	made, err := host.MkdirFresh(filepath.Join(parent, now.UTC().Format("2006-01-02T150405Z")+"-"+name), 0o755)
	if err != nil {
		return Dir{}, err
	}
	latest := filepath.Join(parent, "latest")
	if err := pointLatest(latest, filepath.Base(made), owner); err != nil {
		return Dir{}, errors.Join(fmt.Errorf("%s should be a link to the latest run; if it is a folder, move it away: %w", latest, err), os.Remove(made))
	}
	if err := owner.Give(made); err != nil {
		return Dir{}, err
	}
	root, err := os.OpenRoot(made)
	return Dir{root}, err
}

// Discard undoes Create, for a run that could not begin.
func (d Dir) Discard() error {
	err := errors.Join(d.Close(), os.RemoveAll(d.Name()))
	latest := filepath.Join(filepath.Dir(d.Name()), "latest")
	if target, _ := os.Readlink(latest); target == filepath.Base(d.Name()) {
		err = errors.Join(err, os.Remove(latest))
	}
	return err
}

// Open opens an existing result directory.
func Open(dir string) (Dir, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Dir{}, fault.Wrap(fault.BadInput, err)
	}
	if _, err := root.Stat(ManifestFile); err != nil {
		return Dir{}, errors.Join(fault.BadInputf("%s is no result directory: it has no %s", dir, ManifestFile), root.Close())
	}
	return Dir{root}, nil
}

// Path returns a file's path on the host.
func (d Dir) Path(name string) string { return filepath.Join(d.Name(), name) }

// Create makes a file, and its folder.
func (d Dir) Create(name string) (*os.File, error) {
	if err := d.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	return d.Root.Create(name)
}

// Append opens a file to add to it, and makes it and its folder if need be.
func (d Dir) Append(name string) (*os.File, error) {
	if err := d.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	return d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

// Write replaces a file in one step, so that a kill or a full disk leaves the old one.
func (d Dir) Write(name string, write func(io.Writer) error) error {
	f, err := d.Create(name + ".part")
	if err != nil {
		return err
	}
	if err := errors.Join(write(f), f.Close()); err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", name, err), d.Remove(name+".part"))
	}
	return d.Rename(name+".part", name)
}

// ReadFile refuses what is no regular file, such as a pipe, on which it would wait for ever.
func (d Dir) ReadFile(name string) ([]byte, error) {
	if info, err := d.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is no regular file", name)
	}
	return d.Root.ReadFile(name)
}

// WriteJSON saves a document.
func WriteJSON[T any](d Dir, name string, doc T) error {
	return d.Write(name, func(w io.Writer) error { return encode(w, doc) })
}

func encode[T any](w io.Writer, doc T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(doc)
}

// ReadJSON reads a document, and refuses one of another schema.
func ReadJSON[T any](d Dir, name, schema string) (*T, error) {
	data, err := d.ReadFile(name)
	if err != nil {
		return nil, err
	}
	doc, err := decode[T](data, schema)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return doc, nil
}

func decode[T any](data []byte, schema string) (*T, error) {
	var head struct {
		Schema string `json:"schema"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, err
	}
	if head.Schema != schema {
		return nil, fmt.Errorf("this release reads the schema %q, not %q", schema, head.Schema)
	}
	doc := new(T)
	return doc, json.Unmarshal(data, doc)
}

// Files lists the regular files below a folder, in lexical order.
func (d Dir) Files(folder string) ([]string, error) {
	var names []string
	err := fs.WalkDir(d.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return names, err
}

// WriteText is Write for text that is at hand.
func (d Dir) WriteText(name, text string) error {
	return d.Write(name, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// DropParts removes what Write left when its process was killed.
func (d Dir) DropParts() error {
	names, err := d.Files(".")
	for _, name := range names {
		if strings.HasSuffix(name, ".part") {
			err = errors.Join(err, d.Remove(name))
		}
	}
	return err
}
