package console

import (
	"net/http"
	"slices"

	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// Info is what a console and a token can do.
type Info struct {
	Schema string `json:"schema"`
	Role   Role   `json:"role" jsonschema:"operator, or viewer for a token that may only watch"`
	// ViewerToken is derived from the operator's, and so lasts as long.
	ViewerToken string `json:"viewer_token"`
	NoLabs      string `json:"no_labs,omitempty" jsonschema:"Why labs cannot be started"`
	NotKept     string `json:"not_kept,omitempty" jsonschema:"Why the jobs' results will not outlast a restart"`
	Limits      Limits `json:"limits"`
}

// Limits are those beyond which a request is refused.
type Limits struct {
	BodyBytes int `json:"body_bytes"`
	Jobs      int `json:"jobs"`
	Labs      int `json:"labs"`
	Streams   int `json:"streams"`
	Targets   int `json:"targets"`
}

func (c *console) info(r *http.Request) (Info, error) {
	info := Info{
		Schema: "pq5g.console/v1", Role: c.guard.role(r), ViewerToken: c.guard.viewer, NoLabs: c.noLabs,
		Limits: Limits{maxBody, maxJobs, maxLabs, maxStreams, maxTargets},
	}
	if c.folder.readOnly != nil {
		info.NotKept = c.folder.readOnly.Error()
	}
	return info, nil
}

// Catalog is all that a request may name.
type Catalog struct {
	Schema      string              `json:"schema"`
	Topologies  []document.Shipped  `json:"topologies"`
	Experiments []document.Shipped  `json:"experiments"`
	Runtimes    []string            `json:"runtimes"`
	Keys        []string            `json:"keys" jsonschema:"Those that set may have"`
	Faults      []Fault             `json:"faults"`
	Algorithms  document.Algorithms `json:"algorithms"`
}

// Fault is a way to break a lab: values for set, and what they do.
type Fault struct {
	Name        string            `json:"name"`
	Title       string            `json:"title"`
	Description string            `json:"description"`
	Set         map[string]string `json:"set"`
}

// newCatalog leaves out what is shipped but runs commands of its own, pulls images or reaches outside the lab.
func newCatalog(algorithms document.Algorithms) (Catalog, error) {
	c := Catalog{Schema: "pq5g.catalog/v1", Runtimes: spec.Runtimes(), Keys: harmlessKeys(), Faults: faults(), Algorithms: algorithms}
	for _, name := range spec.Topologies() {
		if t, err := spec.LoadTopology(name); err == nil && t.Core.Kind == spec.Emulated {
			c.Topologies = append(c.Topologies, document.Shipped{Name: name, Description: t.Description})
		}
	}
	for _, name := range spec.Experiments() {
		e, err := spec.LoadExperiment(name)
		if err != nil {
			return c, err
		}
		runsCommands := slices.ContainsFunc(e.Steps, func(s spec.Step) bool { return s.Kind == spec.Command })
		if !runsCommands && (e.Topology == "" || slices.Contains(names(c.Topologies), e.Topology)) {
			c.Experiments = append(c.Experiments, document.Shipped{Name: name, Description: e.Description})
		}
	}
	return c, nil
}

func names(shipped []document.Shipped) (all []string) {
	for _, s := range shipped {
		all = append(all, s.Name)
	}
	return all
}

// harmlessKeys are those of a topology whose values are numbers, switches and the names of algorithms. A key that is
// not listed here is refused, so a new one that names a file, an image or an address is too.
func harmlessKeys() []string {
	keys := []string{
		"core.profile", "core.groups", "core.signature", "core.mutual_tls", "core.oauth2", "gnbs.count", "ues.count", "ues.concurrency",
		"ues.packets", "ues.suci", "nas.ciphering", "nas.integrity", "transport.mtu", "e2.enabled", "gateway.enabled", "gateway.service_nat",
		"gateway.checksum", "backends.sctp", "backends.esp", "backends.wire", "backends.shaper", "captures",
	}
	for _, role := range spec.SBIRoles() {
		keys = append(keys, "core.functions."+role+".groups", "core.functions."+role+".client_groups")
	}
	for _, link := range spec.LinkNames() {
		for _, key := range []string{"ipsec", "proposal", "responder_proposal", "esp", "ppk", "bypass", "preset", "delay_ms", "jitter_ms", "loss_percent", "rate_mbit", "path_mtu"} {
			keys = append(keys, "links."+link+"."+key)
		}
	}
	return keys
}

func faults() []Fault {
	const classical = "aes256gcm16-prfsha384-x25519"
	return []Fault{
		{"ike-fallback", "A responder that falls back", "The gNB offers ML-KEM on N2 as an option, and the AMF's gateway does not know it.",
			map[string]string{"links.n2.ipsec": "true", "links.n2.proposal": classical + "-ke1_mlkem768-ke1_none", "links.n2.responder_proposal": classical}},
		{"bypass", "A bypassed link", "N3's tunnel comes up, but for other addresses than those that the UE's packets use.",
			map[string]string{"links.n3.ipsec": "true", "links.n3.bypass": "true"}},
		{"tls-fallback", "A classical function", "The subscriber database, the UDR, accepts only X25519.",
			map[string]string{"core.groups": "X25519MLKEM768,X25519", "core.functions.udr.groups": "X25519"}},
		{"no-proposal", "No proposal in common", "The gNB insists on ML-KEM-768 for N2, and the AMF's gateway on ML-KEM-1024.",
			map[string]string{"links.n2.ipsec": "true", "links.n2.responder_proposal": classical + "-ke1_mlkem1024"}},
	}
}
