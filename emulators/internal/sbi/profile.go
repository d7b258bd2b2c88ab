package sbi

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"pq5g/emulators/internal/ident"
	"pq5g/internal/nodeconfig"
)

// Registered is the status of a function or a service that can be discovered.
const Registered = "REGISTERED"

// Profile is an NFProfile (TS 29.510 6.1.6.2.2).
type Profile struct {
	ID          string                    `json:"nfInstanceId"`
	Type        Kind                      `json:"nfType"`
	Status      string                    `json:"nfStatus"`
	Heartbeat   int                       `json:"heartBeatTimer,omitempty"` // seconds
	PLMNs       []ident.PLMN              `json:"plmnList,omitempty"`
	Slices      []ident.Slice             `json:"sNssais,omitempty"`
	FQDN        string                    `json:"fqdn,omitempty"`
	IPv4        []string                  `json:"ipv4Addresses,omitempty"`
	AMFInfo     *AMFInfo                  `json:"amfInfo,omitempty"`
	SMFInfo     *SMFInfo                  `json:"smfInfo,omitempty"`
	Services    []ServiceProfile          `json:"nfServices,omitempty"`
	ServiceList map[string]ServiceProfile `json:"nfServiceList,omitempty"`
}

// AMFInfo is the part of a profile that only an AMF has.
type AMFInfo struct {
	SetID    string        `json:"amfSetId"`
	RegionID string        `json:"amfRegionId"`
	GUAMIs   []ident.GUAMI `json:"guamiList"`
	TAIs     []ident.TAI   `json:"taiList,omitempty"`
}

// SMFInfo is the part of a profile that only an SMF has.
type SMFInfo struct {
	Slices []SMFSlice `json:"sNssaiSmfInfoList"`
}

// SMFSlice lists the data networks that an SMF serves in a slice.
type SMFSlice struct {
	Slice ident.Slice `json:"sNssai"`
	DNNs  []DNNInfo   `json:"dnnSmfInfoList"`
}

// ServiceProfile is an NFService.
type ServiceProfile struct {
	ID        string           `json:"serviceInstanceId"`
	Name      string           `json:"serviceName"`
	Versions  []serviceVersion `json:"versions"`
	Scheme    string           `json:"scheme"`
	Status    string           `json:"nfServiceStatus"`
	FQDN      string           `json:"fqdn,omitempty"`
	Endpoints []ipEndpoint     `json:"ipEndPoints,omitempty"`
}

type serviceVersion struct {
	InURI string `json:"apiVersionInUri"`
	Full  string `json:"apiFullVersion"`
}

type ipEndpoint struct {
	IPv4      string `json:"ipv4Address,omitempty"`
	IPv6      string `json:"ipv6Address,omitempty"`
	Transport string `json:"transport,omitempty"`
	Port      uint16 `json:"port,omitempty"`
}

// SearchResult is the NRF's answer to a discovery.
type SearchResult[P any] struct {
	Validity  int `json:"validityPeriod"`
	Instances []P `json:"nfInstances"`
}

func newProfile(kind Kind, c nodeconfig.SBI, network ident.Network) Profile {
	p := Profile{
		ID: c.InstanceID, Type: kind, Status: Registered, FQDN: c.FQDN,
		PLMNs: []ident.PLMN{network.PLMN}, Slices: network.Slices(),
	}
	if address := listening(c).IPv4; address != "" {
		p.IPv4 = []string{address}
	}
	return p
}

// listening leaves the address out where the function listens on all of them: peers then resolve its name.
func listening(c nodeconfig.SBI) ipEndpoint {
	at := ipEndpoint{Transport: "TCP", Port: c.Listen.Port()}
	switch address := c.Listen.Addr(); {
	case address.IsUnspecified():
	case address.Is4():
		at.IPv4 = address.String()
	default:
		at.IPv6 = address.String()
	}
	return at
}

func (p *Profile) offer(s Service, c nodeconfig.SBI) {
	if _, ok := p.Service(s.Name); ok {
		return
	}
	p.Services = append(p.Services, ServiceProfile{
		ID: s.Name, Name: s.Name, Scheme: "https", Status: Registered, FQDN: c.FQDN,
		Versions:  []serviceVersion{{fmt.Sprintf("v%d", s.Version), fmt.Sprintf("%d.0.0", s.Version)}},
		Endpoints: []ipEndpoint{listening(c)},
	})
}

// Service finds a service that is in use.
func (p *Profile) Service(name string) (ServiceProfile, bool) {
	for _, s := range slices.AppendSeq(slices.Clone(p.Services), maps.Values(p.ServiceList)) {
		if s.Name == name && s.Status == Registered {
			return s, true
		}
	}
	return ServiceProfile{}, false
}

// endpoint dials the address that is registered, and expects the name that is.
func (p *Profile) endpoint(service string) (endpoint, bool) {
	s, ok := p.Service(service)
	if !ok || s.Scheme != "https" {
		return endpoint{}, false
	}
	var at ipEndpoint
	if len(s.Endpoints) > 0 {
		at = s.Endpoints[0]
	}
	address := cmp.Or(at.IPv4, at.IPv6, cmp.Or(p.IPv4...))
	name := cmp.Or(s.FQDN, p.FQDN, address)
	port := strconv.Itoa(int(cmp.Or(at.Port, 443)))
	return endpoint{net.JoinHostPort(cmp.Or(address, name), port), net.JoinHostPort(name, port), name}, name != ""
}
