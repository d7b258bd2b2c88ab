package plan

import (
	"crypto/ecdh"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/ports"
)

const nodeFile = "node.json"

func (p *Plan) planEmulators() error {
	t := p.Topology
	n2, n3, n4 := p.Link("n2"), p.Link("n3"), p.Link("n4")
	subscribers := p.subscribers()
	udm, suci, err := p.homeKeys()
	if err != nil {
		return err
	}
	echo := netip.AddrPortFrom(dnAddress(), ports.Echo)
	amf := netip.AddrPortFrom(n2.Responder.Address, ports.NGAP)
	if t.Core.Kind == spec.External {
		amf, echo = t.Core.AMF.AddrPort(), t.Core.Echo.AddrPort()
		suci = nodeconfig.SUCI{Scheme: t.UEs.SUCI, KeyID: t.UEs.SUCIKeyID, PublicKey: t.UEs.SUCIKey}
	}
	configs := map[string]nodeconfig.Node{
		"gnb": {GNB: &nodeconfig.GNB{
			N2: n2.Initiator.Address, N3: n3.Initiator.Address, AMF: amf,
			Count: t.GNBs.Count, Subscribers: subscribers, SUCI: suci, TUN: t.UEs.TUN,
			Procedures: t.UEs.Procedures, Rate: t.UEs.Rate, HoldSeconds: t.UEs.HoldSeconds, Concurrency: t.UEs.Concurrency,
			Echo: echo, Packets: t.UEs.Packets, PacketSize: p.UEMTU, AllowLoss: n3.LossPercent > 0,
		}},
		"amf": {AMF: &nodeconfig.AMF{N2: netip.AddrPortFrom(p.amfAddress(), ports.NGAP), Ciphering: t.NAS.Ciphering, Integrity: t.NAS.Integrity}},
		"smf": {SMF: &nodeconfig.SMF{
			N4: n4.Initiator.Address, UPFN4: n4.Responder.Address, UPFN3: n3.Responder.Address, Pool: p.uePool(), UEMTU: p.UEMTU,
		}},
		"udm": {UDM: udm},
		"udr": {UDR: &nodeconfig.UDR{Subscribers: subscribers}},
		"upf": {UPF: &nodeconfig.UPF{N3: n3.Responder.Address, N4: n4.Responder.Address, Pool: p.uePool(), Pools: p.pools()[1:], UEMTU: p.UEMTU}},
		"dn":  {DN: &nodeconfig.DN{Echo: echo}},
	}
	if !echo.IsValid() {
		configs["gnb"].GNB.Packets = 0
	}
	roles := append(spec.SBIRoles(), "upf", "dn", "gnb")
	if e2 := p.Link("e2"); t.E2.Enabled {
		ric := netip.AddrPortFrom(e2.Responder.Address, ports.E2APCommon)
		configs["ric"] = nodeconfig.Node{RIC: &nodeconfig.RIC{Listen: ric, XApp: nodeconfig.XApp{PeriodMS: t.E2.PeriodMS, Control: t.E2.Control}}}
		configs["gnb"] = nodeconfig.Node{GNB: configs["gnb"].GNB, E2: &nodeconfig.E2{
			Local: e2.Initiator.Address, RIC: ric, Indications: t.E2.Indications, TimeoutSeconds: 60, // which allows for the guest
		}}
		roles = append(roles, "ric")
	}
	for _, role := range roles {
		if !slices.Contains(t.Nodes(), role) || t.Core.Image(role) != "" {
			continue
		}
		config := configs[role]
		config.Schema, config.Network = nodeconfig.Schema, t.Network
		if f := p.Function(role); f.Role != "" {
			config.SBI = p.sbi(f)
		}
		configs[role] = config
		if err := addJSON(p, role+"/"+nodeFile, config); err != nil {
			return err
		}
		if role != "gnb" { // which a call step runs
			p.Services = append(p.Services, p.service(role, nodeFile))
		}
	}
	p.nodes = configs
	return nil
}

