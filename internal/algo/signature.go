package algo

import (
	"crypto"
	"crypto/elliptic"
	"encoding/asn1"
	"fmt"
	"slices"

	"github.com/cloudflare/circl/sign/slhdsa"
)

// Signature is a TLS 1.3 signature scheme, and the way that a key of its kind signs certificates.
type Signature struct {
	Name  string
	ID    uint16
	Class Class
	// Category is NIST's security category, and 0 for a classical scheme.
	Category int
	// PublicKeySize and SignatureSize are 0 where they vary.
	PublicKeySize int
	SignatureSize int
	// OID names the signature in a certificate. For a post-quantum scheme it names the key as well.
	OID    asn1.ObjectIdentifier
	scheme scheme
}

// signatures is in order of preference. Of the rows that fit one key, the first is that key's own.
var signatures = []*Signature{
	{"ML-DSA-65", 0x0905, PurePQ, 3, 1952, 3309, nistSignature(18), mldsa65Scheme},
	{"ML-DSA-87", 0x0906, PurePQ, 5, 2592, 4627, nistSignature(19), mldsa87Scheme},
	{"ML-DSA-44", 0x0904, PurePQ, 2, 1312, 2420, nistSignature(17), mldsa44Scheme},

	// Composite ML-DSA has no assigned code points. These are for private use.
	{"ML-DSA-65-ECDSA-P256", 0xFE40, Composite, 3, 2017, 0, pkixAlgorithm(45), &compositeScheme{mldsa65Scheme, p256Half, "MLDSA65-ECDSA-P256-SHA512", sha512Of}},
	{"ML-DSA-65-Ed25519", 0xFE41, Composite, 3, 1984, 3373, pkixAlgorithm(48), &compositeScheme{mldsa65Scheme, ed25519Half, "MLDSA65-Ed25519-SHA512", sha512Of}},
	{"ML-DSA-65-ECDSA-P384", 0xFE42, Composite, 3, 2049, 0, pkixAlgorithm(46), &compositeScheme{mldsa65Scheme, p384Half, "MLDSA65-ECDSA-P384-SHA512", sha512Of}},
	{"ML-DSA-87-ECDSA-P384", 0xFE43, Composite, 5, 2689, 0, pkixAlgorithm(49), &compositeScheme{mldsa87Scheme, p384Half, "MLDSA87-ECDSA-P384-SHA512", sha512Of}},
	{"ML-DSA-87-ECDSA-P521", 0xFE44, Composite, 5, 2725, 0, pkixAlgorithm(54), &compositeScheme{mldsa87Scheme, p521Half, "MLDSA87-ECDSA-P521-SHA512", sha512Of}},
	{"ML-DSA-87-Ed448", 0xFE45, Composite, 5, 2649, 4741, pkixAlgorithm(51), &compositeScheme{mldsa87Scheme, ed448Half, "MLDSA87-Ed448-SHAKE256", shake256Of}},
	{"ML-DSA-44-ECDSA-P256", 0xFE46, Composite, 2, 1377, 0, pkixAlgorithm(40), &compositeScheme{mldsa44Scheme, p256Half, "MLDSA44-ECDSA-P256-SHA256", sha256Of}},
	{"ML-DSA-44-Ed25519", 0xFE47, Composite, 2, 1344, 2484, pkixAlgorithm(39), &compositeScheme{mldsa44Scheme, ed25519Half, "MLDSA44-Ed25519-SHA512", sha512Of}},

	{"Ed448-Dilithium3", 0xFE62, Composite, 3, 2009, 3407, oid{1, 3, 6, 1, 4, 1, 44363, 45, 10}, edDilithium3Scheme},
	{"Ed25519-Dilithium2", 0xFE61, Composite, 2, 1344, 2484, oid{1, 3, 6, 1, 4, 1, 44363, 45, 9}, edDilithium2Scheme},

	{"Falcon-512", 0xFED7, PurePQ, 1, 897, 0, oid{1, 3, 9999, 3, 11}, falcon512Scheme},
	{"Falcon-1024", 0xFEDA, PurePQ, 5, 1793, 0, oid{1, 3, 9999, 3, 14}, falcon1024Scheme},

	{"SLH-DSA-SHA2-128s", 0x0911, PurePQ, 1, 32, 7856, nistSignature(20), newSLHDSA(slhdsa.SHA2_128s)},
	{"SLH-DSA-SHA2-128f", 0x0912, PurePQ, 1, 32, 17088, nistSignature(21), newSLHDSA(slhdsa.SHA2_128f)},
	{"SLH-DSA-SHA2-192s", 0x0913, PurePQ, 3, 48, 16224, nistSignature(22), newSLHDSA(slhdsa.SHA2_192s)},
	{"SLH-DSA-SHA2-192f", 0x0914, PurePQ, 3, 48, 35664, nistSignature(23), newSLHDSA(slhdsa.SHA2_192f)},
	{"SLH-DSA-SHA2-256s", 0x0915, PurePQ, 5, 64, 29792, nistSignature(24), newSLHDSA(slhdsa.SHA2_256s)},
	{"SLH-DSA-SHA2-256f", 0x0916, PurePQ, 5, 64, 49856, nistSignature(25), newSLHDSA(slhdsa.SHA2_256f)},
	{"SLH-DSA-SHAKE-128s", 0x0917, PurePQ, 1, 32, 7856, nistSignature(26), newSLHDSA(slhdsa.SHAKE_128s)},
	{"SLH-DSA-SHAKE-128f", 0x0918, PurePQ, 1, 32, 17088, nistSignature(27), newSLHDSA(slhdsa.SHAKE_128f)},
	{"SLH-DSA-SHAKE-192s", 0x0919, PurePQ, 3, 48, 16224, nistSignature(28), newSLHDSA(slhdsa.SHAKE_192s)},
	{"SLH-DSA-SHAKE-192f", 0x091A, PurePQ, 3, 48, 35664, nistSignature(29), newSLHDSA(slhdsa.SHAKE_192f)},
	{"SLH-DSA-SHAKE-256s", 0x091B, PurePQ, 5, 64, 29792, nistSignature(30), newSLHDSA(slhdsa.SHAKE_256s)},
	{"SLH-DSA-SHAKE-256f", 0x091C, PurePQ, 5, 64, 49856, nistSignature(31), newSLHDSA(slhdsa.SHAKE_256f)},

	{"ECDSA-P256", 0x0403, Classical, 0, 65, 0, oid{1, 2, 840, 10045, 4, 3, 2}, ecdsaScheme{elliptic.P256(), crypto.SHA256}},
	{"ECDSA-P384", 0x0503, Classical, 0, 97, 0, oid{1, 2, 840, 10045, 4, 3, 3}, ecdsaScheme{elliptic.P384(), crypto.SHA384}},
	{"ECDSA-P521", 0x0603, Classical, 0, 133, 0, oid{1, 2, 840, 10045, 4, 3, 4}, ecdsaScheme{elliptic.P521(), crypto.SHA512}},
	{"Ed25519", 0x0807, Classical, 0, 32, 64, oid{1, 3, 101, 112}, ed25519Scheme{}},
	{"RSA-PSS", 0x0804, Classical, 0, 0, 0, pkcs1(10), pssScheme{crypto.SHA256, nistHash(1)}},
	{"RSA-PSS-SHA384", 0x0805, Classical, 0, 0, 0, pkcs1(10), pssScheme{crypto.SHA384, nistHash(2)}},
	{"RSA-PSS-SHA512", 0x0806, Classical, 0, 0, 0, pkcs1(10), pssScheme{crypto.SHA512, nistHash(3)}},
}

