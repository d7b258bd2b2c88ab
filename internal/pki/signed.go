package pki

import (
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"pq5g/internal/algo"
	"pq5g/internal/mtc"
)

// signed is the envelope of a certificate, a request, a CRL and a basic OCSP response. Only the last has Certificates.
type signed struct {
	Body         asn1.RawValue
	Algorithm    pkix.AlgorithmIdentifier
	Signature    asn1.BitString
	Certificates []asn1.RawValue `asn1:"optional,explicit,tag:0"`
}

var errMalformed = errors.New("malformed")

// unmarshal is asn1.Unmarshal of all of der.
func unmarshal[T any](der []byte) (value T, err error) {
	if rest, err := asn1.Unmarshal(der, &value); err != nil || len(rest) > 0 {
		return value, errMalformed
	}
	return value, nil
}

// sign encodes the body that build makes for the signer's algorithm, and signs it.
func sign[Body any](signer *Identity, build func(pkix.AlgorithmIdentifier) Body, attached ...*x509.Certificate) ([]byte, error) {
	var s signed
	var err error
	if s.Algorithm, err = signer.Signature.Identifier(); err != nil {
		return nil, err
	}
	if s.Body.FullBytes, err = asn1.Marshal(build(s.Algorithm)); err != nil {
		return nil, err
	}
	if s.Signature.Bytes, err = signer.Signature.Sign(signer.Key, s.Body.FullBytes); err != nil {
		return nil, err
	}
	s.Signature.BitLength = 8 * len(s.Signature.Bytes)
	for _, c := range attached {
		s.Certificates = append(s.Certificates, asn1.RawValue{FullBytes: c.Raw})
	}
	return asn1.Marshal(s)
}

// verify checks the signature against a SubjectPublicKeyInfo.
func (s signed) verify(publicKey []byte) error {
	if s.Signature.BitLength%8 != 0 {
		return errors.New("the signature is not a whole number of bytes")
	}
	return algo.VerifyByKeyInfo(s.Algorithm, publicKey, s.Body.FullBytes, s.Signature.Bytes)
}

// envelope is unmarshal for a certificate, without the reflection that a handshake would pay for several times.
func envelope(c *x509.Certificate) (s signed, err error) {
	der := cryptobyte.String(c.Raw)
	if !der.ReadASN1(&der, tag.SEQUENCE) || !der.ReadASN1Element((*cryptobyte.String)(&s.Body.FullBytes), tag.SEQUENCE) ||
		!algo.ReadIdentifier(&der, &s.Algorithm) || !der.ReadASN1BitString(&s.Signature) {
		return s, errMalformed
	}
	return s, nil
}

// checkSignature checks nothing else: not names, and not whether issuer is a CA.
func checkSignature(c, issuer *x509.Certificate, trusted ...mtc.Subtree) error {
	if mtc.Is(c) || mtc.IsCA(issuer) {
		_, err := mtc.Verify(c, issuer, trusted)
		return err
	}
	s, err := envelope(c)
	if err != nil {
		return err
	}
	if s.Signature.BitLength%8 == 0 && algo.SignatureForKey(issuer.PublicKey) != nil { // decoded already
		return algo.VerifyIdentified(s.Algorithm, issuer.PublicKey, s.Body.FullBytes, s.Signature.Bytes)
	}
	return s.verify(issuer.RawSubjectPublicKeyInfo)
}

// SignatureAlgorithm describes the issuer's signature on c.
func SignatureAlgorithm(c *x509.Certificate) algo.Algorithm {
	s, _ := envelope(c) // it was parsed before
	a := algo.DescribeSignature(s.Algorithm)
	if mtc.Is(c) {
		a.Name = "Merkle Tree proof"
	}
	return a
}

// KeyAlgorithm describes the key that c certifies.
func KeyAlgorithm(c *x509.Certificate) algo.Algorithm {
	return algo.DescribePublicKey(c.RawSubjectPublicKeyInfo)
}

// SignedWith names the algorithm of the issuer's signature on c. One that is not known is named by its OID.
func SignedWith(c *x509.Certificate) (name string, postQuantum bool) {
	a := SignatureAlgorithm(c)
	return a.Name, a.PostQuantum()
}

// keyBits returns the subjectPublicKey of a SubjectPublicKeyInfo, or nil if that is malformed.
func keyBits(publicKey []byte) []byte {
	info, _ := unmarshal[struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}](publicKey)
	return info.Key.Bytes
}

// keyID is method 1 of RFC 5280 4.2.1.2, which is also OCSP's KeyHash. It is only a label, so SHA-1 does no harm.
func keyID(publicKey []byte) []byte {
	sum := sha1.Sum(keyBits(publicKey))
	return sum[:]
}
