package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// disk is a tmpfs that only the calling test, and the processes that it starts, can see.
type disk struct {
	t   testing.TB
	dir string
}

func mountDisk(t testing.TB, dir, options string) disk {
	t.Helper()
	runtime.LockOSThread()
	home, homeErr := os.Open("/proc/thread-self/ns/mnt")
	cwd, cwdErr := os.Getwd()
	check(t, homeErr, cwdErr, unix.Unshare(unix.CLONE_NEWNS))
	t.Cleanup(func() { // the thread must go on, since its end would signal the children that other tests started from it
		check(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNS), home.Close(), unix.Chdir(cwd))
		runtime.UnlockOSThread()
	})
	check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	check(t, os.MkdirAll(dir, 0o755), unix.Mount("small", dir, "tmpfs", 0, options))
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return disk{t, dir}
}

func (d disk) enlarge() {
	d.t.Helper()
	check(d.t, unix.Mount("", d.dir, "", unix.MS_REMOUNT, "size=4g,nr_inodes=1m"))
}

// fill takes all the room that is left, and returns what gives it back.
func (d disk) fill() (free func()) {
	d.t.Helper()
	ballast, err := os.Create(filepath.Join(d.dir, ".ballast"))
	check(d.t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	check(d.t, ballast.Close())
	return func() { check(d.t, os.Remove(ballast.Name())) }
}

func (u audited) blamesTheDisk(j *job, dir string) {
	u.t.Helper()
	out := j.exits(3).stderr.String()
	if contains(u.t, out, "the disk that holds "+dir, " is full"); strings.Contains(j.stdout.String(), "\npassed in") {
		u.t.Errorf("it says that it passed:\n%s", &j.stdout)
	}
}

func TestFillingTheDiskOfTheResultsInEachPhase(t *testing.T) {
	for _, phase := range append(phasesOfEveryStep(), "writing the report") {
		t.Run(phase, func(t *testing.T) {
			t.Parallel()
			u := newAudited(t)
			d := mountDisk(t, filepath.Join(u.dir, "results"), "size=32m")
			g := startGated(t, u.audit(smallLab(everyStep(u.user))...))
			if phase == "writing the report" { // before which no gate could stop it
				g.reach("  wire")
				g.awaitGate()
			} else {
				g.reach("  " + phase)
			}
			held, free := heldSoFar(g.job), d.fill()
			u.blamesTheDisk(g.job, d.dir)
			if status := parse[summary](t, u.latest().text("summary.json")).Status; status == "passed" {
				t.Error("the summary says that it passed")
			}
			free()
			u.pq5g(0, "down", "--all")
			u.survived(held, phase, "failed", "is full")
			if phase == "call" {
				u.canRunAgain()
			}
		})
	}
}

func TestDisksThatAreTooSmall(t *testing.T) {
	for _, c := range []struct {
		holds, options string
		begins         bool // whether there is to be a result directory
	}{
		{"results", "size=4k", false},
		{"results", "size=300k", true},
		{"results", "size=32m,nr_inodes=60", true},
		{"state", "size=1m,nr_inodes=3", false},
		{"state", "size=4k", false},
		{"state", "size=64k", true},
	} {
		t.Run(fmt.Sprint(c.holds, ",", c.options), func(t *testing.T) {
			t.Parallel()
			u := newAudited(t)
			d := mountDisk(t, map[string]string{"results": filepath.Join(u.dir, "results"), "state": u.state}[c.holds], c.options)
			u.blamesTheDisk(start(t, u.audit(smallLab(everyStep(u.user))...)), d.dir)
			d.enlarge()
			u.pq5g(0, "down", "--all")
			u.leftNothing()
			if c.begins {
				contains(t, u.latest().want("failed").Reason, "is full")
				u.keptItsResults()
			} else if left, _ := filepath.Glob(filepath.Join(u.dir, "results", "*")); left != nil {
				t.Errorf("left behind: %v", left)
			}
			u.canRunAgain()
		})
	}
}

// It ends with a whole build, in the cache that all those faults have been through.
func TestBreakingTheSetUp(t *testing.T) {
	u := newAudited(t)
	cache := filepath.Join(t.TempDir(), "cache")
	u.env = append(u.env, "PQ5G_CACHE="+cache)
	holdsOnly := func(names ...string) {
		t.Helper()
		u.leftNothing()
		entries, err := os.ReadDir(cache)
		check(t, err)
		for _, e := range entries {
			if !strings.Contains(" tree.lock tree.log "+strings.Join(names, " ")+" ", " "+e.Name()+" ") {
				t.Errorf("left in the cache: %s", e.Name())
			}
		}
		if mounts := procText("thread-self/mountinfo"); strings.Contains(mounts, cache+"/") {
			t.Errorf("left mounted:\n%s", mounts)
		}
	}
	// Too small for the recipe, for its log, for apt's lists, and for the first packages.
	for _, size := range []string{"4k", "16k", "8m", "100m"} {
		mountDisk(t, cache, "size="+size)
		u.blamesTheDisk(start(t, u.audit("setup")), cache)
		holdsOnly()
	}
	mountDisk(t, cache, "size=4g")
	building := func(program string) (*job, int) {
		j := start(t, u.audit("run", "qore-ipsec"))
		return j, j.find(program)
	}

	j, _ := building("apt-get")
	check(t, syscall.Kill(-j.cmd.Process.Pid, syscall.SIGINT))
	contains(t, j.exits(3).stderr.String(), "interrupted while building the tree")
	holdsOnly()

	j, recipe := building("^sh build.sh")
	j.find("apt-get")
	kill(t, recipe)
	contains(t, j.exits(3).stderr.String(), "building the tree: ", "tree.log")
	holdsOnly()

	j, _ = building("apt-get")
	check(t, j.cmd.Process.Kill())
	j.exits(-1)
	holdsOnly("tree.work") // which the next build removes

	u.canRunAgain()
	tree, err := os.Readlink(filepath.Join(cache, "tree"))
	check(t, err)
	holdsOnly("tree", tree)
}
