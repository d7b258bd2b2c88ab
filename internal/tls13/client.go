package tls13

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"pq5g/internal/algo"
	"pq5g/internal/clock"
)

// Client completes a handshake on transport, and closes transport if that fails. The Trace is never nil.
func Client(ctx context.Context, transport net.Conn, config *Config) (*Conn, *Trace, error) {
	h := &clientHandshake{handshake: newHandshake(transport, config, true)}
	return h.run(ctx, h.steps, h.expectTickets)
}

type clientHandshake struct {
	*handshake
	hello     *clientHello
	asked     []uint16 // the last hello's extensions
	ephemeral []*algo.KeyShare
	session   *Session // the one on offer, and after the ServerHello the one resumed
	request   *certificateRequest
}

// steps is the client's side of RFC 8446 figures 1 to 4.
func (h *clientHandshake) steps() error {
	if err := h.sendFirstHello(); err != nil {
		return err
	}
	reply, err := h.readServerHello()
	if err != nil {
		return err
	}
	if reply.isRetry() {
		if reply, err = h.retry(reply); err != nil {
			return err
		}
	}
	if err := h.learnResumption(reply); err != nil {
		return err
	}
	if err := h.decapsulate(reply.share); err != nil {
		return err
	}
	if err := h.readServerFlight(); err != nil {
		return err
	}
	return h.sendFlight()
}

func (h *clientHandshake) sendFirstHello() error {
	randoms, err := h.draw(randomSize + maxSessionIDSize)
	if err != nil {
		return err
	}
	h.hello = &clientHello{
		random:      randoms[:randomSize:randomSize],
		sessionID:   randoms[randomSize:],
		suites:      ids(h.config.suites(), func(s *Suite) uint16 { return s.ID }),
		serverName:  hostName(h.config.ServerName),
		groups:      ids(h.config.Groups, func(g *algo.Group) uint16 { return g.ID }),
		signatures:  h.config.signatureIDs(),
		alpn:        h.config.ALPN,
		wantsStaple: h.config.RequestStaple,
	}
	if err := h.generateKeys(h.config.shares()...); err != nil {
		return err
	}
	h.offerSession()
	h.out.version = versionTLS10 // of the first hello's records alone (RFC 8446 5.1)
	if err := h.sendHello(); err != nil {
		return err
	}
	h.endRecord()
	h.out.version = 0
	h.trace.ClientRandom = h.hello.random
	if err = h.sendEarlyData(); err == nil {
		err = h.endFlight()
	}
	if h.written > 0 {
		h.trace.ServerName = h.hello.serverName
	} else {
		h.trace.ClientRandom = nil
	}
	return err
}

func (h *clientHandshake) sendHello() error {
	m, err := h.compose(h.hello)
	if err != nil {
		return err
	}
	if h.config.Rewrite != nil && len(m) >= messageHeaderSize {
		if rewritten, err := parseClientHello(m.body()); err == nil {
			h.hello = rewritten
		}
	}
	h.fillBinder(m)
	h.sendEncoded(m)
	return nil
}

// hostName is what may go in server_name: no address and no final dot (RFC 6066 3).
func hostName(name string) string {
	if _, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
		return ""
	}
	return strings.TrimRight(name, ".")
}

// generateKeys replaces the hello's shares.
func (h *clientHandshake) generateKeys(groups ...*algo.Group) error {
	h.ephemeral, h.hello.shares = nil, nil
	for i, group := range groups {
		start := clock.Now()
		key, err := group.GenerateKeyFrom(h.config.random())
		h.trace.KeyGen += clock.Since(start)
		if err != nil {
			return LocalAlert{InternalError, err}
		}
		h.ephemeral, h.hello.shares = append(h.ephemeral, key), append(h.hello.shares, keyShare{group.ID, key.Public})
		if i == 0 {
			h.trace.ClientShare, h.trace.ClientShareSize = key.Public, len(key.Public)
		}
	}
	return nil
}

func (h *clientHandshake) readServerHello() (*serverHello, error) {
	m, err := h.next(ServerHelloType)
	if err != nil {
		return nil, err
	}
	reply, err := parseServerHello(m.body())
	if reply != nil && !reply.isRetry() {
		h.trace.ServerRandom, h.trace.GroupID = reply.random, reply.share.group
		h.trace.ServerShare, h.trace.ServerShareSize = reply.share.data, len(reply.share.data)
	}
	if err != nil {
		return nil, err
	}
	suite := h.config.suite(reply.suite)
	switch {
	case !slices.Equal(reply.sessionID, h.hello.sessionID):
		return nil, abort(IllegalParameter, "ServerHello does not echo the session ID")
	case suite == nil:
		return nil, abort(IllegalParameter, "the server chose the suite %#04x, which was not offered", reply.suite)
	case h.trace.Retried && reply.isRetry():
		return nil, abort(UnexpectedMessage, "a second HelloRetryRequest")
	case h.trace.Retried && suite != h.trace.Suite:
		return nil, abort(IllegalParameter, "the server changed its suite after the retry")
	}
	if h.trace.Suite = suite; reply.isRetry() {
		err = h.noteRetry()
	} else {
		h.startTranscript()
	}
	h.addToTranscript(m)
	return reply, err
}

