//go:build linux

package fabric

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
)

const bridgeName = "br0"

// Node is a thread with a network namespace of its own. What it starts inherits that.
type Node struct {
	spec blueprint.Node
	tid  int
	work chan func()
}

// newNode returns a node that must be closed, even beside an error.
func newNode(spec blueprint.Node, hooks Hooks) (*Node, error) {
	n := &Node{spec: spec, work: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good
		for f := range n.work {
			f()
		}
	}()
	err := n.Do(func() error {
		if hooks.Adopt != nil {
			return adopt(hooks.Adopt(spec.Name))
		} else if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("making a network namespace: %w", err)
		}
		return nil
	})
	if err == nil {
		err = n.Do(n.setUp)
	}
	if err == nil && hooks.Enter != nil {
		err = n.Do(func() error { return hooks.Enter(spec.Name) })
	}
	return n, err
}

// Do runs f inside the node.
func (n *Node) Do(f func() error) error {
	result := make(chan error, 1)
	n.work <- func() { result <- f() }
	return <-result
}

func (n *Node) close() { close(n.work) }

// adopt enters a namespace, and takes down what it has, such as a pod's link to its cluster. Their routes go with them.
func adopt(namespace *os.File) error {
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("entering its network namespace: %w", err)
	}
	links, err := netlink.LinkList()
	for _, link := range links {
		err = errors.Join(err, netlink.LinkSetDown(link))
		addresses, listErr := netlink.AddrList(link, netlink.FAMILY_V4)
		for _, a := range addresses {
			if !a.IP.IsLoopback() { // it could be one of the lab's
				err = errors.Join(err, netlink.AddrDel(link, &a))
			}
		}
		err = errors.Join(err, listErr)
	}
	return err
}

func (n *Node) setUp() error {
	n.tid = unix.Gettid()
	if err := n.setSysctls(); err != nil {
		return err
	}
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	for _, a := range n.spec.Addresses {
		if err := netlink.AddrAdd(lo, &netlink.Addr{IPNet: netlink.NewIPNet(a.AsSlice())}); err != nil {
			return fmt.Errorf("adding %s: %w", a, err)
		}
	}
	if n.spec.Switch {
		bridge := &netlink.Bridge{LinkAttrs: linkAttrs(bridgeName), MulticastSnooping: new(false)}
		bridge.Flags = net.FlagUp
		if err := netlink.LinkAdd(bridge); err != nil {
			return fmt.Errorf("adding a bridge: %w", err)
		}
	}
	return netlink.LinkSetUp(lo)
}

// setSysctls sets what a new namespace would otherwise copy from the host, and keeps IPv6 chatter off the wires.
func (n *Node) setSysctls() error {
	forward := "0"
	if n.spec.Router {
		forward = "1"
	}
	for name, value := range map[string]string{
		"ipv4/ip_forward":             forward,
		"ipv4/conf/all/rp_filter":     "0",
		"ipv4/conf/default/rp_filter": "0",
		// These two stand in for capabilities, which a container may lack.
		"ipv4/ip_unprivileged_port_start": "0",
		"ipv4/ping_group_range":           "0 0",
		"ipv6/conf/default/disable_ipv6":  "1",
	} {
		err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may lack IPv6
			return err
		}
	}
	return nil
}

func linkAttrs(name string) netlink.LinkAttrs {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = name
	return attrs
}

func route(routes []blueprint.Route) error {
	for _, r := range routes {
		if err := netlink.RouteAdd(&netlink.Route{Dst: ipNet(r.To), Gw: r.Via.AsSlice(), Src: r.From.AsSlice()}); err != nil {
			return fmt.Errorf("route to %s: %w", r.To, err)
		}
	}
	return nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
