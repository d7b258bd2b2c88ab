package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Forward connects to a TCP port on a pod's loopback through the API server, as kubectl port-forward does. If nothing
// listens there, the first Read says so. The connection gives remote as its peer's address.
//
// Each connection has a tunnel of its own. In a shared one, bytes for a server that has closed stall all the others.
func (c *Client) Forward(ctx context.Context, namespace, pod string, remote *net.TCPAddr) (net.Conn, error) {
	type opened struct {
		conn net.Conn
		err  error
	}
	result := make(chan opened)
	go func() { // client-go cannot cancel an upgrade
		conn, err := c.forward(namespace, pod, remote)
		select {
		case result <- opened{conn, c.explain(err, "forward a port of", pod)}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-result:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) forward(namespace, pod string, remote *net.TCPAddr) (net.Conn, error) {
	tunnel, err := c.tunnel(namespace, pod)
	if err != nil {
		return nil, err
	}
	var streams []httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(remote.Port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err := tunnel.CreateStream(header)
		if err != nil {
			return nil, errors.Join(err, tunnel.Close())
		}
		streams = append(streams, stream)
	}
	near, far, err := socketPair() // a stream has no deadlines
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	conn := &forwarded{Conn: near, remote: remote}
	go conn.pump(tunnel, streams[0], streams[1], far)
	return conn, nil
}

func (c *Client) tunnel(namespace, pod string) (httpstream.Connection, error) {
	url := c.subresource(http.MethodPost, Container{Namespace: namespace, Pod: pod}, "portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	conn, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, notUpgraded).Dial(portforward.PortForwardProtocolV1Name)
	return conn, err
}

// forwarded is the caller's end.
type forwarded struct {
	net.Conn
	remote  *net.TCPAddr
	failure atomic.Pointer[error]
}

// pump ends when either end has closed.
func (c *forwarded) pump(tunnel httpstream.Connection, complaints, data httpstream.Stream, local net.Conn) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer local.Close()
	complaint := make(chan []byte, 1)
	tasks.Go(func() {
		text, _ := io.ReadAll(complaints)
		complaint <- text
	})
	tasks.Go(func() {
		_, _ = io.Copy(data, local)
		_ = tunnel.Close()
	})
	if received, _ := io.Copy(local, data); received == 0 && strings.Contains(string(<-complaint), "refused") {
		c.failure.Store(new(fmt.Errorf("nothing listens on port %d of the pod's loopback, where port-forward connects", c.remote.Port)))
	}
}

func (c *forwarded) RemoteAddr() net.Addr { return c.remote }

func (c *forwarded) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if failure := c.failure.Load(); err != nil && failure != nil {
		err = *failure
	}
	return n, err
}

// socketPair works on every system, and leaves no port open to other users of this one.
func socketPair() (near, far net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	for {
		if far, err = listener.Accept(); err != nil {
			return nil, nil, errors.Join(err, near.Close())
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			return near, far, nil
		}
		_ = far.Close()
	}
}
