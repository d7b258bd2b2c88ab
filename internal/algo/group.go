package algo

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/cloudflare/circl/kem"
	"github.com/cloudflare/circl/kem/kyber/kyber768"
	"github.com/cloudflare/circl/kem/mlkem/mlkem1024"
	"github.com/cloudflare/circl/kem/mlkem/mlkem512"
	"github.com/cloudflare/circl/kem/mlkem/mlkem768"

	"pq5g/internal/hqc"
)

// Group is a TLS 1.3 key exchange. Two groups share an ID only if their dialects differ.
type Group struct {
	Name string
	// Alias is the name that IANA or oqs-provider has for it, where that is another.
	Alias    string
	ID       uint16
	Dialect  Dialect
	Obsolete bool
	// Parts are in the order that they have in both shares and in the secret.
	Parts []Part
}

// Family says what a part's shares look like, and so which of them are invalid.
type Family string

// The families.
const (
	Montgomery  Family = "montgomery"  // X25519 and X448, where only points of low order are invalid
	Weierstrass Family = "weierstrass" // an uncompressed point of a NIST curve
	MLKEM       Family = "ml-kem"      // 12-bit coefficients below q, and a seed
	Kyber       Family = "kyber"       // the same layout, but round 3 asks for no check of it
	HQC         Family = "hqc"         // a seed and a vector of bits
)

// Part is one key exchange within a group.
type Part struct {
	Name            string
	Family          Family
	ClientShareSize int
	ServerShareSize int
	// Category is NIST's security category, and 0 for a classical part.
	Category int
	// Variant names the revision, where incompatible ones have the same name and sizes.
	Variant  string
	exchange exchange
}

func kemPart(name string, family Family, category int, variant string, s kem.Scheme) Part {
	return Part{name, family, s.PublicKeySize(), s.CiphertextSize(), category, variant, kemExchange{s}}
}

func curvePart(name string, family Family, size int, e exchange) Part {
	return Part{name, family, size, size, 0, "", e}
}

var (
	x25519Part = curvePart("X25519", Montgomery, 32, &diffieHellman{newX25519Key})
	x448Part   = curvePart("X448", Montgomery, 56, &diffieHellman{newX448Key})
	p256Part   = curvePart("P-256", Weierstrass, 65, nistCurve(ecdh.P256(), 256))
	p384Part   = curvePart("P-384", Weierstrass, 97, nistCurve(ecdh.P384(), 384))
	p521Part   = curvePart("P-521", Weierstrass, 133, nistCurve(ecdh.P521(), 521))

	mlkem512Part  = kemPart("ML-KEM-512", MLKEM, 1, "", mlkem512.Scheme())
	mlkem768Part  = kemPart("ML-KEM-768", MLKEM, 3, "", mlkem768.Scheme())
	mlkem1024Part = kemPart("ML-KEM-1024", MLKEM, 5, "", mlkem1024.Scheme())
	kyber768Part  = kemPart("Kyber768", Kyber, 3, "", kyber768.Scheme())

	hqc128Part = kemPart("HQC-128", HQC, 1, hqc.Variant, hqc.Scheme128())
	hqc192Part = kemPart("HQC-192", HQC, 3, hqc.Variant, hqc.Scheme192())
	hqc256Part = kemPart("HQC-256", HQC, 5, hqc.Variant, hqc.Scheme256())
)

