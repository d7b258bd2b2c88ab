package strongswan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"

	"pq5g/internal/document"
	"pq5g/internal/ike"
	"pq5g/strongswan/internal/charon"
	"pq5g/strongswan/internal/relay"
	"pq5g/strongswan/internal/sandbox"
)

// Gateway is a tunnel whose options have been read and checked.
type Gateway struct {
	options GatewayOptions
	address netip.AddrPort
	source  netip.Addr
	own     []netip.Addr // one in each of LocalTS
	visit   *charon.Visit
	trials  *resolvedTrials
}

// Within the sandbox, the daemon speaks to the relay.
const (
	daemonAddress = "127.0.0.1"
	relayAddress  = "127.0.0.2"
)

// NewGateway reads the files and resolves the names. It needs no privilege, and sends the gateway nothing.
func NewGateway(ctx context.Context, o GatewayOptions, t Trials) (g *Gateway, err error) {
	g = &Gateway{options: o}
	if g.visit, g.own, err = o.visit(); err != nil {
		return nil, err
	}
	if g.source, err = ike.ParseSource(o.Source); err != nil {
		return nil, err
	}
	if g.address, err = ike.ResolveGateway(ctx, o.Gateway, g.source); err != nil {
		return nil, err
	}
	g.trials, err = t.resolve(ctx)
	return g, err
}

// Connect brings the tunnel up with the daemon of the root tree, collects the evidence, and deletes the tunnel.
// It needs root. The daemon has namespaces of its own, so the host's addresses, routes and policies stay as they are.
// Where the tunnel does not come up, it returns the document beside the error.
func (g *Gateway) Connect(ctx context.Context, tree string) (*document.Tunnels, error) {
	ports := map[uint16]uint16{ike.Port: ike.Port, ike.PortNATT: ike.PortNATT} // from the daemon's to the gateway's
	v := *g.visit
	if port := g.address.Port(); port != 0 && port != ike.Port {
		ports, v.RemotePort = map[uint16]uint16{ike.PortNATT: port}, ike.PortNATT
	}
	relays := map[uint16]*relay.Relay{}
	for inner, outer := range ports {
		r, err := relay.Dial(g.source, netip.AddrPortFrom(g.address.Addr(), outer))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		relays[inner] = r
	}
	source, own := relays[ike.PortNATT].Source(), g.own
	if v.LocalTS == nil && v.VirtualIPs == nil {
		v.LocalTS, own = []string{source.String()}, []netip.Addr{source}
	}

	var doc *document.Tunnels
	box := sandbox.Options{Tree: tree, Config: visitorConfig(), Addresses: own, Log: cmp.Or(g.options.Log, io.Discard)}
	err := sandbox.Run(ctx, box, func(socket string) (err error) {
		for port, r := range relays {
			if err := r.Listen(netip.AddrPortFrom(netip.MustParseAddr(relayAddress), port)); err != nil {
				return err
			}
		}
		doc, err = g.collect(ctx, socket, &v, func() bool { return relays[v.RemotePort].Refused() || relays[ike.PortNATT].Refused() })
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if doc != nil {
		doc.Gateway = g.options.Gateway
		for i := range doc.Tunnels {
			doc.Tunnels[i].Local, doc.Tunnels[i].Remote = source.String(), g.address.Addr().String()
		}
	}
	return doc, err
}

func (g *Gateway) collect(ctx context.Context, socket string, v *charon.Visit, portClosed func() bool) (*document.Tunnels, error) {
	daemon, err := charon.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	if err := daemon.LoadVisit(ctx, v); err != nil {
		return nil, err
	}
	failed := daemon.InitiateVisit(ctx, v, portClosed)
	if ctx.Err() != nil {
		return nil, failed
	}
	doc, err := g.trials.run(ctx, daemon)
	if err != nil {
		return nil, err
	}
	daemon.EndVisit(ctx)
	if failed != nil {
		return doc, fmt.Errorf("%s: %w", g.options.Gateway, failed)
	}
	return doc, nil
}

// visitorConfig leaves ports 500 and 4500 to the relay, and gives up on a silent gateway after 8 s.
func visitorConfig() string {
	const linkMTU, tunnelMTU = 1280 - 20, 1400 // the relay may send over IPv6 what the daemon sizes for IPv4
	return DaemonConfig(DaemonOptions{ESP: LibIPsec, LinkMTU: linkMTU, TunnelMTU: tunnelMTU}) + `charon {
  port = 0
  port_nat_t = 0
  retransmit_timeout = 1
  retransmit_base = 1.5
  retransmit_tries = 3
}
`
}
