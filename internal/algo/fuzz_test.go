package algo

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/cryptotest"

	"pq5g/internal/fuzztest"
)

// Every kind of key comes back from its encoding as it was. With a bit changed, it is refused or is still whole.
func TestEveryKindOfKeyRoundTrips(t *testing.T) {
	for i, kind := range KeyTypes() {
		t.Run(kind.Name, func(t *testing.T) {
			skipIfCostly(t, kind.Signature)
			if strings.HasPrefix(kind.Name, "RSA-PSS-") {
				t.Skip("its keys are those of RSA-PSS")
			}
			cryptotest.SetGlobalRandom(t, uint64(i))
			pair := must(kind.Generate())
			public, private := must(MarshalPublicKey(pair.Public)), must(pair.Marshal(OnlyForm))
			key, read, err := ParseAnyPublicKey(public)
			if err != nil || read != kind || !bytes.Equal(must(MarshalPublicKey(key)), public) {
				t.Fatalf("the public key comes back as one for %v: %v", read, err)
			}
			if again := must(ParseKeyPair(private)); !again.Matches(public) || !bytes.Equal(must(again.Marshal(OnlyForm)), private) {
				t.Fatal("the private key comes back changed")
			}
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for range 4 {
				if _, err := ParseKeyPair(private[:random.IntN(len(private))]); err == nil {
					t.Error("a key that is cut short is read")
				}
				damaged := bytes.Clone(private)
				damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
				if other, err := ParseKeyPair(damaged); err == nil && kind.Signature != nil {
					if s := other.Type.Signature; s.Verify(other.Public, public, must(s.Sign(must(other.Signer()), public))) != nil {
						t.Error("a damaged key is read, and its signatures do not verify")
					}
				}
			}
		})
	}
}

// FuzzSignatures covers the parsers of signatureAlgorithm and of each layout of signature. Nothing that a key did not
// sign may verify.
func FuzzSignatures(f *testing.F) {
	var pairs []*KeyPair
	for i, name := range []string{"ML-DSA-44", "ML-DSA-44-ECDSA-P256", "ML-DSA-87-Ed448", "Ed25519-Dilithium2", "Falcon-512", "ECDSA-P256", "RSA-PSS"} {
		pair := newPair(name)
		s := pair.Type.Signature
		pairs = append(pairs, pair)
		f.Add(uint8(i), must(asn1.Marshal(must(s.Identifier()))), must(s.Sign(must(pair.Signer()), []byte("signed"))))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, i uint8, identifier, signature []byte) {
		var id pkix.AlgorithmIdentifier
		if _, err := asn1.Unmarshal(identifier, &id); err != nil {
			return
		}
		if a := DescribeSignature(id); a.Name == "" || a.Supported && a.Rejected != "" {
			t.Errorf("described as %+v", a)
		}
		if pair := pairs[int(i)%len(pairs)]; VerifyIdentified(id, pair.Public, []byte("not signed"), signature) == nil {
			t.Errorf("a forged signature verifies under %s", pair.Type)
		}
	}))
}
