// Package blueprint is the language between a plan and a runtime: nodes, wires and commands, with nothing of 5G.
package blueprint

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Where things are, as every node sees them.
const (
	// LabDir holds the lab's files, read-only. Its file "hosts" is also /etc/hosts.
	LabDir = "/lab"
	// NodeDir is the folder of LabDir that bears the node's name.
	NodeDir = "/etc/pq5g"
	// ResultsDir is the result directory, writable.
	ResultsDir = "/results"
	// CgroupDir is the cgroup of all the lab's processes, in a node that was asked to show it.
	CgroupDir = "/sys/fs/cgroup"
	// Binary is pq5g itself.
	Binary = "/usr/local/bin/pq5g"
)

// SearchPath is the PATH in a node.
const SearchPath = "/usr/local/bin:/usr/sbin:/usr/bin:/usr/lib/ipsec"

// Network is a lab's nodes and the wires between them. It has no way out but its Uplink.
type Network struct {
	Nodes  []Node  `json:"nodes"`
	Wires  []Wire  `json:"wires"`
	Uplink *Uplink `json:"uplink,omitempty"`
	// Shaper is what shapes the wires that have a Shape: netem, user, or auto, which it is if absent.
	Shaper string `json:"shaper,omitempty"`
}

// Images lists those of the nodes, each once.
func (n Network) Images() (names []string) {
	for _, node := range n.Nodes {
		if node.Image != "" && !slices.Contains(names, node.Image) {
			names = append(names, node.Image)
		}
	}
	return names
}

// Node is one host.
type Node struct {
	Name string `json:"name"`
	// Addresses are those that belong to no wire.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Routes    []Route      `json:"routes,omitempty"`
	Router    bool         `json:"router,omitempty"` // forwards IP
	Switch    bool         `json:"switch,omitempty"` // bridges its wires
	// Services are virtual addresses, as a Kubernetes service has. The node must be a Router.
	Services []Service `json:"services,omitempty"`
	// ChecksumFill adds the rule: iptables -t mangle -A POSTROUTING -p sctp -j CHECKSUM --checksum-fill
	ChecksumFill bool `json:"checksum_fill,omitempty"`
	// Image is a container image whose programs the node can run, beside those of the root tree.
	Image string `json:"image,omitempty"`
	// Needs is what the root tree's programs must be allowed here. Only containers are denied the rest.
	Needs []Need `json:"needs,omitempty"`
}

// Need is a privilege.
type Need string

// The needs.
const (
	RawSockets Need = "raw-sockets"
	Devices    Need = "devices" // TUN devices, routes and IPsec policies
	EBPF       Need = "ebpf"
	Namespaces Need = "namespaces"
)

// Service is destination NAT: what arrives for Virtual, in any protocol, goes to Real.
type Service struct {
	Virtual netip.Addr `json:"virtual"`
	Real    netip.Addr `json:"real"`
}

// Route is a static route.
type Route struct {
	To  netip.Prefix `json:"to"`
	Via netip.Addr   `json:"via"`
	// From is the source of what the node itself sends there, if that is not the wire's address.
	From netip.Addr `json:"from,omitzero"`
}

// Wire is an Ethernet link between two nodes.
type Wire struct {
	Ends [2]End `json:"ends"`
	MTU  int    `json:"mtu"`
	// Shape is absent for a plain veth pair.
	Shape Shape `json:"shape,omitzero"`
}

// Shape is what a wire does to frames, in each direction alike. They stay in order.
type Shape struct {
	// A frame's delay is uniform in DelayMS ± JitterMS, unless it has to wait for the frame before it.
	// JitterMS is at most DelayMS.
	DelayMS  float64 `json:"delay_ms,omitempty"`
	JitterMS float64 `json:"jitter_ms,omitempty"`
	// LossPercent is each frame's chance to be lost, whatever became of the others.
	LossPercent float64 `json:"loss_percent,omitempty"`
	// RateMbit counts whole Ethernet frames, without preamble and check sequence. Zero is no limit.
	RateMbit float64 `json:"rate_mbit,omitempty"`
	// QueuePackets is how many frames may be under way, delayed or waiting. Zero is a size that suits the rest.
	QueuePackets int `json:"queue_packets,omitempty"`
	// Seed decides the losses and the jitter. A shape that has nothing else is no shape.
	Seed uint64 `json:"seed,omitempty"`
}

// Plain reports whether the shape does nothing.
func (s Shape) Plain() bool { return s == Shape{Seed: s.Seed} }

// Check refuses a shape that netem and the shaper in user space could not both keep.
func (s Shape) Check() error {
	within := func(v, low, high float64) bool { return low <= v && v <= high }
	switch {
	case !within(s.DelayMS, 0, 10000):
		return fmt.Errorf("a delay is from 0 to 10000 ms, not %v", s.DelayMS)
	case !within(s.JitterMS, 0, min(s.DelayMS, 2000)):
		return fmt.Errorf("jitter is from 0 to the delay, and at most 2000 ms, not %v", s.JitterMS)
	case !within(s.LossPercent, 0, 100):
		return fmt.Errorf("loss is from 0 to 100 percent, not %v", s.LossPercent)
	case s.RateMbit != 0 && !within(s.RateMbit, 0.001, 1e6):
		return fmt.Errorf("a rate is from 0.001 to 1000000 Mbit/s, or 0 for no limit, not %v", s.RateMbit)
	case s.QueuePackets < 0:
		return fmt.Errorf("a queue cannot hold %d packets", s.QueuePackets)
	}
	return nil
}

// End is a wire's interface in one node.
type End struct {
	Node      string       `json:"node"`
	Interface string       `json:"interface"`
	Address   netip.Prefix `json:"address,omitzero"`
	// NoSCTPOffload is ethtool -K INTERFACE tx-checksum-sctp off.
	NoSCTPOffload bool `json:"no_sctp_offload,omitempty"`
}

// Command is a program to run in a node. No shell reads it.
type Command struct {
	Node string   `json:"node"`
	Argv []string `json:"argv"`
	Env  []string `json:"env,omitempty"`
	// InImage takes the program, the root and the environment from the node's Image. It sees the node's network,
	// /etc/hosts, LabDir, NodeDir and ResultsDir, and of the rest can count on writing only to /tmp.
	InImage bool `json:"in_image,omitempty"`
	// Dir is the working directory. Without it that is the image's, or else the root.
	Dir string `json:"dir,omitempty"`
}

// Line is the command for people to read.
func (c Command) Line() string { return strings.Join(slices.Concat(c.Env, c.Argv), " ") }
