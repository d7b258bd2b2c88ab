package agent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
)

// Dirs are the host's paths of what a lab's nodes see.
type Dirs struct {
	Tree, Lab, Results, Binary string
	// Images is empty for a lab that has none.
	Images string
}

func mount(fsType, target string, flags uintptr) error {
	if err := unix.Mount(fsType, target, fsType, flags, ""); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", fsType, target, err)
	}
	return nil
}

func bind(source, target string, flags uintptr) error {
	err := unix.Mount(source, target, "", unix.MS_BIND, "")
	if err == nil && flags != 0 {
		// In a user namespace a remount must keep the source's restrictions. Those on access times stay by themselves.
		var has unix.Statfs_t
		err = unix.Statfs(target, &has)
		flags |= uintptr(has.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
		err = errors.Join(err, unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|flags, ""))
	}
	if err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

// enterTree makes the root tree the root, read-only, and lets go of all the host's mounts.
func enterTree(d Dirs) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := bind(d.Tree, d.Tree, unix.MS_RDONLY); err != nil {
		return err
	}
	err := errors.Join(
		bind(d.Lab, d.Tree+blueprint.LabDir, unix.MS_RDONLY),
		bind(d.Results, d.Tree+blueprint.ResultsDir, 0),
		bind(d.Binary, d.Tree+blueprint.Binary, unix.MS_RDONLY),
		mount("proc", d.Tree+"/proc", 0),
		showSysfs(d.Tree),
		makeDevices(d.Tree),
		os.Chdir(d.Tree),
	)
	if err == nil && d.Images != "" {
		err = bind(d.Images, d.Tree+imagesDir, unix.MS_RDONLY)
	}
	if err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("entering the root tree: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"), prepareRoot())
}

// showSysfs mounts one that each node's own then hides. In a user namespace a sysfs can be mounted only while another,
// no more restricted, is in sight, and ip netns exec asks for a writable one.
func showSysfs(root string) error {
	if mount("sysfs", root+"/sys", 0) == nil {
		return nil
	}
	return mount("sysfs", root+"/sys", unix.MS_RDONLY)
}

// makeDevices gives the lab the few devices that it needs, and none of the host's others.
func makeDevices(root string) error {
	dev := root + "/dev"
	if err := mount("tmpfs", dev, 0); err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	errs := []error{os.Mkdir(dev+"/net", 0o755)}
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9),
		"net/tun": unix.Mkdev(10, 200),
	} {
		path := filepath.Join(dev, name)
		err := unix.Mknod(path, unix.S_IFCHR|0o666, int(number))
		if errors.Is(err, unix.EPERM) { // as in a user namespace
			err = errors.Join(os.WriteFile(path, nil, 0o666), bind("/dev/"+name, path, 0))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// prepareRoot does what is left once the tree is the root and /proc and /dev are there.
func prepareRoot() error {
	unix.Umask(0o022)
	return errors.Join(
		os.Setenv("PATH", blueprint.SearchPath),
		bind(blueprint.LabDir+"/hosts", "/etc/hosts", 0),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"),
	)
}

// enterNode gives the calling thread's node its own name and files.
func enterNode(name string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_FS); err != nil {
		return fmt.Errorf("making namespaces: %w", err)
	}
	return errors.Join(
		unix.Sethostname([]byte(name)),
		mount("tmpfs", "/run", 0),
		mount("tmpfs", "/tmp", 0),
		mount("sysfs", "/sys", unix.MS_RDONLY),
		bind(filepath.Join(blueprint.LabDir, name), blueprint.NodeDir, 0),
	)
}

// inherited takes over a socket from the parent, so that no child inherits it in turn.
func inherited(fd uintptr) (net.Conn, error) {
	f := os.NewFile(fd, "owner")
	defer f.Close()
	return net.FileConn(f)
}
