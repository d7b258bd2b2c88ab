package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// uplink is the one node that touches the outside. It has routes to the peers, and to no other address out there.
const uplink = "uplink"

// Who has which of the lab's addresses outside.
const (
	ownUplink = iota
	ownN2
	ownN3
	ownScanner
)

func uplinkOnSBI() netip.Addr { return ip(5, 0, 1) }

// throughUplink gives N2 and N3 their real addresses where one end is outside. NGAP names them, so none can be translated.
func (p *Plan) throughUplink(l Link) Link {
	t := p.Topology
	own, core, gnb := t.Uplink.Own()[ownN2], t.Core.AMF, t.Uplink.GNB
	if l.Name == "n3" {
		own, core, gnb = t.Uplink.Own()[ownN3], t.Core.UPF, t.Uplink.GNBN3
	}
	switch {
	case l.Name != "n2" && l.Name != "n3":
	case core != "":
		l.Initiator.Address, l.Responder.Address, l.Responder.Outside = own, core.Addr(), true
	case gnb != "":
		l.Initiator.Address, l.Initiator.Outside, l.Responder.Address = gnb.Addr(), true, own
	}
	return l
}

// wireUplink returns nil for a lab that has none.
func (p *Plan) wireUplink(w *wiring) (*blueprint.Uplink, error) {
	u := p.Topology.Uplink
	if u.Address == "" {
		return nil, nil
	}
	way := &blueprint.Uplink{
		End:    blueprint.End{Node: uplink, Interface: "outside", Address: single(u.Own()[ownUplink])},
		Parent: u.Interface, Via: u.Via.Addr(),
	}
	p.forwardLinks(w, way)
	if p.Topology.Core.Kind == spec.External {
		p.forwardScanner(w, way)
	}
	slices.SortFunc(way.Peers, netip.Addr.Compare)
	way.Peers = slices.Compact(way.Peers)
	return way, p.checkOutside(w, way)
}

// forwardLinks wires the uplink to each node at which a tunnel ends for a host outside.
func (p *Plan) forwardLinks(w *wiring, way *blueprint.Uplink) {
	var wired []string
	for _, l := range p.Links {
		outer, inner := l.Responder, l.Initiator
		if inner.Outside {
			outer, inner = inner, outer
		} else if !outer.Outside {
			continue
		}
		fresh := !slices.Contains(wired, outer.Node)
		if fresh {
			wired = append(wired, outer.Node)
		}
		near := ip(10, 1+slices.Index(wired, outer.Node), 1)
		if fresh {
			// A peer behind a veth leaves SCTP's checksum undone, and it must be done before the packet is encrypted.
			w.wire(ethernetMTU, port(uplink, outer.Node, near), port(outer.Node, uplink, near.Next())).Ends[0].NoSCTPOffload = true
		}
		w.nodes[outer.Node].Router = true
		w.route(outer.Node, single(outer.Address), near)
		w.route(uplink, single(inner.Address), near.Next())
		name := "gnb"
		if l.Responder.Outside {
			name = map[string]string{"n2": "amf", "n3": "upf"}[l.Name]
		}
		w.host(outer.Address, name+"."+l.Name)
		way.Serves, way.Peers = append(way.Serves, inner.Address), append(way.Peers, outer.Address)
	}
}

// forwardScanner puts the uplink on the switch in the functions' place, so that the probe there sees every scan.
func (p *Plan) forwardScanner(w *wiring, way *blueprint.Uplink) {
	own := ScannerAddress(p.Topology)
	w.wire(ethernetMTU, port(uplink, "sbi", uplinkOnSBI()), blueprint.End{Node: Switch, Interface: uplink})
	w.address(Scanner, own)
	w.route(uplink, single(own), scannerPort())
	way.Serves = append(way.Serves, own)
	for _, f := range p.Functions {
		peer := f.Listen.Addr()
		w.add(Scanner, blueprint.Route{To: single(peer), Via: uplinkOnSBI(), From: own})
		if way.Peers = append(way.Peers, peer); f.Names[0] != peer.String() {
			w.host(peer, f.Names[0])
		}
	}
}

