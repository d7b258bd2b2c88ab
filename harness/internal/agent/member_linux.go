package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
)

// member runs one node's commands in its container.
type member struct {
	reaper  *reaper
	node    string
	at      place
	cgroups []*os.File // kept open for the commands that use their paths
}

// ServeMember is the agent of a node's container, or of its image's. It ends with the hub. When ctx ends it tells the
// hub so, which then ends the whole lab in order.
func ServeMember(ctx context.Context, node string, inImage bool) error {
	m := &member{reaper: startReaper(), node: node, at: treePlace()}
	if inImage {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		m.at = place{name: "the image of " + node, Dir: dir, Env: os.Environ()}
	}
	_ = os.Remove(healthMark)        // of an earlier start
	_ = unix.Unmount("/proc/sys", 0) // which makes it writable, in a node that may make namespaces
	namespace, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	files := append([]*os.File{namespace}, ownCgroup()...)
	conn, err := patiently(ctx, func() (*net.UnixConn, error) { return callHub(hello{Member: MemberName(node, inImage)}, files...) })
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		if stop, err := callHub(hello{Stop: true}); err == nil {
			_ = stop.Close()
		}
	})()
	return serve(conn, m)
}

// ownCgroup returns the container's cgroup of version 2, if it sees one.
func ownCgroup() []*os.File {
	for _, dir := range []string{blueprint.CgroupDir, blueprint.CgroupDir + "/unified"} {
		// Only a cgroup below the host's root has this file.
		if _, err := os.Stat(dir + "/cgroup.type"); err == nil {
			if f, err := os.Open(dir); err == nil {
				return []*os.File{f}
			}
		}
	}
	return nil
}

// build gives the container the node's files.
func (m *member) build(blueprint.Network) error {
	hosts, err := os.ReadFile(blueprint.LabDir + "/hosts")
	if err != nil {
		return err
	}
	_ = os.Remove(blueprint.NodeDir) // the tree's empty folder, or the link of an earlier start
	return errors.Join(
		os.WriteFile("/etc/hosts", hosts, 0o644),
		os.WriteFile("/etc/resolv.conf", nil, 0o644), // no resolver can be reached
		os.Symlink(filepath.Join(blueprint.LabDir, m.node), blueprint.NodeDir),
		os.MkdirAll("/tmp", 0o777),
		MarkHealthy(),
	)
}

func (m *member) run(st *stream, c blueprint.Command) error {
	return m.reaper.run(st, c, m.at, anyThread)
}

func (m *member) showCgroup(string) (folders []string, err error) {
	conn, err := callHub(hello{Cgroups: true})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, m.cgroups, err = takeOver(conn); err != nil {
		return nil, err
	} else if len(m.cgroups) == 0 {
		return nil, errors.New("the containers have no cgroups of version 2 of their own")
	}
	for _, f := range m.cgroups {
		folders = append(folders, fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()))
	}
	return folders, tryCgroups(folders...)
}

func (*member) checksumErrors(string) (uint64, error) { return 0, errors.ErrUnsupported } // the hub reads them

// Install copies pq5g to GuestBinary.
func Install() error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	// Other pods may be doing the same, or running the copy.
	copied, err := os.CreateTemp(HubDir, "pq5g")
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, self)
	if err = errors.Join(err, copied.Chmod(0o755), copied.Close()); err != nil {
		return err
	}
	return os.Rename(copied.Name(), GuestBinary)
}
