// Package containers renders a blueprint as a Compose project, or as Kubernetes objects. It is pure.
//
// Each node is a container, and has a second one in its network if it has an image. One more, the hub, joins them by
// veth pairs: a container network could not give two labs the same addresses, nor shape a wire.
package containers

import (
	"maps"
	"slices"
	"time"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
)

// Hub names the container that wires the others.
const Hub = "hub"

// OutDir is where a lab that owns itself writes its result directories.
const OutDir = "/out"

// Lab is what is rendered.
type Lab struct {
	// Name is that of the project or the namespace.
	Name    string
	Network blueprint.Network
	// Image has the root tree and pq5g.
	Image string
	// OldEngine is one that lacks CAP_BPF, so that the probes need CAP_SYS_ADMIN.
	OldEngine bool
	// Owner is the environment of a hub that runs the lab by itself. Without it, the hub waits for one to attach.
	Owner map[string]string
}

type container struct {
	name         string
	node         string // whose network it is in; its own name, unless it is an image's
	image        string
	command      []string
	environment  map[string]string
	capabilities []string
	tun          bool
}

// mounts reports whether the container may mount, which AppArmor's default profiles forbid.
func (c container) mounts() bool { return slices.Contains(c.capabilities, "SYS_ADMIN") }

func (c container) healthCheck() []string { return []string{c.command[0], "agent", "--healthy"} }

func installCommand() []string { return []string{blueprint.Binary, "agent", "--install"} }

func (l Lab) standsAlone() bool { return l.Owner != nil }

// checkEvery is long where nothing waits for health, since each check takes processor time from what is measured.
func (l Lab) checkEvery() time.Duration {
	if l.standsAlone() {
		return 10 * time.Second
	}
	return 10 * time.Minute
}

// grace lets a lab that owns itself write its report.
func (l Lab) grace() time.Duration {
	if l.standsAlone() {
		return time.Minute
	}
	return time.Second
}

func (l Lab) containers() []container {
	hub := container{
		name: Hub, node: Hub, image: l.Image, command: []string{blueprint.Binary, "agent", "--hub"},
		capabilities: []string{"NET_ADMIN", "NET_RAW", "SYS_ADMIN"}, tun: true,
	}
	if l.standsAlone() {
		hub.command[2], hub.environment = "--stand-alone", l.Owner
		hub.capabilities = append(hub.capabilities, "DAC_OVERRIDE", "CHOWN") // OutDir may be the user's
	}
	all := []container{hub}
	for _, n := range l.Network.Nodes {
		all = append(all, container{
			name: n.Name, node: n.Name, image: l.Image, command: []string{blueprint.Binary, "agent", "--member", n.Name},
			capabilities: l.capabilities(n.Needs), tun: slices.Contains(n.Needs, blueprint.Devices),
		})
		if n.Image != "" {
			all = append(all, container{
				name: agent.MemberName(n.Name, true), node: n.Name, image: n.Image, command: []string{agent.GuestBinary, "agent", "--image-member", n.Name},
			})
		}
	}
	return all
}

func (l Lab) capabilities(needs []blueprint.Need) []string {
	table := map[blueprint.Need][]string{
		blueprint.RawSockets: {"NET_RAW"}, blueprint.Devices: {"NET_ADMIN"}, blueprint.EBPF: {"BPF", "PERFMON"}, blueprint.Namespaces: {"SYS_ADMIN"},
	}
	if l.OldEngine {
		table[blueprint.EBPF] = table[blueprint.Namespaces]
	}
	granted := map[string]bool{}
	for _, need := range needs {
		for _, name := range table[need] {
			granted[name] = true
		}
	}
	return slices.Sorted(maps.Keys(granted))
}

// volume is a folder that containers share.
type volume struct {
	name, path string
	readOnly   bool
}

func (c container) volumes() []volume {
	return []volume{{"hub", agent.HubDir, false}, {"lab", blueprint.LabDir, c.name != Hub}, {"results", blueprint.ResultsDir, false}}
}
