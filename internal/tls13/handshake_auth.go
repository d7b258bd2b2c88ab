package tls13

import (
	"errors"
	"slices"
	"strings"

	"pq5g/internal/algo"
	"pq5g/internal/clock"
	"pq5g/internal/pki"
)

// signer is an identity with the scheme in which it will sign. The zero value is none.
type signer struct {
	identity *pki.Identity
	scheme   *algo.Signature
}

// chooseSigner takes the first identity whose key fits an accepted scheme, and the first such scheme.
func (h *handshake) chooseSigner(identities []*pki.Identity, accepted []uint16) signer {
	for _, identity := range identities {
		for _, id := range accepted {
			if s := h.config.Table.SignatureByID(id); s != nil && s.Fits(identity.Public) {
				return signer{identity, s}
			}
		}
	}
	return signer{}
}

// signedContent is what CertificateVerify covers (RFC 8446 4.4.3).
func (h *handshake) signedContent(byClient bool) []byte {
	role := "server"
	if byClient {
		role = "client"
	}
	return h.transcript.Sum([]byte(strings.Repeat(" ", 64) + "TLS 1.3, " + role + " CertificateVerify\x00"))
}

// authenticate sends Certificate and CertificateVerify.
func (h *handshake) authenticate(s signer, stapled bool) error {
	m := h.config.certificate(s.identity, stapled)
	if err := h.send(m); err != nil {
		return err
	}
	h.trace.CertificateSent, h.trace.OwnChain = true, s.identity.Chain
	if stapled {
		h.trace.Staple = m.staple
	}
	content := h.signedContent(h.isClient)
	start := clock.Now()
	signature, err := s.scheme.Sign(s.identity.Key, content)
	h.trace.Sign = clock.Since(start)
	if err != nil {
		return LocalAlert{InternalError, err}
	}
	h.trace.OwnSignature, h.trace.OwnSignatureSize = s.scheme, len(signature)
	return h.send(&certificateVerify{s.scheme.ID, signature})
}

// verifyPeer takes the peer's Certificate, which is not empty, and reads its CertificateVerify. asked lists the
// extensions of our own hello or request.
func (h *handshake) verifyPeer(m *certificate, asked []uint16) error {
	if err := checkAnswers(CertificateType, m.extensions, asked); err != nil {
		return err
	}
	for i, der := range m.chain {
		c, err := pki.ParseCertificate(der)
		if err != nil {
			return abort(BadCertificate, "the peer's certificate %d: %w", i+1, err)
		}
		h.trace.Chain = append(h.trace.Chain, c)
	}
	if h.isClient {
		h.trace.Staple = m.staple
	}
	if err := h.verifyChain(m.staple); err != nil {
		return err
	}
	return h.readCertificateVerify()
}

func (h *handshake) verifyChain(staple []byte) error {
	if h.config.VerifyChain != nil {
		start := clock.Now()
		err := h.config.VerifyChain(h.trace.Chain)
		if h.trace.VerifyChain += clock.Since(start); err != nil {
			return LocalAlert{chainAlert(err, BadCertificate), err}
		}
	}
	if h.config.VerifyStaple != nil && staple != nil {
		start := clock.Now()
		err := h.config.VerifyStaple(h.trace.Chain, staple)
		if h.trace.VerifyChain += clock.Since(start); err != nil {
			return LocalAlert{chainAlert(err, BadStatusResponse), err}
		}
	}
	return nil
}

func chainAlert(err error, otherwise Alert) Alert {
	switch {
	case errors.Is(err, pki.ErrUnknownCA):
		return UnknownCA
	case errors.Is(err, pki.ErrExpired):
		return CertificateExpired
	case errors.Is(err, pki.ErrRevoked):
		return CertificateRevoked
	}
	return otherwise
}

func (h *handshake) readCertificateVerify() error {
	content := h.signedContent(!h.isClient)
	proof, err := receive(h, parseCertificateVerify)
	if err != nil {
		return err
	}
	scheme := h.config.Table.SignatureByID(proof.scheme)
	h.trace.Signature, h.trace.SignatureSize = scheme, len(proof.signature)
	if !slices.Contains(h.config.signatures(), scheme) {
		return abort(IllegalParameter, "CertificateVerify uses the scheme %#04x, which was %w", proof.scheme, ErrNotOffered)
	}
	start := clock.Now()
	key, err := algo.ParsePublicKey(h.trace.Chain[0].RawSubjectPublicKeyInfo)
	if err != nil {
		return LocalAlert{UnsupportedCert, err}
	}
	if !scheme.Fits(key) {
		return abort(IllegalParameter, "CertificateVerify uses %s, which does not fit the certificate's key", scheme)
	}
	err = scheme.Verify(key, content, proof.signature)
	h.trace.Verify = clock.Since(start)
	if err != nil {
		return abort(DecryptError, "CertificateVerify: %w", err)
	}
	return nil
}
