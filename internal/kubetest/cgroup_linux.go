package kubetest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// makeCgroups makes a cgroup in each hierarchy, and returns their folders. In version 1 each is below this process's, so
// that its limits hold. Version 2 gives no controller to a child of a cgroup that has processes, so there it is at the top.
func makeCgroups(name string) (made []string, err error) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(mounts)) {
		mount := strings.Fields(line)
		parent, kind, options := mount[1], mount[2], strings.Split(mount[3], ",")
		if !strings.HasPrefix(kind, "cgroup") || !strings.HasPrefix(parent, "/sys/fs/cgroup") {
			continue
		}
		for line := range strings.Lines(string(own)) {
			entry := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if controller, _, _ := strings.Cut(entry[1], ","); slices.Contains(options, controller) {
				parent = filepath.Join(parent, entry[2])
			}
		}
		folder := filepath.Join(parent, name)
		if err := os.Mkdir(folder, 0o755); err != nil {
			return made, err
		}
		made = append(made, folder)
		if slices.Contains(options, "cpuset") { // a new one has no CPU and no memory
			for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
				value, err := os.ReadFile(filepath.Join(parent, file))
				if err == nil {
					err = os.WriteFile(filepath.Join(folder, file), value, 0)
				}
				if err != nil {
					return made, err
				}
			}
		}
	}
	return made, nil
}
