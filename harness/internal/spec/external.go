package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pq5g/internal/nodeconfig"
	"pq5g/internal/ports"
	"pq5g/internal/strictyaml"
)

// Running is what an external core has of its own.
type Running struct {
	// AMF is its end of N2 and UPF its end of N3. Echo is a UDP echo service behind the UPF.
	AMF  Address `json:"amf,omitempty"`
	UPF  Address `json:"upf,omitempty"`
	Echo Address `json:"echo,omitempty"`

	Endpoints  []Endpoint `json:"endpoints,omitempty"`
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`

	// These name PEM files: what the functions' certificates must verify against, and the scanner's own.
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// Endpoint is the SBI of one function.
type Endpoint struct {
	Name    string  `json:"name"`
	Address Address `json:"address"`
	// ServerName is the name that its certificate must have, if that is not the address.
	ServerName string `json:"server_name,omitempty"`
}

// Kubernetes is where an external core's functions are looked up.
type Kubernetes struct {
	Namespace  string `json:"namespace,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// ServerName is the name in a function's certificate, with {service}, {namespace} and {nf}. By default it is the Service's.
	ServerName string `json:"server_name,omitempty"`
	// Found is written by pq5g, anew whenever the topology is loaded.
	Found []Endpoint `json:"found,omitempty"`
}

// Known lists the functions of an external core.
func (r Running) Known() []Endpoint {
	return slices.Concat(r.Endpoints, r.unlisted(r.Kubernetes.Found))
}

// unlisted leaves out what core.endpoints replaces, by either of its names.
func (r Running) unlisted(found []Endpoint) []Endpoint {
	return slices.DeleteFunc(slices.Clone(found), func(e Endpoint) bool {
		return slices.ContainsFunc(r.Endpoints, func(own Endpoint) bool {
			return own.Name == e.Name || own.ServerName != "" && strings.EqualFold(own.ServerName, e.ServerName)
		})
	})
}

// Undiscovered reports whether the functions have yet to be looked up.
func (r Running) Undiscovered() bool {
	return r.Kubernetes.Namespace != "" && r.Kubernetes.Found == nil
}

// Address is IPv4, with a port where the key takes one. Once loaded it is valid or empty.
type Address string

// AddrPort is invalid for an empty address. Its port is 0 where there is none.
func (a Address) AddrPort() netip.AddrPort {
	if withPort, err := netip.ParseAddrPort(string(a)); err == nil {
		return withPort
	}
	addr, _ := netip.ParseAddr(string(a))
	return netip.AddrPortFrom(addr, 0)
}

// Addr is invalid for an empty address.
func (a Address) Addr() netip.Addr { return a.AddrPort().Addr() }

// What address takes in place of a default port.
const (
	noPort    = 0
	needsPort = -1
)

// address checks an address that is given, and adds the default port.
func (c *checker) address(path string, a *Address, port int) {
	if *a = Address(strings.TrimSpace(string(*a))); *a == "" {
		return
	}
	given := a.AddrPort()
	switch addr := given.Addr(); {
	case !addr.Is4() && port == noPort:
		c.failf(path, "want an IPv4 address, such as 192.0.2.1, not %q", *a)
	case !addr.Is4():
		c.failf(path, "want an IPv4 address and a port, such as 192.0.2.1:%d, not %q; a lab looks up no names", max(port, 7), *a)
	case addr.IsLoopback():
		c.failf(path, "%s is each node's own loopback; have the peer listen on another address of its host", addr)
	case !addr.IsGlobalUnicast():
		c.failf(path, "an uplink does not lead to %s, which is link-local, multicast or unspecified", addr)
	case port == noPort && string(*a) != addr.String():
		c.failf(path, "want an address without a port, not %q", *a)
	case port == needsPort && given.Port() == 0:
		c.failf(path, "%s lacks a port, as in %s:8000", *a, addr)
	case port > 0 && given.Port() == 0:
		*a = Address(fmt.Sprintf("%s:%d", addr, port))
	}
}

func (t *Topology) checkExternal(ck *checker) {
	c := &t.Core
	ck.address("core.amf", &c.AMF, ports.NGAP)
	ck.address("core.upf", &c.UPF, noPort)
	ck.address("core.echo", &c.Echo, 7)
	c.checkEndpoints(ck)
	switch sbi := len(c.Endpoints) > 0 || c.Kubernetes.Namespace != ""; {
	case c.AMF == "" && !sbi:
		ck.failf("core.kind", "an external core needs core.amf for calls, or core.endpoints or core.kubernetes for its SBI")
	case c.AMF == "" && (c.UPF != "" || c.Echo != "" || t.UEs.Subscribers != "" || t.E2.Enabled):
		ck.failf("core.amf", "missing; without it core.upf, core.echo, ues.subscribers and e2 have no effect")
	case c.AMF != "" && c.UPF == "":
		ck.failf("core.upf", "missing; give the address that the core names as its end of N3, which may be the AMF's")
	case c.AMF != "" && t.UEs.Subscribers == "":
		ck.failf("ues.subscribers", "missing; name a file with subscribers that the core knows")
	case !sbi && c.CA+c.Cert != "":
		ck.failf("core.endpoints", "missing; without it or core.kubernetes, core.ca and core.cert have no effect")
	}
	if (c.Cert == "") != (c.Key == "") {
		ck.failf("core.cert", "give both core.cert and core.key, or neither")
	}
	if t.Gateway.Enabled {
		ck.failf("gateway.enabled", "an external core has gateways in front of it anyway, and these keys do not apply to them")
	}
	if c.AMF == "" {
		return
	}
	if t.UEs.Procedures == nil && c.Echo == "" {
		t.UEs.Procedures = slices.DeleteFunc(nodeconfig.DefaultProcedures(), func(p nodeconfig.Procedure) bool { return p == nodeconfig.Traffic })
	}
	n2, n3 := t.Links.N2, t.Links.N3
	if c.AMF.Addr() == c.UPF.Addr() && (n2.IPsec != n3.IPsec || !n2.IPsec && (n2.Shape != n3.Shape || n2.PathMTU != n3.PathMTU)) {
		ck.failf("core.upf", "N2 and N3 go to one address, so they need IPsec both, or else neither and the same path")
	}
}

