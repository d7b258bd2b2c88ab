package pki

import (
	"crypto/x509"
	"fmt"
	"strings"

	"pq5g/internal/algo"
)

const (
	signingUsages = x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	lastUsage     = x509.KeyUsageDecipherOnly
)

// KeyUsageNames lists the bits that are set.
func KeyUsageNames(usage x509.KeyUsage) []string {
	names := []string{}
	for bit := x509.KeyUsageDigitalSignature; bit <= lastUsage; bit <<= 1 {
		if usage&bit != 0 {
			names = append(names, bit.String())
		}
	}
	return names
}

// AlgorithmViolations holds c to the standards that put post-quantum keys in certificates (RFC 9881, RFC 9909,
// RFC 9935 and the composite draft): no HashML-DSA, a well-formed key, and only the key usages that the key can serve.
func AlgorithmViolations(c *x509.Certificate) []Violation {
	var v violations
	key, signature := KeyAlgorithm(c), SignatureAlgorithm(c)
	v.unless(key.Rejected == "", RuleAlgorithm, "RFC 9881", "its key is for "+key.Name+", which certificates must not use")
	v.unless(signature.Rejected == "" || !signature.PostQuantum(), RuleAlgorithm, "RFC 9881", "it is signed with "+signature.Name+", which certificates must not use")
	if key.Standard == "" {
		return v
	}
	if err := algo.CheckPublicKey(c.RawSubjectPublicKeyInfo); err != nil {
		v.unless(false, RuleEncoding, key.Standard, err.Error())
	}
	if findExtension(c.Extensions, idCE(keyUsage)) == nil {
		return v
	}
	allowed := signingUsages
	if key.KEM {
		allowed = x509.KeyUsageKeyEncipherment
	}
	if extra := c.KeyUsage &^ allowed; extra != 0 {
		v.unless(false, RuleAlgorithmKeyUsage, key.Standard, fmt.Sprintf("its %s key must not have the key usage %s", key.Name, strings.Join(KeyUsageNames(extra), ", ")))
	} else if c.KeyUsage == 0 {
		v.unless(false, RuleAlgorithmKeyUsage, key.Standard, fmt.Sprintf("its %s key needs the key usage %s", key.Name, strings.Join(KeyUsageNames(allowed), " or ")))
	}
	return v
}

func checkAlgorithms(c *x509.Certificate) error {
	if v := AlgorithmViolations(c); len(v) > 0 {
		return fmt.Errorf("%s: %w", describe(c), v[0])
	}
	return nil
}

// checkKeyUsage passes a certificate that does not limit its key's usage.
func checkKeyUsage(c *x509.Certificate, usage x509.KeyUsage) error {
	if c.KeyUsage&usage == 0 && findExtension(c.Extensions, idCE(keyUsage)) != nil {
		return fmt.Errorf("%s lacks the key usage %s", describe(c), usage)
	}
	return nil
}

// checkCA passes version 1, which has no extensions and is a CA by being trusted as one.
func checkCA(c *x509.Certificate, usage x509.KeyUsage) error {
	if !c.IsCA && c.Version >= 3 {
		return fmt.Errorf("%s is not a CA", describe(c))
	}
	return checkKeyUsage(c, usage)
}
