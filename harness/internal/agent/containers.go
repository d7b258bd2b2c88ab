package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"pq5g/harness/internal/blueprint"
)

// What the containers of a lab have, besides blueprint's folders.
const (
	// HubDir is a volume that all share.
	HubDir = "/run/hub"
	// GuestBinary is where an image's container finds pq5g, once Install has put it there.
	GuestBinary = HubDir + "/pq5g"
	// ownerSocket is not shared, since whoever reaches it has the hub's privileges.
	ownerSocket = "/run/owner"
	healthMark  = "/run/healthy"
)

// MemberName names the container that runs a node's commands, or those of its image.
func MemberName(node string, inImage bool) string {
	if inImage {
		return node + "-image"
	}
	return node
}

// Members lists the names of a network's containers, without the hub.
func Members(network blueprint.Network) (names []string) {
	for _, n := range network.Nodes {
		if names = append(names, n.Name); n.Image != "" {
			names = append(names, MemberName(n.Name, true))
		}
	}
	return names
}

// hubWait is how long the others wait for the hub, and the hub for them. It allows for pulling images.
const hubWait = 10 * time.Minute

// patiently polls, since containers start in no order.
func patiently[T net.Conn](ctx context.Context, dial func() (T, error)) (T, error) {
	for deadline := time.Now().Add(hubWait); ; time.Sleep(50 * time.Millisecond) {
		conn, err := dial()
		if err == nil {
			return conn, nil
		} else if ctx.Err() != nil || time.Now().After(deadline) {
			return conn, fmt.Errorf("the lab's hub does not answer: %w", err)
		}
	}
}

// DialHub connects an owner inside the hub's container.
func DialHub(ctx context.Context) (net.Conn, error) {
	return patiently(ctx, func() (net.Conn, error) { return net.Dial("unix", ownerSocket) })
}

// Attach connects an owner outside it, through this process's input and output.
func Attach(ctx context.Context, in io.Reader, out io.Writer) error {
	conn, err := DialHub(ctx)
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(conn, in); _ = conn.Close() }() // ends with the process
	_, _ = io.Copy(out, conn)
	return nil
}

// MarkHealthy says that this container does its job.
func MarkHealthy() error { return os.WriteFile(healthMark, nil, 0o644) }

// Healthy is a container's health check.
func Healthy() error {
	if _, err := os.Stat(healthMark); err != nil {
		return errors.New("not up yet")
	}
	return nil
}
