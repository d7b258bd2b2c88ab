package agent

import (
	"fmt"

	"golang.org/x/sys/unix"

	"pq5g/bpf"
	"pq5g/harness/internal/blueprint"
)

// showCgroup mounts the agent's cgroup in the calling thread's node, and tries whether its sockets can be watched.
// In a cgroup namespace of its own, the mount shows nothing above that cgroup and changes no option of the host's.
func showCgroup() error {
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("making a cgroup namespace: %w", err)
	}
	if err := mount("cgroup2", blueprint.CgroupDir, unix.MS_RDONLY); err != nil {
		return err
	}
	return tryCgroups(blueprint.CgroupDir)
}

func tryCgroups(folders ...string) error {
	trial, err := bpf.Watch(bpf.WatchOptions{Cgroup: folders[0], MoreCgroups: folders[1:]})
	if err != nil {
		return err
	}
	return trial.Close()
}
