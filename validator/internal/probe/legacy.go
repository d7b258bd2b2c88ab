package probe

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"slices"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/tls13"
)

// legacySuites are the common ones before TLS 1.3, with the finite-field ones that crypto/tls lacks.
func legacySuites() []uint16 {
	suites := []uint16{
		0x0004,                                 // RSA with RC4 and MD5
		0x0013, 0x0016, 0x0032, 0x0033, 0x0038, // DHE with 3DES or AES-CBC
		0x0039, 0x0067, 0x006b, 0x009e, 0x009f, // and with SHA-2
		0x003d, 0xc008, 0xc024, 0xc028, // more of CBC
	}
	for _, s := range slices.Concat(tls.InsecureCipherSuites(), tls.CipherSuites()) {
		if !slices.Contains(s.SupportedVersions, tls13Version) {
			suites = append(suites, s.ID)
		}
	}
	slices.Reverse(suites) // the good ones first, for a server that goes by the client's order
	return suites
}

// nullSuites are those with a certificate or with no authentication, in TLS 1.2 and before, that do not encrypt.
func nullSuites() []uint16 {
	return []uint16{0x0001, 0x0002, 0x003b, 0xc001, 0xc006, 0xc00b, 0xc010, 0xc015}
}

// legacyHello offers a version before TLS 1.3.
func (t *target) legacyHello(version uint16, suites []uint16) hello {
	h := t.bareHello(rand.Reader, version)
	h.suites = suites
	var groups []uint16
	for _, g := range algo.Groups() {
		if !g.PostQuantum() {
			groups = append(groups, g.ID)
		}
	}
	const uncompressed = 0
	h = h.withGroups(groups...).with(pointFormatsExtension, vector(1, []byte{uncompressed})).
		with(extendedSecretExtension, nil).with(renegotiationExtension, vector(1, nil))
	switch version {
	case ssl30:
		h.extensions = nil
	case tls12:
		h = h.withSignatures(slices.DeleteFunc(algo.Signatures(), (*algo.Signature).PostQuantum))
	}
	return h
}

// oldVersion asks only for a refusal, which is what closes the CVE. SSL 3.0 has no protocol_version alert.
func oldVersion(version uint16) func(context.Context, *target) finding {
	return func(ctx context.Context, t *target) finding {
		a := t.ask(ctx, t.legacyHello(version, legacySuites()).record())
		switch {
		case a.reaction == proceeded && a.hello.Version > version:
			return found(document.Fail, "%s, which was not offered", a)
		case a.reaction == alerted && a.alert != tls13.ProtocolVersion:
			return found(document.Pass, "%s, where RFC 8446 names protocol_version", a)
		}
		return refusal(a)
	}
}

func nullCipher(ctx context.Context, t *target) finding {
	legacy := refusal(t.ask(ctx, t.legacyHello(tls12, nullSuites()).record())).of("up to TLS 1.2")
	if len(t.groups) == 0 {
		return legacy
	}
	h := t.hello()
	h.suites = []uint16{0xc0b4, 0xc0b5} // TLS_SHA256_SHA256 and TLS_SHA384_SHA384, which only authenticate
	return worst(refusal(t.ask(ctx, h.record())).of("TLS 1.3"), legacy)
}

func compression(ctx context.Context, t *target) finding {
	const deflate = 1
	h := t.legacyHello(tls12, legacySuites())
	h.compression = []byte{deflate, 0}
	a := t.ask(ctx, h.record())
	legacy := refusal(a)
	if a.reaction == proceeded {
		legacy = found(document.Pass, "no compression chosen")
		if a.hello.Compression != 0 {
			legacy = found(document.Fail, "the server chose the compression method %d", a.hello.Compression)
		}
	}
	if legacy = legacy.of("up to TLS 1.2"); len(t.groups) == 0 {
		return legacy
	}
	h = t.hello()
	h.compression = []byte{deflate, 0}
	return worst(abort(t.ask(ctx, h.record()), tls13.IllegalParameter).of("TLS 1.3"), legacy)
}

// renegotiation leaves TLS 1.3, which has none, to duplicateHello.
func renegotiation(ctx context.Context, t *target) finding {
	a := t.ask(ctx, t.legacyHello(tls12, legacySuites()).record())
	switch {
	case a.reaction != proceeded:
		return refusal(a).of("a hello for TLS 1.2")
	case !a.hello.Has(renegotiationExtension):
		return found(document.Fail, "%s, without renegotiation_info", a)
	}
	return t.legacyRenegotiation(ctx).of("a client without renegotiation_info")
}

func (t *target) legacyRenegotiation(ctx context.Context) finding {
	secure := t.legacyHello(tls12, gcmSuites())
	h := secure
	h.extensions = slices.DeleteFunc(slices.Clone(h.extensions), func(e extension) bool { return e.id == renegotiationExtension })
	switch a := t.ask(ctx, h.record()); {
	case a.reaction == proceeded && a.hello.Version == tls12:
	case (a.reaction == alerted || a.reaction == closed) && t.ask(ctx, secure.record()).reaction == proceeded:
		return found(document.Pass, "refused at once, %s", a)
	default:
		return found(document.Inconclusive, "could not be tried, for want of TLS 1.2 with ECDHE and AES-GCM: %s", a)
	}
	a := t.renegotiate(ctx, h, true)
	if a.reaction == closed && t.renegotiate(ctx, h, false).reaction != silent {
		return found(document.Inconclusive, "the server ends every session")
	}
	if a.reaction == proceeded {
		return found(document.Fail, "was allowed to renegotiate")
	}
	return refusal(a).of("asked to renegotiate")
}
