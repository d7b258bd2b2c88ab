package runtimes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/engine"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/probe"
	"pq5g/harness/internal/roottree"
	"pq5g/internal/fault"
)

func (r local) Prepare(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 {
		return r.preparedByRoot()
	}
	if err := roottree.Tree().Ensure(ctx, progress); err != nil || !r.guest {
		return err
	}
	return prepareGuest(ctx, progress)
}

func (r local) preparedByRoot() error {
	qemu, err := host.Emulator()
	switch {
	case r.guest && err != nil:
		return err
	case r.guest && (!roottree.Tree().Built() || !roottree.Kernel().Built() || host.Missing(qemu) != nil):
		return errors.New("before a guest runs without root, someone who has root must run pq5g setup --runtime guest")
	case !roottree.Tree().Built():
		return errors.New("before a lab runs without root, someone who has root must run pq5g setup")
	case r.guest:
		return nil
	}
	return host.TryUserNamespaces()
}

func (r local) Check(ctx context.Context, network blueprint.Network, kernelSCTP bool) (Images, error) {
	if os.Geteuid() != 0 && (network.Uplink != nil || network.Images() != nil) {
		return Images{}, errors.New("an uplink and images need root, or --runtime compose")
	}
	if r.guest && network.Uplink != nil {
		return Images{}, fault.BadInputf("the guest has no network device, and so no uplink: use another runtime")
	}
	found, err := findImages(ctx, network.Images())
	if kernelSCTP && !r.guest && !probe.KernelSCTP() {
		err = errors.Join(err, ErrNoSCTP)
	}
	return found, err
}

// unpacked returns the network with each image's folder in place of its name.
func unpacked(ctx context.Context, network blueprint.Network) (blueprint.Network, error) {
	docker := engine.Current()
	images, err := docker.Images(ctx, network.Images())
	network.Nodes = slices.Clone(network.Nodes)
	for i, n := range network.Nodes {
		if err == nil && n.Image != "" {
			network.Nodes[i].Image, err = docker.Unpack(ctx, images[n.Image], roottree.Images())
		}
	}
	return network, err
}

func (r local) start(ctx context.Context, l Lab) (*Instance, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	network, err := unpacked(ctx, l.Network)
	if err != nil {
		return nil, err
	}
	dirs := agent.Dirs{Tree: roottree.Tree().Path(), Lab: l.Files, Results: l.Results, Binary: self}
	if network.Images() != nil {
		dirs.Images = roottree.Images()
	}
	holder := netnsCommand(dirs)
	if r.guest {
		if holder, err = guestCommand(dirs); err != nil {
			return nil, err
		}
	} else if network.Uplink != nil {
		outside, err := os.Open("/proc/self/ns/net")
		if err != nil {
			return nil, err
		}
		defer outside.Close()
		holder.Args[2], holder.ExtraFiles = "--netns-with-uplink", []*os.File{outside}
	}
	conn, err := launch(holder, l.Log)
	if errors.Is(err, syscall.EPERM) {
		return nil, fmt.Errorf("this process may not make namespaces (%w): in a container, run it privileged", err)
	} else if err != nil {
		return nil, err
	}
	return &Instance{PID: holder.Process.Pid, conn: conn, network: network, end: func() {
		_ = holder.Process.Kill() // it may have ended by itself
		_ = holder.Wait()
	}}, nil
}

func netnsCommand(d agent.Dirs) *exec.Cmd {
	cmd := exec.Command(d.Binary, "agent", "--netns", d.Tree, d.Lab, d.Results, d.Binary, d.Images)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC,
	}
	if os.Geteuid() != 0 {
		host.InUserNamespace(cmd.SysProcAttr)
	}
	return cmd
}

// launch starts the process that holds a lab, and that speaks for the agent on descriptor 3.
func launch(holder *exec.Cmd, logPath string) (net.Conn, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "agent"), os.NewFile(uintptr(pair[1]), "owner")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	holder.Stdout, holder.Stderr, holder.ExtraFiles = log, log, append([]*os.File{theirs}, holder.ExtraFiles...)
	holder.SysProcAttr.Setsid = true // Ctrl-C is for the owner, which ends the lab in order
	if err := holder.Start(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
