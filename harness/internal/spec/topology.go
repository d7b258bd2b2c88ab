package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/strictyaml"
	"pq5g/topologies"
)

// TopologySchema marks a topology.
const TopologySchema = "pq5g.topology/v1"

// Topology describes a lab. Once loaded, it has every default filled in.
type Topology struct {
	Schema      string             `json:"schema"`
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Runtime     string             `json:"runtime"`
	Core        Core               `json:"core"`
	Network     nodeconfig.Network `json:"network"`
	GNBs        GNBs               `json:"gnbs"`
	UEs         UEs                `json:"ues"`
	NAS         NAS                `json:"nas"`
	Transport   Transport          `json:"transport"`
	Links       Links              `json:"links"`
	Gateway     Gateway            `json:"gateway"`
	E2          E2                 `json:"e2"`
	Uplink      Uplink             `json:"uplink,omitzero"`
	Backends    document.Backends  `json:"backends"`
	// Captures is absent from results that were written before it could be turned off.
	Captures *bool `json:"captures,omitempty"`
}

// Capturing reports whether the lab records its packets.
func (t Topology) Capturing() bool { return t.Captures == nil || *t.Captures }

// Gateway is a node in front of the AMF, at which N2's tunnel ends.
type Gateway struct {
	Enabled bool `json:"enabled"`
	// ServiceNAT makes N2's address a virtual one, which the gateway translates to the AMF's, as a Kubernetes Service is.
	ServiceNAT bool   `json:"service_nat"`
	Checksum   string `json:"checksum"`
}

// What can be done about the CRC32c that a kernel leaves to a veth, which never computes it.
const (
	ChecksumNone = "none"
	ChecksumFill = "checksum-fill"
	OffloadOff   = "offload-off"
)

// Cure resolves "auto". Turning the offload off works with service NAT and without.
func (g Gateway) Cure() string {
	if g.Checksum == "auto" {
		return OffloadOff
	}
	return g.Checksum
}

// E2 adds a near-RT RIC with an xApp, and an agent to each gNB.
type E2 struct {
	Enabled  bool `json:"enabled"`
	PeriodMS int  `json:"period_ms"`
	Control  bool `json:"control"`
	// Indications is how many each gNB sends at least in a call.
	Indications int `json:"indications"`
}

// SBIRoles lists the functions that have a service-based interface. Each is a node of that name.
func SBIRoles() []string { return []string{"nrf", "amf", "smf", "ausf", "udm", "udr", "pcf", "nssf"} }

// Nodes lists every node that a lab can have.
func Nodes() []string {
	return slices.Concat([]string{"gnb"}, SBIRoles(), []string{"upf", "dn", "scanner", "switch", "transit", "gateway", "ric", "db", "gateway-n3", "uplink"})
}

// Nodes lists the nodes of this lab.
func (t *Topology) Nodes() []string {
	external := t.Core.Kind == External
	return slices.DeleteFunc(Nodes(), func(name string) bool {
		switch name {
		case "gnb", "scanner", "switch", "transit":
			return false
		case "gateway":
			return !t.Gateway.Enabled && t.Core.AMF == ""
		case "gateway-n3": // a router cannot tell N3 from N2 where both go in clear to one address
			return t.Core.AMF == "" || t.Core.AMF.Addr() == t.Core.UPF.Addr() && !t.Links.N3.IPsec
		case "ric":
			return !t.E2.Enabled
		case "db":
			return t.Core.Kind != FromImages
		case "uplink":
			return t.Uplink.Address == ""
		}
		return external
	})
}

// NAS holds the algorithms that the AMF chooses.
type NAS struct {
	Ciphering string `json:"ciphering"`
	Integrity string `json:"integrity"`
}

// Runtimes lists the runtimes.
func Runtimes() []string { return []string{"netns", "guest", "compose", "kind"} }

// Topologies lists the shipped topologies.
func Topologies() []string { return shipped(topologies.Files) }

// defaultTopology is part of the format: a change here would change what existing files mean.
func defaultTopology() Topology {
	link := Link{IPsec: true, Proposal: "aes256gcm16-prfsha384-x25519-ke1_mlkem768", ESP: "aes256gcm16", PPK: true}
	return Topology{
		Runtime:   "netns",
		Core:      Core{Kind: Emulated},
		Network:   nodeconfig.Network{MCC: "001", MNC: "01", TAC: "000001", SST: 1, DNN: "internet"},
		GNBs:      GNBs{Count: 1},
		UEs:       UEs{Count: 100, SUCI: "profile-a", Concurrency: 10, Packets: 3},
		NAS:       NAS{Ciphering: "NEA2", Integrity: "NIA2"},
		Transport: Transport{MTU: 1500},
		Links:     Links{link, link, link, link},
		Gateway:   Gateway{Checksum: "auto"},
		E2:        E2{PeriodMS: 10, Control: true, Indications: 200},
		Backends:  document.Backends{SCTP: "auto", ESP: "auto", Wire: "auto", Shaper: "auto"},
		Captures:  new(true),
	}
}

