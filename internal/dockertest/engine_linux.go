// Package dockertest gives tests a real Docker engine.
package dockertest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/internal/plaintext"
	"pq5g/internal/testenv"
)

// The engine has no route out, and leaves the host's network, mounts and firewall alone. It sees only cgroups of
// version 2, as on today's distributions.
const script = `set -e
mount -t proc proc /proc
mount -t tmpfs run /run
[ "$2" = /sys/fs/cgroup ] || mount --bind "$2" /sys/fs/cgroup
ip link set lo up
exec dockerd --config-file "$1/daemon.json" --data-root "$1/data" --host "$DOCKER_HOST" --group 61234 \
	--exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$3"`

// Use makes docker and docker-compose work until the test ends: on the engine that is running, or else on a private one.
func Use(t testing.TB) {
	t.Helper()
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:"+filepath.Join(testenv.Repository(t), "bin/tools/bin"))
	t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true") // it is an image to pull
	if exec.Command("docker", "compose", "version").Run() != nil && exec.Command("docker-compose", "version").Run() != nil {
		testenv.Missing(t, "Docker Compose: run make test-tools")
	}
	if exec.Command("docker", "version").Run() == nil {
		return
	}
	testenv.Root(t)
	if _, err := exec.LookPath("dockerd"); err != nil {
		testenv.Missing(t, "Docker: install Debian's docker.io")
	}
	// The name is short, for a socket, and always the same, since testcontainers reads it once.
	name := fmt.Sprint("pq5g-docker-", os.Getpid())
	dir := filepath.Join(os.TempDir(), name)
	t.Setenv("DOCKER_HOST", "unix://"+dir+"/socket")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/daemon.json", []byte("{}"), 0o644)); err != nil {
		t.Fatal(err)
	}
	cgroups := unifiedCgroups()
	t.Cleanup(func() {
		if err := errors.Join(os.RemoveAll(dir), testenv.RemoveCgroups(filepath.Join(cgroups, name))); err != nil {
			t.Error(err)
		}
	})
	start(t, dir+"/log", exec.Command("sh", "-c", script, "dockerd", dir, cgroups, name))
}

func unifiedCgroups() string {
	var info unix.Statfs_t
	if unix.Statfs("/sys/fs/cgroup", &info) == nil && info.Type == unix.CGROUP2_SUPER_MAGIC {
		return "/sys/fs/cgroup"
	}
	return "/sys/fs/cgroup/unified"
}

func start(t testing.TB, logPath string, daemon *exec.Cmd) {
	t.Helper()
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	daemon.Stdout, daemon.Stderr = log, log
	daemon.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = daemon.Wait(); close(ended) }()
	t.Cleanup(func() { _ = daemon.Process.Kill(); <-ended }) // which ends its containers, and their mounts
	for late := time.After(time.Minute); exec.Command("docker", "version").Run() != nil; {
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-late:
		}
		t.Fatalf("dockerd did not start:\n%s", plaintext.Tail(logPath, 12))
	}
}
