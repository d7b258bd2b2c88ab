package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
)

// Addresses are the same in every lab, since no lab can reach another or the host:
//
//	10.0.N.0/24   transport: the transit node is .1 and the other end .2, for the N below
//	10.N.0.1, .2  the two ends of N2, N3, N4 and N6, and of E2 for N = 8
//	10.N.1.1, .2  what the tunnel protects instead, where the link bypasses it
//	10.5.0.0/24   the SBI
//	10.7.0.1, .2  the gateway, and the AMF behind it
//	10.9.N.1, .2  a function and the database, which is 10.9.0.2 to all of them
//	10.10.N.1, .2 the uplink's node, and one that it forwards to
//	10.60.0.0/16  UEs, or /14 if that is too small; a core from images gives each further slice the next /16
func ip(b, c, d int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(b), byte(c), byte(d)}) }

// The transport's subnets. The UPF has a second one where N3 has a path of its own, since N4 would share the first.
const (
	gnbNet = 1 + iota
	amfNet
	smfNet
	upfNet
	upfN3Net
	ricNet
)

func subnet(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, 24) }
func single(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, 32) }
func dnAddress() netip.Addr            { return ip(6, 0, 2) }
func podAddress() netip.Addr           { return ip(7, 0, 2) }

func (p *Plan) uePool() netip.Prefix {
	if p.Topology.Sessions() > spec.SmallPool {
		return netip.PrefixFrom(ip(60, 0, 0), 14)
	}
	return netip.PrefixFrom(ip(60, 0, 0), 16)
}

func scannerPort() netip.Addr { return ip(5, 0, 100) }

// ScannerAddress is where the validator and the benchmark connect from.
func ScannerAddress(t spec.Topology) netip.Addr {
	if t.Core.Kind == spec.External {
		return t.Uplink.Own()[ownScanner]
	}
	return scannerPort()
}

const (
	gateway     = "gateway"
	gatewayN3   = "gateway-n3"
	ethernetMTU = 1500
)

// wiring is a network in the making.
type wiring struct {
	nodes map[string]*blueprint.Node
	wires []blueprint.Wire
	hosts strings.Builder
}

func (w *wiring) route(node string, to netip.Prefix, via netip.Addr) {
	w.add(node, blueprint.Route{To: to, Via: via})
}

// add skips a route that the node has, as two links may end at one address outside.
func (w *wiring) add(node string, r blueprint.Route) {
	if n := w.nodes[node]; !slices.Contains(n.Routes, r) {
		n.Routes = append(n.Routes, r)
	}
}

func (w *wiring) address(node string, a netip.Addr) {
	w.nodes[node].Addresses = append(w.nodes[node].Addresses, a)
}

// wire returns the new wire, which can be changed until the next is made.
func (w *wiring) wire(mtu int, a, b blueprint.End) *blueprint.Wire {
	w.wires = append(w.wires, blueprint.Wire{Ends: [2]blueprint.End{a, b}, MTU: mtu})
	return &w.wires[len(w.wires)-1]
}

func (w *wiring) host(a netip.Addr, names ...string) {
	fmt.Fprintf(&w.hosts, "%s\t%s\n", a, strings.Join(names, " "))
}

func port(node, name string, address netip.Addr) blueprint.End {
	return blueprint.End{Node: node, Interface: name, Address: subnet(address)}
}

func (p *Plan) planNetwork() error {
	w := &wiring{nodes: map[string]*blueprint.Node{}}
	for _, name := range p.Topology.Nodes() {
		w.nodes[name] = &blueprint.Node{Name: name, Image: p.Topology.Core.Image(name), Switch: name == Switch}
		w.nodes[name].Router = slices.Contains([]string{"transit", "upf", gateway, gatewayN3, uplink}, name)
	}
	w.host(netip.MustParseAddr("127.0.0.1"), "localhost")
	p.wireSBI(w)
	p.wireTransport(w)
	p.wireLinks(w)
	if p.Topology.Gateway.Enabled {
		p.wireGateway(w)
	}
	if w.nodes["dn"] != nil {
		p.wireN6(w)
	}
	if w.nodes[database] != nil {
		wireDatabase(w)
	}
	way, err := p.wireUplink(w)

	p.Network = blueprint.Network{Wires: w.wires, Uplink: way, Shaper: p.Topology.Backends.Shaper}
	for _, name := range p.Topology.Nodes() {
		p.Network.Nodes = append(p.Network.Nodes, *w.nodes[name])
	}
	p.Files = append(p.Files, File{"hosts", w.hosts.String()})
	return err
}