// checkOutside refuses an address that would have two owners.
func (p *Plan) checkOutside(w *wiring, way *blueprint.Uplink) error {
	own := p.Topology.Uplink.Own()
	for _, a := range append(slices.Clone(way.Peers), way.Via) {
		if slices.Contains(own[:], a) {
			return fault.BadInputf("uplink.address: the lab takes %s to %s, and %s is a peer's", own[0], own[len(own)-1], a)
		}
	}
	for _, a := range slices.Concat(own[:], way.Peers, []netip.Addr{way.Via}) {
		if user := p.userOf(w, a); user != "" {
			return fault.BadInputf("%s is outside the lab, and %s uses that address too: give the peer, or the uplink, another", a, user)
		}
	}
	return nil
}

// userOf names who in the lab has a use for an address, other than as one from outside, or is "".
func (p *Plan) userOf(w *wiring, a netip.Addr) string {
	for _, wire := range w.wires {
		for _, end := range wire.Ends {
			if last := a.As16()[15]; end.Address.Contains(a) && (end.Address.Addr() == a || last == 0 || last == 255) {
				return "its node " + end.Node
			}
		}
	}
	for _, l := range p.Links {
		for _, e := range l.ends() {
			if e.Address == a && !l.Initiator.Outside && !l.Responder.Outside {
				return "its node " + e.Node
			}
		}
	}
	if w.nodes["upf"] != nil && slices.ContainsFunc(p.pools(), func(pool netip.Prefix) bool { return pool.Contains(a) }) {
		return "the pool of the UEs"
	}
	return ""
}

// Remarks says what a user must know of a lab that is up: how it is reached from outside, and what it cannot do.
func (p *Plan) Remarks(b document.Backends) (lines []string) {
	if u := p.Network.Uplink; u != nil {
		lines = append(lines, fmt.Sprintf("uplink on %s, to %v only", cmp.Or(u.Parent, "the host"), u.Peers))
		for _, l := range p.Links {
			if l.Initiator.Outside || l.Responder.Outside {
				lines = append(lines, fmt.Sprintf("%s: the gNB is %s, and the core %s", l.Name, l.Initiator.Address, l.Responder.Address))
			}
		}
		if p.Topology.Core.Kind == spec.External {
			lines = append(lines, "the scanner is "+ScannerAddress(p.Topology).String())
		}
	}
	if p.Topology.Core.Kind == spec.FromImages && b.SCTP == "user" {
		lines = append(lines, "the AMF serves only its SBI, as this kernel has no SCTP")
	}
	return lines
}

// outsideName names the scanner or a function in a lab with an external core, or is "". Functions may share an address.
func (p *Plan) outsideName(address string) string {
	if p.Topology.Core.Kind != spec.External {
		return ""
	}
	if Host(address) == ScannerAddress(p.Topology) {
		return Scanner
	}
	if i := slices.IndexFunc(p.Functions, func(f Function) bool { return f.Listen.String() == address }); i >= 0 {
		return p.Functions[i].Role
	}
	return ""
}

// outsideNames are the flags that tell a watch those names, for each address that has only one.
func (p *Plan) outsideNames() (flags []string) {
	if p.Topology.Core.Kind != spec.External {
		return nil
	}
	for _, f := range p.Functions {
		shares := func(o Function) bool { return o.Role != f.Role && o.Listen.Addr() == f.Listen.Addr() }
		if !slices.ContainsFunc(p.Functions, shares) {
			flags = append(flags, "--name", fmt.Sprint(f.Listen.Addr(), "=", f.Role))
		}
	}
	return append(flags, "--name", fmt.Sprint(ScannerAddress(p.Topology), "=", Scanner))
}
