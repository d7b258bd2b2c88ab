package plan

import (
	"net/netip"
	"slices"

	"pq5g/harness/internal/spec"
)

// Link is a reference point that crosses the transit node.
type Link struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"` // as an observer would see it in clear
	spec.Link
	Initiator End `json:"initiator"`
	Responder End `json:"responder"`
	MTU       int `json:"mtu"` // for its own packets, inside the tunnel if it has one
}

// Carries reports whether a packet from src to dst is the link's own. An address outside may be that of two links.
func (l Link) Carries(src, dst netip.Addr) bool {
	return slices.ContainsFunc(l.ends(), func(e End) bool { return !e.Outside && (e.Address == src || e.Address == dst) })
}

// Crosses reports whether the link runs over the wire whose far end, seen from the transit node, has that address.
func (l Link) Crosses(transport netip.Addr) bool {
	return l.Initiator.Transport == transport || l.Responder.Transport == transport
}

// protected is the address that the link's tunnel protects at one end.
func (l Link) protected(e End) netip.Addr {
	if a := e.Address.As4(); l.Bypass {
		return ip(int(a[1]), 1, int(a[3]))
	}
	return e.Address
}

func (l Link) ends() []End { return []End{l.Initiator, l.Responder} }

func (l Link) endsAt(node string) bool { return l.Initiator.Node == node || l.Responder.Node == node }

// End is one end of a link: where its tunnel ends, if it has one.
type End struct {
	Node string `json:"node"`
	// Address is the link's own. Transport is the node's address towards the transit node, which IKE and ESP use.
	Address   netip.Addr `json:"address"`
	Transport netip.Addr `json:"transport"`
	// Outside says that Address is that of a host beyond the uplink, for which Node is the security gateway.
	Outside bool `json:"outside,omitempty"`
}

// transportName is the host name of Transport.
func (e End) transportName() string {
	if e.Node == "upf" && e.Transport == ip(0, upfN3Net, 2) {
		return e.Node + ".transport-n3"
	}
	return e.Node + ".transport"
}

// Link returns the link of that name.
func (p *Plan) Link(name string) Link {
	for _, l := range p.Links {
		if l.Name == name {
			return l
		}
	}
	return Link{}
}

// gtpuOverhead is IP, UDP, and GTP-U with a PDU session container.
const gtpuOverhead = 20 + 8 + 16

// tunnelMTU is the same for both ESP back ends, so that their results compare: it allows for kernel-libipsec,
// which always puts ESP in UDP and whose TUN device has an MTU of 1400.
func tunnelMTU(pathMTU int) int {
	const outer, trailer = 20 + 8 + 8 + 8 + 16, 2 // IP, UDP, ESP header, IV, tag; pad length, next header
	return min(1400, (pathMTU-outer)/4*4-trailer)
}

func (p *Plan) pathMTU(l Link) int {
	if l.PathMTU > 0 {
		return l.PathMTU
	}
	return p.Topology.Transport.MTU
}

// daemonMTU is the narrowest path among a node's tunnels, since its IKE daemon has one MTU for all of them.
func (p *Plan) daemonMTU(node string) int {
	mtu := p.Topology.Transport.MTU
	for _, l := range p.Links {
		if l.IPsec && l.endsAt(node) {
			mtu = min(mtu, p.pathMTU(l))
		}
	}
	return mtu
}

func (p *Plan) planLinks() {
	t := p.Topology
	link := func(name string, n int, protocol, initiator string, from int, responder string, to int) {
		if slices.Contains(t.LinkNames(), name) {
			p.Links = append(p.Links, p.throughUplink(Link{
				Name: name, Protocol: protocol, Link: t.Links.ByName(name),
				Initiator: End{Node: initiator, Address: ip(n, 0, 1), Transport: ip(0, from, 2)},
				Responder: End{Node: responder, Address: ip(n, 0, 2), Transport: ip(0, to, 2)},
			}))
		}
	}
	n2End, n3End, n3Net := "amf", "upf", upfNet
	if slices.Contains(t.Nodes(), gateway) {
		n2End = gateway
	}
	switch n3 := t.Links.N3; {
	case slices.Contains(t.Nodes(), gatewayN3):
		n3End = gatewayN3
	case t.Core.Kind == spec.External:
		n3End, n3Net = gateway, amfNet
	case n3.Shaped() || n3.PathMTU > 0:
		n3Net = upfN3Net
	}
	p.Links = []Link{}
	link("n2", 2, "SCTP", "gnb", gnbNet, n2End, amfNet)
	link("n3", 3, "GTP-U", "gnb", gnbNet, n3End, n3Net)
	link("n4", 4, "PFCP", "smf", smfNet, "upf", upfNet)
	link("e2", 8, "SCTP", "gnb", gnbNet, "ric", ricNet)
	for i, l := range p.Links {
		if p.Links[i].MTU = p.pathMTU(l); l.IPsec {
			p.Links[i].MTU = tunnelMTU(min(p.daemonMTU(l.Initiator.Node), p.daemonMTU(l.Responder.Node)))
		} else if l.Initiator.Outside || l.Responder.Outside {
			p.Links[i].MTU = min(p.Links[i].MTU, ethernetMTU)
		}
	}
	p.UEMTU = max(0, p.Link("n3").MTU-gtpuOverhead)
	if t.Core.Kind == spec.External { // which signals an MTU of its own, as a rule this one
		p.UEMTU = min(p.UEMTU, 1400)
	}
}
