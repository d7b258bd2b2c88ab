package survey

import (
	"crypto/x509"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/tls13"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/evidence"
	"pq5g/validator/internal/hello"
)

// level is that of a handshake that verified.
func level(t *tls13.Trace) document.Level {
	return document.LevelOf(t.Group.PostQuantum(), t.Group.PostQuantum() && t.Signature.PostQuantum())
}

// Summary is the evidence of a full TLS 1.3 handshake whose Finished verified.
func Summary(c *client.Client, a client.Attempt) *document.Evidence {
	t := a.Trace
	return &document.Evidence{
		Schema:        document.EvidenceSchema,
		SecurityLevel: level(t),
		IsPQSecure:    level(t) != document.Classical,
		IsFullyPQ:     level(t) == document.FullPQ,
		KEX:           kexEvidence(t.Group, t.ServerShareSize),
		Signature: document.SigEvidence{
			NegotiatedScheme: t.Signature.Name, SchemeID: t.Signature.ID, Type: string(t.Signature.Class), SignatureSize: t.SignatureSize,
		},
		Chain: chainEvidence(c, t.Chain),
		Timing: document.Timing{
			KeyGen:           new(document.Microseconds(t.KeyGen)),
			Decap:            new(document.Microseconds(t.Decap)),
			Verify:           new(document.Microseconds(t.Verify)),
			HandshakeTotalMS: document.Milliseconds(t.Total),
		},
		TLSVersion:                 "1.3",
		CipherSuite:                t.Suite.Name,
		ALPN:                       t.ALPN,
		ClientCertificateRequested: t.CertificateRequested,
		ClientAccepted:             a.ClientAccepted,
	}
}

func kexEvidence(g *algo.Group, shareSize int) document.KEXEvidence {
	e := document.KEXEvidence{
		NegotiatedGroup: g.Name, GroupID: g.ID, Dialect: string(g.Dialect), Type: string(g.Class()), ServerShareSize: shareSize,
		Variant: g.Variant(),
	}
	e.ClassicalComponent, e.PQComponent = g.Components()
	return e
}

// chainEvidence calls a chain post-quantum if every certificate sent has a post-quantum key and signature.
func chainEvidence(c *client.Client, chain []*x509.Certificate) document.ChainEvidence {
	e := document.ChainEvidence{ChainDepth: len(chain), ChainIsPQ: true}
	e.LeafSigAlg = evidence.IssuerSignature(chain[0], c.Roots).Name
	for _, certificate := range chain {
		signedPQ := evidence.IssuerSignature(certificate, c.Roots).PostQuantum()
		key, err := algo.ParsePublicKey(certificate.RawSubjectPublicKeyInfo)
		e.ChainIsPQ = e.ChainIsPQ && signedPQ && err == nil && algo.SignatureForKey(key).PostQuantum()
	}
	if len(c.Roots) > 0 {
		err := c.VerifyChain(chain)
		if e.Trusted = new(err == nil); err != nil {
			e.TrustError = err.Error()
		}
	}
	return e
}

func legacySummary(c *client.Client, a client.Attempt) *document.Evidence {
	flight, exchange := a.Legacy.Reply, exchangeName(a.Legacy.Reply)
	e := &document.Evidence{
		Schema:        document.EvidenceSchema,
		SecurityLevel: document.Classical,
		KEX: document.KEXEvidence{
			NegotiatedGroup: exchange, GroupID: flight.Group, Dialect: string(algo.Standard), Type: string(algo.Classical),
			ClassicalComponent: exchange, ServerShareSize: len(flight.Share),
		},
		Signature:                  document.SigEvidence{Type: string(algo.Classical), SchemeID: flight.Scheme, SignatureSize: flight.SignatureSize},
		Chain:                      chainEvidence(c, a.Trace.Chain),
		Timing:                     document.Timing{HandshakeTotalMS: document.Milliseconds(a.Trace.Total)},
		TLSVersion:                 hello.VersionName(flight.Version),
		CipherSuite:                hello.Suite(flight.Suite).String(),
		ALPN:                       a.Trace.ALPN,
		ClientCertificateRequested: a.Trace.CertificateRequested,
		ClientAccepted:             a.ClientAccepted,
	}
	if flight.SignatureSize > 0 {
		// TLS 1.2 does not tie ECDSA's hash to a curve and also signs with PKCS #1 v1.5, and earlier versions name no scheme.
		leaf := a.Trace.Chain[0]
		e.Signature.NegotiatedScheme = leaf.PublicKeyAlgorithm.String()
		if s := c.Table.SignatureByID(flight.Scheme); s != nil && s.Fits(leaf.PublicKey) {
			e.Signature.NegotiatedScheme = s.Name
		}
	}
	return e
}
