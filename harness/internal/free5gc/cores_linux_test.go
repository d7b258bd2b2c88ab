package free5gc

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"pq5g/internal/nodeconfig"
	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

const (
	loopback = "127.0.0.1"
	// The home network's key of profile A is that of TS 33.501 C.4.3.
	homePrivate = "c53c22208b61860b06c62e5406a7b330c2b577aa5558981510d128247d38bd1d"
	homePublic  = "5a8d38864820197c3394b92613b20b91633cbd897119273bf8e4a6f4eec0a650"
)

var (
	network = nodeconfig.Network{MCC: "208", MNC: "93", TAC: "000001", SST: 1, SD: "010203", DNN: "internet"}
	// roles are in the order in which they start.
	roles = []string{"nrf", "udr", "udm", "ausf"}
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// isolate gives the calling goroutine a network of its own, with only a loopback. What it starts or dials is in there.
func isolate(t testing.TB) {
	testenv.Root(t)
	runtime.LockOSThread() // for good, so that the thread ends with the goroutine
	check(t, unix.Unshare(unix.CLONE_NEWNET))
	lo, err := netlink.LinkByName("lo")
	check(t, err)
	check(t, netlink.LinkSetUp(lo))
}

// core is an NRF, a UDR, a UDM and an AUSF, each a process.
type core struct {
	name, dir string
	settings  Settings
	pids      map[string]int
}

func newCore(t testing.TB, name string, firstPort uint16) *core {
	c := &core{name: name, dir: t.TempDir(), pids: map[string]int{}, settings: Settings{
		Network: network, Database: "mongodb://" + loopback + ":27017", Functions: map[string]Function{},
		HomeKeys: []HomeKey{{Scheme: 1, Private: homePrivate, Public: homePublic}},
	}}
	for i, role := range roles {
		c.settings.Functions[role] = Function{loopback, netip.AddrPortFrom(netip.MustParseAddr(loopback), firstPort+uint16(i)), uuid.NewString()}
	}
	return c
}

func (c *core) write(t testing.TB, name string, data []byte) {
	path := filepath.Join(c.dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600))
}

// start returns once a process has logged ready. Its log is a file.
func (c *core) start(t testing.TB, name, ready string, argv ...string) {
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	check(t, err)
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = c.dir, log, log, append(os.Environ(), "GIN_MODE=release")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	c.pids[name] = cmd.Process.Pid
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its log says why
		close(ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	})
	for patience := time.After(2 * time.Minute); ; {
		said, err := os.ReadFile(log.Name())
		if check(t, err); bytes.Contains(said, []byte(ready)) {
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ended:
		case <-patience:
		}
		t.Fatalf("%s's %s did not log %q:\n%s", c.name, name, ready, said)
	}
}

// cpu is the time that the kernel has charged to each process so far, for all its threads and in both modes.
func (c *core) cpu(t testing.TB) map[string]time.Duration {
	used := map[string]time.Duration{}
	for name, pid := range c.pids {
		var now unix.Timespec
		check(t, unix.ClockGettime(int32(^pid<<3|2), &now)) // the ID is clock_getcpuclockid's
		used[name] = time.Duration(now.Nano())
	}
	return used
}

func pq5g(t testing.TB) string {
	path := filepath.Join(testenv.Repository(t), "bin", "pq5g")
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "bin/pq5g: run make build")
	}
	return path
}

// startCore takes the roles in theirs from a folder of free5GC's programs, and emulates the others.
func startCore(t testing.TB, c *core, keys tlstest.Credentials, people []nodeconfig.Subscriber, theirs ...string) *core {
	if len(theirs) > 0 {
		c.startDatabase(t, people)
	}
	for _, role := range roles {
		if slices.Contains(theirs, role) {
			c.startTheirs(t, role, keys)
		} else {
			c.startOurs(t, role, keys, people)
		}
	}
	return c
}

// startOurs gives an emulator the posture of free5GC's functions: crypto/tls, no client certificates and no OAuth2.
func (c *core) startOurs(t testing.TB, role string, keys tlstest.Credentials, people []nodeconfig.Subscriber) {
	own := c.settings.Functions[role]
	node := nodeconfig.Node{Schema: nodeconfig.Schema, Network: network, SBI: &nodeconfig.SBI{
		InstanceID: own.InstanceID, FQDN: own.Name, Listen: own.Listen, NRF: view{Settings: c.settings}.NRF(),
		TLS: nodeconfig.TLS{Stack: "go", Groups: []string{"X25519MLKEM768", "X25519"}, Certificate: keys.Cert, Key: keys.Key, CA: keys.CA},
	}}
	switch role {
	case "udr":
		node.UDR = &nodeconfig.UDR{Subscribers: people}
	case "udm":
		node.UDM = &nodeconfig.UDM{KeyID: 1, PrivateKey: homePrivate}
	}
	text, err := json.Marshal(node)
	check(t, err)
	c.write(t, role+".json", text)
	c.start(t, role, "msg=ready", pq5g(t), "emulate", role, "--config", role+".json")
}

// programs is the folder with free5GC's nrf, ausf, udm and udr and with mongod, or empty if none is given.
func programs(t testing.TB) string {
	given := os.Getenv("PQ5G_FREE5GC")
	if given == "" {
		return ""
	}
	folder, err := filepath.Abs(given)
	check(t, err)
	return folder
}

const wantPrograms = "set PQ5G_FREE5GC to a folder with free5GC's nrf, ausf, udm and udr, and mongod"

func (c *core) startDatabase(t testing.TB, people []nodeconfig.Subscriber) {
	c.start(t, "mongod", "Waiting for connections", filepath.Join(programs(t), "mongod"), "--dbpath", t.TempDir(), "--bind_ip", loopback,
		"--nounixsocket", "--quiet", "--slowOpSampleRate", "0", "--setParameter", "diagnosticDataCollectionEnabled=false")
	text, err := json.Marshal(nodeconfig.Node{Schema: nodeconfig.Schema, Network: network, UDR: &nodeconfig.UDR{Subscribers: people}})
	check(t, err)
	c.write(t, "people.json", text)
	if said, err := exec.Command(pq5g(t), "provision", "--config", filepath.Join(c.dir, "people.json"), "--url", c.settings.Database).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
}

// startTheirs runs one of free5GC's functions with the files that a lab gives it.
func (c *core) startTheirs(t testing.TB, role string, keys tlstest.Credentials) {
	family := Upstream
	family.programs = programs(t)
	files, err := family.Files(role, c.settings)
	check(t, err)
	c.write(t, files[0].Path, []byte(files[0].Text))
	cert, key := Credentials(role)
	check(t, os.MkdirAll(filepath.Join(c.dir, filepath.Dir(cert)), 0o755), os.Symlink(keys.Cert, filepath.Join(c.dir, cert)), os.Symlink(keys.Key, filepath.Join(c.dir, key)))
	ready := Ready(role)
	if role == "udr" { // its last line is of a setting that only its own NRF sends
		ready = "Starting server"
	}
	c.start(t, role, ready, family.Argv(role, "")...)
}