type oid = asn1.ObjectIdentifier

func nistHash(n int) oid      { return oid{2, 16, 840, 1, 101, 3, 4, 2, n} }
func nistSignature(n int) oid { return oid{2, 16, 840, 1, 101, 3, 4, 3, n} }
func pkixAlgorithm(n int) oid { return oid{1, 3, 6, 1, 5, 5, 7, 6, n} }
func pkcs1(n int) oid         { return oid{1, 2, 840, 113549, 1, 1, n} }

// CertificateOnlyIDs lists rsa_pkcs1_sha256, 384 and 512, which TLS 1.3 allows only in certificates (RFC 8446 4.2.3).
func CertificateOnlyIDs() []uint16 { return []uint16{0x0401, 0x0501, 0x0601} }

// Signatures lists every signature in order of preference, which puts the post-quantum ones first.
func Signatures() []*Signature { return slices.Clone(signatures) }

// SignatureByName ignores case, dashes and underscores.
func SignatureByName(name string) (*Signature, error) {
	return byName("signature", name, signatures, func(s *Signature) string { return s.Name })
}

// SignatureByID returns nil for an unknown code point.
func SignatureByID(id uint16) *Signature {
	return findSignature(func(s *Signature) bool { return s.ID == id })
}

// SignatureForKey returns the preferred signature that fits a key, or nil.
func SignatureForKey(key crypto.PublicKey) *Signature {
	return findSignature(func(s *Signature) bool { return s.Fits(key) })
}

// postQuantumSignatureByOID returns nil for any other OID. A classical OID does not tell the rows apart.
func postQuantumSignatureByOID(id asn1.ObjectIdentifier) *Signature {
	return findSignature(func(s *Signature) bool { return s.PostQuantum() && s.OID.Equal(id) })
}

func findSignature(match func(*Signature) bool) *Signature {
	if i := slices.IndexFunc(signatures, match); i >= 0 {
		return signatures[i]
	}
	return nil
}

func (s *Signature) String() string { return s.Name }

// PostQuantum reports whether the scheme, or a part of it, is.
func (s *Signature) PostQuantum() bool { return s.Class != Classical }

// Slow reports whether one signature takes of the order of a second, as it does with SLH-DSA's small sets.
func (s *Signature) Slow() bool {
	h, ok := s.scheme.(slhdsaScheme)
	return ok && h.small()
}

// HashBased reports whether the scheme is SLH-DSA, whose fastest set signs some hundred times slower than ML-DSA.
func (s *Signature) HashBased() bool {
	_, ok := s.scheme.(slhdsaScheme)
	return ok
}

// IsRSA reports whether the scheme is RSA alone, whose cost depends on the size of the key.
func (s *Signature) IsRSA() bool {
	_, ok := s.scheme.(pssScheme)
	return ok
}

// GenerateKey makes a private key. An RSA key has 2048 bits.
func (s *Signature) GenerateKey() (crypto.Signer, error) { return s.scheme.generate() }

// Fits reports whether key is of this scheme's kind.
func (s *Signature) Fits(key crypto.PublicKey) bool { return s.scheme.fits(key) }

// Sign signs a message, which it hashes first if the scheme does so.
func (s *Signature) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	return s.scheme.sign(key, message)
}

// Verify returns nil if signature is key's signature of message.
func (s *Signature) Verify(key crypto.PublicKey, message, signature []byte) error {
	if !s.Fits(key) {
		return fmt.Errorf("the key is not one for %s", s)
	}
	if !s.scheme.verify(key, message, signature) {
		return fmt.Errorf("the %s signature is invalid", s)
	}
	return nil
}
