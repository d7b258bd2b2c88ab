package tls13

import (
	"context"
	"errors"
	"net"
	"slices"

	"pq5g/internal/algo"
	"pq5g/internal/clock"
	"pq5g/internal/pki"
)

// Server completes a handshake on transport, and closes transport if that fails. The Trace is never nil.
func Server(ctx context.Context, transport net.Conn, config *Config) (*Conn, *Trace, error) {
	h := &serverHandshake{handshake: newHandshake(transport, config, false)}
	return h.run(ctx, h.steps, h.sendTicket)
}

type serverHandshake struct {
	*handshake
	hello    *clientHello
	group    *algo.Group
	signer   signer
	usedName bool
	// These are nil unless the handshake resumes.
	session   *Session
	chosenPSK *uint16
}

// steps is the server's side of RFC 8446 figures 1 to 4.
func (h *serverHandshake) steps() error {
	if len(h.config.identities()) == 0 {
		return errors.New("a TLS server needs a certificate")
	}
	if err := h.readHello(); err != nil {
		return err
	}
	if err := h.negotiate(); err != nil {
		return err
	}
	if h.hello.share(h.group.ID) == nil {
		if err := h.retry(); err != nil {
			return err
		}
	}
	if err := h.resume(); err != nil {
		return err
	}
	if err := h.encapsulate(); err != nil {
		return err
	}
	if err := h.sendFlight(); err != nil {
		return err
	}
	if err := h.readClientFlight(); err != nil {
		return err
	}
	return h.readWith(h.secrets.ClientApplication)
}

func (h *serverHandshake) readHello() (err error) {
	if h.hello, err = receive(h.handshake, parseClientHello); err != nil {
		return err
	}
	h.helloSeen = true
	h.trace.ClientRandom, h.trace.ServerName = h.hello.random, h.hello.serverName
	h.trace.EarlyDataOffered = h.trace.EarlyDataOffered || h.hello.earlyData
	return h.atRecordBoundary()
}

func (h *serverHandshake) negotiate() error {
	if h.trace.Suite = h.config.suite(h.hello.suites...); h.trace.Suite == nil {
		return abort(HandshakeFailure, "no cipher suite in common")
	}
	if h.group = h.chooseGroup(); h.group == nil {
		return abort(HandshakeFailure, "no group in common: we have %s", h.config.Groups)
	}
	if len(h.hello.alpn) > 0 && len(h.config.ALPN) > 0 {
		i := slices.IndexFunc(h.config.ALPN, func(name string) bool { return slices.Contains(h.hello.alpn, name) })
		if i < 0 {
			return abort(NoApplicationProtocol, "the client offers none of the protocols %q", h.config.ALPN)
		}
		h.trace.ALPN = h.config.ALPN[i]
	}
	return nil
}

// chooseGroup ranks as crypto/tls does: post-quantum first, then one that needs no retry, then by our order.
func (h *serverHandshake) chooseGroup() *algo.Group {
	var best *algo.Group
	bestRank := -1
	for _, g := range h.config.Groups {
		rank := 0
		if g.PostQuantum() {
			rank += 2
		}
		if h.hello.share(g.ID) != nil {
			rank++
		}
		if rank > bestRank && slices.Contains(h.hello.groups, g.ID) {
			best, bestRank = g, rank
		}
	}
	return best
}

func (h *serverHandshake) sendHello(random []byte, share keyShare) error {
	err := h.send(&serverHello{random: random, sessionID: h.hello.sessionID, suite: h.trace.Suite.ID, share: share, psk: h.chosenPSK})
	h.sendCCS(h.hello)
	return err
}

// retry asks for a share of the chosen group (RFC 8446 4.1.4).
func (h *serverHandshake) retry() error {
	if err := h.noteRetry(); err != nil {
		return err
	}
	if err := h.sendHello(retryRandom(), keyShare{group: h.group.ID}); err != nil {
		return err
	}
	if err := h.endFlight(); err != nil {
		return err
	}
	h.skipEarlyData()
	first := h.hello
	if err := h.readHello(); err != nil {
		return err
	}
	if len(h.hello.shares) != 1 || h.hello.shares[0].group != h.group.ID {
		return abort(IllegalParameter, "the second ClientHello does not have just a share of %s", h.group)
	}
	if !sameOffer(first, h.hello) || h.hello.earlyData {
		return abort(IllegalParameter, "the second ClientHello changes more than its share")
	}
	return nil
}

