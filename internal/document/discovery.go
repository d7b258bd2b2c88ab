package document

import (
	"cmp"
	"strings"
)

// DiscoverySchema marks the output of pq5g discover.
const DiscoverySchema = "pq5g.discover/v1"

// Discovery is the output of pq5g discover.
type Discovery struct {
	Schema    string `json:"schema"`
	Server    string `json:"server"` // the API server's URL
	Namespace string `json:"namespace"`
	// Via is how the ports were tried: "direct", "port-forward", or "none" if they were not.
	Via      string    `json:"via"`
	Services []Service `json:"services"`
	// Incomplete says what could not be read, and so may be missing.
	Incomplete []string `json:"incomplete"`
}

// Service is Table 8 of "PQC Validator".
type Service struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// NFType is empty for what is no network function. NFTypeFrom is "name", "label KEY" or "selector KEY".
	NFType     string `json:"nf_type"`
	NFTypeFrom string `json:"nf_type_from,omitempty"`
	FQDN       string `json:"fqdn"`
	// ClusterIP is empty for a headless Service, and for one with an ExternalName.
	ClusterIP    string            `json:"cluster_ip"`
	Headless     bool              `json:"headless"`
	ExternalName string            `json:"external_name,omitempty"`
	Ports        []ServicePort     `json:"ports"`
	Endpoints    []ServiceEndpoint `json:"endpoints"`
	Labels       map[string]string `json:"labels"`
}

// ServiceEndpoint is a pod behind a Service, or an address that stands for one.
type ServiceEndpoint struct {
	Pod     string `json:"pod,omitempty"`
	Node    string `json:"node,omitempty"`
	Address string `json:"address"`
	Ready   bool   `json:"ready"`
	// Ports have the names of the Service's ports, and the pod's numbers.
	Ports []ServicePort `json:"ports"`
}

// What a port speaks.
const (
	SpeaksTLS   = "tls"
	SpeaksH2C   = "h2c"   // HTTP/2 in clear, as an SBI without TLS does
	SpeaksOther = "other" // anything else in clear, such as HTTP/1.1
)

// The bearers that bear on what is validated.
const (
	BearerSBI        = "sbi"
	BearerManagement = "management" // metrics, health and debugging
)

// ServicePort is a port of a Service or of an endpoint.
type ServicePort struct {
	Name     string `json:"name"`
	Number   int    `json:"number"`
	Protocol string `json:"protocol"` // TCP, UDP or SCTP
	// Bearer is a guess from the number and the name: sbi, ngap, e2ap, pfcp, gtp-u, ike, diameter or management.
	Bearer string `json:"bearer,omitempty"`
	// Unexposed marks a port that the pod declares, and to which the Service does not lead.
	Unexposed bool `json:"unexposed,omitempty"`
	// TLS and Speaks come from trying the port. They are null and absent if it was not tried, or gave no answer.
	TLS    *bool  `json:"tls"`
	Speaks string `json:"speaks,omitempty"`
	Error  string `json:"error,omitempty"` // why there was no answer
	// Target says whether validate --namespace examines it.
	Target bool `json:"target"`
}

// Place says what a target is in a cluster.
type Place struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	// Endpoint is false for the Service's own address.
	Endpoint   bool   `json:"endpoint"`
	Pod        string `json:"pod,omitempty"`
	ServerName string `json:"server_name"`
}

// ServerName fills {service}, {namespace} and {nf} in. Without a pattern it is the FQDN.
func (s *Service) ServerName(pattern string) string {
	nf := cmp.Or(strings.ToLower(s.NFType), s.Name)
	return strings.NewReplacer("{service}", s.Name, "{namespace}", s.Namespace, "{nf}", nf).Replace(cmp.Or(pattern, s.FQDN))
}
