// Package kubetest runs Kubernetes' own programs for tests, in namespaces that have no route out.
package kubetest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"pq5g/internal/kube"
	"pq5g/internal/testenv"
)

// The cluster's addresses.
const (
	NodeIP   = "10.200.0.1"
	services = "10.96.0.0/16"
	pods     = "10.244.0.0/16"
)

const startTimeout = 5 * time.Minute

//go:embed cluster.sh
var script string

// Cluster is a running cluster.
type Cluster struct {
	// Kubeconfig is the administrator's. It works on the host, through a relay on loopback, and in the cluster's network.
	Kubeconfig string
	Client     *kube.Client

	dir     string
	tools   tools
	init    *exec.Cmd
	stdin   io.WriteCloser
	exited  chan struct{}
	network netns.NsHandle
	relay   net.Listener
	relays  sync.WaitGroup
	cgroups []string
}

// APIServer starts etcd and kube-apiserver with RBAC, until the test ends. No controller runs.
func APIServer(t testing.TB) *Cluster { return start(t, false) }

// OneNode starts a whole cluster with one node, until the test ends. It has no DNS, and can pull no image.
func OneNode(t testing.TB) *Cluster { return start(t, true) }

func start(t testing.TB, withNode bool) *Cluster {
	t.Helper()
	testenv.Root(t)
	c, err := Launch(t.Context(), filepath.Join(testenv.Repository(t), "bin/tools/bin"), withNode)
	if errors.Is(err, exec.ErrNotFound) {
		testenv.Missing(t, fmt.Sprintf("a program (%v): run make test-tools", err))
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Launch starts a cluster that runs until Close, or until this process ends. It looks for programs in toolDir and on PATH.
func Launch(ctx context.Context, toolDir string, withNode bool) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c := &Cluster{network: netns.None()}
	var err error
	if c.tools, err = findTools(toolDir, withNode); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "pq5g-kube"); err != nil { // short, since it holds a socket
		return nil, err
	}
	if err = c.startAPIServer(ctx, withNode); err == nil && withNode {
		err = c.startNode(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.lastLogs()), c.Close())
	}
	return c, nil
}

func (c *Cluster) startAPIServer(ctx context.Context, withNode bool) (err error) {
	if c.relay, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	if err := c.writeConfiguration(); err != nil {
		return err
	}
	if c.Client, err = kube.Connect(kube.Options{Kubeconfig: c.Kubeconfig}); err != nil {
		return err
	}
	if withNode {
		if c.cgroups, err = makeCgroups(filepath.Base(c.dir)); err != nil {
			return err
		}
	}
	if err := c.startInit(withNode); err != nil {
		return err
	}
	c.relays.Go(c.serveRelay)
	return c.await(ctx, "the API server", func() error {
		if _, err := c.Client.Services("default").Get(ctx, "kubernetes"); err != nil {
			return err
		}
		return run(c.Command(ctx, "kubectl", "get", "--raw", "/readyz"))
	})
}

func (c *Cluster) startInit(withNode bool) error {
	log, err := os.Create(filepath.Join(c.dir, "logs/init.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	const enter = `for cgroup; do echo $$ >"$cgroup/cgroup.procs"; done; exec unshare --cgroup bash cluster.sh`
	cmd := exec.Command("bash", append([]string{"-ec", enter, "init"}, c.cgroups...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, log, log
	cmd.Env = []string{
		"PATH=" + c.tools.path, "NODE_IP=" + NodeIP, "SERVICES=" + services, "PODS=" + pods,
		"PORT=" + strconv.Itoa(c.relay.Addr().(*net.TCPAddr).Port), "WITH_NODE=",
	}
	if withNode {
		cmd.Env = append(cmd.Env, "WITH_NODE=1")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Setsid:     true,
	}
	if c.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.init, c.exited = cmd, make(chan struct{})
	c.network, err = netns.GetFromPid(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait()
		close(c.exited)
	}()
	return err
}

// await polls until a condition holds.
func (c *Cluster) await(ctx context.Context, what string, condition func() error) error {
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-c.exited:
			return fmt.Errorf("the cluster ended while waiting for %s", what)
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(300 * time.Millisecond):
		}
	}
}

// Close ends every process of the cluster, and removes its files and cgroups.
func (c *Cluster) Close() error {
	if c.init != nil {
		_ = c.stdin.Close()
		_ = c.init.Process.Kill()
		<-c.exited
	}
	if c.relay != nil {
		_ = c.relay.Close()
	}
	c.relays.Wait()
	if c.network.IsOpen() {
		_ = c.network.Close()
	}
	return errors.Join(testenv.RemoveCgroups(c.cgroups...), os.RemoveAll(c.dir))
}

func (c *Cluster) lastLogs() string {
	var text strings.Builder
	paths, _ := filepath.Glob(filepath.Join(c.dir, "logs/*.log"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		fmt.Fprintf(&text, "--- %s\n%s\n", filepath.Base(path), data[max(0, len(data)-1500):])
	}
	return text.String()
}

// run runs a command, and puts its output in the error.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
