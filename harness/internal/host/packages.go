// Package host deals with the machine that a lab runs on: its packages, its privilege and its users.
package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// Need is a program or file that a Debian package provides.
type Need struct {
	Package string
	File    string // a program's name, or an absolute path
}

// TreeBuilder is what building the root tree needs.
func TreeBuilder() []Need {
	return []Need{
		{"mmdebstrap", "mmdebstrap"},
		{"gpg", "gpg"},
		{"mount", "mount"},
		{"debian-archive-keyring", "/usr/share/keyrings/debian-archive-keyring.gpg"},
	}
}

// Emulator is the QEMU that runs the guest.
func Emulator() (Need, error) {
	if runtime.GOARCH != "amd64" {
		return Need{}, fmt.Errorf("the guest runtime needs an amd64 host, and this one is %s", runtime.GOARCH)
	}
	return Need{"qemu-system-x86", "qemu-system-x86_64"}, nil
}

// Missing returns the packages whose files are absent.
func Missing(needs ...Need) []string {
	var packages []string
	for _, n := range needs {
		_, err := exec.LookPath(n.File)
		if strings.HasPrefix(n.File, "/") {
			_, err = os.Stat(n.File)
		}
		if err != nil {
			packages = append(packages, n.Package)
		}
	}
	return packages
}

// Install installs what is missing, having said what that is.
func Install(ctx context.Context, progress io.Writer, needs ...Need) error {
	packages := Missing(needs...)
	if len(packages) == 0 {
		return nil
	}
	list := strings.Join(packages, " ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("this host has no apt-get: install its equivalents of the Debian packages %s", list)
	}
	fmt.Fprintf(progress, "installing with apt-get: %s\n", list)
	// One unreachable third-party source fails the update, and need not matter.
	updated, _ := apt(ctx, "update")
	if out, err := apt(ctx, append([]string{"install", "--yes", "--no-install-recommends"}, packages...)...); err != nil {
		return fmt.Errorf("apt-get install %s: %w\n%s%s", list, err, updated, out)
	}
	return ctx.Err()
}

// apt is left to finish when the user interrupts: stopping dpkg half way would damage the host.
func apt(ctx context.Context, args ...string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cmd := exec.Command("apt-get", append([]string{"-qq", "-o", "DPkg::Lock::Timeout=300"}, args...)...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	cmd.SysProcAttr = Detached()
	return cmd.CombinedOutput()
}
