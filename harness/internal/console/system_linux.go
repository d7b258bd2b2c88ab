package console

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"pq5g/harness/internal/doctor"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/roottree"
)

// adopt keeps the terminal's Ctrl-C from a child, and has it end in order when cancelled or when the console is killed.
func adopt(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Env = append(os.Environ(), "PQ5G_ROOTLESS=1") // a job never asks sudo: it has the console's rights, and no more
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return nil
}

func whyNoLabs(f *folder) string {
	const noRoot = "the console runs without root, and "
	isRoot := os.Geteuid() == 0
	if f.readOnly != nil {
		return f.readOnly.Error()
	}
	if !isRoot {
		if !roottree.Tree().Built() {
			return noRoot + "root has not run pq5g setup"
		} else if err := host.TryUserNamespaces(); err != nil {
			return noRoot + err.Error()
		}
	}
	if _, err := registry.List(host.Caller()); err != nil {
		return "a lab keeps its state in a folder that cannot be written: " + err.Error()
	}
	if !isRoot { // the rest only root can try
		return ""
	}
	var lacks []string
	for _, finding := range doctor.Examine().Findings {
		if finding.Status == "missing" {
			lacks = append(lacks, fmt.Sprintf("%s: %s (%s)", finding.Name, finding.Detail, finding.Fix))
		}
	}
	return strings.Join(lacks, "; ")
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a process that has gone has no parent
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}
