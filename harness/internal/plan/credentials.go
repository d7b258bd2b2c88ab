package plan

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/pki"
	"pq5g/internal/subscribers"
)

// Certificate asks for a certificate in Path.crt, followed by its issuers but for the root, and a key in Path.key.
// A CA's key is not kept. Issuer is the Path of an earlier certificate, or empty for a root.
type Certificate struct {
	Path   string `json:"path"`
	Issuer string `json:"issuer,omitempty"`
	pki.Request
	// RSABits is the size of an RSA key, where that is not the usual one.
	RSABits int `json:"rsa_bits,omitempty"`
}

// Bundle asks for Path.crt, with the certificates of each of Parts.
type Bundle struct {
	Path  string   `json:"path"`
	Parts []string `json:"parts"`
}

// Secret asks for a file of random bytes, in hex.
type Secret struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

const (
	sbiRoot     = "sbi-ca"
	tokenSigner = "sbi-token"
	ipsecRoot   = "ipsec-ca"
	// strongSwan 6.0 has no ML-DSA, so the tunnels' certificates are classical. The PPK makes up for it.
	ipsecSignature = "ECDSA-P384"
)

func inLab(path string) string  { return blueprint.LabDir + "/" + path }
func inNode(name string) string { return blueprint.NodeDir + "/" + name }

// random returns a stream of its own for each purpose, so that more UEs, say, change nothing else.
func (p *Plan) random(purpose string) *rand.ChaCha8 {
	return rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "pq5g %d %s", p.Seed, purpose)))
}

func (p *Plan) issue(path, issuer string, r pki.Request) {
	p.Certificates = append(p.Certificates, Certificate{Path: path, Issuer: issuer, Request: r})
}

func (p *Plan) planCertificates() {
	if p.Topology.Core.Kind == spec.External {
		return
	}
	posture := p.Topology.Core.Posture()
	issuer := sbiRoot
	p.issue(sbiRoot, "", pki.Request{CommonName: "pq5g SBI root", Signature: posture.Signature, CA: true})
	if posture.Intermediate {
		issuer = "sbi-intermediate"
		p.issue(issuer, sbiRoot, pki.Request{CommonName: "pq5g SBI issuing CA", Signature: posture.Signature, CA: true, PathLength: new(0)})
	}
	leaf := func(path, instance, kind string, r pki.Request) {
		if posture.NFCertificates {
			// ZZ is a country code for private use, and the CRL is not served: no function checks revocation.
			r.Country, r.Organization = "ZZ", p.homeDomain()
			r.InstanceID, r.NFTypes, r.CRLURLs = instance, []string{kind}, []string{"http://ca.pq5g.invalid/sbi.crl"}
		}
		p.issue(path, issuer, r)
	}
	for _, f := range p.Functions {
		leaf(f.Role+"/sbi", f.InstanceID, strings.ToUpper(f.Role), pki.Request{
			CommonName: f.Names[0], Signature: posture.Signature, DNSNames: f.Names, ServerAuth: true, ClientAuth: true,
		})
	}
	leaf("scanner/sbi", p.instanceID("scanner"), "AF", pki.Request{
		CommonName: "scanner", Signature: posture.Signature, DNSNames: []string{"scanner"}, ClientAuth: true,
	})
	if posture.OAuth2 {
		nrf := p.Function("nrf").InstanceID
		leaf(tokenSigner, nrf, "NRF", pki.Request{
			CommonName: "pq5g token signer", Signature: posture.TokenSignature(), InstanceID: nrf, Purposes: []pki.Purpose{pki.OAuthAccessTokenSigning},
		})
	}
}

// planCopies puts the user's files where the commands expect the lab's own.
func (p *Plan) planCopies() {
	t := p.Topology
	for _, c := range []Copy{{sbiRoot + ".crt", t.Core.CA}, {Scanner + "/sbi.crt", t.Core.Cert}, {Scanner + "/sbi.key", t.Core.Key}, {p.subscribersFile(), t.UEs.Subscribers}} {
		if c.From != "" {
			p.Copies = append(p.Copies, c)
		}
	}
}

// subscribersFile keeps the extension of the user's file as far as that tells its format.
func (p *Plan) subscribersFile() string {
	if subscribers.IsYAML(p.Topology.UEs.Subscribers) {
		return "subscribers.yaml"
	}
	return "subscribers.csv"
}

// withSubscribers has a command read the user's subscribers, if there are any.
func (p *Plan) withSubscribers(c blueprint.Command) blueprint.Command {
	if p.Topology.UEs.Subscribers != "" {
		c.Argv = append(c.Argv, "--subscribers", inLab(p.subscribersFile()))
	}
	return c
}

// homeDomain is that of TS 23.003 28.2.
func (p *Plan) homeDomain() string {
	return fmt.Sprintf("5gc.mnc%03s.mcc%s.3gppnetwork.org", p.Topology.Network.MNC, p.Topology.Network.MCC)
}