func sameOffer(a, b *clientHello) bool {
	return slices.Equal(a.random, b.random) && slices.Equal(a.sessionID, b.sessionID) && a.serverName == b.serverName &&
		slices.Equal(a.suites, b.suites) && slices.Equal(a.groups, b.groups) &&
		slices.Equal(a.signatures, b.signatures) && slices.Equal(a.alpn, b.alpn) &&
		a.wantsStaple == b.wantsStaple && slices.Equal(a.pskModes, b.pskModes)
}

// encapsulate sends the ServerHello. Like crypto/tls it judges the share before the signature schemes, so a client
// that has both wrong gets the alert that QORE would give it.
func (h *serverHandshake) encapsulate() error {
	clientShare := h.hello.share(h.group.ID)
	h.trace.ClientShare, h.trace.ClientShareSize = clientShare, len(clientShare)
	start := clock.Now()
	share, shared, err := h.group.EncapsulateFrom(h.config.random(), clientShare)
	h.trace.Encap = clock.Since(start)
	if err != nil {
		return abort(IllegalParameter, "ClientHello, read as %s: %w", h.group, err)
	}
	if err := h.chooseIdentity(); err != nil {
		return err
	}
	if h.trace.ServerRandom, err = h.draw(randomSize); err != nil {
		return err
	}
	h.trace.Group, h.trace.GroupID = h.group, h.group.ID
	h.trace.ServerShare, h.trace.ServerShareSize = share, len(share)
	h.startTranscript()
	if err := h.sendHello(h.trace.ServerRandom, keyShare{h.group.ID, share}); err != nil {
		return err
	}
	if err := h.deriveHandshakeTraffic(h.session, shared); err != nil {
		return err
	}
	if err := h.writeWith(h.secrets.ServerHandshake); err != nil {
		return err
	}
	if h.trace.EarlyDataAccepted {
		return h.readWith(h.secrets.ClientEarly)
	}
	h.skipEarlyData()
	return h.readWith(h.secrets.ClientHandshake)
}

func (h *serverHandshake) chooseIdentity() error {
	if h.trace.Resumed {
		return nil
	}
	if len(h.hello.signatures) == 0 {
		return abort(MissingExtension, "ClientHello has neither a ticket of ours nor signature_algorithms")
	}
	identities := h.config.identities()
	if len(identities) > 1 && h.hello.serverName != "" {
		named := slices.DeleteFunc(slices.Clone(identities), func(id *pki.Identity) bool {
			return id.Chain[0].VerifyHostname(h.hello.serverName) != nil
		})
		if h.usedName = len(named) > 0; h.usedName {
			identities = named
		}
	}
	if h.signer = h.chooseSigner(identities, h.hello.signatures); h.signer.scheme == nil {
		return abort(HandshakeFailure, "the client accepts no signature scheme that fits our %s key", identities[0].Signature)
	}
	return nil
}

// sendFlight sends from EncryptedExtensions to Finished.
func (h *serverHandshake) sendFlight() error {
	if err := h.send(&encryptedExtensions{usedName: h.usedName, alpn: h.trace.ALPN, earlyData: h.trace.EarlyDataAccepted}); err != nil {
		return err
	}
	if !h.trace.Resumed {
		if err := h.sendCertificate(); err != nil {
			return err
		}
	}
	if err := h.sendFinished(); err != nil {
		return err
	}
	if err := h.deriveApplicationTraffic(); err != nil {
		return err
	}
	if err := h.writeWith(h.secrets.ServerApplication); err != nil {
		return err
	}
	return h.endFlight()
}

func (h *serverHandshake) sendCertificate() error {
	if h.config.RequestClientCertificate || h.config.RequireClientCertificate {
		h.trace.CertificateRequested = true
		if err := h.send(&certificateRequest{h.config.signatureIDs()}); err != nil {
			return err
		}
	}
	return h.authenticate(h.signer, h.hello.wantsStaple)
}

func (h *serverHandshake) readClientFlight() error {
	if err := h.readEarlyData(); err != nil {
		return err
	}
	if h.trace.CertificateRequested {
		if err := h.readClientCertificate(); err != nil {
			return err
		}
	}
	return h.readFinished()
}

func (h *serverHandshake) readClientCertificate() error {
	m, err := receive(h.handshake, parseCertificate)
	switch {
	case err != nil:
		return err
	case len(m.chain) > 0:
		return h.verifyPeer(m, nil)
	case h.config.RequireClientCertificate:
		return abort(CertificateRequired, "the client sent no certificate")
	}
	return nil
}
