package plan

import (
	"crypto/ecdh"
	"encoding/hex"
	"net/netip"
	"path"
	"slices"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/free5gc"
	"pq5g/harness/internal/spec"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/ports"
)

// database is the node of MongoDB.
const database = "db"

func databaseAddress() netip.Addr { return ip(9, 0, 2) }

// wireDatabase keeps MongoDB off the switch: its traffic is in clear, and has the subscribers' keys.
func wireDatabase(w *wiring) {
	w.address(database, databaseAddress())
	w.host(databaseAddress(), database)
	for i, role := range []string{"nrf", "udr", "pcf"} {
		near := ip(9, 1+i, 1)
		w.wire(ethernetMTU, port(role, database, near), port(database, role, near.Next()))
		w.route(role, single(databaseAddress()), near.Next())
	}
}

// pools has one for all UEs, or one for each slice where the SMF is free5GC's, which lets no two share one.
func (p *Plan) pools() []netip.Prefix {
	pools := []netip.Prefix{p.uePool()}
	if p.Topology.Core.Kind == spec.FromImages {
		for i := range p.Topology.Network.Slices {
			pools = append(pools, netip.PrefixFrom(ip(61+i, 0, 0), 16))
		}
	}
	return pools
}

// NeedsKernelSCTP reports whether a real AMF in this lab must take a call. It has no SCTP of its own, and without the
// kernel's it serves only its SBI. e is nil for a lab that only stays up.
func (p *Plan) NeedsKernelSCTP(e *spec.Experiment) bool {
	return p.Topology.Core.Kind == spec.FromImages &&
		(p.Topology.Uplink.GNB != "" || e != nil && slices.ContainsFunc(e.Steps, spec.Step.UsesUEs))
}

func (p *Plan) family() free5gc.Family {
	if p.Topology.Core.Profile == spec.QORE {
		return free5gc.QORE
	}
	return free5gc.Upstream
}

// planImages starts the database, fills it, and starts the UPF and then each function in turn. All at once, on a slow
// processor, they would outlast their own timeouts at the NRF and try again for ever.
func (p *Plan) planImages() error {
	core := p.Topology.Core
	if core.Kind != spec.FromImages {
		return nil
	}
	settings, err := p.settings()
	if err != nil {
		return err
	}
	provision := p.withSubscribers(blueprint.Command{Node: database, Argv: []string{
		"pq5g", "provision", "--config", inNode(nodeFile), "--url", settings.Database, "--layout", core.Profile, "--timeout", "60s",
	}})
	p.Prelude = []Process{mongod(), {Name: "provision", Command: provision}}
	if i := slices.IndexFunc(p.Services, func(s Process) bool { return s.Node == "upf" }); i >= 0 {
		p.Prelude = append(p.Prelude, p.Services[i])
		p.Services = slices.Delete(p.Services, i, i+1)
	}
	for _, role := range append([]string{"upf"}, spec.SBIRoles()...) {
		if core.Image(role) == "" {
			continue
		}
		files, err := p.family().Files(role, settings)
		if err != nil {
			return err
		}
		for _, f := range files {
			p.Files = append(p.Files, File{path.Join(role, f.Path), f.Text})
		}
		if role != "upf" {
			cert, key := free5gc.Credentials(role)
			p.Copies = append(p.Copies, Copy{path.Join(role, cert), role + "/sbi.crt"}, Copy{path.Join(role, key), role + "/sbi.key"})
		}
		p.Prelude = append(p.Prelude, p.packaged(role))
	}
	return addJSON(p, database+"/"+nodeFile, nodeconfig.Node{Schema: nodeconfig.Schema, Network: p.Topology.Network, UDR: &nodeconfig.UDR{Subscribers: p.subscribers()}})
}

// mongod keeps its files in memory, so it must not set hundreds of megabytes aside for them.
// It must not log slow commands either, since it would quote the subscribers' keys in them.
func mongod() Process {
	return Process{Name: database, Ready: "Waiting for connections", Command: blueprint.Command{Node: database, InImage: true, Argv: []string{
		"mongod", "--dbpath", "/tmp", "--bind_ip", databaseAddress().String(), "--nounixsocket", "--quiet",
		"--wiredTigerCacheSizeGB", "0.25", "--wiredTigerEngineConfigString", "log=(prealloc=false,file_max=10MB)",
		"--slowOpSampleRate", "0", "--setParameter", "diagnosticDataCollectionEnabled=false",
	}}}
}

// packaged is a function from its image. It prints no document of what it served.
func (p *Plan) packaged(role string) Process {
	logs := ""
	if p.LogsTLSKeys() {
		logs = partPath(role, "")
	}
	return Process{Name: role, Ready: free5gc.Ready(role), Command: blueprint.Command{
		Node: role, InImage: true, Dir: blueprint.NodeDir, Argv: p.family().Argv(role, logs),
		Env: append([]string{"GIN_MODE=release"}, p.Topology.Core.Env...),
	}}
}

func (p *Plan) settings() (free5gc.Settings, error) {
	t, n3, n4 := p.Topology, p.Link("n3"), p.Link("n4")
	s := free5gc.Settings{
		Network: t.Network, Pools: p.pools(), Ciphering: t.NAS.Ciphering, Integrity: t.NAS.Integrity,
		N2: netip.AddrPortFrom(p.amfAddress(), ports.NGAP), SMFN4: n4.Initiator.Address, UPFN4: n4.Responder.Address, UPFN3: n3.Responder.Address,
		UEMTU: p.UEMTU, DNS: dnAddress(), Database: "mongodb://" + database + ":27017", Functions: map[string]free5gc.Function{},
	}
	s.Network.TAC = strings.ToLower(s.Network.TAC)
	for _, f := range p.Functions {
		s.Functions[f.Role] = free5gc.Function{Name: f.Names[0], Listen: f.Listen, InstanceID: f.InstanceID}
	}
	udm, _, err := p.homeKeys()
	if err != nil {
		return s, err
	}
	for _, k := range append([]nodeconfig.HomeKey{{PrivateKey: udm.PrivateKey}}, udm.Keys...) {
		scheme, curve := 1, ecdh.X25519()
		if k.Scheme == "profile-b" {
			scheme, curve = 2, ecdh.P256()
		}
		secret, _ := hex.DecodeString(k.PrivateKey) // homeKeys wrote it
		private, err := curve.NewPrivateKey(secret)
		if err != nil {
			return s, err
		}
		s.HomeKeys = append(s.HomeKeys, free5gc.HomeKey{Scheme: scheme, Private: k.PrivateKey, Public: hex.EncodeToString(private.PublicKey().Bytes())})
	}
	return s, nil
}
