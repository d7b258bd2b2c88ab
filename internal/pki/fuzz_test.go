package pki

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/fuzztest"
)

// fuzzWorld has one of each thing that is parsed. Its keys are Ed25519, so that mutations fall on structure.
type fuzzWorld struct {
	now         time.Time
	ca, leaf    *Identity
	crl, staple []byte
}

// newFuzzWorld gives the same bytes in each process, so that the fuzzer's workers find the seeds authentic.
func newFuzzWorld() fuzzWorld {
	w := fuzzWorld{now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.ca = w.issue(1, Request{
		CommonName: "ca", CA: true, PathLength: new(1),
		PermittedDNS: []string{"test"}, ExcludedIPs: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")},
	})
	r := leafRequest("")
	r.NFTypes, r.Purposes, r.CRLURLs = []string{"AMF", "UDM"}, []Purpose{JWT}, []string{"http://ca.test/crl"}
	w.leaf = w.issue(2, r)
	revoked := Revocation{Serial: w.leaf.Chain[0].SerialNumber, Reason: keyCompromise}
	w.crl = must(IssueCRL(w.ca, nil, []Revocation{revoked}, time.Hour, w.now)).Raw
	responder := w.issue(3, Request{CommonName: "responder", Purposes: []Purpose{OCSPSigning}})
	w.staple = must(IssueOCSP(w.leaf.Chain[0], w.ca.Chain[0], responder, &revoked, time.Hour, w.now))
	return w
}

// issue makes the key and the serial number from n.
func (w fuzzWorld) issue(n byte, r Request) *Identity {
	id := newIdentity(must(algo.NewKeyPair(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize)))), nil)
	issuer := cmp.Or(w.ca, id)
	body := must(r.body(id.Public, issuer, w.now))
	id.Chain = []*x509.Certificate{must(ParseCertificate(must(sign(issuer, func(algorithm pkix.AlgorithmIdentifier) certificateBody {
		body.Serial, body.Algorithm = big.NewInt(int64(n)), algorithm
		return body
	}))))}
	return id
}

func FuzzSplitObjects(f *testing.F) {
	w := newFuzzWorld()
	key := must(w.leaf.Pair.Marshal(""))
	f.Add(slices.Concat(w.leaf.Chain[0].Raw, key, w.crl, w.staple, w.ca.Chain[0].RawSubjectPublicKeyInfo))
	f.Add(slices.Concat([]byte("\ufefftext\r\n"), w.leaf.CertificatePEM(), PrivateKeyKind.PEM(key), CRLKind.PEM(w.crl)))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		objects, err := SplitObjects("file", data)
		if (err == nil) == (len(objects) == 0) {
			t.Fatalf("%d objects, and the error %v", len(objects), err)
		}
		for _, o := range objects {
			if !slices.Contains([]Kind{CertificateKind, RequestKind, CRLKind, OCSPKind, PrivateKeyKind, PublicKeyKind}, o.Kind) {
				continue
			}
			if again, err := SplitObjects("file", o.Kind.PEM(o.DER)); err != nil || len(again) != 1 || again[0].Kind != o.Kind || !bytes.Equal(again[0].DER, o.DER) {
				t.Errorf("%s changes as PEM: %v", o.Place, err)
			}
		}
	}))
}

// FuzzCertificate also goes around the signature, to the extensions that are parsed only behind it.
func FuzzCertificate(f *testing.F) {
	w := newFuzzWorld()
	ca, leaf := w.ca.Chain[0], w.leaf.Chain[0]
	f.Add(ca.Raw)
	f.Add(leaf.Raw)
	f.Add(must(Issue(leafRequest("ECDSA-P256"), w.ca, w.now)).Chain[0].Raw)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, der []byte) {
		c, err := ParseCertificate(der)
		if err != nil {
			return
		}
		if !bytes.Equal(c.Raw, der) {
			t.Error("Raw is not what was parsed")
		}
		if _, err := NFTypes(c); err != nil && !slices.ContainsFunc(ProfileViolations(c), func(v Violation) bool { return v.Rule == RuleNFTypes }) {
			t.Error("malformed NF types meet the profile")
		}
		p := Policy{Roots: w.ca.Chain, Now: w.now}
		_, _ = p.checkRooted([]*x509.Certificate{leaf, c})
		_, _ = p.checkRooted([]*x509.Certificate{c, ca})
		if p.Verify([]*x509.Certificate{c}) == nil && c.CheckSignatureFrom(ca) != nil {
			t.Error("a certificate verifies whose signature crypto/x509 refuses")
		}
	}))
}

