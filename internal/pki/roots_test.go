package pki

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"
)

func TestDecodedRootsStillVerifyEachLeaf(t *testing.T) {
	for _, name := range []string{"ML-DSA-65", "ML-DSA-44-Ed25519", "Falcon-512", "ECDSA-P256"} {
		ca := newCA(t, "ca", name, nil)
		policy := Policy{Roots: must(LoadRoots(write(t, ca.CertificatePEM()))), Now: time.Now().Add(time.Minute)}
		if !ca.Signature.Fits(policy.Roots[0].PublicKey) {
			t.Errorf("%s: the key is not decoded", name)
		}
		leaf := issue(t, leafRequest("Ed25519"), ca).Chain[0]
		if err := policy.Verify([]*x509.Certificate{leaf}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		leaf.Raw[len(leaf.Raw)-10] ^= 1
		if err := policy.Verify([]*x509.Certificate{leaf}); !errors.Is(err, ErrUnknownCA) {
			t.Errorf("%s, with a changed signature: %v", name, err)
		}
	}
}
