package algo

import (
	"bytes"
	"crypto"
	"crypto/elliptic"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
)

// keyCodec reads and writes keys that crypto/x509 does not know. It is asked to write only keys that fit it.
type keyCodec interface {
	// marshalPublic and parsePublic handle the content of subjectPublicKey.
	marshalPublic(key crypto.PublicKey) ([]byte, error)
	parsePublic(raw []byte) (crypto.PublicKey, error)
	// marshalPrivate and parsePrivate handle the content of PKCS #8's privateKey. A codec with one layout ignores the
	// form and returns OnlyForm. parsePrivate must refuse a key whose parts disagree: nothing else checks that.
	marshalPrivate(key PrivateKey, form KeyForm) ([]byte, error)
	parsePrivate(raw []byte) (PrivateKey, KeyForm, error)
}

type publicKeyInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Key       asn1.BitString
}

type privateKeyInfo struct {
	Version   int
	Algorithm pkix.AlgorithmIdentifier
	Key       []byte
}

var errParameters = errors.New("its algorithm identifier has parameters, which must be absent")

func wrongSize(what string, got []byte, want int) error {
	return fmt.Errorf("%s has %d bytes, not %d", what, len(got), want)
}

// MarshalPublicKey encodes a SubjectPublicKeyInfo.
func MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	t := KeyTypeOf(key)
	if t == nil || t.codec == nil {
		return x509.MarshalPKIXPublicKey(key)
	}
	raw, err := t.codec.marshalPublic(key)
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(publicKeyInfo{pkix.AlgorithmIdentifier{Algorithm: t.oid}, asn1.BitString{Bytes: raw, BitLength: 8 * len(raw)}})
}

// ParsePublicKey decodes a SubjectPublicKeyInfo whose key fits one of the signatures.
func ParsePublicKey(der []byte) (crypto.PublicKey, error) {
	key, t, err := ParseAnyPublicKey(der)
	if err != nil {
		return nil, err
	}
	if t.Signature == nil {
		return nil, fmt.Errorf("a key for %s cannot sign", t)
	}
	return key, nil
}

// CheckPublicKey gives ParseAnyPublicKey's error. Any bytes of the right length are an ML-DSA key (FIPS 204 7.2), so it
// spares the expansion of one, which takes longer than verifying a signature.
func CheckPublicKey(der []byte) error {
	if info, err := splitPublicKey(der); err == nil && len(info.Algorithm.Parameters.FullBytes) == 0 {
		if t := keyTypeByOID(info.Algorithm.Algorithm); t != nil {
			if s, ok := t.codec.(mldsaScheme); ok && info.Key.BitLength == 8*s.PublicKeySize() {
				return nil
			}
		}
	}
	_, _, err := ParseAnyPublicKey(der)
	return err
}

// ParseAnyPublicKey decodes a SubjectPublicKeyInfo of any KeyType.
func ParseAnyPublicKey(der []byte) (crypto.PublicKey, *KeyType, error) {
	info, err := splitPublicKey(der)
	if err != nil {
		return nil, nil, err
	}
	if t := keyTypeByOID(info.Algorithm.Algorithm); t != nil {
		var key crypto.PublicKey
		switch {
		case len(info.Algorithm.Parameters.FullBytes) > 0:
			err = errParameters
		case info.Key.BitLength%8 != 0:
			err = errors.New("it is not a whole number of bytes")
		default:
			key, err = t.codec.parsePublic(info.Key.Bytes)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s public key: %w", t, err)
		}
		return key, t, nil
	}
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		if t := KeyTypeOf(key); t != nil {
			return key, t, nil
		}
	}
	if key := parseCompressed(info); key != nil {
		return key, KeyTypeOf(key), nil
	}
	return nil, nil, DescribePublicKey(der).Unsupported("public key")
}

// parseCompressed reads an ECDSA key as a compressed point (RFC 5480 2.2), which crypto/x509 does not. It returns nil for
// anything else.
func parseCompressed(info publicKeyInfo) crypto.PublicKey {
	var curve oid
	if _, err := asn1.Unmarshal(info.Algorithm.Parameters.FullBytes, &curve); err != nil || !info.Algorithm.Algorithm.Equal(ecPublicKey) {
		return nil
	}
	for _, h := range []ecdsaHalf{p256Half, p384Half, p521Half} {
		if x, y := elliptic.UnmarshalCompressed(h.curve, info.Key.Bytes); x != nil && h.curveOID.Equal(curve) {
			size := len(info.Key.Bytes) - 1
			if key, err := h.parsePublic(slices.Concat([]byte{4}, info.Key.Bytes[1:], y.FillBytes(make([]byte, size)))); err == nil {
				return key
			}
		}
	}
	return nil
}

