package pki

import (
	"crypto"
	"crypto/x509"
	"slices"
	"strings"

	"pq5g/internal/algo"
	"pq5g/internal/fault"
)

// load parses every object of a kind in a file, of which there must be one at least.
func load[T any](path, what string, parse func(Object) (T, error), kinds ...Kind) ([]T, error) {
	objects, err := ReadObjects(path)
	if err != nil {
		return nil, err
	}
	var list []T
	var others []string
	for _, o := range objects {
		if !slices.Contains(kinds, o.Kind) {
			others = append(others, o.label)
			continue
		}
		value, err := parse(o)
		if err != nil {
			return nil, o.Fail(err)
		}
		list = append(list, value)
	}
	if len(list) == 0 {
		return nil, fault.BadInputf("%s has no %s, only: %s", path, what, strings.Join(slices.Compact(slices.Sorted(slices.Values(others))), ", "))
	}
	return list, nil
}

// loadOne does not choose among several.
func loadOne[T any](path, what string, parse func(Object) (T, error), kinds ...Kind) (value T, err error) {
	list, err := load(path, what, parse, kinds...)
	if err != nil {
		return value, err
	}
	if len(list) > 1 {
		return value, fault.BadInputf("%s must have just one %s, and has %d", path, what, len(list))
	}
	return list[0], nil
}

// LoadCertificates reads every certificate in a PEM or DER file, of which there must be one at least.
func LoadCertificates(path string) ([]*x509.Certificate, error) {
	return load(path, "certificate", Object.Certificate, CertificateKind)
}

// LoadRoots is LoadCertificates for those that will verify many chains. crypto/x509 leaves PublicKey nil where it does not
// know the algorithm, so LoadRoots decodes a post-quantum key into it, once.
func LoadRoots(path string) ([]*x509.Certificate, error) {
	roots, err := LoadCertificates(path)
	for _, c := range roots {
		// A key that does not decode is reported when a path needs it.
		if key, err := algo.ParsePublicKey(c.RawSubjectPublicKeyInfo); err == nil && c.PublicKey == nil {
			c.PublicKey = key
		}
	}
	return roots, err
}

// LoadLeaf reads a file that has one certificate, or one and its issuers in any order, and returns that one.
func LoadLeaf(path string) (*x509.Certificate, error) {
	chain, err := LoadChain(path)
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

// LoadChain is LoadLeaf, with the leaf's issuers in the file behind it.
func LoadChain(path string) ([]*x509.Certificate, error) {
	bundle, err := LoadCertificates(path)
	if err != nil {
		return nil, err
	}
	leaves := leavesOf(bundle)
	if len(leaves) > 1 {
		return nil, fault.BadInputf("%s has both %s and %s; give a file with just one", path, describe(leaves[0]), describe(leaves[1]))
	}
	return chainOf(leaves[0], bundle), nil
}

// LoadCRLs reads every CRL in a PEM or DER file, of which there must be one at least.
func LoadCRLs(path string) ([]*CRL, error) {
	return load(path, "CRL", func(o Object) (*CRL, error) { return ParseCRL(o.DER) }, CRLKind)
}

// LoadOCSP reads a file's one OCSP response, and returns it as DER.
func LoadOCSP(path string) ([]byte, error) {
	return loadOne(path, "OCSP response", func(o Object) ([]byte, error) { return o.DER, nil }, OCSPKind)
}

// LoadKey reads a file's one private key, and checks that it is consistent.
func LoadKey(path string) (*algo.KeyPair, error) {
	return loadOne(path, "private key", Object.KeyPair, PrivateKeyKind)
}

// LoadPublicKey reads the key of a file's one public key, certificate or certificate request.
func LoadPublicKey(path string) (crypto.PublicKey, error) {
	return loadOne(path, "public key, certificate or request", Object.publicKey, PublicKeyKind, CertificateKind, RequestKind)
}

// LoadIdentity reads a key that can sign, and its certificate with any issuers. The two may be one file, in any order.
// The Chain is in order, and leaves out certificates that have nothing to do with the key.
func LoadIdentity(certificatePath, keyPath string) (*Identity, error) {
	id, err := loadAnyIdentity(certificatePath, keyPath)
	if err != nil {
		return nil, err
	}
	if _, err := id.Pair.Signer(); err != nil {
		return nil, fault.BadInputf("%s: %w", keyPath, err)
	}
	if err := checkAlgorithms(id.Chain[0]); err != nil {
		return nil, fault.BadInputf("%s: %w", certificatePath, err)
	}
	return id, nil
}

// loadAnyIdentity is LoadIdentity for any key and certificate that match, whatever they are fit for.
func loadAnyIdentity(certificatePath, keyPath string) (*Identity, error) {
	bundle, err := LoadCertificates(certificatePath)
	if err != nil {
		return nil, err
	}
	pairs, err := load(keyPath, "private key", Object.KeyPair, PrivateKeyKind)
	if err != nil {
		return nil, err
	}
	// A bundle may hold its CA's key as well, so the leaves come first.
	for _, candidates := range [][]*x509.Certificate{leavesOf(bundle), bundle} {
		for _, pair := range pairs {
			own := slices.DeleteFunc(slices.Clone(candidates), func(c *x509.Certificate) bool { return !pair.Matches(c.RawSubjectPublicKeyInfo) })
			if len(own) > 0 {
				// Of a certificate and its renewal, the one that lasts longer.
				leaf := slices.MaxFunc(own, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
				return newIdentity(pair, chainOf(leaf, bundle)), nil
			}
		}
	}
	return nil, CheckKey(pairs[0], keyPath, leavesOf(bundle)[0], certificatePath)
}

// CheckKey returns nil if c certifies the pair's public key. The paths are for the message.
func CheckKey(pair *algo.KeyPair, keyPath string, c *x509.Certificate, certificatePath string) error {
	if pair.Matches(c.RawSubjectPublicKeyInfo) {
		return nil
	}
	return fault.BadInputf("the key does not match its certificate: %s has a key for %s, and %s in %s has another, for %s",
		keyPath, pair.Type, describe(c), certificatePath, KeyAlgorithm(c).Name)
}