func (p *Plan) wireN6(w *wiring) {
	w.wire(max(ethernetMTU, p.UEMTU), port("upf", "n6", dnAddress().Prev()), port("dn", "n6", dnAddress()))
	for _, pool := range p.pools() {
		w.route("dn", pool, dnAddress().Prev())
	}
	w.host(dnAddress(), "dn")
}

func (p *Plan) wireSBI(w *wiring) {
	plug := func(node string, address netip.Addr, names ...string) {
		w.wire(ethernetMTU, port(node, "sbi", address), blueprint.End{Node: Switch, Interface: node})
		w.host(address, append(names, node)...)
	}
	for _, f := range p.Functions {
		if p.Topology.Core.Kind != spec.External {
			plug(f.Role, f.Listen.Addr(), slices.Clone(f.Names)...)
		}
	}
	plug(Scanner, scannerPort())
}

// wireTransport gives each link's shape and MTU to the one wire that carries no other link.
func (p *Plan) wireTransport(w *wiring) {
	plug := func(e End, own Link) {
		near, far, reach := "transport", e.Node, netip.PrefixFrom(ip(0, 0, 0), 16)
		if e.Transport == ip(0, upfN3Net, 2) {
			near, far, reach = "transport-n3", "upf-n3", subnet(own.Initiator.Transport).Masked()
		}
		wire := w.wire(p.pathMTU(own), port(e.Node, near, e.Transport), port("transit", far, e.Transport.Prev()))
		if own.Shaped() {
			wire.Shape = blueprint.Shape{
				DelayMS: own.DelayMS, JitterMS: own.JitterMS, LossPercent: own.LossPercent, RateMbit: own.RateMbit,
				Seed: p.random("shape " + own.Name).Uint64(),
			}
		}
		w.route(e.Node, reach, e.Transport.Prev())
		w.host(e.Transport, e.transportName())
	}
	n2, n3, n4 := p.Link("n2"), p.Link("n3"), p.Link("n4")
	plug(End{Node: "gnb", Transport: ip(0, gnbNet, 2)}, Link{})
	if n2.Name != "" {
		plug(n2.Responder, n2)
	}
	if n4.Name != "" {
		plug(n4.Initiator, n4)
		plug(n4.Responder, Link{})
	}
	if to := n3.Responder.Transport; to != n4.Responder.Transport && to != n2.Responder.Transport {
		plug(n3.Responder, n3)
	}
	if p.Topology.E2.Enabled {
		plug(p.Link("e2").Responder, p.Link("e2"))
	}
}

// wireLinks leaves a protected link to get its routes from its tunnel alone, so without the tunnel it sends nothing.
func (p *Plan) wireLinks(w *wiring) {
	for _, l := range p.Links {
		for _, pair := range [][2]End{{l.Initiator, l.Responder}, {l.Responder, l.Initiator}} {
			local, remote := pair[0], pair[1]
			if local.Node != gateway && !local.Outside {
				w.address(local.Node, local.Address)
				w.host(local.Address, local.Node+"."+l.Name)
			}
			if l.Bypass {
				w.address(local.Node, l.protected(local))
			}
			if !l.IPsec || l.Bypass {
				w.route(local.Node, single(remote.Address), local.Transport.Prev())
				w.route("transit", single(local.Address), local.Transport)
			}
		}
	}
}

// wireGateway puts the AMF behind a veth, as a pod is behind its node. The gNB dials the same address as without.
func (p *Plan) wireGateway(w *wiring) {
	g, n2, pod := p.Topology.Gateway, p.Link("n2"), podAddress()
	wire := w.wire(n2.MTU, port("amf", "n2", pod), port(gateway, "amf", pod.Prev()))
	w.route("amf", single(n2.Initiator.Address), pod.Prev())
	w.host(n2.Responder.Address, "amf.n2")
	if g.ServiceNAT {
		w.nodes[gateway].Services = []blueprint.Service{{Virtual: n2.Responder.Address, Real: pod}}
	} else {
		w.address("amf", n2.Responder.Address)
		w.route(gateway, single(n2.Responder.Address), pod)
	}
	wire.Ends[0].NoSCTPOffload = g.Cure() == spec.OffloadOff
	w.nodes[gateway].ChecksumFill = g.Cure() == spec.ChecksumFill
}

// amfAddress is where the AMF listens for N2.
func (p *Plan) amfAddress() netip.Addr {
	if g := p.Topology.Gateway; g.Enabled && g.ServiceNAT {
		return podAddress()
	}
	return p.Link("n2").Responder.Address
}
