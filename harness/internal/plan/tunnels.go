package plan

import (
	"encoding/json"
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/pki"
	"pq5g/strongswan"
)

const tunnelsFile = "tunnels.json"

func ikeID(node string) string { return node + ".transport" }

func (p *Plan) planTunnels() error {
	if !slices.ContainsFunc(p.Links, func(l Link) bool { return l.IPsec }) {
		return nil
	}
	p.issue(ipsecRoot, "", pki.Request{CommonName: "pq5g IPsec root", Signature: ipsecSignature, CA: true})
	byNode := map[string][]nodeconfig.Tunnel{}
	for _, l := range p.Links {
		if !l.IPsec {
			continue
		}
		if l.PPK {
			p.Secrets = append(p.Secrets, Secret{l.Name + ".ppk", 32})
		}
		initiator, responder := p.tunnels(l)
		byNode[l.Initiator.Node] = append(byNode[l.Initiator.Node], initiator)
		byNode[l.Responder.Node] = append(byNode[l.Responder.Node], responder)
	}
	for _, node := range []string{"gnb", "amf", gateway, gatewayN3, "smf", "upf", "ric"} {
		if len(byNode[node]) > 0 {
			if err := p.planDaemon(node, byNode[node]); err != nil {
				return err
			}
		}
	}
	return nil
}

// tunnels returns the link's tunnel as each end has it.
func (p *Plan) tunnels(l Link) (initiator, responder nodeconfig.Tunnel) {
	t := nodeconfig.Tunnel{
		Name: l.Name, Initiator: true, Proposal: l.Proposal, ESP: l.ESP,
		Local: l.tunnelEnd(l.Initiator), Remote: l.tunnelEnd(l.Responder),
	}
	// charon keeps the timers of a replaced SA, about 1 kB, until they are due. With its default lifetimes they would pile up for hours.
	for _, s := range p.weighed {
		if s.RekeySeconds > 0 {
			t.LifetimeSeconds = max(t.LifetimeSeconds, 120, uint32(10*s.RekeySeconds))
		}
	}
	if l.PPK {
		t.PPK = inLab(l.Name + ".ppk")
	}
	if initiator = t; l.Initiator.Outside {
		initiator.Behind = l.Initiator.Address
	}
	t.Initiator, t.Proposal, t.Local, t.Remote = false, l.ResponderProposal, t.Remote, t.Local
	if l.Responder.Outside {
		t.Behind = l.Responder.Address
	} else if l.Responder.Node == gateway && !l.Bypass {
		t.Behind = p.amfAddress()
	}
	return initiator, t
}

func (l Link) tunnelEnd(e End) nodeconfig.TunnelEnd {
	return nodeconfig.TunnelEnd{ID: ikeID(e.Node), IKE: e.Transport, Protected: l.protected(e)}
}

func (p *Plan) planDaemon(node string, tunnels []nodeconfig.Tunnel) error {
	p.issue(node+"/ipsec", ipsecRoot, pki.Request{CommonName: ikeID(node), Signature: ipsecSignature, DNSNames: []string{ikeID(node)}})
	initiates := slices.ContainsFunc(tunnels, func(t nodeconfig.Tunnel) bool { return t.Initiator })

	options := strongswan.DaemonOptions{LinkMTU: p.daemonMTU(node), TunnelMTU: tunnelMTU(p.daemonMTU(node))}
	if initiates {
		options.KeyDir = partPath(node, "")
	}
	for _, options.ESP = range []string{strongswan.XFRM, strongswan.LibIPsec} {
		p.Files = append(p.Files, File{node + "/strongswan-" + options.ESP + ".conf", strongswan.DaemonConfig(options)})
	}
	env := []string{"STRONGSWAN_CONF=" + inNode("strongswan-{esp}.conf")}
	if len(p.weighed) > 0 { // glibc's caches for its 16 threads would take hundreds of rekeys to fill, and look like a leak
		env = append(env, "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1")
	}
	p.Daemons = append(p.Daemons, Process{
		Name: DaemonName(node), Ready: "worker threads",
		Command: blueprint.Command{Node: node, Argv: []string{"charon"}, Env: env},
	})

	// An initiator loads its tunnels when it initiates, by which time the responders have loaded theirs.
	load := Process{Name: node + "-tunnels", Command: pq5g(node, "tunnels", "--config", inNode(tunnelsFile))}
	if initiates {
		load.Argv, load.Output = append(load.Argv, "--initiate"), RawPath("up", node)
		p.Initiate = append(p.Initiate, load)
	} else {
		p.Load = append(p.Load, load)
	}
	return addJSON(p, node+"/"+tunnelsFile, tunnelsConfig(tunnels...))
}

func tunnelsConfig(tunnels ...nodeconfig.Tunnel) nodeconfig.Tunnels {
	return nodeconfig.Tunnels{
		Schema: nodeconfig.TunnelsSchema, Tunnels: tunnels,
		Certificate: inNode("ipsec.crt"), Key: inNode("ipsec.key"), CA: inLab(ipsecRoot + ".crt"),
	}
}

// DaemonName names the IKE daemon of a node, and so its log.
func DaemonName(node string) string { return node + "-charon" }

func addJSON[T nodeconfig.Node | nodeconfig.Tunnels](p *Plan, path string, config T) error {
	text, err := json.MarshalIndent(config, "", "  ")
	p.Files = append(p.Files, File{path, string(text) + "\n"})
	return err
}
