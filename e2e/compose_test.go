package e2e

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/wait"

	"pq5g/internal/dockertest"
	"pq5g/internal/testenv"
)

const fewUEs = "--set=ues.count=10"

// TestCompose has subtests, so that they share an engine and its image.
func TestCompose(t *testing.T) {
	dockertest.Use(t)
	t.Setenv("COMPOSE_PROJECT_NAME", "") // for the exported files; the runtime must not heed it
	newUser(t).pq5g(0, "setup")
	newUserWithoutRoot(t).pq5g(0, "setup", "--runtime=compose")
	t.Run("GivesTheResultsOfNetns", func(t *testing.T) { likeNetns(t, newUser(t), "compose", "qore-ipsec", fewUEs) })
	t.Run("TwoLabsCoexistAndLeaveNothing", twoComposeLabs)
	t.Run("ExportStandsAlone", composeExportStandsAlone)
	t.Run("ImageServesByItself", imageServesByItself)
	t.Run("RunsARealCoresImages", aRealCoresImages)
	t.Run("OtherExperiments", func(t *testing.T) {
		testenv.Full(t)
		likeNetns(t, newUser(t), "compose", "free5gc", fewUEs)
		likeNetns(t, newUser(t), "compose", "oran-e2", fewUEs, "--set=links.n3.preset=backhaul-fibre", "--set=gateway.enabled=true", "--set=gateway.service_nat=true")
		u := newUser(t)
		likeNetns(t, u, "compose", "pq-strict", u.experiment("{kind: reference, path: ue-to-ue, count: 5}", "{kind: plant, failures: [http1, ike-classical]}",
			"{kind: call, count: 3, procedures: [register, session, await-restart, traffic]}"))
	})
}

// likeNetns runs the same on both runtimes. It wants the same facts, and the same files.
func likeNetns(t *testing.T, u *user, runtime string, args ...string) {
	t.Helper()
	u.pq5g(0, append([]string{"run"}, args...)...)
	netns := u.latest()
	u.pq5g(0, append([]string{"run", "--runtime", runtime}, args...)...)
	other := u.latest()
	u.pq5g(0, "verify", other.dir)
	if m := parse[struct {
		Runtime string
		Images  map[string]string
	}](t, other.text("manifest.json")); m.Runtime != runtime || len(m.Images) != 1 {
		t.Errorf("the manifest has %+v", m)
	}
	found := parse[struct {
		Facts   int
		Changes []struct{ ID, Old, New string }
	}](t, u.pq5g(0, "compare", netns.dir, other.dir, "--format=json").stdout.String())
	if found.Facts < 10 || len(found.Changes) > 0 {
		t.Errorf("compare: %+v", found)
	}
	want := filesOf(netns)
	if strings.Contains(other.text("manifest.json"), "the containers have no cgroups of version 2") { // on an engine that was running
		want = slices.DeleteFunc(want, func(name string) bool { return name == "raw/wire/tcp.jsonl" })
	} else {
		contains(t, other.text("raw/wire/tcp.jsonl"), "10.5.0.10:8000")
	}
	if diff := gocmp.Diff(want, filesOf(other)); diff != "" {
		t.Errorf("the files differ from those of netns:\n%s", diff)
	}
}

