package spec

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"pq5g/experiments"
	"pq5g/internal/fault"
	"pq5g/internal/strictyaml"
	"pq5g/internal/suggest"
	"pq5g/topologies"
)

// File is a topology or an experiment that has been read, so that it can be decoded many times although it was a pipe.
type File struct {
	Path string
	Data []byte
}

// ReadTopology takes a shipped name or a path.
func ReadTopology(ref string) (File, error) { return read("topology", ref, topologies.Files) }

// ReadExperiment takes a shipped name or a path.
func ReadExperiment(ref string) (File, error) { return read("experiment", ref, experiments.Files) }

// shipped lists the names in an embedded folder.
func shipped(files fs.FS) []string {
	names, _ := fs.Glob(files, "*.yaml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

func read(kind, ref string, files fs.FS) (File, error) {
	if data, err := fs.ReadFile(files, ref+".yaml"); err == nil {
		return File{ref + ".yaml", data}, nil
	}
	if _, err := os.Stat(ref); err != nil && !strings.ContainsAny(ref, "/.") {
		return File{}, fault.Wrap(fault.BadInput, suggest.Unknown(kind, ref, shipped(files)))
	}
	data, err := strictyaml.ReadFile(ref)
	return File{ref, data}, err
}

// The limits of a file, within which checks may hold each of its values against every other.
const (
	maxBytes  = 4 << 20
	maxValues = 50000
)

func decode[T Topology | Experiment](f File, into *T) (*strictyaml.Source, error) {
	if len(f.Data) > maxBytes {
		return nil, fault.BadInputf("%s: larger than %d MB, so no topology or experiment", f.Path, maxBytes>>20)
	}
	src, err := strictyaml.Decode(f.Path, f.Data, into)
	if err != nil {
		return nil, err
	}
	return src, f.checkSize(src)
}

func (f File) checkSize(src *strictyaml.Source) error {
	if src.Values() > maxValues {
		return fault.BadInputf("%s: has more than %d values", f.Path, maxValues)
	}
	return nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// name is fit for a directory.
func (f File) name(fallback string) string {
	stem := strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
	name := strings.Trim(notInName.ReplaceAllString(stem, "-"), "-_")
	if name == "" {
		name = fallback
	}
	return name[:min(len(name), 40)]
}
