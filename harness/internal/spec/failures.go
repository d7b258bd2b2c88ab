package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Place is the kind of thing that a failure is planted in.
type Place int

// The places.
const (
	InFunction Place = iota // the step's target
	InNRF
	InLink // the step's link
)

// Failure is a fault that leaves a lab looking well, and that a step of the kind Plant can plant.
type Failure struct {
	ID string
	// Row is its place in Table 1 of "PQC Validator". Some rows have two variants.
	Row   int
	Title string
	// Check is the ID of the check that is meant to catch it.
	Check string
	Place Place
	// needs are what the topology must have, so that the check passes before the failure is planted.
	needs []need
}

// IKEFallback is the one failure that the wire would otherwise report as the lab's own.
const IKEFallback = "ike-classical"

// need returns what a topology lacks, or "".
type need func(t *Topology) string

// Failures lists the failures in the order of Table 1.
func Failures() []Failure {
	return []Failure{
		{"kex-classical", 1, "The key exchange is classical", "pq_kex_type", InFunction, []need{pqGroup}},
		{"kex-downgrade", 1, "Ordinary clients fall back to a classical group", "pq_no_downgrade", InFunction, []need{ownStack, commonGroup}},
		{"signature-ecdsa", 2, "The signature is ECDSA despite a post-quantum key exchange", "pq_sig_type", InFunction, []need{pqGroup, pqSignature}},
		{"chain-classical", 3, "The chain has a classical signature", "pq_cert_chain_classical", InFunction, []need{pqSignature}},
		{"cipher-cbc", 4, "A CBC cipher is accepted", "tls_strong_ciphers", InFunction, []need{ownStack}},
		{"cipher-rc4", 4, "RC4 is accepted", "tls_strong_ciphers", InFunction, []need{ownStack}},
		{"leaf-expired", 5, "The leaf has expired", "tls_cert_validity", InFunction, nil},
		{"leaf-self-signed", 5, "The leaf is self-signed", "tls_cert_not_self_signed", InFunction, nil},
		{"mtls-absent", 6, "Mutual TLS is absent", "5g_mutual_auth", InFunction, []need{mutualTLS}},
		{"http1", 7, "HTTP/1.1 is served", "5g_no_http1", InFunction, nil},
		{"nftype-missing", 8, "Profiles lack nfType", "nrf_nfprofile_nftype", InNRF, nil},
		{IKEFallback, 9, "IKE falls back to a classical group", "ipsec_pq_key_exchange", InLink, []need{pqTunnels}},
		{"esp-cbc", 10, "ESP uses AES-CBC", "ipsec_esp_aead", InLink, []need{aeadTunnels}},
	}
}

// FailureByID returns the zero Failure for an unknown ID.
func FailureByID(id string) Failure {
	for _, f := range Failures() {
		if f.ID == id {
			return f
		}
	}
	return Failure{}
}

func unless(has bool, lack string) string {
	if has {
		return ""
	}
	return lack
}

func pqGroup(t *Topology) string {
	return unless(slices.ContainsFunc(t.Core.Groups, PostQuantumGroup), "core.groups has no post-quantum group")
}

func commonGroup(t *Topology) string {
	const common = "X25519MLKEM768"
	return unless(slices.Contains(t.Core.Groups, common), "core.groups lacks "+common+", which ordinary clients offer")
}

func pqSignature(t *Topology) string {
	return unless(PostQuantumSignature(t.Core.Signature), "core.signature is classical already")
}

func ownStack(t *Topology) string {
	return unless(t.Core.Posture().Stack != "go", "the "+t.Core.Profile+" profile runs on crypto/tls")
}

func mutualTLS(t *Topology) string {
	return unless(t.Core.Posture().MutualTLS, "core.mutual_tls is false already")
}

// everyTunnel looks at all links, since a node's verdict is the worst among its tunnels.
func everyTunnel(t *Topology, has func(Link) bool, lack string) string {
	for _, name := range t.LinkNames() {
		if l := t.Links.ByName(name); l.IPsec && !has(l) {
			return fmt.Sprintf(lack, name)
		}
	}
	return ""
}

func pqTunnels(t *Topology) string {
	return everyTunnel(t, Link.OffersPQ, "links.%s.proposal is classical already")
}

func aeadTunnels(t *Topology) string {
	return everyTunnel(t, func(l Link) bool { return allAEAD(l.ESP) }, "links.%s.esp has AES-CBC already")
}

// allAEAD goes by the keywords of integrity, which only a cipher that is not AEAD has.
func allAEAD(proposals string) bool {
	keywords := strings.FieldsFunc(proposals, func(r rune) bool { return r == '-' || r == ',' })
	return !slices.ContainsFunc(keywords, func(k string) bool { return strings.HasPrefix(k, "sha") })
}

// obstacle says why the failure cannot be planted in t, or is "".
func (f Failure) obstacle(t *Topology, link string) string {
	var lack string
	if f.Place == InLink {
		lack = unless(t.Links.ByName(link).IPsec, link+" has no IPsec")
	} else {
		altered := func(role string) bool { return t.Core.Functions.byRole(role).altered() }
		lack = unless(!slices.ContainsFunc(SBIRoles(), altered), "core.functions alters a function already")
	}
	for _, n := range f.needs {
		lack = cmp.Or(lack, n(t))
	}
	return lack
}

func (s *Step) checkPlant(c *checker, path string, t *Topology) {
	s.Target = cmp.Or(s.Target, "udm")
	if oneOf(c, path+".target", &s.Target, SBIRoles()...) && s.Target == "nrf" {
		c.failf(path+".target", "the others could not register with such an NRF; choose another function (nftype-missing goes into the NRF by itself)")
	}
	known := s.checkLink(c, path, t)
	var all []string
	for _, f := range Failures() {
		all = append(all, f.ID)
	}
	listed := c.src.Has(path + ".failures")
	if !listed {
		s.Failures = slices.Clone(all)
	} else if len(s.Failures) == 0 {
		c.failf(path+".failures", "give at least one failure, or leave the key out for all")
	}
	var possible []string
	unfit := false
	for i := range s.Failures {
		at, id := fmt.Sprintf("%s.failures.%d", path, i), &s.Failures[i]
		if !oneOf(c, at, id, all...) {
			continue
		}
		if slices.Contains(s.Failures[:i], *id) {
			c.failf(at, "%s is listed twice", *id)
		}
		if t == nil || !known || t.Core.Real() { // which is refused as a whole
			continue
		}
		if why := FailureByID(*id).obstacle(t, s.Link); why != "" {
			if unfit = true; !listed {
				at = path + ".kind"
			}
			c.failf(at, "%s cannot be planted in %s: %s", *id, t.Name, why)
		} else {
			possible = append(possible, *id)
		}
	}
	if unfit && !listed {
		c.failf(path+".kind", "use the topology pq-strict, or give this step failures: [%s]", strings.Join(possible, ", "))
	}
}