// homeKeys returns the home network's keys for concealing identities, and the one that the UEs use.
func (p *Plan) homeKeys() (*nodeconfig.UDM, nodeconfig.SUCI, error) {
	suci := nodeconfig.SUCI{Scheme: p.Topology.UEs.SUCI}
	a, err := ecdh.X25519().NewPrivateKey(p.randomBytes("home network key", 32))
	if err != nil {
		return nil, suci, err
	}
	udm := &nodeconfig.UDM{KeyID: 1, PrivateKey: hex.EncodeToString(a.Bytes())}
	switch suci.Scheme {
	case "profile-a":
		suci.KeyID, suci.PublicKey = 1, hex.EncodeToString(a.PublicKey().Bytes())
	case "profile-b":
		scalar := p.randomBytes("home network key, profile B", 32)
		scalar[0] &= 0x7f // and so below the order of P-256
		b, err := ecdh.P256().NewPrivateKey(scalar)
		if err != nil {
			return nil, suci, err
		}
		suci.KeyID, suci.PublicKey = 2, hex.EncodeToString(b.PublicKey().Bytes())
		udm.Keys = []nodeconfig.HomeKey{{ID: suci.KeyID, Scheme: suci.Scheme, PrivateKey: hex.EncodeToString(scalar)}}
	}
	return udm, suci, nil
}

func emulate(role, file string) blueprint.Command {
	return pq5g(role, "emulate", role, "--config", inNode(file), "--sctp", "{sctp}")
}

func (p *Plan) service(role, file string) Process {
	if p.Topology.Core.Image(role) != "" {
		return p.packaged(role)
	}
	c := emulate(role, file)
	if role == "udr" {
		c = p.withSubscribers(c)
	}
	return Process{Name: role, Command: c, Ready: readyLine, Output: RawPath("functions", role)}
}

func (p *Plan) sbi(f Function) *nodeconfig.SBI {
	posture, own := p.Topology.Core.Posture(), p.Topology.Core.Function(f.Role)
	c := &nodeconfig.SBI{
		InstanceID: f.InstanceID, FQDN: f.Names[0], Listen: f.Listen, NRF: "https://" + p.Function("nrf").Target(),
		TLS: nodeconfig.TLS{
			Stack: posture.Stack, Groups: own.Groups, Mutual: posture.MutualTLS,
			Certificate: inNode("sbi.crt"), Key: inNode("sbi.key"), CA: inLab(sbiRoot + ".crt"),
		},
	}
	if p.LogsTLSKeys() {
		c.TLS.KeyLog = partPath(f.Role, TLSKeyLog)
	}
	if !slices.Equal(own.ClientGroups, own.Groups) {
		c.TLS.Client = &nodeconfig.TLSClient{Groups: own.ClientGroups, Certificate: c.TLS.Certificate, Key: c.TLS.Key}
	}
	if posture.OAuth2 {
		c.OAuth2 = &nodeconfig.OAuth2{Certificate: inLab(tokenSigner + ".crt")}
		if f.Role == "nrf" {
			c.OAuth2.Key = inLab(tokenSigner + ".key")
		}
	}
	return c
}

func (p *Plan) supi(i int) string {
	plmn := p.Topology.Network.MCC + p.Topology.Network.MNC
	return fmt.Sprintf("imsi-%s%0*d", plmn, 15-len(plmn), i+1)
}

// LogsTLSKeys reports whether the functions log their TLS secrets. With a user's subscribers they must not, since the
// capture of the SBI would then give away their keys. QORE's functions have no such option.
func (p *Plan) LogsTLSKeys() bool {
	core := p.Topology.Core
	return p.Topology.UEs.Subscribers == "" && (core.Kind == spec.Emulated || core.Profile == spec.Free5GC)
}

// subscribers has none where the user has a file of them.
func (p *Plan) subscribers() []nodeconfig.Subscriber {
	if p.Topology.UEs.Subscribers != "" || p.Topology.Core.Kind == spec.External {
		return []nodeconfig.Subscriber{}
	}
	subscribers := make([]nodeconfig.Subscriber, p.Topology.UEs.Count)
	for i := range subscribers {
		keys := p.randomBytes(fmt.Sprint("subscriber ", i+1), 32)
		subscribers[i] = nodeconfig.Subscriber{
			SUPI: p.supi(i),
			K:    hex.EncodeToString(keys[:16]), OPc: hex.EncodeToString(keys[16:]),
		}
	}
	return subscribers
}

func (p *Plan) randomBytes(purpose string, n int) []byte {
	b := make([]byte, n)
	_, _ = p.random(purpose).Read(b) // never fails
	return b
}
