// Package nstest runs a package's tests in a network namespace of their own, and captures what they send.
package nstest

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// outerVariable tells the re-executed binary which namespace it was started from.
const outerVariable = "PQ5G_NSTEST_OUTER"

// Main is the body of a TestMain. It executes the test binary again in a new anonymous network namespace, which has
// nothing but loopback (so all of 127.0.0.0/8, and ::1), and exits with its status. Without root it uses a user namespace.
// Where the host allows neither, no test runs: the package passes, or fails if PQ5G_TEST_STRICT is set.
func Main(m *testing.M) {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "nstest:", err)
	}
	os.Exit(status)
}

func run(m *testing.M) (int, error) {
	current, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return 1, err
	}
	if outer := os.Getenv(outerVariable); outer == "" || outer == current {
		return reexecute(current)
	}
	if err := netlink.LinkSetUp(loopback()); err != nil {
		return 1, fmt.Errorf("bring loopback up: %w", err)
	}
	// A fuzzer's workers are this binary again. Each gets a namespace too, as they all listen on the same ports.
	if flag.Parse(); flag.Lookup("test.fuzz").Value.String() != "" {
		if err := os.Setenv(outerVariable, current); err != nil {
			return 1, err
		}
	}
	return m.Run(), nil
}

func reexecute(current string) (int, error) {
	runtime.LockOSThread() // Pdeathsig follows the thread that started the child
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outerVariable+"="+current)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		err = fmt.Errorf("no test ran: they need a network namespace (run make test): %w", err)
		if os.Getenv("PQ5G_TEST_STRICT") != "" {
			return 1, err
		}
		return 0, err
	}
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	} else if err != nil {
		return 1, err
	}
	return 0, nil
}

// loopback is the first device of every network namespace.
func loopback() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}
}

func requireNamespace(t testing.TB) {
	t.Helper()
	if os.Getenv(outerVariable) == "" {
		t.Fatal("this package's TestMain must call nstest.Main")
	}
}

// AddAddress gives loopback another address until the test ends.
func AddAddress(t testing.TB, addr netip.Addr) {
	t.Helper()
	requireNamespace(t)
	host := &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())}}
	if err := netlink.AddrAdd(loopback(), host); err != nil {
		t.Fatalf("add %s to loopback: %v", addr, err)
	}
	t.Cleanup(func() {
		if err := netlink.AddrDel(loopback(), host); err != nil {
			t.Errorf("remove %s from loopback: %v", addr, err)
		}
	})
}