// LoadTopology reads a shipped topology or a file, applies overrides of the form key=value, and checks the result.
func LoadTopology(ref string, overrides ...string) (*Topology, error) {
	f, err := ReadTopology(ref)
	if err != nil {
		return nil, err
	}
	return f.Topology(overrides...)
}

// Topology is LoadTopology for a file that has been read.
func (f File) Topology(overrides ...string) (*Topology, error) {
	t := defaultTopology()
	src, err := decode(f, &t)
	if err != nil {
		return nil, err
	}
	if err := src.CheckSchema(t.Schema, TopologySchema); err != nil {
		return nil, err
	}
	t.anchor(filepath.Dir(f.Path))
	for _, assignment := range overrides {
		kind := strings.ToLower(t.Core.Kind)
		if err := strictyaml.Set(src, assignment, &t); err != nil {
			return nil, err
		}
		if err := f.checkSize(src); err != nil {
			return nil, err
		}
		if !strings.EqualFold(t.Core.Kind, kind) {
			t.leave(kind)
		}
	}
	t.anchor(".")
	t.Name = cmp.Or(t.Name, f.name("topology"))
	c := &checker{src: src}
	t.check(c)
	return &t, c.err()
}

func (t *Topology) check(c *checker) {
	c.name("name", t.Name)
	oneOf(c, "runtime", &t.Runtime, Runtimes()...)
	t.checkCore(c)
	t.checkUplink(c)

	checkNetwork(c, t.Network)
	t.checkFiles(c)
	t.checkRAN(c)
	oneOf(c, "nas.ciphering", &t.NAS.Ciphering, "NEA0", "NEA1", "NEA2", "NEA3")
	oneOf(c, "nas.integrity", &t.NAS.Integrity, "NIA1", "NIA2", "NIA3")

	c.between("transport.mtu", t.Transport.MTU, minMTU, 9000)
	for i, l := range []*Link{&t.Links.N2, &t.Links.N3, &t.Links.N4, &t.Links.E2} {
		l.check(c, "links."+LinkNames()[i], t.Transport.MTU)
	}

	oneOf(c, "gateway.checksum", &t.Gateway.Checksum, "auto", ChecksumNone, ChecksumFill, OffloadOff)
	c.between("e2.period_ms", t.E2.PeriodMS, 1, 60000)
	if t.Runtime == "guest" && t.E2.Enabled {
		t.E2.PeriodMS = max(t.E2.PeriodMS, 200) // an emulated processor would have time for nothing else
	}
	c.between("e2.indications", t.E2.Indications, 1, 1000000)
	// A file may switch a section off and keep its keys, but keys alone would do nothing in silence.
	for section, keys := range map[string][]string{"gateway": {"gateway.service_nat", "gateway.checksum"}, "e2": {"e2.period_ms", "e2.control", "e2.indications"}} {
		if i := slices.IndexFunc(keys, c.src.Has); i >= 0 && !c.src.Has(section+".enabled") {
			c.failf(keys[i], "has no effect without %s.enabled", section)
		}
	}

	oneOf(c, "backends.sctp", &t.Backends.SCTP, "auto", "kernel", "user")
	oneOf(c, "backends.esp", &t.Backends.ESP, "auto", "xfrm", "libipsec")
	oneOf(c, "backends.wire", &t.Backends.Wire, "auto", "ebpf", "socket")
	oneOf(c, "backends.shaper", &t.Backends.Shaper, "auto", "netem", "user")
}

func checkNetwork(c *checker, n nodeconfig.Network) {
	c.matches("network.mcc", n.MCC, `^\d{3}$`, "three digits")
	c.matches("network.mnc", n.MNC, `^\d{2,3}$`, "two or three digits")
	c.matches("network.tac", n.TAC, `^[[:xdigit:]]{6}$`, "six hex digits")
	if len(n.Slices) > 7 {
		c.failf("network.slices", "want at most 7, beside the network's own")
		return
	}
	var seen []nodeconfig.Slice
	for i, s := range append([]nodeconfig.Slice{{SST: n.SST, SD: n.SD}}, n.Slices...) {
		path := "network"
		if i > 0 {
			path = fmt.Sprintf("network.slices.%d", i-1)
		}
		c.between(path+".sst", int(s.SST), 1, 255)
		c.matches(path+".sd", s.SD, `^([[:xdigit:]]{6})?$`, "six hex digits or nothing")
		if i == 0 || s.DNN != "" {
			s.DNN = cmp.Or(s.DNN, n.DNN)
			c.matches(path+".dnn", s.DNN, `^[[:alnum:]-]{1,62}(\.[[:alnum:]-]{1,62})*$`, "labels of letters, digits and dashes, joined by dots")
		}
		if len(s.DNN) > 99 {
			c.failf(path+".dnn", "want at most 99 characters")
		}
		// The SD ffffff stands for none (TS 23.003 28.4.2).
		s.SD, s.DNN = strings.ToLower(cmp.Or(s.SD, "ffffff")), strings.ToLower(cmp.Or(s.DNN, n.DNN))
		if slices.Contains(seen, s) {
			c.failf(path, "repeats an earlier slice and DNN")
		}
		seen = append(seen, s)
	}
}
