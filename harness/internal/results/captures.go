package results

import (
	"errors"
	"io"
	"io/fs"
	"path"

	"pq5g/bpf"
	"pq5g/harness/internal/plan"
)

// GatherCaptures is JoinCaptures for a lab that is gone. It saves the manifest, and removes the parts.
func (d Dir) GatherCaptures(m *Manifest) error {
	const joined = plan.PartsDir + "-joined"
	if _, err := d.Stat(plan.PartsDir); errors.Is(err, fs.ErrNotExist) {
		return d.RemoveAll(joined)
	}
	if err := d.JoinCaptures(m); err != nil {
		return err
	}
	if err := WriteJSON(d, ManifestFile, m); err != nil {
		return err
	}
	// They go in one step, or after a kill the rest of them would be joined into captures that lack a direction.
	return errors.Join(d.RemoveAll(joined), d.Rename(plan.PartsDir, joined), d.RemoveAll(joined))
}

// JoinCaptures joins what the nodes have written apart into a capture for each link, and one set of keys.
// It adds the key logs to the manifest.
func (d Dir) JoinCaptures(m *Manifest) error {
	for _, l := range m.Links {
		if err := d.gatherLink(l); err != nil {
			return err
		}
	}
	return d.gatherKeys(m)
}

// parts lists the files of that name which the nodes wrote and which are not empty.
func (d Dir) parts(name string, nodes ...string) []string {
	var found []string
	for _, node := range nodes {
		part := path.Join(plan.PartsDir, node, name)
		if info, err := d.Stat(part); err == nil && info.Size() > 0 {
			found = append(found, part)
		}
	}
	return found
}

func (d Dir) gatherLink(l plan.Link) error {
	var files []string
	for _, part := range d.parts(plan.InnerPcap, l.Initiator.Node, l.Responder.Node) {
		files = append(files, d.Path(part))
	}
	if len(files) == 0 {
		return nil
	}
	return d.Write(plan.PcapPath(l.Name), func(w io.Writer) error {
		_, err := bpf.MergeCaptures(w, l.Carries, files...)
		return err
	})
}

// Exposed counts each link's packets, by their addresses, in the capture of the transit node.
func (d Dir) Exposed(links []plan.Link) (map[string]uint64, error) {
	counts := map[string]uint64{}
	for _, l := range links {
		n, err := bpf.MergeCaptures(io.Discard, l.Carries, d.Path(plan.PcapPath(plan.TransitWatch)))
		if err != nil {
			return counts, err
		}
		counts[l.Name] = uint64(n)
	}
	return counts, nil
}
