// Package client makes single TLS handshakes with one server, and says what each outcome proves.
package client

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/mtc"
	"pq5g/internal/pki"
	"pq5g/internal/tls13"
)

// Client may be used concurrently.
type Client struct {
	Target Target
	// ServerName replaces the target's host in SNI and in verification.
	ServerName string
	Identity   *pki.Identity
	Roots      []*x509.Certificate
	Subtrees   []mtc.Subtree
	// Table has the code points. The algorithms of an Offer must be rows of it.
	Table algo.Table
	// Log, if set, gets each connection on which Handshake or Open sent a hello.
	Log *Log
	// Connect, if set, is the way to Target.
	Connect func(context.Context) (net.Conn, error)

	// pinned is the first address reached. A name may have several, and all evidence must be of one server.
	pinned atomic.Pointer[netip.AddrPort]
}

// Protocols is what a client offers by ALPN. With HTTP/1.1 in it, a server that lacks HTTP/2 still shows its evidence.
func Protocols() []string { return []string{"h2", "http/1.1"} }

// Name is what the server's certificate must hold.
func (c *Client) Name() string {
	name, _, _ := strings.Cut(cmp.Or(c.ServerName, c.Target.Host), "%") // a zone is no part of an identity
	return name
}

// VerifyChain judges a server's certificates by Roots and Name.
func (c *Client) VerifyChain(chain []*x509.Certificate) error { return c.Policy().Verify(chain) }

// Policy is that of VerifyChain, as of now.
func (c *Client) Policy() pki.Policy {
	return pki.Policy{Roots: c.Roots, Subtrees: c.Subtrees, Name: c.Name(), Usage: x509.ExtKeyUsageServerAuth, Now: time.Now()}
}

// ErrTimeout is the cause of a context of WithTimeout whose time ran out.
var ErrTimeout = errors.New("timed out")

var errConnect = errors.New("cannot connect")

// WithTimeout is context.WithTimeout with a cause that names the limit.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeoutError(limit))
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("%s after %s", ErrTimeout, time.Duration(e)) }
func (timeoutError) Unwrap() error   { return ErrTimeout }

// Dial opens a TCP connection.
func (c *Client) Dial(ctx context.Context) (net.Conn, error) { return c.dial(ctx, false) }

func (c *Client) dial(ctx context.Context, blocking bool) (conn net.Conn, err error) {
	switch pinned := c.pinned.Load(); {
	case c.Connect != nil:
		conn, err = c.Connect(ctx)
	case pinned == nil:
		if conn, err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", c.Target.String()); err == nil {
			c.pinned.CompareAndSwap(nil, new(conn.RemoteAddr().(*net.TCPAddr).AddrPort()))
		}
	case blocking && pinned.Addr().Zone() == "":
		conn, err = dialBlocking(ctx, *pinned)
	default:
		conn, err = dialPolled(ctx, *pinned)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errConnect, cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

func dialPolled(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address.String())
}

// Offer is what one handshake offers and demands.
type Offer struct {
	// Group is the only one listed, because a code point that the server reads otherwise can break a handshake.
	Group *algo.Group
	// Signatures is empty for all.
	Signatures []*algo.Signature
	// Suites is empty for all.
	Suites []*algo.Suite
	// Legacy leaves the handshake to crypto/tls, with TLS 1.0 to 1.3 and classical groups. Group, Signatures,
	// Suites, VerifyChain, VerdictWait and Adjust then do not apply.
	Legacy bool
	// ALPN is nil for Protocols, and empty for none.
	ALPN []string
	// Identity replaces the client's, and Anonymous withholds it.
	Identity  *pki.Identity
	Anonymous bool
	// VerifyChain makes an untrusted chain fail the handshake.
	VerifyChain bool
	// VerdictWait is how long Handshake waits, if the server asks for a certificate, to hear what it made of our answer.
	// With 0 there is no wait.
	VerdictWait time.Duration
	// AwaitTicket makes Handshake wait as long for a ticket, even if no certificate was asked for.
	AwaitTicket bool
	// Blocking makes the connection wait on a thread of its own, on Linux. That costs less while Go has a CPU to spare.
	Blocking bool
	// Adjust has the last word on the configuration.
	Adjust func(*tls13.Config)
	// Transport stands between TLS and the socket.
	Transport func(net.Conn) net.Conn
}

func (o Offer) protocols() []string {
	if o.ALPN == nil {
		return Protocols()
	}
	return o.ALPN
}

func (c *Client) identity(o Offer) *pki.Identity {
	if o.Anonymous {
		return nil
	}
	return cmp.Or(o.Identity, c.Identity)
}

// Attempt is the outcome of one connection.
type Attempt struct {
	Connection document.Connection
	// Trace is never nil. Of a Legacy offer it has only ALPN, Chain, CertificateRequested, CertificateSent and Total.
	Trace *tls13.Trace
	// Legacy is set if the offer was.
	Legacy *Legacy
	Err    error
	// ClientAccepted is nil unless the server asked for a certificate and gave its verdict.
	ClientAccepted *bool
}

