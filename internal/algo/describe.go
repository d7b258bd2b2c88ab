package algo

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

// Algorithm is what is known of the algorithm of a key or of a certificate's signature, even if only its name is.
type Algorithm struct {
	// Name is the OID again for one that is not known.
	Name string
	OID  string
	// Class is empty for one that is not known.
	Class Class
	// Category is NIST's security category, and 0 for a classical algorithm.
	Category int
	// Bits is the size of an RSA modulus or of a curve.
	Bits int
	// Strength is a key's security in bits against a classical computer (SP 800-57 part 1, table 2), or 0 if unknown.
	// For a post-quantum key it is that of its category.
	Strength int
	// KEM says that a key only establishes secrets.
	KEM bool
	// Standard is KeyType's.
	Standard string
	// Supported says that such keys can be used, or such signatures verified.
	Supported bool
	// Rejected is the reason if it is refused on purpose.
	Rejected string
}

// ErrUnsupported marks an algorithm that can at most be named.
var ErrUnsupported = errors.New("unsupported")

// PostQuantum reports whether the algorithm, or a part of it, is known to be.
func (a Algorithm) PostQuantum() bool { return a.Class == PurePQ || a.Class == Composite }

// Unsupported is the error for a thing, such as a "public key", of an algorithm that is not Supported.
func (a Algorithm) Unsupported(thing string) error {
	switch {
	case a.Rejected != "":
		return fmt.Errorf("%s of algorithm %s (%s) is rejected: %s", thing, a.Name, a.OID, a.Rejected)
	case a.Name == a.OID:
		return fmt.Errorf("%w %s of unknown algorithm %s", ErrUnsupported, thing, a.OID)
	}
	return fmt.Errorf("%w %s of algorithm %s (%s)", ErrUnsupported, thing, a.Name, a.OID)
}

// DescribePublicKey names the algorithm of a SubjectPublicKeyInfo. It does not check the key itself.
func DescribePublicKey(der []byte) Algorithm {
	info, err := splitPublicKey(der)
	if err != nil {
		return Algorithm{Name: "malformed"}
	}
	a := describeKeyIdentifier(info.Algorithm)
	if id := info.Algorithm.Algorithm; id.Equal(pkcs1(1)) || id.Equal(pkcs1(10)) {
		if key, err := x509.ParsePKCS1PublicKey(info.Key.Bytes); err == nil {
			a.Bits, a.Strength = key.N.BitLen(), rsaStrength(key)
			a.Supported = a.Supported && a.Bits <= maxRSABits
		}
	}
	return a
}

// DescribePrivateKey names the algorithm of a PKCS #8 key. It does not check the key itself.
func DescribePrivateKey(der []byte) (Algorithm, error) {
	info, _, err := splitPrivateKey(der)
	return describeKeyIdentifier(info.Algorithm), err
}

var ecPublicKey = oid{1, 2, 840, 10045, 2, 1}

func describeKeyIdentifier(id pkix.AlgorithmIdentifier) Algorithm {
	if !id.Algorithm.Equal(ecPublicKey) {
		return describeOID(id.Algorithm)
	}
	a := Algorithm{Name: "ECDSA on an unnamed curve", OID: id.Algorithm.String(), Class: Classical}
	var curve oid
	if parameters := cryptobyte.String(id.Parameters.FullBytes); parameters.ReadASN1ObjectIdentifier(&curve) {
		a.Name = "ECDSA on curve " + curve.String()
		if c, ok := namedCurves[curve.String()]; ok {
			a.Name, a.Bits, a.Strength, a.Supported = c.name, c.bits, min(c.bits/2, 256), c.supported
		}
	}
	return a
}

func describeOID(id oid) Algorithm {
	dotted := id.String()
	a, ok := namedClassicalKeys[dotted]
	if ok {
		a.Class = Classical
	} else if t := keyTypeByOID(id); t != nil {
		a = Algorithm{Name: t.Name, Class: t.class, Category: t.category, KEM: t.Signature == nil, Standard: t.Standard(), Supported: true}
	} else if a, ok = namedPostQuantum(id); !ok {
		a.Name = dotted
	}
	if a.OID = dotted; a.Category > 0 {
		a.Strength = 128 + 64*((a.Category-1)/2)
	}
	return a
}

func rsaStrength(key *rsa.PublicKey) int {
	for _, step := range []struct{ bits, strength int }{{15360, 256}, {7680, 192}, {3072, 128}, {2048, 112}, {1024, 80}} {
		if key.N.BitLen() >= step.bits {
			return step.strength
		}
	}
	return 0
}
