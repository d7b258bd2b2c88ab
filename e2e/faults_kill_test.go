package e2e

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// gated is a job whose progress goes to a pipe with room for one line. So while the line that announces a phase is
// unread, the job is in that phase or at its end, however slow the test is.
type gated struct {
	*job
	pipe *os.File
}

func startGated(t testing.TB, cmd *exec.Cmd) gated {
	t.Helper()
	var ends [2]int
	check(t, unix.Pipe2(ends[:], unix.O_DIRECT|unix.O_CLOEXEC))
	_, err := unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, os.Getpagesize())
	g, theirs := gated{&job{t: t, cmd: cmd}, os.NewFile(uintptr(ends[0]), "progress")}, os.NewFile(uintptr(ends[1]), "stderr")
	t.Cleanup(func() { _ = g.pipe.Close() })
	cmd.Stdout, cmd.Stderr = &g.stdout, theirs
	check(t, err, cmd.Start(), theirs.Close())
	g.progress = bufio.NewReaderSize(io.TeeReader(g.pipe, &g.stderr), os.Getpagesize())
	return g
}

// reach reads the progress up to the line that has text, and leaves that unread.
func (g gated) reach(text string) {
	g.t.Helper()
	var copied [2]int
	check(g.t, unix.Pipe2(copied[:], unix.O_CLOEXEC))
	defer unix.Close(copied[0])
	defer unix.Close(copied[1])
	for line := make([]byte, os.Getpagesize()); ; {
		n, err := unix.Tee(int(g.pipe.Fd()), copied[1], len(line), 0)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if check(g.t, err); n == 0 {
			g.t.Fatalf("it ended without printing %q:\n%s", text, &g.stderr)
		}
		_, err = unix.Read(copied[0], line)
		if check(g.t, err); strings.Contains(string(line[:n]), text) {
			return
		}
		_, err = io.CopyN(&g.stderr, g.pipe, n)
		check(g.t, err)
	}
}

// awaitGate returns once the phase that was reached is over, and the job waits to announce the next.
func (g gated) awaitGate() {
	g.t.Helper()
	writing := regexp.MustCompile(fmt.Sprintf(`(?m)^%d 0x2 `, unix.SYS_WRITE))
	eventually(g.t, "the end of a phase", func() bool { return writing.MatchString(procText("%d/task/*/syscall", g.cmd.Process.Pid)) })
}

// find waits for the job's own process whose arguments, joined by spaces, match.
func (j *job) find(pattern string) (pid int) {
	j.t.Helper()
	wanted := regexp.MustCompile(pattern)
	eventually(j.t, "a process like "+pattern, func() bool {
		all := family(j.cmd.Process.Pid)[1:]
		i := slices.IndexFunc(all, func(pid int) bool {
			return wanted.MatchString(strings.ReplaceAll(procText("%d/cmdline", pid), "\x00", " "))
		})
		if i >= 0 {
			pid = all[i]
		}
		return i >= 0
	})
	return pid
}

// kill returns once the process is gone.
func kill(t testing.TB, pid int) {
	t.Helper()
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "a killed process to end", func() bool { return procText("%d/cmdline", pid) == "" })
}

// freeze stops a process, so that whoever needs it waits.
func freeze(t testing.TB, pid int) {
	t.Helper()
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	eventually(t, "a process to stop", func() bool { return strings.Contains(procText("%d/status", pid), "(stopped)") })
}

// awaitDismissal returns once a frozen process has been sent SIGTERM.
func awaitDismissal(t testing.TB, pid int) {
	t.Helper()
	eventually(t, "SIGTERM", func() bool {
		_, rest, _ := strings.Cut(procText("%d/status", pid), "ShdPnd:\t")
		pending, _ := strconv.ParseUint(rest[:min(16, len(rest))], 16, 64)
		return pending&(1<<(syscall.SIGTERM-1)) != 0
	})
}

// victim is a process of a lab, and what the run must say of its end.
type victim struct{ pattern, blame string }

func function(role string) victim {
	return victim{"emulate " + role, fmt.Sprintf("the node %s crashed: %[1]s: ended by signal 9", role)}
}

