package spec

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"pq5g/internal/algo"
	"pq5g/internal/document"
)

// Core is the 5G core. Groups to Functions override the profile's; a real core has only Signature of them.
type Core struct {
	Kind      string   `json:"kind"`
	Profile   string   `json:"profile"`
	Groups    []string `json:"groups,omitempty"`
	Signature string   `json:"signature"`
	MutualTLS *bool    `json:"mutual_tls,omitempty"`
	OAuth2    *bool    `json:"oauth2,omitempty"`

	Functions PerFunction `json:"functions,omitzero"`

	Packaged
	Running
}

// Profile is the TLS posture of a core.
type Profile struct {
	Name      string
	Stack     string
	Groups    []string
	Signature string
	MutualTLS bool
	// OAuth2 makes the NRF issue access tokens, and every function demand them.
	OAuth2 bool
	// Intermediate puts a CA between the root and the functions, which send it with their own certificate.
	Intermediate bool
	// NFCertificates gives the functions' certificates the whole profile of TS 33.310 6.1.3c.3.
	NFCertificates bool
	// Names are a function's DNS names, with %s for its role. It registers the first.
	Names []string
	// Grade is what validate must give it, where it is emulated and unaltered.
	Grade document.Grade
}

func profiles() []Profile {
	return []Profile{
		{
			Name: "qore", Grade: document.GradeA, Stack: "pq5g", Signature: "Ed448-Dilithium3",
			Groups: []string{"QORE-X25519MLKEM768", "X25519", "P-256", "P-384", "P-521"},
			Names:  []string{"%s.localdomain", "%s", "coran-%s-service"},
		},
		{
			Name: "free5gc", Grade: document.GradeF, Stack: "go", Signature: "ECDSA-P256",
			Groups: []string{"X25519", "P-256", "P-384", "P-521"},
			Names:  []string{"%s.free5gc.org"},
		},
		{
			Name: "pq-strict", Grade: document.GradeAPlus, Stack: "pq5g", Signature: "ML-DSA-65",
			Groups:    []string{"X25519MLKEM768"},
			MutualTLS: true, OAuth2: true, Intermediate: true, NFCertificates: true,
			Names: []string{"%s.pq5g.svc.cluster.local"},
		},
	}
}

// Posture returns the core's profile with its overrides applied. Of a core from images it tells only the certificates.
func (c Core) Posture() Profile {
	var p Profile
	for _, candidate := range profiles() {
		if candidate.Name == c.Profile {
			p = candidate
		}
	}
	if c.Groups != nil {
		p.Groups = c.Groups
	}
	if c.Kind == FromImages && c.Profile == Free5GC {
		p.Signature = "RSA-PSS" // as it ships
	}
	p.Signature = cmp.Or(c.Signature, p.Signature)
	p.MutualTLS = *cmp.Or(c.MutualTLS, &p.MutualTLS)
	p.OAuth2 = *cmp.Or(c.OAuth2, &p.OAuth2)
	return p
}

// TokenSignature is the kind of key that signs access tokens: the certificates' own, if JOSE has a name for it.
func (p Profile) TokenSignature() string {
	if s, err := algo.SignatureByName(p.Signature); err == nil && len(s.JOSE()) > 0 {
		return s.Name
	}
	return "ML-DSA-65"
}

func (t *Topology) checkCore(ck *checker) {
	if !oneOf(ck, "core.kind", &t.Core.Kind, Emulated, FromImages, External) {
		return
	}
	switch t.Core.checkForeignKeys(ck); t.Core.Kind {
	case Emulated:
		t.Core.checkEmulated(ck)
	case FromImages:
		t.checkImages(ck)
	case External:
		t.checkExternal(ck)
	}
}

func (c *Core) checkEmulated(ck *checker) {
	var names []string
	for _, p := range profiles() {
		names = append(names, p.Name)
	}
	if !oneOf(ck, "core.profile", &c.Profile, names...) {
		return
	}
	p := c.Posture()
	c.Groups, c.MutualTLS, c.OAuth2 = p.Groups, &p.MutualTLS, &p.OAuth2
	c.checkGroups(ck, "core.groups", c.Groups, p.Stack)
	c.checkFunctions(ck, p.Stack)
	c.checkSignature(ck, p)
}

// PostQuantumSignature reports whether the name is that of a post-quantum or hybrid signature.
func PostQuantumSignature(name string) bool {
	s, err := algo.SignatureByName(name)
	return err == nil && s.PostQuantum()
}

// RSASignature reports whether a signature's name is that of RSA.
func RSASignature(name string) bool {
	s, err := algo.SignatureByName(name)
	return err == nil && s.IsRSA()
}

func (c *Core) checkSignature(ck *checker, p Profile) {
	signature, err := algo.SignatureByName(p.Signature)
	if err != nil {
		ck.failf("core.signature", "%w", err)
		return
	}
	c.Signature = signature.Name
	if p.Stack == "go" && signature.PostQuantum() {
		ck.failf("core.signature", "the %s profile runs on crypto/tls, which lacks %s", c.Profile, signature.Name)
	}
}

// checkGroups also corrects the names' spelling, in place.
func (c *Core) checkGroups(ck *checker, key string, groups []string, stack string) {
	if len(groups) == 0 {
		ck.failf(key, "give at least one group, or leave the key out")
	}
	var seen []uint16
	for i, name := range groups {
		path := fmt.Sprintf("%s.%d", key, i)
		g, err := algo.GroupByName(name)
		if err != nil {
			ck.failf(path, "%w", err)
			continue
		}
		groups[i] = g.Name
		if slices.Contains(seen, g.ID) {
			ck.failf(path, "%s has the code point %#04x of an earlier group", g.Name, g.ID)
		}
		seen = append(seen, g.ID)
		knownToGo := g.Dialect == algo.Standard && !strings.HasPrefix(tls.CurveID(g.ID).String(), "CurveID(")
		if stack == "go" && !knownToGo {
			ck.failf(path, "the %s profile runs on crypto/tls, which lacks %s", c.Profile, g.Name)
		}
	}
}
