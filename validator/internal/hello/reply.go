package hello

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/big"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/tls13"
	"pq5g/validator/internal/serverhello"
)

// maxReplySize bounds what is read of a server.
const maxReplySize = 2 * tls13.MaxMessageSize

// Reply is a ServerHello or HelloRetryRequest and, before TLS 1.3, the ServerKeyExchange. Nothing in it is verified.
type Reply struct {
	Version, Suite uint16
	Retry          bool
	// Group is 0 where no named one is used. Share is empty in a retry, and without an ephemeral exchange.
	Group uint16
	Share []byte

	// The rest is of TLS 1.2 and earlier.
	Compressed, SecureRenegotiation, ExtendedMasterSecret bool
	// SignalsDowngrade says that the random tells of a higher version (RFC 8446 4.1.3).
	SignalsDowngrade bool
	// PrimeBits is that of a finite-field exchange.
	PrimeBits int
	// Scheme is named only by TLS 1.2.
	Scheme        uint16
	SignatureSize int
	// Certificates are DER.
	Certificates         [][]byte
	CertificateRequested bool
}

// Read reads a server's first flight as far as Reply needs it. An alert gives a tls13.PeerAlert. After an
// error the Reply has a Version if a ServerHello came first.
func Read(from io.Reader) (Reply, error) {
	var r Reply
	in := messages{from: io.LimitReader(from, maxReplySize)}
	kind, body, err := in.next()
	if err != nil {
		return Reply{}, err
	}
	if kind != serverHelloType || !r.parseServerHello(body) {
		return Reply{}, errors.New("the answer is no ServerHello")
	}
	for r.Version < tls.VersionTLS13 && kind != serverHelloDoneType {
		if kind, body, err = in.next(); err != nil {
			return r, err
		}
		switch {
		case kind == certificateType && !r.parseCertificates(body), kind == serverKeyExchangeType && !r.parseKeyExchange(body):
			return r, fmt.Errorf("a malformed handshake message of type %d", kind)
		case kind == certificateRequestType:
			r.CertificateRequested = true
		}
	}
	return r, nil
}

// messages reassembles the handshake messages of records in clear.
type messages struct {
	from    io.Reader
	pending []byte
}

func (m *messages) next() (kind uint8, body cryptobyte.String, err error) {
	for {
		if s := cryptobyte.String(m.pending); s.ReadUint8(&kind) && s.ReadUint24LengthPrefixed(&body) {
			m.pending = s
			return kind, body, nil
		}
		if err := m.readRecord(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, nil, tls13.ErrClosed
		} else if err != nil {
			return 0, nil, err
		}
	}
}

func (m *messages) readRecord() error {
	var header [5]byte
	if _, err := io.ReadFull(m.from, header[:]); err != nil {
		return err
	}
	if header[0] < changeCipherSpec || header[0] > handshakeRecord || header[1] != 3 {
		return fmt.Errorf("%w: it sent %q", tls13.ErrNotTLS, header)
	}
	content := make([]byte, int(header[3])<<8|int(header[4]))
	if _, err := io.ReadFull(m.from, content); err != nil {
		return err
	}
	const warning = 1
	switch {
	case header[0] == handshakeRecord:
		m.pending = append(m.pending, content...)
	case header[0] != alertRecord || len(content) != 2:
		return fmt.Errorf("unexpected record of type %d", header[0])
	case content[0] != warning || tls13.Alert(content[1]) == tls13.CloseNotify:
		return tls13.PeerAlert{Alert: tls13.Alert(content[1])}
	}
	return nil
}

func (r *Reply) parseServerHello(s cryptobyte.String) bool {
	m, ok := serverhello.Parse(s)
	if !ok || m.Has(keyShareExtension) && !m.Retry && !m.AfterGroup.ReadUint16LengthPrefixed((*cryptobyte.String)(&r.Share)) {
		return false
	}
	r.Version, r.Suite, r.Retry, r.Group = m.Version, m.Suite, m.Retry, m.Group
	r.Compressed, r.SignalsDowngrade = m.Compression != 0, bytes.HasPrefix(m.Random[randomSize-8:], []byte("DOWNGRD"))
	r.SecureRenegotiation, r.ExtendedMasterSecret = m.Has(renegotiationExtension), m.Has(extendedMasterSecret)
	return r.Version >= SSL30 && r.Version <= tls.VersionTLS13
}

func (r *Reply) parseCertificates(s cryptobyte.String) bool {
	var list, der cryptobyte.String
	ok := s.ReadUint24LengthPrefixed(&list)
	for ok && list.ReadUint24LengthPrefixed(&der) {
		r.Certificates = append(r.Certificates, der)
	}
	return ok && list.Empty()
}

// parseKeyExchange follows RFC 5246 7.4.3, RFC 8422 5.4 and, for the hint of a pre-shared key, RFC 4279 3.
func (r *Reply) parseKeyExchange(s cryptobyte.String) bool {
	suite := Suite(r.Suite)
	var skipped, prime, signature cryptobyte.String
	share := (*cryptobyte.String)(&r.Share)
	if suite.usesPSK() && !s.ReadUint16LengthPrefixed(&skipped) {
		return false
	}
	const namedCurve = 3
	switch {
	case suite.ECDHE() && len(s) > 0 && s[0] == namedCurve:
		if !s.Skip(1) || !s.ReadUint16(&r.Group) || !s.ReadUint8LengthPrefixed(share) {
			return false
		}
	case suite.DHE():
		if !s.ReadUint16LengthPrefixed(&prime) || !s.ReadUint16LengthPrefixed(&skipped) || !s.ReadUint16LengthPrefixed(share) {
			return false
		}
		r.PrimeBits = new(big.Int).SetBytes(prime).BitLen()
	default:
		return true
	}
	if s.Empty() {
		return true
	}
	ok := (r.Version < tls.VersionTLS12 || s.ReadUint16(&r.Scheme)) && s.ReadUint16LengthPrefixed(&signature)
	r.SignatureSize = len(signature)
	return ok
}