func everyStep(u *user) string {
	return u.experiment("kind: tunnels", "kind: call", "{kind: bench, count: 2}", "kind: validate")
}

// phasesOfEveryStep has those of a run that come before its report.
func phasesOfEveryStep() []string {
	return []string{"up", "tunnels", "call", "bench", "validate", "tunnels-end", "functions", "wire"}
}

// startIn returns a run of everyStep that is in a phase. In the two that only collect, it waits for holdUp, a frozen process.
func (u audited) startIn(phase, holdUp string) (g gated, frozen int) {
	u.t.Helper()
	g = startGated(u.t, u.audit(smallLab(everyStep(u.user))...))
	if phase != "functions" && phase != "wire" {
		if g.reach("  " + phase); phase == "up" {
			g.find("pq5g watch") // the first of its processes
		}
		return g, 0
	}
	g.reach("  tunnels-end")
	frozen = g.find(holdUp)
	freeze(u.t, frozen)
	g.reach("  " + phase)
	awaitDismissal(u.t, frozen)
	return g, frozen
}

// survived checks all that is promised after any fault: a status with its cause, the steps before phase, and no leftovers.
func (u audited) survived(held holdings, phase, status, cause string) {
	u.t.Helper()
	var before []string
	for _, p := range phasesOfEveryStep() {
		if p == phase {
			break
		}
		before = append(before, p+"=passed")
	}
	contains(u.t, u.latest().want(status, before...).Reason, cause)
	held.awaitRelease(u.t)
	u.leftNothing()
	u.keptItsResults()
}

// Each run is also the next run after the fault before it, and must pass its steps up to its own.
func TestKillingEachKindOfNodeInEachPhase(t *testing.T) {
	const someFunction, someProbe = "emulate pcf", "watch .*sbi.json"
	for kind, victims := range map[string][]victim{ // which take the phases in turn
		"function":   {function("nrf"), function("ausf"), function("amf"), function("udm"), function("udr"), function("nssf"), function("smf")},
		"other node": {function("upf"), function("dn"), function("ric"), function("pcf"), function("upf"), function("dn"), function("ric")},
		"charon":     {{"^charon", "-charon: ended by signal 9"}},
		"capture": {
			{"capture .*transit.pcap", "the node transit crashed: transit-capture: ended by signal 9"},
			{"capture .*parts/upf", "the node upf crashed: upf-capture: ended by signal 9"},
		},
		"watch": {
			{someProbe, "the node switch crashed: switch-watch: ended by signal 9"},
			{"watch .*transit.json", "the node transit crashed: transit-watch: ended by signal 9"},
		},
		"agent": {{"agent --netns", "the lab is gone: its runtime ended"}},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			u := newAudited(t)
			for i, phase := range phasesOfEveryStep() {
				v := victims[i%len(victims)]
				serves, observes := strings.HasPrefix(v.pattern, "emulate"), kind == "capture" || kind == "watch"
				holdUp := map[string]string{"functions": someFunction, "wire": someProbe}[phase]
				if phase == "wire" && serves {
					continue // it has ended
				} else if phase == "functions" && serves || phase == "wire" && observes {
					holdUp = v.pattern // and so dies before it has said what it saw
				}
				t.Run(phase, func(t *testing.T) {
					u := u.in(t)
					g, frozen := u.startIn(phase, holdUp)
					pid := g.find(v.pattern)
					held := heldSoFar(g.job)
					if kill(t, pid); frozen != 0 {
						_ = syscall.Kill(frozen, syscall.SIGCONT) // unless it has gone with the victim
					}
					contains(t, g.exits(1).stderr.String(), v.blame)
					u.survived(held, phase, "failed", v.blame)
				})
			}
			u.canRunAgain()
		})
	}
}