// Handshake connects, makes one handshake and closes.
func (c *Client) Handshake(ctx context.Context, offer Offer) Attempt {
	conn, a := c.open(ctx, offer)
	if a.Err == nil {
		switch secured, ok := conn.(*tls13.Conn); {
		case !ok || offer.VerdictWait == 0:
		case a.Trace.CertificateRequested:
			a.ClientAccepted, a.Err = awaitVerdict(ctx, secured, a.Trace, c.identity(offer), offer.VerdictWait)
		case offer.AwaitTicket:
			_, _ = awaitVerdict(ctx, secured, a.Trace, nil, offer.VerdictWait) // however it ends, the handshake was sound
		}
		conn.Close()
	}
	c.record(&a)
	return a
}

// Open connects and makes one handshake, which ctx bounds. The connection is nil if that failed, and otherwise the
// caller's to close. In TLS 1.3 a server's refusal of the client's certificate comes as an error of the first Read.
func (c *Client) Open(ctx context.Context, offer Offer) (net.Conn, Attempt) {
	conn, a := c.open(ctx, offer)
	c.record(&a)
	return conn, a
}

func (c *Client) record(a *Attempt) {
	if a.Err != nil {
		a.Connection.Error = a.Err.Error()
	}
	if a.SentHello() {
		c.Log.Add(a.Connection)
	}
}

func (c *Client) open(ctx context.Context, offer Offer) (net.Conn, Attempt) {
	a := Attempt{Trace: &tls13.Trace{}}
	if offer.Legacy {
		a.Legacy = &Legacy{}
	}
	transport, err := c.dial(ctx, offer.Blocking)
	if a.Err = err; err != nil {
		return nil, a
	}
	a.Connection.Client, a.Connection.Server = transport.LocalAddr().String(), transport.RemoteAddr().String()
	if offer.Transport != nil {
		transport = offer.Transport(transport)
	}
	if offer.Legacy {
		conn := c.openLegacy(ctx, transport, offer, &a)
		return conn, a
	}
	config := &tls13.Config{
		Table: c.Table, Groups: []*algo.Group{offer.Group}, Signatures: offer.Signatures, Suites: offer.Suites,
		Identity: c.identity(offer), ServerName: c.Name(), ALPN: offer.protocols(),
	}
	if len(offer.Suites) == 0 {
		config.Suites = c.Table.Suites()
	}
	if offer.VerifyChain {
		config.VerifyChain = c.VerifyChain
	}
	if offer.Adjust != nil {
		offer.Adjust(config)
	}
	var conn *tls13.Conn
	conn, a.Trace, a.Err = tls13.Client(ctx, transport, config)
	a.Connection.ClientRandom = hex.EncodeToString(a.Trace.ClientRandom)
	a.Connection.GroupID, a.Connection.ServerShareSize = a.Trace.GroupID, a.Trace.ServerShareSize
	if a.Err != nil {
		return nil, a
	}
	return conn, a
}

func awaitVerdict(ctx context.Context, conn *tls13.Conn, trace *tls13.Trace, own *pki.Identity, wait time.Duration) (accepted *bool, err error) {
	ctx, cancel := WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	err = conn.AwaitVerdict()
	switch _, alerted := errors.AsType[tls13.PeerAlert](err); {
	case err == nil && own != nil && !trace.CertificateSent:
		return nil, fmt.Errorf("the server takes no client certificate with a key for %s, so none was sent", own.Signature)
	case err == nil:
		return new(true), nil
	case !alerted:
		return nil, fmt.Errorf("no verdict on client authentication: %w", cmp.Or(context.Cause(ctx), err))
	case trace.CertificateSent:
		err = fmt.Errorf("the server rejected the client certificate: %w", err)
	case own != nil:
		err = fmt.Errorf("the server requires a client certificate, and takes none with a key for %s: %w", own.Signature, err)
	default:
		err = fmt.Errorf("the server requires a client certificate: %w", err)
	}
	return new(false), err
}

// SentHello reports whether the attempt can be seen on the wire as TLS.
func (a Attempt) SentHello() bool { return a.Connection.ClientRandom != "" }

// Accepted reports whether the server's Finished verified, whatever it then made of us. Before TLS 1.3 its
// signature is enough if it then turned us away.
func (a Attempt) Accepted() bool {
	return a.Trace.PeerFinished || a.Legacy != nil && a.Legacy.Version != 0 && (a.Err == nil || a.Legacy.TurnedAway)
}

// Refused reports whether the server said that it does not take the offer. A timeout, a reset, a silent close and
// internal_error say no such thing, and nor does a handshake that began and then broke.
func (a Attempt) Refused() bool {
	if a.Accepted() {
		return false
	}
	if peer, ok := errors.AsType[tls13.PeerAlert](a.Err); ok {
		switch peer.Alert {
		case tls13.HandshakeFailure, tls13.InsufficientSecurity, tls13.IllegalParameter:
			return true
		}
	}
	return a.LacksTLS13() || errors.Is(a.Err, tls13.ErrNotOffered)
}

// LacksTLS13 reports whether the server refused the version, or chose an earlier one.
func (a Attempt) LacksTLS13() bool {
	return errors.Is(a.Err, tls13.PeerAlert{Alert: tls13.ProtocolVersion}) || errors.Is(a.Err, tls13.ErrLegacyVersion)
}

// FoundNoServer reports a target that is unreachable, stalls or speaks something other than TLS.
func (a Attempt) FoundNoServer() bool {
	return !a.Accepted() && (errors.Is(a.Err, errConnect) || errors.Is(a.Err, ErrTimeout) || errors.Is(a.Err, tls13.ErrNotTLS))
}