func filesOf(r result) (names []string) {
	r.t.Helper()
	check(r.t, fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// project is what an engine has of one Compose project.
type project struct {
	t      *testing.T
	engine *testcontainers.DockerClient
	filter client.Filters
}

func projectOf(t *testing.T, name string) project {
	t.Helper()
	engine, err := testcontainers.NewDockerClientWithOpts(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	return project{t, engine, client.Filters{}.Add("label", "com.docker.compose.project="+name)}
}

func (p project) containers(stoppedToo bool) []container.Summary {
	p.t.Helper()
	list, err := p.engine.ContainerList(p.t.Context(), client.ContainerListOptions{All: stoppedToo, Filters: p.filter})
	check(p.t, err)
	return list.Items
}

func (p project) isGone() {
	p.t.Helper()
	networks, networksErr := p.engine.NetworkList(p.t.Context(), client.NetworkListOptions{Filters: p.filter})
	volumes, volumesErr := p.engine.VolumeList(p.t.Context(), client.VolumeListOptions{Filters: p.filter})
	if check(p.t, networksErr, volumesErr); len(p.containers(true))+len(networks.Items)+len(volumes.Items) > 0 {
		p.t.Errorf("left behind: %v %v %v", p.containers(true), networks.Items, volumes.Items)
	}
}

type containerLab struct {
	Owner      int `json:"owner_pid"`
	Containers struct{ Project, Namespace string }
}

func labOf(j *job) containerLab {
	return parse[struct{ Labs []containerLab }](j.t, j.stdout.String()).Labs[0]
}

// newUserWithoutRoot has only what the group docker gives. It runs a copy of pq5g, since the clone may be closed to it.
func newUserWithoutRoot(t *testing.T) *user {
	t.Helper()
	u := newUser(t)
	socket, err := os.Stat(testcontainers.MustExtractDockerSocket(t.Context()))
	if path, ok := strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://"); ok {
		socket, err = os.Stat(path)
	}
	check(t, err)
	u.as = &syscall.Credential{Uid: 61234, Gid: socket.Sys().(*syscall.Stat_t).Gid}
	binary, err := os.ReadFile(u.binary)
	u.dir, u.binary = u.state, filepath.Join(u.state, "pq5g")
	u.env = append(u.env, "HOME="+u.state, "XDG_CACHE_HOME=", "PQ5G_ROOTLESS=1", "PQ5G_STATE=", "DOCKER_CONFIG=", "PATH="+os.Getenv("PATH")+":"+u.state)
	check(t, err, os.WriteFile(u.binary, binary, 0o755), os.Chown(u.state, int(u.as.Uid), -1))
	if compose, err := exec.LookPath("docker-compose"); err == nil {
		check(t, exec.Command("cp", compose, u.state).Run())
	}
	return u
}

func twoComposeLabs(t *testing.T) {
	first, second := newUser(t), newUserWithoutRoot(t)
	first.env = append(first.env, "COMPOSE_PROJECT_NAME=mine", "COMPOSE_COMPATIBILITY=true")
	up := []string{"up", "qore-ipsec", "--runtime=compose", "--format=json", fewUEs}
	a, b := start(t, first.command(up...)), start(t, second.command(up...))
	labs := []containerLab{labOf(a.exits(0)), labOf(b.exits(0))}
	for _, u := range []*user{first, second} {
		u.pq5g(0, "exec", "gnb", "--", "pq5g", "emulate", "gnb", "--config", "/etc/pq5g/node.json")
	}

	contains(t, first.pq5g(0, "exec", "udm", "--", "grep", "CapBnd", "/proc/self/status").stdout.String(), "0000000000000000")
	if routes := first.pq5g(0, "exec", "scanner", "--", "ip", "route").stdout.String(); strings.Count(routes, "\n") != 1 || !strings.HasPrefix(routes, "10.5.0.0/24") {
		t.Errorf("the scanner has the routes\n%s", routes)
	}

	// One loses a container, and the other its owner.
	stopped, killed := projectOf(t, labs[1].Containers.Project), projectOf(t, labs[0].Containers.Project)
	_, err := stopped.engine.ContainerKill(t.Context(), labs[1].Containers.Project+"-udr-1", client.ContainerKillOptions{})
	check(t, err)
	eventually(t, "the UDR's end", func() bool { return second.process("udr").Ended == "the container udr has ended" })
	second.pq5g(0, "down")
	stopped.isGone()
	second.pq5g(0, "verify", "results/latest")
	contains(t, second.latest().text("SHA256SUMS"), "pcap/n2.pcap")

	if n := len(killed.containers(false)); n != 15 {
		t.Errorf("%d containers run", n)
	}
	check(t, syscall.Kill(labs[0].Owner, syscall.SIGKILL))
	eventually(t, "the containers' end", func() bool { return len(killed.containers(false)) == 0 })
	first.pq5g(0, "down", "--all")
	killed.isGone()
	first.latest().want("interrupted", "up=passed")
	contains(t, first.latest().text("SHA256SUMS"), "  pcap/n2.pcap")
}

func composeExportStandsAlone(t *testing.T) {
	u := newUser(t)
	compose := func(code int, args ...string) *job {
		t.Helper()
		cmd := exec.Command("docker", append([]string{"compose"}, args...)...)
		if _, err := exec.LookPath("docker-compose"); err == nil {
			cmd = exec.Command("docker-compose", args...)
		}
		cmd.Dir = u.dir
		return start(t, cmd).exits(code)
	}
	export := func(args ...string) {
		t.Helper()
		file := u.pq5g(0, append([]string{"export", "pq-strict", fewUEs, "--set=name=" + filepath.Base(u.state)}, args...)...).stdout.Bytes()
		check(t, os.WriteFile(filepath.Join(u.dir, "compose.yaml"), file, 0o644))
	}
	check(t, os.Mkdir(filepath.Join(u.dir, "results"), 0o755), os.Chown(filepath.Join(u.dir, "results"), 61234, 61234))
	export("--set=description=costs $HOME and ${PATH}")
	t.Cleanup(func() { compose(0, "down", "--volumes", "--timeout=0") })
	compose(0, "up", "--wait")
	compose(0, "exec", "-T", "gnb", "pq5g", "emulate", "gnb", "--config", "/etc/pq5g/node.json")
	compose(0, "down")
	u.latest().want("passed", "up=passed", "wire=passed")
	contains(t, u.latest().text("manifest.json"), "costs $HOME and ${PATH}")
	if info, err := os.Stat(filepath.Join(u.latest().dir, "report.html")); err != nil || info.Sys().(*syscall.Stat_t).Uid != 61234 {
		t.Errorf("the report is not its folder's owner's: %v", err)
	}

	if testenv.IsFull() { // on the volumes of the first
		export(u.experiment("{kind: call}", "{kind: command, node: udm, command: ['false']}"))
		compose(1, "up", "--exit-code-from=hub")
		u.latest().want("failed", "call=passed", "command=failed", "wire=passed")
	}
}

// imageServesByItself uses the image as the Helm chart does: without root, and with nothing of a lab.
func imageServesByItself(t *testing.T) {
	server, err := testcontainers.Run(t.Context(), "pq5g:local",
		testcontainers.WithCmd("pq5g", "emulate", "tls-server", "--group", "X25519MLKEM768", "--signature", "ML-DSA-65"),
		testcontainers.WithConfigModifier(func(c *container.Config) { c.User = "65534" }),
		testcontainers.WithHostConfigModifier(func(c *container.HostConfig) {
			c.NetworkMode, c.CapDrop, c.ReadonlyRootfs = "none", []string{"ALL"}, true
		}),
		testcontainers.WithWaitStrategy(wait.ForLog("msg=ready")))
	testcontainers.CleanupContainer(t, server)
	check(t, err)
	_, output, err := server.Exec(t.Context(), []string{"openssl", "s_client", "-brief", "127.0.0.1:4433"}, tcexec.Multiplexed())
	check(t, err)
	printed, err := io.ReadAll(output)
	check(t, err)
	contains(t, string(printed), "X25519MLKEM768", "mldsa65")
}

// BenchmarkComposeReady reports the worst time to a lab that is up, with the image built, beside that of netns.
func BenchmarkComposeReady(b *testing.B) {
	dockertest.Use(b)
	u := newUser(b)
	u.pq5g(0, "setup", "--runtime=compose")
	worst := map[string]float64{}
	for b.Loop() {
		for _, runtime := range []string{"compose", "netns"} {
			began := time.Now()
			u.pq5g(0, "up", "qore-ipsec", "--runtime", runtime)
			worst[runtime] = max(worst[runtime], time.Since(began).Seconds())
			u.pq5g(0, "down")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst["compose"], "s-compose(budget:30)")
	b.ReportMetric(worst["netns"], "s-netns")
}

// aRealCoresImages has no real core. Its one image stands in for all, with a database that says where it runs and ends.
func aRealCoresImages(t *testing.T) {
	u := newUser(t)
	const image = "pq5g-test/stand-in:1"
	args := []string{"run", "free5gc-real", "--experiment=sbi", "--set=core.images.db=" + image}
	for _, role := range []string{"nrf", "amf", "smf", "ausf", "udm", "udr", "pcf", "nssf"} {
		args = append(args, "--set=core.images."+role+"="+image)
	}
	for _, runtime := range []string{"netns", "compose"} {
		contains(t, u.pq5g(3, append(args, "--runtime", runtime)...).stderr.String(), "docker pull "+image)
	}
	if _, err := os.Stat(filepath.Join(u.dir, "results")); err == nil {
		t.Error("a lab was begun without its images")
	}

	recipe := exec.Command("docker", "build", "--force-rm", "--network=none", "--tag", image, "-")
	recipe.Stdin = strings.NewReader(`FROM pq5g:local
RUN rm /usr/local/bin/pq5g && mkdir /opt/db && printf '#!/bin/sh\necho $MARK $PWD $(ls /etc/pq5g/) $(getent hosts db) $(ip -br -4 a s nrf)\ntouch /tmp/x && exit 7\n' >/opt/db/mongod && chmod +x /opt/db/mongod
ENV MARK=theirs PATH=/opt/db:/usr/bin
WORKDIR /opt
ENTRYPOINT ["never-run"]`)
	start(t, recipe).exits(0)
	t.Cleanup(func() { check(t, exec.Command("docker", "image", "rm", image).Run()) })
	// The unpacked image goes to a cache of the test's own.
	cache := t.TempDir()
	tree, err := filepath.EvalSymlinks(filepath.Join(cmp.Or(os.Getenv("PQ5G_CACHE"), "/var/cache/pq5g"), "tree"))
	check(t, err, os.Symlink(tree, filepath.Join(cache, filepath.Base(tree))))
	u.env = append(u.env, "PQ5G_CACHE="+cache)
	for _, runtime := range []string{"netns", "compose"} {
		contains(t, u.pq5g(1, append(args, "--runtime", runtime)...).stderr.String(), "the node db crashed", "exit code 7", "theirs /opt node.json 10.9.0.2 db nrf@", "10.9.1.2/24")
		contains(t, u.latest().text("manifest.json"), `"`+image+`": "sha256:`)
	}
	if socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, syscall.IPPROTO_SCTP); err == nil {
		check(t, syscall.Close(socket))
	} else {
		contains(t, u.pq5g(3, append(args, "--experiment=default", "--runtime=compose")...).stderr.String(), "kernel SCTP", "--runtime guest")
	}
}
