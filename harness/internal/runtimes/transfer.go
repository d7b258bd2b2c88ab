package runtimes

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
)

// Files are copied, not mounted, since an engine or a cluster may be on another machine.

func (i *Instance) inHub(ctx context.Context, stdin io.Reader, stdout io.Writer, argv ...string) error {
	return i.Run(ctx, blueprint.Command{Node: agent.Itself, Argv: argv}, stdin, stdout)
}

// furnish gives the containers the lab's files, and the folders of its results.
func (i *Instance) furnish(ctx context.Context, l Lab) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	add := func(from, to string, files bool) error {
		return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
			h := &tar.Header{Name: path.Join(to, name)[1:], Typeflag: tar.TypeDir, Mode: 0o755}
			switch {
			case err != nil:
				return err
			case entry.IsDir():
				return w.WriteHeader(h)
			case !files:
				return nil
			}
			data, err := fs.ReadFile(os.DirFS(from), name)
			h.Typeflag, h.Mode, h.Size = tar.TypeReg, 0o644, int64(len(data))
			if err = errors.Join(err, w.WriteHeader(h)); err == nil {
				_, err = w.Write(data)
			}
			return err
		})
	}
	err := errors.Join(add(l.Files, blueprint.LabDir, true), add(l.Results, blueprint.ResultsDir, false), w.Close())
	if err == nil { // a volume may hold an earlier lab's
		err = i.inHub(ctx, nil, io.Discard, "find", blueprint.LabDir, blueprint.ResultsDir, "-mindepth", "1", "-delete")
	}
	if err == nil {
		err = i.inHub(ctx, &archive, io.Discard, "tar", "--extract", "--no-same-owner", "--touch", "--directory", "/")
	}
	if err != nil {
		return fmt.Errorf("copying the lab's files to its containers: %w", err)
	}
	return nil
}

// Collect brings what the nodes have written into the result directory, unless they write there themselves.
func (i *Instance) Collect(ctx context.Context) error {
	if i.results == "" {
		return nil
	}
	root, err := os.OpenRoot(i.results)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := i.collect(ctx, root); err != nil {
		return fmt.Errorf("copying the results from the containers: %w", err)
	}
	return nil
}

func (i *Instance) collect(ctx context.Context, root *os.Root) error {
	var listing, wanted bytes.Buffer
	if err := i.inHub(ctx, nil, &listing, "find", blueprint.ResultsDir, "-type", "f", "-printf", `%s %P\0`); err != nil {
		return err
	}
	for entry := range strings.SplitSeq(listing.String(), "\x00") {
		size, name, _ := strings.Cut(entry, " ")
		// Nodes only add to their files, so one of the same size has come already.
		if have, err := root.Stat(name); name != "" && (err != nil || strconv.FormatInt(have.Size(), 10) != size) {
			wanted.WriteString(name + "\x00")
		}
	}
	if wanted.Len() == 0 {
		return nil
	}
	archive, w := io.Pipe()
	unpacked := make(chan error)
	go func() {
		err := unpack(root, archive)
		_ = archive.CloseWithError(err)
		unpacked <- err
	}()
	err := i.inHub(ctx, &wanted, w, "tar", "--create", "--hard-dereference", "--directory", blueprint.ResultsDir, "--null", "--files-from", "-")
	if exit, ok := errors.AsType[agent.ExitError](err); ok && exit.Code == 1 { // a file grew meanwhile
		err = nil
	}
	_ = w.Close()
	return errors.Join(<-unpacked, err)
}

func unpack(root *os.Root, archive io.Reader) error {
	for r := tar.NewReader(archive); ; {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, archive) // its padding
			return err
		case err != nil:
			return err
		case h.Typeflag != tar.TypeReg:
			continue
		}
		if err := root.MkdirAll(path.Dir(h.Name), 0o755); err != nil {
			return err
		}
		f, err := root.Create(h.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, r)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
}
