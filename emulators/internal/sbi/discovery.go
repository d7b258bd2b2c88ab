package sbi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"pq5g/emulators/internal/ident"
	"pq5g/internal/nodeconfig"
)

// Service is one API of a kind of function. One without a name stands for its callbacks.
type Service struct {
	Kind    Kind
	Name    string
	Version int
}

// The services, at the versions of Release 17.
var (
	NFManagement     = Service{NRF, "nnrf-nfm", 1}
	NFDiscovery      = Service{NRF, "nnrf-disc", 1}
	AccessToken      = Service{NRF, "nnrf-oauth2", 1}
	Communication    = Service{AMF, "namf-comm", 1}
	PDUSession       = Service{SMF, "nsmf-pdusession", 1}
	UEAuthentication = Service{AUSF, "nausf-auth", 1}
	AuthVectors      = Service{UDM, "nudm-ueau", 1}
	UEContexts       = Service{UDM, "nudm-uecm", 1}
	SubscriberData   = Service{UDM, "nudm-sdm", 2}
	DataRepository   = Service{UDR, "nudr-dr", 2}
	AMPolicyControl  = Service{PCF, "npcf-am-policy-control", 1}
	SMPolicyControl  = Service{PCF, "npcf-smpolicycontrol", 1}
	NSSelection      = Service{NSSF, "nnssf-nsselection", 2}
)

// Root is the path at which the service's resources start.
func (s Service) Root() string {
	if s == AccessToken || s.Name == "" {
		return ""
	}
	return "/" + s.Name + "/v" + strconv.Itoa(s.Version)
}

// scope is what a token for a request must cover. A function needs none to register, or to ask for one.
func (s Service) scope(method string) string {
	if s == AccessToken || s == NFManagement && method == http.MethodPut {
		return ""
	}
	return s.Name
}

// Below returns the part of a resource's URI that follows the service's root. The resource is taken to be at the
// peer that named it, so a peer cannot send its caller elsewhere.
func (s Service) Below(uri string) (string, error) {
	if u, err := url.Parse(uri); err == nil {
		if _, path, ok := strings.Cut(u.EscapedPath(), s.Root()+"/"); ok && path != "" {
			return "/" + path, nil
		}
	}
	return "", fmt.Errorf("the %s named the resource %.200q, which is not below %s", s.Kind, uri, s.Root())
}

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

// Peer is a service of another function, which is discovered when it is first called.
type Peer struct {
	f       *Function
	service Service
	nrf     endpoint
	query   url.Values
	search  string // query, encoded
}

// Peer names a service. The filter, which may be nil, narrows the search (TS 29.510 6.2.3.2.3.1).
func (f *Function) Peer(service Service, filter url.Values) Peer {
	query := url.Values{
		"target-nf-type":    {string(service.Kind)},
		"requester-nf-type": {string(f.Profile.Type)},
		"service-names":     {service.Name},
	}
	maps.Copy(query, filter)
	return Peer{f, service, f.nrf, query, query.Encode()}
}

// Via is p as another NRF knows it.
func (p Peer) Via(nrfURI string) (_ Peer, err error) {
	p.nrf, err = parseEndpoint(nrfURI)
	return p, err
}

// Do makes one call, and decodes the JSON of its answer into out unless that is nil or the answer is 204.
func (p Peer) Do(ctx context.Context, call Call, out any) (Reply, error) {
	return p.call(ctx, p.service, call, out)
}

func (p Peer) call(ctx context.Context, service Service, call Call, out any) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	key := p.nrf.address + "?" + p.search
	for retried := false; ; retried = true {
		to, cached, err := p.f.client.found.get(ctx, key, func() (endpoint, error) { return p.discover(ctx) })
		if err != nil {
			// The NRF's refusal must not pass for the peer's, so it is not wrapped.
			return Reply{}, fmt.Errorf("discovering the %s: %s", p.service.Kind, err.Error())
		}
		reply, err := p.f.exchange(ctx, to, service, call, out)
		p.f.logFailure(ctx, service, call, err)
		if !errors.Is(err, errUnreachable) {
			return reply, err
		}
		p.f.client.found.forget(key, to) // the peer may have moved
		if !cached || retried || ctx.Err() != nil {
			return reply, err
		}
	}
}

// Get fetches a resource into out.
func (p Peer) Get(ctx context.Context, path string, query url.Values, out any) error {
	_, err := p.Do(ctx, Call{Method: http.MethodGet, Path: path, Query: query}, out)
	return err
}

// Send is Do for a JSON body.
func (p Peer) Send(ctx context.Context, method, path string, in, out any) error {
	_, err := p.Do(ctx, Call{Method: method, Path: path, Body: Body{JSON: in}}, out)
	return err
}

// Create posts to a collection, and returns the path of the new resource.
func (p Peer) Create(ctx context.Context, path string, body Body, out any) (string, error) {
	reply, err := p.Do(ctx, Call{Method: http.MethodPost, Path: path, Body: body}, out)
	if err != nil {
		return "", err
	}
	return p.service.Below(reply.Location)
}

func (p Peer) discover(ctx context.Context) (endpoint, error) {
	var result SearchResult[Profile]
	call := Call{Method: http.MethodGet, Path: "/nf-instances", Query: p.query}
	if _, err := p.f.exchange(ctx, p.nrf, NFDiscovery, call, &result); err != nil {
		p.f.logFailure(ctx, NFDiscovery, call, err)
		return endpoint{}, err
	}
	for _, profile := range result.Instances {
		if to, ok := profile.endpoint(p.service.Name); ok {
			p.f.Log.Info("discovered", "service", p.service.Name, "name", to.name, "address", to.address)
			return to, nil
		}
	}
	return endpoint{}, fmt.Errorf("none has registered %s over https%s", p.service.Name, p.narrowed())
}

// narrowed says what a search that found nothing was for.
func (p Peer) narrowed() (text string) {
	if dnn := p.query.Get("dnn"); dnn != "" {
		text = " for the DNN " + dnn
	}
	if in := p.query.Get("snssais"); in != "" {
		text += " in the slices " + in
	}
	return text
}
