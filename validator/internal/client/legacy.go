package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"

	"pq5g/internal/clock"
	"pq5g/validator/internal/hello"
)

// Legacy is what a handshake by crypto/tls showed.
type Legacy struct {
	// Reply's Version is 0 unless the server's Certificate came.
	hello.Reply
	// TurnedAway reports an alert in answer to our certificate, or to the lack of one. Before TLS 1.3 that comes in
	// place of the server's Finished, but after its signature has verified.
	TurnedAway bool
}

func (c *Client) openLegacy(ctx context.Context, transport net.Conn, offer Offer, a *Attempt) net.Conn {
	own, wire := c.identity(offer), &Recorder{Conn: transport}
	var version uint16
	config := &tls.Config{
		ServerName: c.Name(), NextProtos: offer.protocols(), MinVersion: tls.VersionTLS10,
		CurvePreferences:   []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
		InsecureSkipVerify: true, // the chain is judged in the evidence
		VerifyConnection: func(state tls.ConnectionState) error {
			version = state.Version
			a.Trace.Chain, a.Trace.ALPN = state.PeerCertificates, state.NegotiatedProtocol
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			a.Trace.CertificateRequested = true
			sent := &tls.Certificate{}
			if own != nil && !own.Signature.PostQuantum() {
				a.Trace.CertificateSent, sent.PrivateKey = true, own.Key
				for _, c := range own.Chain {
					sent.Certificate = append(sent.Certificate, c.Raw)
				}
			}
			return sent, nil
		},
	}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	conn := tls.Client(wire, config)
	start := clock.Now()
	err := conn.HandshakeContext(ctx)
	a.Trace.Total, wire.stopped = clock.Since(start), true

	a.Legacy.Reply = wire.Reply()
	c.describe(&a.Connection, hello.Random(wire.sent), a.Legacy.Reply)
	a.Legacy.Version = version
	op, _ := errors.AsType[*net.OpError](err)
	a.Legacy.TurnedAway = a.Trace.CertificateRequested && op != nil && op.Op == "remote error"
	withheld := own != nil && !a.Trace.CertificateSent
	if a.Trace.CertificateRequested && a.Legacy.Version < tls.VersionTLS13 && (a.Legacy.TurnedAway || err == nil && !withheld) {
		a.ClientAccepted = new(err == nil)
	}
	if err != nil {
		a.Err = cmp.Or(context.Cause(ctx), err)
		conn.Close()
		return nil
	}
	return conn
}