// groups is in order of preference: ML-KEM before HQC, and of each the hybrids first; then obsolete, then classical.
var groups = []*Group{
	{Name: "X25519MLKEM768", ID: 0x11EC, Dialect: Standard, Parts: []Part{mlkem768Part, x25519Part}},
	{Name: "QORE-X25519MLKEM768", ID: 0x11EC, Dialect: QORE, Parts: []Part{x25519Part, mlkem768Part}},
	{Name: "SecP256r1MLKEM768", ID: 0x11EB, Dialect: Standard, Parts: []Part{p256Part, mlkem768Part}},
	{Name: "SecP384r1MLKEM1024", ID: 0x11ED, Dialect: Standard, Parts: []Part{p384Part, mlkem1024Part}},
	{Name: "MLKEM768", ID: 0x0201, Dialect: Standard, Parts: []Part{mlkem768Part}},
	{Name: "QORE-MLKEM768", ID: 0x11ED, Dialect: QORE, Parts: []Part{mlkem768Part}},
	{Name: "MLKEM1024", ID: 0x0202, Dialect: Standard, Parts: []Part{mlkem1024Part}},
	{Name: "X25519MLKEM512", ID: 0x2FB6, Dialect: Standard, Parts: []Part{mlkem512Part, x25519Part}},
	{Name: "MLKEM512", ID: 0x0200, Dialect: Standard, Parts: []Part{mlkem512Part}},
	{Name: "SecP384r1HQC192", Alias: "p384_hqc3", ID: 0xFE37, Dialect: Standard, Parts: []Part{p384Part, hqc192Part}},
	{Name: "X448HQC192", Alias: "x448_hqc3", ID: 0xFE38, Dialect: Standard, Parts: []Part{x448Part, hqc192Part}},
	{Name: "SecP521r1HQC256", Alias: "p521_hqc5", ID: 0xFE3A, Dialect: Standard, Parts: []Part{p521Part, hqc256Part}},
	{Name: "X25519HQC128", Alias: "x25519_hqc1", ID: 0xFE35, Dialect: Standard, Parts: []Part{x25519Part, hqc128Part}},
	{Name: "SecP256r1HQC128", Alias: "p256_hqc1", ID: 0xFE34, Dialect: Standard, Parts: []Part{p256Part, hqc128Part}},
	{Name: "HQC-192", Alias: "hqc3", ID: 0xFE36, Dialect: Standard, Parts: []Part{hqc192Part}},
	{Name: "HQC-256", Alias: "hqc5", ID: 0xFE39, Dialect: Standard, Parts: []Part{hqc256Part}},
	{Name: "HQC-128", Alias: "hqc1", ID: 0xFE33, Dialect: Standard, Parts: []Part{hqc128Part}},
	{Name: "X25519Kyber768Draft00", ID: 0x6399, Dialect: Standard, Obsolete: true, Parts: []Part{x25519Part, kyber768Part}},
	{Name: "X25519", ID: 0x001D, Dialect: Standard, Parts: []Part{x25519Part}},
	{Name: "P-256", Alias: "secp256r1", ID: 0x0017, Dialect: Standard, Parts: []Part{p256Part}},
	{Name: "P-384", Alias: "secp384r1", ID: 0x0018, Dialect: Standard, Parts: []Part{p384Part}},
	{Name: "P-521", Alias: "secp521r1", ID: 0x0019, Dialect: Standard, Parts: []Part{p521Part}},
	{Name: "X448", ID: 0x001E, Dialect: Standard, Parts: []Part{x448Part}},
}

// Groups lists every group in order of preference, which puts the post-quantum ones first.
func Groups() []*Group { return Table{}.Groups() }

// GroupByName ignores case, dashes and underscores.
func GroupByName(name string) (*Group, error) { return Table{}.GroupByName(name) }

// GroupByID returns the standard reading of a shipped code point, or nil.
func GroupByID(id uint16) *Group { return Table{}.GroupByID(id) }

func (g *Group) String() string { return g.Name }

// PostQuantum reports whether any part is.
func (g *Group) PostQuantum() bool { return g.Category() > 0 }

// Category is the highest NIST security category among the parts, and 0 for a classical group.
func (g *Group) Category() int {
	category := 0
	for _, p := range g.Parts {
		category = max(category, p.Category)
	}
	return category
}

// Class is Classical, Hybrid or PurePQ.
func (g *Group) Class() Class {
	switch classical, postQuantum := g.Components(); {
	case postQuantum == "":
		return Classical
	case classical == "":
		return PurePQ
	}
	return Hybrid
}

