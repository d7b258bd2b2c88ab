package runtimes

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/roottree"
)

func prepareGuest(ctx context.Context, progress io.Writer) error {
	qemu, err := host.Emulator()
	if err != nil {
		return err
	}
	if err := host.Install(ctx, progress, qemu); err != nil {
		return err
	}
	return roottree.Kernel().Ensure(ctx, progress)
}

// guestCommand boots Debian's kernel under software emulation, with no network device.
func guestCommand(d agent.Dirs) (*exec.Cmd, error) {
	qemu, err := host.Emulator()
	if err != nil {
		return nil, err
	}
	// 9p shares only folders, and the binary's own may hold anything.
	bin := filepath.Join(filepath.Dir(d.Lab), "bin")
	if err := copyBinary(d.Binary, bin); err != nil {
		return nil, err
	}
	kernel := roottree.Kernel().Path()
	type share struct{ tag, dir, readOnly string }
	memory, shares := "1536", []share{
		{"tree", d.Tree, "on"}, {"modules", filepath.Join(kernel, "modules"), "on"}, {"bin", bin, "on"},
		{"lab", d.Lab, "on"}, {"results", d.Results, "off"},
	}
	if d.Images != "" {
		memory, shares = "4096", append(shares, share{"images", d.Images, "on"})
	}
	cmd := exec.Command(qemu.File,
		"-accel", "tcg,thread=multi", "-cpu", "max", "-smp", strconv.Itoa(min(runtime.NumCPU(), 4)), "-m", memory,
		"-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot", "-serial", "stdio",
		"-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", filepath.Join(kernel, "initrd"),
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off",
		"-device", "virtio-serial-pci", "-chardev", "socket,id=owner,fd=3", "-device", "virtserialport,chardev=owner",
	)
	for _, s := range shares {
		cmd.Args = append(cmd.Args, "-virtfs", fmt.Sprintf("local,security_model=none,multidevs=remap,mount_tag=%s,readonly=%s,path=%s",
			s.tag, s.readOnly, strings.ReplaceAll(s.dir, ",", ",,")))
	}
	// The agent ends the guest when its owner dies, but a guest that is still booting has no agent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

func copyBinary(binary, dir string) error {
	data, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "pq5g"), data, 0o755)
}
