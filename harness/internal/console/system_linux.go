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
)

// adopt keeps the terminal's Ctrl-C from a child, and has it end in order when cancelled or when the console is killed.
func adopt(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return nil
}

func whyNoLabs(f *folder) string {
	if os.Geteuid() != 0 {
		return "a lab needs root, to make network namespaces, and this console runs without it; on a Linux host, start it as sudo pq5g serve"
	}
	if f.readOnly != nil {
		return f.readOnly.Error()
	}
	if _, err := registry.List(host.Caller()); err != nil {
		return "a lab keeps its state in a folder that cannot be written: " + err.Error()
	}
	var lacks []string
	for _, finding := range doctor.Examine().Findings {
		if finding.Status == "missing" {
			lacks = append(lacks, fmt.Sprintf("%s: %s (%s)", finding.Name, finding.Detail, finding.Fix))
		}
	}
	return strings.Join(lacks, "; ")
}

// labs lists those whose results are in the folder.
func (c *console) labs() []Lab {
	labs := []Lab{}
	if c.noLabs != "" {
		return labs
	}
	records, _ := registry.List(host.Caller()) // it worked at the start, and a job would report why it no longer does
	for _, r := range records {
		if id := c.folder.idOf(r.Results); id != "" {
			labs = append(labs, Lab{r.Name, string(r.State), r.Topology, id, r.Owner})
		}
	}
	return labs
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a process that has gone has no parent
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}
