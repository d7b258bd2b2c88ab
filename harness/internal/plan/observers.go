package plan

import (
	"net/netip"
	"slices"
)

// The names of the observers' documents: the two watches, and NODE-capture.
const (
	SBIWatch      = "sbi"
	TransitWatch  = "transit"
	CaptureSuffix = "-capture"
)

// Switch is the node that joins the functions, and from which their packets and sockets are watched.
const Switch = "switch"

// SocketsPath is where the result directory keeps the state of each TCP socket.
const SocketsPath = "raw/wire/tcp.jsonl"

// SessionsPath is where the result directory keeps the sessions that a watch saw.
func SessionsPath(watch string) string { return "raw/wire/" + watch + ".jsonl" }

func watchName(node string) string { return node + "-watch" }

// planObservers watches only arriving packets, so that each is seen once. That is also all that XFRM shows in clear.
func (p *Plan) planObservers() {
	p.watch(SBIWatch, Switch, append([]string{"--scanner", ScannerAddress(p.Topology).String()}, p.outsideNames()...)...)
	p.watch(TransitWatch, "transit")
	for _, n := range p.Network.Nodes {
		own := []string{"--inbound"}
		for _, l := range p.Links {
			for _, e := range l.ends() {
				if e.Node == n.Name {
					own = append(own, "--to", e.Address.String())
				}
			}
		}
		if len(own) > 1 {
			p.capture(n.Name, partPath(n.Name, InnerPcap), own)
		}
	}
}

// watch has a node watch and capture all its ports.
func (p *Plan) watch(name, node string, flags ...string) {
	ports := []string{"--inbound"}
	for _, w := range p.Network.Wires {
		far, port := w.Ends[0], w.Ends[1]
		if port.Node != node {
			continue
		}
		ports, flags = append(ports, "--interface", port.Interface), append(flags, "--name", far.Address.Addr().String()+"="+far.Node)
		if slices.ContainsFunc(p.Links, func(l Link) bool { return l.IPsec && l.Crosses(far.Address.Addr()) }) {
			flags = append(flags, "--protected", port.Interface)
		}
	}
	args := slices.Concat([]string{"watch", "--source", "{wire}", "--summary", inResults(RawPath("wire", name))}, ports, flags)
	p.Observers = append(p.Observers, Process{Name: watchName(node), Command: pq5g(node, args...), Ready: readyLine, Output: SessionsPath(name)})
	p.capture(node, inResults(PcapPath(name)), ports)
}

func (p *Plan) capture(node, file string, filter []string) {
	if !p.Topology.Capturing() {
		return
	}
	p.Observers = append(p.Observers, Process{
		Name: node + CaptureSuffix, Command: pq5g(node, append([]string{"capture", "--write", file}, filter...)...),
		Ready: readyLine, Output: RawPath("wire", node+CaptureSuffix),
	})
}

// ObserversWith returns the observers with the programs that a runtime may or may not allow: XDP, and sock_ops on cgroups.
func (p *Plan) ObserversWith(xdp bool, cgroups []string) []Process {
	observers := slices.Clone(p.Observers)
	for i, o := range observers {
		if o.Name != watchName(o.Node) {
			continue
		}
		if xdp {
			o.Argv = slices.Concat(o.Argv, []string{"--xdp"})
		}
		if cgroups != nil && o.Node == Switch {
			o.Argv = slices.Concat(o.Argv, []string{"--connections", inResults(SocketsPath)})
			for _, folder := range cgroups {
				o.Argv = append(o.Argv, "--cgroup", folder)
			}
		}
		observers[i] = o
	}
	return observers
}

// Host returns the address of "ADDRESS" or "ADDRESS:PORT". It is invalid if the text is neither.
func Host(address string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(address); err == nil {
		return withPort.Addr()
	}
	host, _ := netip.ParseAddr(address)
	return host
}

// NodeAt returns the node, or the function of an external core, that has an address, given with or without a port, or "".
func (p *Plan) NodeAt(address string) string {
	if name := p.outsideName(address); name != "" {
		return name
	}
	host := Host(address)
	for _, w := range p.Network.Wires {
		for _, e := range w.Ends {
			if host.IsValid() && e.Address.Addr() == host {
				return e.Node
			}
		}
	}
	for _, l := range p.Links {
		for _, e := range l.ends() {
			if e.Address == host {
				return e.Node
			}
		}
	}
	return ""
}
