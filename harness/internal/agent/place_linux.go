package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
)

// place is where a command's program comes from. Its exported fields are named as in an image's configuration.
type place struct {
	name string // for errors
	root string // empty for the agent's own
	Dir  string `json:"WorkingDir"`
	Env  []string
}

func treePlace() place {
	return place{name: "the lab's root tree", Env: []string{"PATH=" + blueprint.SearchPath, "HOME=/tmp", "LANG=C.UTF-8"}}
}

func noImage(node string) error { return fmt.Errorf("the node %s has no image", node) }

// find follows no link, since that would lead out of the root.
func (at place) find(program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	folders := "/usr/local/bin:/usr/bin:/bin"
	for _, setting := range at.Env {
		if value, ok := strings.CutPrefix(setting, "PATH="); ok {
			folders = value
		}
	}
	for _, folder := range filepath.SplitList(folders) {
		path := filepath.Join(folder, program)
		if info, err := os.Lstat(at.root + path); err == nil && !info.IsDir() {
			return path, nil
		}
	}
	return "", fmt.Errorf("no program %q in %s", program, at.name)
}

// imagesDir has a folder for each unpacked image, with its files in "root" and its configuration in "config.json".
const imagesDir = "/mnt"

// mountImage gives the calling thread's node its image, whose name is that of its folder. What the node writes stays in memory.
func mountImage(n blueprint.Node) (place, error) {
	const own = "/run/image"
	at := place{name: "the image of " + n.Name, root: own + "/root"}
	config, err := os.ReadFile(filepath.Join(imagesDir, n.Image, "config.json"))
	if err == nil {
		err = errors.Join(json.Unmarshal(config, &at), os.MkdirAll(at.root, 0o755), os.Mkdir(own+"/upper", 0o755), os.Mkdir(own+"/work", 0o755))
	}
	if err == nil {
		err = unix.Mount("overlay", at.root, "overlay", 0, fmt.Sprintf("lowerdir=%s/%s/root,upperdir=%s/upper,workdir=%[3]s/work", imagesDir, n.Image, own))
	}
	if err != nil {
		return at, fmt.Errorf("mounting %s: %w", at.name, err)
	}
	root, err := os.OpenRoot(at.root)
	if err != nil {
		return at, err
	}
	defer root.Close()
	var errs []error
	for _, folder := range []string{blueprint.LabDir, blueprint.NodeDir, blueprint.ResultsDir, "/proc", "/sys", "/dev", "/tmp"} {
		errs = append(errs, root.MkdirAll(folder[1:], 0o755), bind(folder, at.root+folder, 0))
	}
	_ = root.Remove("etc/hosts") // it may be a link, or absent
	return at, errors.Join(append(errs, root.WriteFile("etc/hosts", nil, 0o644), bind("/etc/hosts", at.root+"/etc/hosts", 0))...)
}