// retry answers a HelloRetryRequest (RFC 8446 4.1.4).
func (h *clientHandshake) retry(request *serverHello) (*serverHello, error) {
	h.out = protection{} // without any early keys
	h.hello.cookie = request.cookie
	if id := request.share.group; id != 0 || request.cookie == nil {
		group := h.config.group(id)
		switch {
		case id == 0 || h.hello.share(id) != nil:
			return nil, abort(IllegalParameter, "HelloRetryRequest asks for no change")
		case group == nil:
			return nil, abort(IllegalParameter, "HelloRetryRequest asks for the group %#04x, which was %w", id, ErrNotOffered)
		}
		if err := h.generateKeys(group); err != nil {
			return nil, err
		}
	}
	h.offerSessionAgain()
	h.sendCCS(h.hello)
	if err := h.sendHello(); err != nil {
		return nil, err
	}
	if err := h.endFlight(); err != nil {
		return nil, err
	}
	return h.readServerHello()
}

func (h *clientHandshake) decapsulate(share keyShare) error {
	i := slices.IndexFunc(h.ephemeral, func(key *algo.KeyShare) bool { return key.Group.ID == share.group })
	if i < 0 {
		return abort(IllegalParameter, "the server chose the group %#04x, for which no share was sent", share.group)
	}
	key := h.ephemeral[i]
	h.trace.Group, h.trace.ClientShare, h.trace.ClientShareSize = key.Group, key.Public, len(key.Public)
	start := clock.Now()
	shared, err := key.Decapsulate(share.data)
	h.trace.Decap = clock.Since(start)
	if err != nil {
		return abort(IllegalParameter, "ServerHello: %w", err)
	}
	if err := h.deriveHandshakeTraffic(h.session, shared); err != nil {
		return err
	}
	h.sendCCS(h.hello)
	if !h.hello.earlyData {
		if err := h.writeWith(h.secrets.ClientHandshake); err != nil {
			return err
		}
	}
	return h.readWith(h.secrets.ServerHandshake)
}

// readServerFlight reads from EncryptedExtensions to Finished.
func (h *clientHandshake) readServerFlight() error {
	if err := h.readSettings(); err != nil {
		return err
	}
	if !h.trace.Resumed {
		if err := h.readServerCertificate(); err != nil {
			return err
		}
	}
	return h.readFinished()
}

func (h *clientHandshake) readSettings() error {
	settings, err := receive(h.handshake, parseEncryptedExtensions)
	if err != nil {
		return err
	}
	h.asked = h.hello.types()
	if err := checkAnswers(EncryptedExtensionsType, settings.types(), h.asked); err != nil {
		return err
	}
	if settings.alpn != "" && !slices.Contains(h.hello.alpn, settings.alpn) {
		return abort(IllegalParameter, "the server chose the protocol %q, which was not offered", settings.alpn)
	}
	h.trace.ALPN = settings.alpn
	return h.learnEarlyData(settings.earlyData)
}

func (h *clientHandshake) readServerCertificate() error {
	m, err := h.next(CertificateType, CertificateRequestType)
	if err != nil {
		return err
	}
	if m.Type() == CertificateRequestType {
		h.addToTranscript(m)
		h.trace.CertificateRequested = true
		if h.request, err = parseCertificateRequest(m.body()); err != nil {
			return err
		}
		if m, err = h.next(CertificateType); err != nil {
			return err
		}
	}
	h.addToTranscript(m)
	chain, err := parseCertificate(m.body())
	if err != nil {
		return err
	}
	if len(chain.chain) == 0 {
		return abort(DecodeError, "the server sent no certificate")
	}
	return h.verifyPeer(chain, h.asked)
}

func (h *clientHandshake) sendFlight() error {
	if err := h.deriveApplicationTraffic(); err != nil {
		return err
	}
	if err := h.readWith(h.secrets.ServerApplication); err != nil {
		return err
	}
	if err := h.endEarlyData(); err != nil {
		return err
	}
	if err := h.answerRequest(); err != nil {
		return err
	}
	if err := h.sendFinished(); err != nil {
		return err
	}
	if err := h.writeWith(h.secrets.ClientApplication); err != nil {
		return err
	}
	return h.endFlight()
}

func (h *clientHandshake) answerRequest() error {
	if h.request == nil {
		return nil
	}
	if s := h.chooseSigner(h.config.identities(), h.request.signatures); s.scheme != nil {
		return h.authenticate(s, false)
	}
	return h.send(&certificate{})
}
