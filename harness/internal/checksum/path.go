//go:build linux

package checksum

import (
	"crypto/rand"
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/document"
)

const client, gateway, server = "client", "gateway", "server"

// enter runs a function inside a node.
type enter func(node string, do func() error) error

// path is a client, which stands for the gNB, and the server that it reaches:
//
//	client 10.0.0.1 ── 10.0.0.2 server
//	client 10.0.0.1 ── 10.0.0.2 gateway 10.1.0.1 ── 10.1.0.2 server
type path struct {
	network blueprint.Network
	// The client dials from one address to another, and the server listens on that or on the one behind it.
	from, to, listen netip.Addr
	// terminator is the far end of the client's tunnel, if it has one.
	terminator string
}

func ip(b, d byte) netip.Addr { return netip.AddrFrom4([4]byte{10, b, 0, d}) }

func wire(subnet byte, a, b string) blueprint.Wire {
	return blueprint.Wire{MTU: 1500, Ends: [2]blueprint.End{
		{Node: a, Interface: b, Address: netip.PrefixFrom(ip(subnet, 1), 24)},
		{Node: b, Interface: a, Address: netip.PrefixFrom(ip(subnet, 2), 24)},
	}}
}

func via(next netip.Addr) []blueprint.Route {
	return []blueprint.Route{{To: netip.PrefixFrom(ip(0, 0), 8), Via: next}}
}

// layOut puts the rule where the server's host would have it, and turns the offload off at the server.
func layOut(name, cure string) path {
	p := path{from: ip(2, 1), to: ip(1, 2), listen: ip(1, 2)}
	near := blueprint.Node{Name: client, Addresses: []netip.Addr{p.from}, Routes: via(ip(0, 2))}
	far := blueprint.Node{Name: server, Routes: via(ip(0, 1)), ChecksumFill: cure == document.CureChecksumFill}
	if name == document.PathVeth || name == document.PathXFRM {
		far.Addresses = []netip.Addr{p.listen}
		p.network = blueprint.Network{Nodes: []blueprint.Node{near, far}, Wires: []blueprint.Wire{wire(0, client, server)}}
	} else {
		far.Name, far.Router = gateway, true
		if name == document.PathGatewayNAT {
			p.to = ip(96, 1)
			far.Services = []blueprint.Service{{Virtual: p.to, Real: p.listen}}
		}
		p.network = blueprint.Network{
			Nodes: []blueprint.Node{near, far, {Name: server, Routes: via(ip(1, 1))}},
			Wires: []blueprint.Wire{wire(0, client, gateway), wire(1, gateway, server)},
		}
	}
	if name != document.PathVeth {
		p.terminator = far.Name
	}
	p.network.Wires[len(p.network.Wires)-1].Ends[1].NoSCTPOffload = cure == document.CureOffloadOff
	return p
}

// protect sets up ESP in tunnel mode, with keys of its own: how they were agreed makes no difference to a checksum.
// Each end takes the other's packets only through it.
func (p path) protect(in enter) error {
	if p.terminator == "" {
		return nil
	}
	nodes, outer, inner := [2]string{client, p.terminator}, [2]netip.Addr{ip(0, 1), ip(0, 2)}, [2]netip.Addr{p.from, p.to}
	var errs []error
	for from, to := range []int{1, 0} {
		key := make([]byte, 32+4)
		rand.Read(key)
		state := &netlink.XfrmState{
			Src: outer[from].AsSlice(), Dst: outer[to].AsSlice(), Spi: 256 + from,
			Proto: netlink.XFRM_PROTO_ESP, Mode: netlink.XFRM_MODE_TUNNEL,
			Aead: &netlink.XfrmStateAlgo{Name: "rfc4106(gcm(aes))", Key: key, ICVLen: 128},
		}
		policy := func(dir netlink.Dir) error {
			return netlink.XfrmPolicyAdd(&netlink.XfrmPolicy{
				Src: netlink.NewIPNet(inner[from].AsSlice()), Dst: netlink.NewIPNet(inner[to].AsSlice()), Dir: dir,
				Tmpls: []netlink.XfrmPolicyTmpl{{Src: state.Src, Dst: state.Dst, Proto: state.Proto, Mode: state.Mode}},
			})
		}
		errs = append(errs,
			in(nodes[from], func() error { return errors.Join(netlink.XfrmStateAdd(state), policy(netlink.XFRM_DIR_OUT)) }),
			in(nodes[to], func() error {
				return errors.Join(netlink.XfrmStateAdd(state), policy(netlink.XFRM_DIR_IN), policy(netlink.XFRM_DIR_FWD))
			}))
	}
	return errors.Join(errs...)
}