func TestKillingTheCommandOfEachStep(t *testing.T) {
	u := newAudited(t)
	for _, c := range []struct{ before, phase, needs, command, blame string }{
		{"up", "tunnels", "^charon", "pq5g tunnels --format", `tunnels\.\w+: ended by signal 9`},
		{"tunnels", "call", "emulate amf", "emulate gnb", `call\.gnb: ended by signal 9`},
		{"call", "bench", "emulate udm", "pq5g bench", `bench\.scanner: ended by signal 9`},
		{"bench", "validate", "emulate udm", "pq5g validate", `validate\.scanner: ended by signal 9`},
	} {
		t.Run(c.phase, func(t *testing.T) {
			u := u.in(t)
			g, _ := u.startIn(c.before, "")
			g.awaitGate()
			needed := g.find(c.needs)
			freeze(t, needed)
			g.reach("  " + c.phase)
			pid := g.find(c.command)
			if c.phase == "tunnels" { // each daemon has its own, of which only the frozen one's stays
				eventually(t, "the command that waits", func() bool {
					pid = g.find(c.command)
					ours, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
					theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", needed))
					return ours == theirs
				})
			}
			held := heldSoFar(g.job)
			kill(t, pid)
			check(t, syscall.Kill(needed, syscall.SIGCONT))
			out := g.exits(1).stderr.String()
			if !regexp.MustCompile(c.blame).MatchString(out) || strings.Contains(out, "carries nothing") {
				t.Errorf("want the blame on %s, and on no link:\n%s", c.blame, out)
			}
			u.survived(held, c.phase, "failed", "step "+c.phase+" failed")
			u.latest().want("failed", "tunnels-end=passed") // the run has gone on
		})
	}
	u.canRunAgain()
}

func TestEndingTheHarnessInEachPhase(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(unix.SignalName(signal), func(t *testing.T) {
			t.Parallel()
			u := newAudited(t)
			for _, phase := range phasesOfEveryStep() {
				t.Run(phase, func(t *testing.T) {
					u := u.in(t)
					g, frozen := u.startIn(phase, cmp.Or(map[string]string{"functions": "emulate pcf"}[phase], "watch .*sbi.json"))
					held := heldSoFar(g.job)
					if check(t, syscall.Kill(-g.cmd.Process.Pid, signal)); frozen != 0 {
						_ = syscall.Kill(frozen, syscall.SIGCONT) // unless it has gone with the lab
					}
					if signal == syscall.SIGINT {
						g.exits(3)
						u.survived(held, phase, "interrupted", "interrupted during the step")
						return
					}
					g.exits(-1)
					u.clearsUpAfterAKill()
					u.survived(held, phase, "interrupted", "it was killed")
				})
			}
			t.Run("report", func(t *testing.T) {
				if signal == syscall.SIGINT {
					u.in(t).interruptsItsReport()
				} else {
					u.in(t).killsItsReport()
				}
			})
			u.canRunAgain()
		})
	}
}

func (u audited) clearsUpAfterAKill() {
	u.t.Helper()
	u.awaitNoProcess()
	u.latest().want("interrupted")
	contains(u.t, u.pq5g(1, "verify", "results/latest").stderr.String(), "pq5g down --all completes it")
	u.pq5g(0, "down", "--all")
}

// Ctrl-C then comes too late to cost anything: all is measured, and the report is finished.
func (u audited) interruptsItsReport() {
	g := startGated(u.t, u.audit(smallLab(everyStep(u.user))...))
	g.reach("writing the report")
	check(u.t, g.cmd.Process.Signal(syscall.SIGINT))
	g.exits(0)
	u.survived(holdings{}, "", "passed", "")
}

// killsItsReport holds a run up half way through its report, with a named pipe in the place of the page.
func (u audited) killsItsReport() {
	g, _ := u.startIn("tunnels-end", "")
	held, name := heldSoFar(g.job), u.latest().dir+"/report.html.part"
	check(u.t, unix.Mkfifo(name, 0o644))
	page, err := os.OpenFile(name, os.O_RDWR, 0)
	check(u.t, err)
	defer page.Close()
	_, err = unix.FcntlInt(page.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	g.reach("writing the report")
	_, readErr := page.Read(make([]byte, 1))
	check(u.t, err, readErr, g.cmd.Process.Kill())
	g.exits(-1)
	check(u.t, os.Remove(name), os.WriteFile(name, []byte("<!doctype"), 0o644))
	u.clearsUpAfterAKill()
	u.survived(held, "", "interrupted", "it was killed")
}
