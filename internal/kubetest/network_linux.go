package kubetest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/vishvananda/netns"
)

// Command prepares a program to run on the host's files and in the node's network, where pods and Services can be
// reached. It finds kubectl and helm, and has KUBECONFIG set.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	enter := []string{fmt.Sprintf("--net=/proc/%d/ns/net", c.init.Process.Pid), program}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
	home := filepath.Join(c.dir, "home")
	cmd.Env = []string{"PATH=" + c.tools.path, "KUBECONFIG=" + c.Kubeconfig, "HOME=" + home}
	if cache := os.Getenv("PQ5G_CACHE"); cache != "" {
		cmd.Env = append(cmd.Env, "PQ5G_CACHE="+cache)
	}
	return cmd
}

// Listen listens in the node's network. Without a node, every address of a pod or a Service is local there.
func (c *Cluster) Listen(address string) (net.Listener, error) {
	return inside(c.network, func() (net.Listener, error) { return net.Listen("tcp", address) })
}

// Dial connects from the node's network to an IP address and port.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inside(c.network, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

func inside[T any](namespace netns.NsHandle, open func() (T, error)) (socket T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // stays locked, so that the thread ends with the goroutine, unless it gets back
		var home netns.NsHandle
		if home, err = netns.Get(); err != nil {
			return
		}
		defer home.Close()
		if err = netns.Set(namespace); err != nil {
			return
		}
		socket, err = open()
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return socket, err
}

// serveRelay passes connections from the host's loopback to the API server, which has the same port on its own.
func (c *Cluster) serveRelay() {
	for {
		client, err := c.relay.Accept()
		if err != nil {
			return
		}
		server, err := c.Dial(context.Background(), "tcp", c.relay.Addr().String())
		if err != nil {
			_ = client.Close()
			continue
		}
		pass := func(to, from net.Conn) {
			_, _ = io.Copy(to, from)
			_, _ = to.Close(), from.Close()
		}
		c.relays.Go(func() { pass(client, server) })
		c.relays.Go(func() { pass(server, client) })
	}
}
