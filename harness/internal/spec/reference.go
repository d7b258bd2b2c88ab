package spec

import (
	"cmp"
	"fmt"
	"slices"

	"pq5g/internal/algo"
)

// The paths of a reference step.
const (
	PathSBI    = "sbi"
	PathUEToUE = "ue-to-ue"
	PathUEToDN = "ue-to-dn"
)

// Matrix is what a reference step has of its own. Without groups or signatures it takes the core's.
type Matrix struct {
	Path       string   `json:"path,omitempty"`
	Groups     []string `json:"groups,omitempty"`
	Signatures []string `json:"signatures,omitempty"`
	MutualTLS  bool     `json:"mutual_tls,omitempty"`
	// Bytes is the size of a body that each connection fetches twice.
	Bytes     int  `json:"bytes,omitempty"`
	ClientCPU *int `json:"client_cpu,omitempty"`
	ServerCPU *int `json:"server_cpu,omitempty"`
}

// Algorithms fills in the core's. For a core from images those are the groups that its TLS stack is known to have.
// An external core has none to give.
func (m Matrix) Algorithms(core Core) (groups, signatures []string) {
	if groups, signatures = m.Groups, m.Signatures; len(groups) == 0 {
		if groups = core.Posture().Groups; core.Kind == FromImages && core.Profile == Free5GC {
			groups = append([]string{"X25519MLKEM768"}, groups...)
		}
	}
	if len(signatures) == 0 && core.Signature != "" {
		signatures = []string{core.Signature}
	}
	return groups, signatures
}

// UEs is how many the path needs.
func (m Matrix) UEs() int { return map[string]int{PathUEToUE: 2, PathUEToDN: 1}[m.Path] }

func (s *Step) checkReference(c *checker, path string, t *Topology) {
	s.Path = cmp.Or(s.Path, PathSBI)
	oneOf(c, path+".path", &s.Path, PathSBI, PathUEToUE, PathUEToDN)
	s.checkLoad(c, path)
	c.between(path+".bytes", s.Bytes, 0, 1<<30)
	for key, cpu := range map[string]*int{".client_cpu": s.ClientCPU, ".server_cpu": s.ServerCPU} {
		if cpu != nil {
			c.between(path+key, *cpu, 0, 4095)
		}
	}
	if s.Groups != nil {
		new(Core).checkGroups(c, path+".groups", s.Groups, "pq5g")
	}
	for i, name := range s.Signatures {
		here := fmt.Sprintf("%s.signatures.%d", path, i)
		if signature, err := algo.SignatureByName(name); err != nil {
			c.failf(here, "%w", err)
		} else if s.Signatures[i] = signature.Name; slices.Contains(s.Signatures[:i], signature.Name) {
			c.failf(here, "%s is there twice", signature.Name)
		}
	}
	if s.MutualTLS && len(s.Signatures) > 1 {
		c.failf(path+".mutual_tls", "the client has one certificate, so give one signature")
	}
	if t != nil && t.UEs.Count < s.UEs() {
		c.failf(path+".path", "%s needs ues.count of at least %d", s.Path, s.UEs())
	}
}

// checkLoad is for the steps that make handshakes.
func (s *Step) checkLoad(c *checker, path string) {
	if !c.src.Has(path + ".count") {
		s.Count = 100
	}
	c.between(path+".count", s.Count, 1, 10000)
	if c.src.Has(path + ".clients") {
		c.between(path+".clients", s.Clients, 1, s.Count)
	}
}
