package algo

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
)

// The signatureAlgorithm of a certificate, a CRL or an OCSP response.

// classicalSignatures are those that crypto/x509 knows by their OID alone.
var classicalSignatures = map[string]x509.SignatureAlgorithm{
	"1.2.840.113549.1.1.4":   x509.MD5WithRSA,
	"1.2.840.113549.1.1.5":   x509.SHA1WithRSA,
	"1.2.840.113549.1.1.11":  x509.SHA256WithRSA,
	"1.2.840.113549.1.1.12":  x509.SHA384WithRSA,
	"1.2.840.113549.1.1.13":  x509.SHA512WithRSA,
	"1.2.840.10040.4.3":      x509.DSAWithSHA1,
	"2.16.840.1.101.3.4.3.2": x509.DSAWithSHA256,
	"1.2.840.10045.4.1":      x509.ECDSAWithSHA1,
	"1.2.840.10045.4.3.2":    x509.ECDSAWithSHA256,
	"1.2.840.10045.4.3.3":    x509.ECDSAWithSHA384,
	"1.2.840.10045.4.3.4":    x509.ECDSAWithSHA512,
	"1.3.101.112":            x509.PureEd25519,
}

// pssParameters is RSASSA-PSS-params (RFC 4055 3.1). Its default hash is SHA-1, so none may be left out.
type pssParameters struct {
	Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
	Mask struct {
		Algorithm oid
		Hash      pkix.AlgorithmIdentifier
	} `asn1:"explicit,tag:1"`
	Salt    int `asn1:"optional,explicit,tag:2,default:20"`
	Trailer int `asn1:"optional,explicit,tag:3,default:1"`
}

// Identifier is the signatureAlgorithm of a certificate that s signs.
func (s *Signature) Identifier() (pkix.AlgorithmIdentifier, error) {
	pss, ok := s.scheme.(pssScheme)
	if !ok {
		return pkix.AlgorithmIdentifier{Algorithm: s.OID}, nil
	}
	p := pssParameters{Hash: pkix.AlgorithmIdentifier{Algorithm: pss.hashOID, Parameters: asn1.NullRawValue}, Salt: pss.hash.Size(), Trailer: 1}
	p.Mask.Algorithm, p.Mask.Hash = pkcs1(8), p.Hash
	parameters, err := asn1.Marshal(p)
	return pkix.AlgorithmIdentifier{Algorithm: s.OID, Parameters: asn1.RawValue{FullBytes: parameters}}, err
}

// ReadIdentifier reads an AlgorithmIdentifier as crypto/x509 does. Of its parameters it fills only FullBytes.
func ReadIdentifier(s *cryptobyte.String, id *pkix.AlgorithmIdentifier) bool {
	var body cryptobyte.String
	return s.ReadASN1(&body, tag.SEQUENCE) && body.ReadASN1ObjectIdentifier(&id.Algorithm) &&
		(body.Empty() || body.ReadAnyASN1Element((*cryptobyte.String)(&id.Parameters.FullBytes), new(tag.Tag)))
}

// parsePSS returns nil unless id is RSASSA-PSS with one SHA-2 hash throughout.
func parsePSS(id pkix.AlgorithmIdentifier) *rsa.PSSOptions {
	if !id.Algorithm.Equal(pkcs1(10)) {
		return nil
	}
	var p pssParameters
	if _, err := asn1.Unmarshal(id.Parameters.FullBytes, &p); err != nil ||
		!p.Mask.Algorithm.Equal(pkcs1(8)) || !p.Mask.Hash.Algorithm.Equal(p.Hash.Algorithm) || p.Salt < 0 || p.Salt > maxRSABits/8 || p.Trailer != 1 {
		return nil
	}
	for _, s := range signatures {
		if pss, ok := s.scheme.(pssScheme); ok && pss.hashOID.Equal(p.Hash.Algorithm) {
			return &rsa.PSSOptions{Hash: pss.hash, SaltLength: p.Salt}
		}
	}
	return nil
}

// DescribeSignature names a signatureAlgorithm. The classical ones have crypto/x509's names.
func DescribeSignature(id pkix.AlgorithmIdentifier) Algorithm {
	a := Algorithm{OID: id.Algorithm.String(), Class: Classical}
	if pss := parsePSS(id); pss != nil {
		a.Name, a.Supported = fmt.Sprintf("SHA%d-RSAPSS", 8*pss.Hash.Size()), true
		return a
	}
	switch known := classicalSignatures[a.OID]; known {
	case x509.UnknownSignatureAlgorithm:
		if id.Algorithm.Equal(pkcs1(10)) {
			a.Name = "RSAPSS with unusual parameters"
			return a
		}
		a = describeOID(id.Algorithm)
		a.Supported = postQuantumSignatureByOID(id.Algorithm) != nil
	case x509.MD5WithRSA, x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1:
		a.Name, a.Rejected = known.String(), "its hash is insecure"
	default:
		a.Name, a.Supported = known.String(), known != x509.DSAWithSHA256
	}
	return a
}

// VerifyByKeyInfo is VerifyIdentified for a SubjectPublicKeyInfo. It also takes an RSA key that is restricted to PSS, and
// holds the signature to that key's parameters (RFC 4055 3.3).
func VerifyByKeyInfo(id pkix.AlgorithmIdentifier, keyInfo, message, signature []byte) error {
	info, err := splitPublicKey(keyInfo)
	if err != nil || !info.Algorithm.Algorithm.Equal(pkcs1(10)) {
		key, err := ParsePublicKey(keyInfo)
		if err != nil {
			return err
		}
		return VerifyIdentified(id, key, message, signature)
	}
	key, err := x509.ParsePKCS1PublicKey(info.Key.Bytes)
	if err != nil {
		return err
	}
	used, allowed := parsePSS(id), parsePSS(info.Algorithm)
	switch named := DescribeSignature(id); {
	case key.N.BitLen() > maxRSABits || allowed == nil && len(info.Algorithm.Parameters.FullBytes) > 0:
		return DescribePublicKey(keyInfo).Unsupported("public key")
	case named.Supported && (used == nil || allowed != nil && (used.Hash != allowed.Hash || used.SaltLength < allowed.SaltLength)):
		return fmt.Errorf("the key is restricted to PSS, and does not allow this signature by %s", named.Name)
	}
	return VerifyIdentified(id, key, message, signature)
}

// VerifyIdentified checks a signature by the algorithm that its signatureAlgorithm names.
func VerifyIdentified(id pkix.AlgorithmIdentifier, key crypto.PublicKey, message, signature []byte) error {
	if s := postQuantumSignatureByOID(id.Algorithm); s != nil {
		if len(id.Parameters.FullBytes) > 0 {
			return fmt.Errorf("%s signature: %w", s, errParameters)
		}
		return s.Verify(key, message, signature)
	}
	named := DescribeSignature(id)
	if !named.Supported {
		return named.Unsupported("signature")
	}
	own := SignatureForKey(key)
	if own == nil {
		return errors.New("the key cannot sign")
	}
	k, isRSA := key.(*rsa.PublicKey)
	pss := parsePSS(id)
	if own.PostQuantum() || pss != nil && !isRSA {
		return fmt.Errorf("a key for %s cannot have made a signature by %s", own, named.Name)
	}
	if pss != nil {
		return rsa.VerifyPSS(k, pss.Hash, digest(pss.Hash, message), signature, pss)
	}
	return (&x509.Certificate{PublicKey: key}).CheckSignature(classicalSignatures[named.OID], message, signature)
}
