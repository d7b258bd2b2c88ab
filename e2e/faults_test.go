package e2e

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// stalled starts a run that makes a call, and then stays in a step named "stall".
func (u *user) stalled() *job {
	u.t.Helper()
	cmd := u.command("run", "qore-ipsec", "--set=ues.count=5",
		u.experiment("kind: call", "{kind: command, name: stall, node: dn, command: [sleep, 600]}", "kind: validate"))
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET // a host of its own, where any change is the lab's
	j := start(u.t, cmd)
	j.await("stall: ")
	return j
}

func (u *user) hasNoLabs() {
	u.t.Helper()
	if left, _ := filepath.Glob(filepath.Join(u.state, "[^.]*")); len(left) > 0 || len(u.status().Labs) > 0 {
		u.t.Errorf("left behind: %v", left)
	}
}

func TestEachWayOfEnding(t *testing.T) {
	for name, c := range map[string]struct {
		end            func(*user, *job)
		code           int
		status, reason string
	}{
		"Ctrl-C": {
			func(u *user, j *job) { check(u.t, syscall.Kill(-j.cmd.Process.Pid, syscall.SIGINT)) },
			3, "interrupted", "interrupted during the step stall",
		},
		"down --all": {func(u *user, _ *job) { u.pq5g(0, "down", "--all") }, 3, "interrupted", "interrupted during"},
		"a function crashes": {
			func(u *user, j *job) { check(u.t, syscall.Kill(descendant(u.t, j, "emulate\x00udm"), syscall.SIGKILL)) },
			1, "failed", "the node udm crashed: udm: ended by signal 9",
		},
		"a daemon crashes": {
			func(u *user, j *job) { check(u.t, syscall.Kill(descendant(u.t, j, "charon"), syscall.SIGKILL)) },
			1, "failed", "-charon: ended by signal 9",
		},
		"the agent crashes": {
			func(u *user, j *job) { check(u.t, syscall.Kill(descendant(u.t, j, "\x00agent\x00"), syscall.SIGKILL)) },
			1, "failed", "the lab is gone",
		},
		"SIGKILL": {func(u *user, j *job) { check(u.t, j.cmd.Process.Kill()) }, -1, "interrupted", "it was killed"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			j := u.stalled()
			held, cgroupIsGone := holdingsOf(t, j), u.cgroupOf()
			u.showsNothingOnItsHost(j)
			c.end(u, j)
			j.exits(c.code)
			held.awaitRelease(t)
			if c.code < 0 {
				if labs := u.status().Labs; len(labs) != 1 || labs[0].State != "killed" {
					t.Errorf("the status is %+v", labs)
				}
				u.pq5g(0, "down", "--all")
			}
			u.hasNoLabs()
			cgroupIsGone()
			r := u.latest()
			contains(t, r.want(c.status, "call=passed", "validate=not-run").Reason, c.reason)
			contains(t, r.text("report.html"), "5 of 5 UEs registered")
			r.finds("", "n3.pcap", "gtp", "gtp.message", map[string]int{"0xff": 30})
			r.whole()
		})
	}
}

func TestAnInterruptedCallKeepsWhatItMeasured(t *testing.T) {
	u := newUser(t)
	j := start(t, u.command("run", "qore-ipsec", "--set=ues.count=10000", "--set=ues.packets=100"))
	j.await("call: ")
	u.awaitLog("call.gnb", "registered")
	check(t, j.cmd.Process.Signal(syscall.SIGINT))
	j.exits(3)
	u.latest().want("interrupted", "tunnels=passed", "call=interrupted")
	contains(t, u.latest().text("csv/leg-samples.csv"), ",registration,")
}

func TestAStepThatHangs(t *testing.T) {
	u := newUser(t)
	out := u.pq5g(1, "run", "free5gc", u.experiment("{kind: command, node: dn, command: [sleep, 600], timeout_seconds: 1}", "kind: validate"))
	contains(t, out.stderr.String(), "did not end within its timeout of 1 s")
	u.latest().want("failed", "command=failed", "validate=passed")
}

func TestAFullDisk(t *testing.T) {
	u := newUser(t)
	// The small disk is mounted in a namespace that ends with the script.
	const script = `set -e; mkdir small; mount -t tmpfs -o size=1500k small small; cd small
		"$0" run qore-ipsec || echo "exit $?"
		mount -o remount,size=100m .; "$0" down --all; "$0" verify results/latest; cp -a results ..`
	cmd := u.command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", script, u.binary}
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	out := start(t, cmd).exits(0)
	contains(t, out.stdout.String(), "exit 3", "qore-ipsec is down: failed", "match their checksums")
	contains(t, out.stderr.String(), "is full", "make some, and then run pq5g down --all")
	contains(t, u.latest().want("failed", "tunnels=passed").Reason, "is full")
	u.hasNoLabs()
}

