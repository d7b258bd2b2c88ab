package sbi

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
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
