package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const (
	tunDevice = "/dev/net/tun"
	// ownMounts is set in the copy of the tests that has a mount namespace of its own.
	ownMounts = "PQ5G_TEST_OWN_MOUNTS"
)

// TestMain gives the users without root a TUN device that they may open. A host without udev keeps that for root, and
// is not changed: the tests then run in a mount namespace with a second node of the device.
func TestMain(m *testing.M) {
	var device syscall.Stat_t
	if err := syscall.Stat(tunDevice, &device); err != nil || os.Geteuid() != 0 || device.Mode&0o666 == 0o666 {
		os.Exit(m.Run())
	}
	var err error
	if os.Getenv(ownMounts) == "" {
		again := exec.Command("/proc/self/exe", os.Args[1:]...)
		again.Stdout, again.Stderr, again.Env = os.Stdout, os.Stderr, append(os.Environ(), ownMounts+"=1")
		again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if err = again.Run(); again.ProcessState != nil {
			os.Exit(again.ProcessState.ExitCode())
		}
	} else if err = syscall.Mount("tun", "/dev/net", "tmpfs", 0, "mode=755"); err == nil {
		if err = errors.Join(syscall.Mknod(tunDevice, syscall.S_IFCHR, int(device.Rdev)), os.Chmod(tunDevice, 0o666)); err == nil {
			os.Exit(m.Run())
		}
	}
	fmt.Fprintln(os.Stderr, "making a TUN device for all users:", err)
	os.Exit(1)
}