// Components names the parts. A part that the group lacks is "".
func (g *Group) Components() (classical, postQuantum string) {
	for _, p := range g.Parts {
		if p.Category > 0 {
			postQuantum = p.Name
		} else {
			classical = p.Name
		}
	}
	return classical, postQuantum
}

// Variant is that of the part which has one, or "".
func (g *Group) Variant() string {
	for _, p := range g.Parts {
		if p.Variant != "" {
			return p.Variant
		}
	}
	return ""
}

// ClientShareSize is the length of a client's key_exchange.
func (g *Group) ClientShareSize() int {
	size := 0
	for _, p := range g.Parts {
		size += p.ClientShareSize
	}
	return size
}

// ClientPart returns the bytes of a client's share that belong to a part of the family, or nil. It makes no copy.
func (g *Group) ClientPart(share []byte, family Family) []byte {
	for _, p := range g.Parts {
		if p.Family == family {
			return share[:p.ClientShareSize]
		}
		share = share[p.ClientShareSize:]
	}
	return nil
}

// ServerShareSize is the length of a server's key_exchange.
func (g *Group) ServerShareSize() int {
	size := 0
	for _, p := range g.Parts {
		size += p.ServerShareSize
	}
	return size
}

// KeyShare is a client's ephemeral key.
type KeyShare struct {
	Group  *Group
	Public []byte
	parts  []decapsulator
}

// GenerateKey makes a client's share.
func (g *Group) GenerateKey() (*KeyShare, error) { return g.GenerateKeyFrom(rand.Reader) }

// GenerateKeyFrom reads each part's private key or seed from random, in the order of the parts.
func (g *Group) GenerateKeyFrom(random io.Reader) (*KeyShare, error) {
	k := &KeyShare{g, make([]byte, 0, g.ClientShareSize()), make([]decapsulator, 0, len(g.Parts))}
	for _, p := range g.Parts {
		public, private, err := p.exchange.generate(random)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		k.Public = append(k.Public, public...)
		k.parts = append(k.parts, private)
	}
	return k, nil
}

// Encapsulate answers a client's share. An error means that the share is invalid.
func (g *Group) Encapsulate(clientShare []byte) (serverShare, secret []byte, err error) {
	return g.EncapsulateFrom(rand.Reader, clientShare)
}

// EncapsulateFrom reads each part's private key or seed from random, in the order of the parts.
func (g *Group) EncapsulateFrom(random io.Reader, clientShare []byte) (serverShare, secret []byte, err error) {
	if want := g.ClientShareSize(); len(clientShare) != want {
		return nil, nil, fmt.Errorf("a client share of %s has %d bytes, not %d", g, want, len(clientShare))
	}
	serverShare = make([]byte, 0, g.ServerShareSize())
	for _, p := range g.Parts {
		share, part, err := p.exchange.encapsulate(random, clientShare[:p.ClientShareSize])
		if err != nil {
			return nil, nil, fmt.Errorf("invalid %s share: %w", p.Name, err)
		}
		clientShare = clientShare[p.ClientShareSize:]
		serverShare, secret = append(serverShare, share...), append(secret, part...)
	}
	return serverShare, secret, nil
}

// Decapsulate derives the secret from the server's share. An error means that the share is invalid.
// A KEM cannot tell a wrong ciphertext of the right size, and gives an unrelated secret.
func (k *KeyShare) Decapsulate(serverShare []byte) ([]byte, error) {
	if want := k.Group.ServerShareSize(); len(serverShare) != want {
		return nil, fmt.Errorf("a server share of %s has %d bytes, not %d", k.Group, want, len(serverShare))
	}
	var secret []byte
	for i, p := range k.Group.Parts {
		part, err := k.parts[i](serverShare[:p.ServerShareSize])
		if err != nil {
			return nil, fmt.Errorf("invalid %s share: %w", p.Name, err)
		}
		serverShare = serverShare[p.ServerShareSize:]
		secret = append(secret, part...)
	}
	return secret, nil
}