func (r *Running) checkEndpoints(c *checker) {
	if k := r.Kubernetes; k.Namespace != "" || k.Kubeconfig+k.Context+k.ServerName != "" {
		c.matches("core.kubernetes.namespace", k.Namespace, `^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, "the name of a namespace")
	}
	r.Kubernetes.Found = nil
	checkEndpoints(c, "core.endpoints", r.Endpoints)
}

// SetFound takes what a cluster said, and holds it to the rules for what a user writes.
func (r *Running) SetFound(found []Endpoint) error {
	r.Kubernetes.Found = r.unlisted(found)
	src, err := strictyaml.Decode("the cluster", []byte("{}"), new(struct{}))
	if err != nil {
		return err
	}
	c := &checker{src: src}
	checkEndpoints(c, "core.kubernetes.found", r.Kubernetes.Found)
	return c.err()
}

func checkEndpoints(c *checker, key string, all []Endpoint) {
	for i := range all {
		e, path := &all[i], fmt.Sprintf("%s.%d", key, i)
		e.Name, e.ServerName = strings.ToLower(e.Name), strings.ToLower(e.ServerName)
		c.name(path+".name", e.Name)
		if e.Address == "" {
			c.failf(path+".address", "missing; give one such as 192.0.2.1:8000")
		}
		c.address(path+".address", &e.Address, needsPort)
		if e.ServerName != "" {
			c.matches(path+".server_name", e.ServerName, `^([a-z0-9][a-z0-9-]{0,62}\.)*[a-z][a-z0-9-]{0,62}$`, "a host's name")
		}
		for _, earlier := range all[:i] {
			switch {
			case earlier.Name == e.Name:
				c.failf(path+".name", "an earlier endpoint is named %s; call a replica %[1]s-2", e.Name)
			case earlier.Address == e.Address && earlier.ServerName == e.ServerName:
				c.failf(path+".address", "%s has that address already", earlier.Name)
			case e.ServerName != "" && earlier.ServerName == e.ServerName && earlier.Address.Addr() != e.Address.Addr():
				c.failf(path+".server_name", "%s has that name at another address, and in a lab a name has one", earlier.Name)
			}
		}
	}
}

// Uplink is the lab's way out: to an external core, or to someone else's gNB.
type Uplink struct {
	// Address is the first of UplinkAddresses in a row, which the lab takes for itself.
	Address Address `json:"address,omitempty"`
	// Interface is the host's, on whose Ethernet the lab appears. Without it the lab is wired to the host itself.
	Interface string  `json:"interface,omitempty"`
	Via       Address `json:"via,omitempty"`
	// GNB is the N2 address of someone else's gNB, and GNBN3 its N3 address.
	GNB   Address `json:"gnb,omitempty"`
	GNBN3 Address `json:"gnb_n3,omitempty"`
}

// UplinkAddresses counts the lab's addresses outside: the uplink's own, its ends of N2 and N3, and the scanner's.
const UplinkAddresses = 4

// Own returns the lab's addresses outside.
func (u Uplink) Own() (all [UplinkAddresses]netip.Addr) {
	for i, a := 0, u.Address.Addr(); i < len(all); i, a = i+1, a.Next() {
		all[i] = a
	}
	return all
}

func (t *Topology) checkUplink(c *checker) {
	u, external := &t.Uplink, t.Core.Kind == External
	if *u == (Uplink{}) && !external || !t.Core.Real() && t.Core.Kind != Emulated { // an unknown kind is fault enough
		return
	}
	c.address("uplink.address", &u.Address, noPort)
	c.address("uplink.via", &u.Via, noPort)
	c.address("uplink.gnb", &u.GNB, noPort)
	c.address("uplink.gnb_n3", &u.GNBN3, noPort)
	switch {
	case u.Address == "":
		c.failf("uplink.address", "missing; give the first of %d unused addresses in a row, at which the peers can reach the lab", UplinkAddresses)
	case external && u.GNB+u.GNBN3 != "":
		c.failf("uplink.gnb", "a lab has an external core or someone else's gNB, and not both")
	case !external && u.GNB == "":
		c.failf("uplink.gnb", "missing; an uplink leads to someone else's gNB, or to a core of the kind external")
	case u.Via != "" && u.Interface == "":
		c.failf("uplink.via", "has no effect without uplink.interface: the host's own routes then lead to the peers")
	case t.Runtime == "guest":
		c.failf("runtime", "the guest has no network, so it cannot have an uplink; use another runtime")
	case u.GNB != "" && t.E2.Enabled:
		c.failf("e2.enabled", "the agent of E2 is part of the lab's own gNB, which uplink.gnb replaces")
	case t.Links.N2.Bypass || t.Links.N3.Bypass:
		c.failf("links", "a link that leaves the lab cannot bypass its tunnel")
	}
	if u.Interface != "" {
		c.matches("uplink.interface", u.Interface, `^\w[\w.@-]{0,14}$`, "the name of an interface")
	}
	if u.GNBN3 == "" {
		u.GNBN3 = u.GNB
	}
}
