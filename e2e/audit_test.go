package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pq5g/internal/testenv"
)

// audited is a user whose labs have a cgroup and a temporary folder to themselves, in which whatever they leave shows.
type audited struct {
	*user
	cgroup *os.File
	temp   string
}

func newAudited(t *testing.T) audited {
	t.Helper()
	testenv.Full(t)
	u := audited{user: newUser(t), temp: t.TempDir()}
	u.env = append(u.env, "TMPDIR="+u.temp)
	mount := regexp.MustCompile(`(?m)^cgroup2? (\S+) cgroup2 `).FindStringSubmatch(procText("self/mounts"))
	own := regexp.MustCompile(`(?m)^0::(.*)$`).FindStringSubmatch(procText("self/cgroup"))
	if mount == nil || own == nil {
		testenv.Missing(t, "a mounted cgroup of version 2")
	}
	dir := filepath.Join(mount[1], own[1], "pq5g-test-"+rand.Text()[:8])
	check(t, os.Mkdir(dir, 0o755))
	var err error
	u.cgroup, err = os.Open(dir)
	t.Cleanup(func() {
		_ = u.command("down", "--all").Run() // for a test that ended early; newUser's own reports a failure
		check(t, u.cgroup.Close(), testenv.RemoveCgroups(dir))
	})
	check(t, err)
	return u
}

// in returns the same user, for a subtest.
func (u audited) in(t *testing.T) audited {
	same := *u.user
	same.t, u.user = t, &same
	return u
}

// audit prepares a command that is to leave nothing.
func (u audited) audit(args ...string) *exec.Cmd {
	cmd := u.command(args...)
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(u.cgroup.Fd())
	return cmd
}

func (u audited) awaitNoProcess() {
	u.t.Helper()
	eventually(u.t, "the last process to end", func() bool {
		events, _ := os.ReadFile(filepath.Join(u.cgroup.Name(), "cgroup.events"))
		return strings.Contains(string(events), "populated 0")
	})
}

// leftNothing looks for processes, and so namespaces and mounts, and for state, cgroups and temporary files.
func (u audited) leftNothing() {
	u.t.Helper()
	u.awaitNoProcess()
	u.hasNoLabs()
	for _, pattern := range []string{filepath.Join(u.cgroup.Name(), "*", "cgroup.procs"), filepath.Join(u.temp, "*")} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			u.t.Errorf("left behind: %v", left)
		}
	}
}

// keptItsResults wants the latest result directory to be sealed, to have no half-written file, and to give its report again.
func (u *user) keptItsResults() {
	u.t.Helper()
	r := u.latest()
	u.pq5g(0, "verify", r.dir)
	if parts := regexp.MustCompile(`(?m)\S+\.part$|pcap/parts.*`).FindAllString(r.text("SHA256SUMS"), -1); parts != nil {
		u.t.Errorf("left behind: %v", parts)
	}
	report := r.text("report.html")
	if u.pq5g(0, "report", r.dir); r.text("report.html") != report {
		u.t.Error("pq5g report gives another report than the run did")
	}
}

// awaitLog returns once a log of the run under way has text.
func (u *user) awaitLog(process, text string) {
	u.t.Helper()
	eventually(u.t, text+" in the log of "+process, func() bool {
		log, _ := os.ReadFile(filepath.Join(u.latest().dir, "logs", process+".log"))
		return strings.Contains(string(log), text)
	})
}

// smallLab is a lab with every kind of node, and next to no load.
func smallLab(args ...string) []string {
	return append([]string{"run", "oran-e2", "--set=ues.count=4", "--set=e2.indications=3"}, args...)
}

// canRunAgain makes a run that must pass.
func (u audited) canRunAgain() {
	u.t.Helper()
	start(u.t, u.audit(smallLab(u.experiment("kind: call"))...)).exits(0)
	u.leftNothing()
}