func TestPipedFilesAndOddOutput(t *testing.T) {
	u := newUser(t)
	cmd := u.command("run", "/dev/stdin", u.experiment("{kind: command, node: dn, command: [sh, -c, 'ln -s /etc/hosts /results/link; mkfifo /results/pipe']}"))
	cmd.Stdin = strings.NewReader("schema: pq5g.topology/v1\ncore: {profile: free5gc}\n")
	start(t, cmd).exits(0)
	u.pq5g(0, "verify", "results/latest")
}

func TestTwoRunsAtOnce(t *testing.T) {
	u := newUser(t)
	first, second := start(t, u.command("run", "qore-ipsec", "--format=json")), start(t, u.command("run", "qore-ipsec", "--format=json"))
	directories := map[string]bool{}
	for _, j := range []*job{first, second} {
		r := result{t, parse[struct{ Directory string }](t, j.exits(0).stdout.String()).Directory}
		r.want("passed")
		r.finds("", "n3.pcap", "gtp", "gtp.message", map[string]int{"0xff": 600})
		directories[r.dir] = true
	}
	if len(directories) != 2 {
		t.Errorf("they wrote to %v", directories)
	}
	u.hasNoLabs()
}

func TestResultsBelongToWhoeverTypedSudo(t *testing.T) {
	const uid, gid = 4242, 4343
	u, root := newUser(t), newUser(t)
	root.env = u.env
	u.env = append(u.env[:len(u.env):len(u.env)], "SUDO_UID="+strconv.Itoa(uid), "SUDO_GID="+strconv.Itoa(gid))
	u.pq5g(0, "up", "free5gc")
	root.pq5g(0, "down", "--all")
	if len(u.status().Labs) != 1 {
		t.Fatal("another user's down --all ended the lab")
	}
	u.pq5g(0, "down")
	result{t, filepath.Join(u.dir, "results")}.eachFile(func(name string, info fs.FileInfo) {
		if owner, ok := info.Sys().(*syscall.Stat_t); !ok || owner.Uid != uid || owner.Gid != gid {
			t.Errorf("%s has another owner", name)
		}
	})
}

func TestALabByHand(t *testing.T) {
	u := newUser(t)
	contains(t, u.pq5g(3, "exec", "gnb", "--", "true").stderr.String(), "no lab is up")
	hints := u.pq5g(0, "up", "qore-ipsec", "--set=ues.count=3").stdout.String()
	var output strings.Builder
	for line := range strings.Lines(hints) {
		if args, ok := strings.CutPrefix(line, "  pq5g exec "); ok {
			output.Write(u.pq5g(0, strings.Fields("exec "+args)...).stdout.Bytes())
		}
	}
	contains(t, output.String(), "X25519 + ML-KEM-768", "registration", "full-pq")
	contains(t, u.pq5g(0, "logs", "amf").stdout.String(), "imsi-001010000000003")

	cat := u.command("exec", "dn", "--", "sh", "-c", "cat; hostname; sleep 600 & exit 7")
	cat.Stdin = strings.NewReader("hello ")
	if out := start(t, cat).exits(7).stdout.String(); out != "hello dn\n" {
		t.Errorf("got %q", out)
	}
	deaf := u.command("exec", "dn", "--", "sh", "-c", "echo started >&2; exec sleep 600")
	deaf.Stdin = bytes.NewReader(make([]byte, 4<<20))
	waiting := start(t, deaf)
	waiting.await("started")
	check(t, deaf.Process.Signal(syscall.SIGINT))
	waiting.exits(128 + int(syscall.SIGINT))

	contains(t, u.pq5g(2, "exec", "upf", "--", "ip", "route", "get", "192.0.2.1").stderr.String(), "unreachable")
	contains(t, u.pq5g(1, "exec", "upf", "--", "touch", "/etc/file").stderr.String(), "Read-only")
	contains(t, u.pq5g(2, "exec", "gbn", "--", "true").stderr.String(), `unknown node "gbn"`)
	contains(t, u.pq5g(3, "exec", "gnb", "--", "absent").stderr.String(), `no program "absent"`)

	u.pq5g(0, "exec", "pcf", "--", "kill", "-KILL", strconv.Itoa(u.process("pcf").PID))
	eventually(t, "the status to show the crash", func() bool { return u.process("pcf").Ended != "" })

	u.pq5g(0, "up", "qore-ipsec")
	contains(t, u.pq5g(2, "down").stderr.String(), "qore-ipsec, qore-ipsec-2")
	u.pq5g(0, "down", "--lab", "qore-ipsec-2")
	u.pq5g(0, "down")
	u.hasNoLabs()
}
