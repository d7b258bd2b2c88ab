package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

// Container names a container. Name may be empty where the pod has only one.
type Container struct {
	Namespace, Pod, Name string
}

func (c *Client) subresource(method string, container Container, name string) *rest.Request {
	request := c.Pods(container.Namespace).request(method).Name(container.Pod).SubResource(name)
	if container.Name != "" {
		request.Param("container", container.Name)
	}
	return request
}

// Logs opens a container's log, in which stdout and stderr are mixed. With follow it ends when the container does.
func (c *Client) Logs(ctx context.Context, container Container, follow bool) (io.ReadCloser, error) {
	stream, err := c.subresource(http.MethodGet, container, "log").Param("follow", strconv.FormatBool(follow)).Stream(ctx)
	return stream, c.explain(err, "read the log of", container.Pod)
}

// Streams are a command's standard streams. Each may be nil, but not all.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs a command in a container until it ends, and returns its exit code. The end of Stdin reaches the command.
// Cancelling ctx closes the streams, but Kubernetes does not then end the command.
func (c *Client) Exec(ctx context.Context, container Container, command []string, streams Streams) (int, error) {
	request := c.subresource(http.MethodPost, container, "exec")
	for _, word := range command {
		request.Param("command", word)
	}
	err := c.stream(ctx, request, streams)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	return 0, c.explain(err, "run a command in", container.Pod)
}

// Attach joins the streams to those of a container's own process, until that ends or ctx does.
func (c *Client) Attach(ctx context.Context, container Container, streams Streams) error {
	return c.explain(c.stream(ctx, c.subresource(http.MethodPost, container, "attach"), streams), "attach to", container.Pod)
}

func (c *Client) stream(ctx context.Context, request *rest.Request, streams Streams) error {
	executor, err := c.executor(request.
		Param("stdin", strconv.FormatBool(streams.Stdin != nil)).
		Param("stdout", strconv.FormatBool(streams.Stdout != nil)).
		Param("stderr", strconv.FormatBool(streams.Stderr != nil)))
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr})
}

// executor tries WebSocket and then SPDY, as kubectl does: proxies drop the second, and old servers lack the first.
func (c *Client) executor(request *rest.Request) (remotecommand.Executor, error) {
	websocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, request.URL().String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, request.URL())
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, notUpgraded)
}

func notUpgraded(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