func splitPublicKey(der cryptobyte.String) (info publicKeyInfo, err error) {
	var body cryptobyte.String
	if !der.ReadASN1(&body, tag.SEQUENCE) || !der.Empty() || !ReadIdentifier(&body, &info.Algorithm) || !body.ReadASN1BitString(&info.Key) {
		return info, errors.New("malformed public key")
	}
	return info, nil
}

// MarshalPrivateKey encodes PKCS #8. An ML-DSA key is written as its seed where that is known.
func MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	pair, err := NewKeyPair(key)
	if err != nil {
		return nil, err
	}
	return pair.Marshal(OnlyForm)
}

// Marshal encodes PKCS #8. OnlyForm stands for the seed where there is a choice and the seed is known.
func (k *KeyPair) Marshal(form KeyForm) ([]byte, error) {
	if form != OnlyForm && !k.Type.HasForms() {
		return nil, fmt.Errorf("a key for %s has only one form; ML-DSA and ML-KEM keys have a choice", k.Type)
	}
	if k.Type.codec == nil {
		return x509.MarshalPKCS8PrivateKey(k.Private)
	}
	raw, err := k.Type.codec.marshalPrivate(k.Private, form)
	if err != nil {
		return nil, fmt.Errorf("%s private key: %w", k.Type, err)
	}
	return asn1.Marshal(privateKeyInfo{Algorithm: pkix.AlgorithmIdentifier{Algorithm: k.Type.oid}, Key: raw})
}

// ParsePrivateKey is ParseKeyPair for a key that signs.
func ParsePrivateKey(der []byte) (crypto.Signer, error) {
	pair, err := ParseKeyPair(der)
	if err != nil {
		return nil, err
	}
	return pair.Signer()
}

// ParseKeyPair decodes PKCS #8, and refuses a key whose parts disagree with each other or with the publicKey field.
func ParseKeyPair(der []byte) (*KeyPair, error) {
	info, witness, err := splitPrivateKey(der)
	if err != nil {
		return nil, err
	}
	var pair *KeyPair
	if t := keyTypeByOID(info.Algorithm.Algorithm); t != nil {
		if pair, err = t.parsePrivate(info); err != nil {
			return nil, fmt.Errorf("%s private key: %w", t, err)
		}
	} else if pair, err = parseClassical(der, info); err != nil {
		return nil, err
	}
	if witness != nil {
		if !pair.hasPublicBits(witness) {
			return nil, fmt.Errorf("%s private key: its publicKey field belongs to another key", pair.Type)
		}
		pair.Witnessed = true
	}
	return pair, nil
}

// splitPrivateKey reads a OneAsymmetricKey (RFC 5958 2). The witness is its publicKey's content, or nil.
func splitPrivateKey(der cryptobyte.String) (info privateKeyInfo, witness []byte, err error) {
	var body, identifier, public cryptobyte.String
	var hasPublic bool
	ok := der.ReadASN1(&body, tag.SEQUENCE) && der.Empty() &&
		body.ReadASN1Integer(&info.Version) && (info.Version == 0 || info.Version == 1) &&
		body.ReadASN1Element(&identifier, tag.SEQUENCE) &&
		body.ReadASN1Bytes(&info.Key, tag.OCTET_STRING) &&
		body.SkipOptionalASN1(tag.Tag(0).ContextSpecific().Constructed()) &&
		body.ReadOptionalASN1(&public, &hasPublic, tag.Tag(1).ContextSpecific()) && body.Empty()
	if ok {
		_, err = asn1.Unmarshal(identifier, &info.Algorithm)
	}
	if !ok || err != nil || hasPublic && (len(public) < 2 || public[0] != 0) {
		return info, nil, errors.New("malformed PKCS #8 key")
	}
	if hasPublic {
		witness = public[1:]
	}
	return info, witness, nil
}

func (t *KeyType) parsePrivate(info privateKeyInfo) (*KeyPair, error) {
	if len(info.Algorithm.Parameters.FullBytes) > 0 {
		return nil, errParameters
	}
	key, form, err := t.codec.parsePrivate(info.Key)
	if err != nil {
		return nil, err
	}
	return &KeyPair{Type: t, Private: key, Public: key.Public(), Form: form}, nil
}

func parseClassical(der []byte, info privateKeyInfo) (*KeyPair, error) {
	named := describeKeyIdentifier(info.Algorithm)
	if !named.Supported {
		return nil, named.Unsupported("private key")
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, fmt.Errorf("%s private key: %w", named.Name, err)
	}
	private, ok := key.(PrivateKey)
	if !ok {
		return nil, named.Unsupported("private key")
	}
	return NewKeyPair(private)
}

func (k *KeyPair) hasPublicBits(bits []byte) bool {
	der, err := MarshalPublicKey(k.Public)
	if err != nil {
		return false
	}
	info, err := splitPublicKey(der)
	return err == nil && bytes.Equal(info.Key.Bytes, bits)
}