// The leaf is revoked, so no list and no response may clear it.
func FuzzCRL(f *testing.F) {
	w := newFuzzWorld()
	f.Add(w.crl)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, der []byte) {
		l, err := ParseCRL(der)
		if err != nil {
			return
		}
		if theirs, err := x509.ParseRevocationList(der); err == nil && len(theirs.RevokedCertificateEntries) > len(l.Revoked) {
			t.Errorf("%d entries, where crypto/x509 finds %d", len(l.Revoked), len(theirs.RevokedCertificateEntries))
		}
		w.wantNotCleared(t, Policy{CRLs: []*CRL{l}})
	}))
}

func FuzzOCSP(f *testing.F) {
	w := newFuzzWorld()
	f.Add(w.staple)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, der []byte) {
		w.wantNotCleared(t, Policy{Staple: der, RequireRevocation: true})
	}))
}

func (w fuzzWorld) wantNotCleared(t *testing.T, p Policy) {
	p.Roots, p.Now = w.ca.Chain, w.now
	if err := p.Verify(w.leaf.Chain); !errors.Is(err, ErrRevoked) && !errors.Is(err, ErrRevocationUnknown) {
		t.Errorf("the revoked leaf gives %v", err)
	}
}

func TestSeededCertificatesRoundTrip(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 3)
	random, ca := rand.New(rand.NewPCG(3, 4)), newCA(t, "ca", "Ed25519", nil)
	some := func(format string) (list []string) {
		for i := range random.IntN(4) {
			list = append(list, fmt.Sprintf(format, i, random.Uint32()))
		}
		return list
	}
	for range 50 {
		// The dates lie on both sides of 2050, where their encoding changes.
		start := time.Unix(random.Int64N(4e9), 0).UTC()
		r := Request{
			CommonName: fmt.Sprintf("née %d, \"x\"", random.Uint32()), Signature: "Ed25519", NotBefore: start, Days: 1 + random.IntN(9000),
			DNSNames: some("h%d.%d.test"), NFTypes: some("T%d_%d"), CRLURLs: some("http://ca.test/%d/%d"), OCSPURLs: some("http://%d.test/%d"),
			InstanceID: fmt.Sprintf("%08x-58a4-4c4e-9d6b-%012x", random.Uint32(), random.Uint64()>>16), CA: random.IntN(2) == 0,
		}
		if r.CA {
			r.PathLength, r.PermittedDNS, r.ExcludedDNS = new(random.IntN(300)), some("p%d.%d"), some(".e%d.%d")
		}
		c := must(must(SplitObjects("file", issue(t, r, ca).CertificatePEM()))[0].Certificate())
		got := Request{
			CommonName: c.Subject.CommonName, Signature: KeyAlgorithm(c).Name, NotBefore: c.NotBefore, Days: int(c.NotAfter.Sub(c.NotBefore).Hours() / 24),
			DNSNames: c.DNSNames, NFTypes: must(NFTypes(c)), CRLURLs: c.CRLDistributionPoints, OCSPURLs: c.OCSPServer, InstanceID: InstanceID(c), CA: c.IsCA,
			PermittedDNS: c.PermittedDNSDomains, ExcludedDNS: c.ExcludedDNSDomains,
		}
		if c.MaxPathLen >= 0 {
			got.PathLength = &c.MaxPathLen
		}
		if want, got := must(json.Marshal(r)), must(json.Marshal(got)); !bytes.Equal(got, want) {
			t.Fatalf("%s comes back as\n%s", want, got)
		}
	}
}
