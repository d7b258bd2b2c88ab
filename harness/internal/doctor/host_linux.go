package doctor

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"pq5g/bpf"
	"pq5g/emulators"
	"pq5g/harness/internal/fabric"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/roottree"
	"pq5g/internal/document"
	"pq5g/strongswan"
)

// examine cannot try every feature without root, and says so.
func examine() []document.Finding {
	return []document.Finding{
		privilege(),
		asRoot("namespaces", namespaces),
		asRoot("tun", tun),
		asRoot("sctp", backend(emulators.ResolveSCTP, "kernel", "kernel sockets", "SCTP in user space")),
		asRoot("esp", backend(strongswan.ResolveESP, strongswan.XFRM, "the kernel's XFRM", "strongSwan's kernel-libipsec")),
		asRoot("wire", backend(bpf.ResolveSource, "ebpf", "eBPF on TCX", "a packet socket")),
		asRoot("shaper", backend(fabric.ResolveShaper, fabric.Netem, "the kernel's netem", "a shaper in user space")),
		buffers(),
		cached("root tree", roottree.Tree(), missing, "pq5g setup", host.TreeBuilder()...),
		guestRuntime(),
		composeRuntime(fallback),
	}
}

func privilege() document.Finding {
	if os.Geteuid() == 0 {
		return finding("privilege", ok, "root", "")
	}
	if host.MayUseSudo() {
		return finding("privilege", unknown, "not root; a lab will ask sudo", "")
	}
	if err := host.TryUserNamespaces(); err != nil {
		lack, cure, _ := strings.Cut(err.Error(), ": have ")
		return finding("privilege", missing, "no root, and "+lack, "have "+cure+"; validate and bench need no privilege")
	} else if !roottree.Tree().Built() {
		return finding("privilege", missing, "no root, which the root tree takes to build", "have root run pq5g setup; validate and bench need no privilege")
	}
	return finding("privilege", fallback, "no root; labs run in user namespaces, without eBPF", "")
}

// buffers matters without root, since only root can give a socket more.
func buffers() document.Finding {
	const enough = 4 << 20
	text, _ := os.ReadFile("/proc/sys/net/core/rmem_max")
	if n, _ := strconv.Atoi(strings.TrimSpace(string(text))); n < enough {
		return finding("buffers", fallback, "a lab without root may lose packets in a burst, and then says so", "for a class: sysctl net.core.rmem_max=4194304")
	}
	return finding("buffers", ok, "large enough for labs without root", "")
}

func asRoot(name string, try func(name string) document.Finding) document.Finding {
	if os.Geteuid() != 0 {
		return finding(name, unknown, "only root can try this", "sudo pq5g doctor")
	}
	return try(name)
}

func namespaces(name string) document.Finding {
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if err := cmd.Run(); err != nil {
		return finding(name, missing, "cannot make them: "+err.Error(), "in a container, run it privileged")
	}
	return finding(name, ok, "PID, mount and network", "")
}

func tun(name string) document.Finding {
	f, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err != nil {
		return finding(name, missing, err.Error(), "modprobe tun; in a container, pass the device in")
	}
	defer f.Close()
	return finding(name, ok, "for the UPF, kernel-libipsec and the shaper", "")
}

func backend(resolve func(string) (string, error), preferred, describePreferred, describeOther string) func(string) document.Finding {
	return func(name string) document.Finding {
		switch chosen, err := resolve("auto"); {
		case err != nil:
			return finding(name, missing, err.Error(), "use --runtime guest")
		case chosen == preferred:
			return finding(name, ok, describePreferred, "")
		}
		return finding(name, fallback, "not in this kernel; "+describeOther+" is used", "none needed; --runtime guest has a kernel with it")
	}
}

// cached reports on a part of the cache. Its status is withoutApt if packages are missing that cannot be installed.
func cached(name string, part roottree.Part, withoutApt, command string, needs ...host.Need) document.Finding {
	if part.Built() {
		needs = slices.DeleteFunc(needs, func(n host.Need) bool { return slices.Contains(host.TreeBuilder(), n) })
	}
	packages := strings.Join(host.Missing(needs...), ", ")
	_, noApt := exec.LookPath("apt-get")
	switch {
	case packages != "" && noApt != nil:
		return finding(name, withoutApt, "needs "+packages+", and there is no apt-get", "install them with this system's package manager")
	case packages != "":
		return finding(name, setup, "the first run installs "+packages, command)
	case !part.Built():
		return finding(name, setup, "the first run builds "+part.Path(), command)
	}
	return finding(name, ok, part.Path(), "")
}

func guestRuntime() document.Finding {
	qemu, err := host.Emulator()
	if err != nil {
		return finding("guest", fallback, err.Error(), "use the netns runtime")
	}
	return cached("guest", roottree.Kernel(), fallback, "pq5g setup --runtime guest", append(host.TreeBuilder(), qemu)...)
}
