package strongswan

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/ike"
	"pq5g/internal/suggest"
	"pq5g/strongswan/internal/charon"
)

// resolvedTrials has addresses in place of names.
type resolvedTrials struct {
	Trials
	flows []document.Flow
	peers []netip.Addr
}

func (t Trials) resolve(ctx context.Context) (*resolvedTrials, error) {
	r := &resolvedTrials{Trials: t}
	if len(t.Ping) > 0 && !t.Rekey {
		return nil, fault.BadInputf("--ping goes with --rekey")
	}
	for _, host := range t.Ping {
		peer, err := lookUp(ctx, host)
		if err != nil {
			return nil, fault.BadInputf("--ping: %w", err)
		}
		r.peers = append(r.peers, peer)
	}
	for _, text := range t.Cover {
		if err := r.addFlow(ctx, text); err != nil {
			return nil, fault.BadInputf("--cover %s: %w", text, err)
		}
	}
	return r, nil
}

func (r *resolvedTrials) addFlow(ctx context.Context, text string) error {
	name, ends, ok := strings.Cut(text, "=")
	hosts := strings.Split(ends, ",")
	if !ok || len(hosts) > 2 {
		return fault.BadInputf("want INTERFACE=PEER or INTERFACE=LOCAL,PEER, as in n3=10.3.0.2")
	}
	var known []string
	for _, i := range ike.Interfaces() {
		known = append(known, i.Name)
	}
	flow := document.Flow{Interface: strings.ToLower(name)}
	if !slices.Contains(known, flow.Interface) {
		return suggest.Unknown("interface", name, known)
	}
	var address netip.Addr
	for _, host := range hosts {
		var err error
		if address, err = lookUp(ctx, host); err != nil {
			return err
		}
		flow.Local, flow.Remote = flow.Remote, address.String()
	}
	r.flows, r.peers = append(r.flows, flow), append(r.peers, address)
	return nil
}

func lookUp(ctx context.Context, host string) (netip.Addr, error) {
	if strings.Contains(host, "/") || host == "" {
		return netip.Addr{}, fault.BadInputf("%q is neither an address nor a host name", host)
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", strings.TrimSpace(host))
	if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}

// run collects the evidence. Liveness comes first, while the tunnels are idle, and the SAs are those at the end.
func (r *resolvedTrials) run(ctx context.Context, daemon *charon.Daemon) (*document.Tunnels, error) {
	doc, err := daemon.Read(ctx)
	if err != nil {
		return nil, err
	}
	var liveness []document.Liveness
	if r.DPD {
		if liveness, err = daemon.AwaitLiveness(ctx, up(doc)); err != nil {
			return nil, err
		}
		if doc, err = daemon.Read(ctx); err != nil {
			return nil, err
		}
	}
	if r.Rekey {
		var rekeys []document.Rekey
		for _, t := range up(doc) {
			rekey, err := daemon.Rekey(ctx, t, r.peers)
			if err != nil {
				return nil, err
			}
			rekeys = append(rekeys, rekey)
		}
		if doc, err = daemon.Read(ctx); err != nil {
			return nil, err
		}
		doc.Rekeys = rekeys
	}
	// What the user says of an interface replaces what the connections' names imply.
	doc.Flows = slices.DeleteFunc(doc.Flows, func(implied document.Flow) bool {
		return slices.ContainsFunc(r.flows, func(f document.Flow) bool { return f.Interface == implied.Interface })
	})
	doc.Flows, doc.Liveness = append(doc.Flows, r.flows...), liveness
	return doc, nil
}

func up(doc *document.Tunnels) []document.Tunnel {
	return slices.DeleteFunc(slices.Clone(doc.Tunnels), func(t document.Tunnel) bool { return !t.Up() })
}
