package plan

import (
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
)

// planNeeds gives each node the privileges of what runs there. A function with only an SBI has none.
func (p *Plan) planNeeds(steps []spec.Step) {
	for i, n := range p.Network.Nodes {
		here := func(process Process) bool { return process.Node == n.Name }
		var needs []blueprint.Need
		// Captures and SCTP in user space use raw sockets. Tunnels, TUN devices and large socket buffers need the other.
		if n.Name == "amf" || n.Name == "dn" || slices.ContainsFunc(p.Observers, here) || slices.ContainsFunc(p.Links, func(l Link) bool { return l.endsAt(n.Name) }) {
			needs = append(needs, blueprint.RawSockets, blueprint.Devices)
		}
		if slices.ContainsFunc(p.Observers, func(o Process) bool { return o.Name == watchName(n.Name) }) {
			needs = append(needs, blueprint.EBPF)
		}
		if n.Name == "gnb" && (p.Topology.UEs.TUN || slices.ContainsFunc(steps, func(s spec.Step) bool { return s.Kind == spec.Reference && s.UEs() > 0 })) {
			needs = append(needs, blueprint.Namespaces)
		}
		if n.Name == Scanner && slices.ContainsFunc(steps, func(s spec.Step) bool { return s.Kind == spec.Checksum }) {
			needs = append(needs, blueprint.RawSockets, blueprint.Devices, blueprint.Namespaces)
		}
		p.Network.Nodes[i].Needs = needs
	}
}
