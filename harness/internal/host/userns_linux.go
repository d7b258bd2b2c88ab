package host

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// InUserNamespace makes a child root of a new user namespace, in which the caller is the only user.
func InUserNamespace(child *syscall.SysProcAttr) {
	child.Cloneflags |= syscall.CLONE_NEWUSER
	child.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	child.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
}

// TryUserNamespaces says why this user cannot have a lab without root, and what root can do about it.
func TryUserNamespaces() error {
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	InUserNamespace(cmd.SysProcAttr)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("this user may not use user namespaces (%w): have root set the sysctl user.max_user_namespaces above 0, "+
			"and on Ubuntu kernel.apparmor_restrict_unprivileged_userns to 0", err)
	}
	tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: have root give it the usual mode, 666", err)
	} else if err != nil {
		return fmt.Errorf("%w: have root run modprobe tun", err)
	}
	return tun.Close()
}
