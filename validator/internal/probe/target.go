package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/clock"
	"pq5g/internal/tls13"
	"pq5g/validator/internal/client"
)

// target is the server under test. It gets one connection at a time, unless a case says otherwise.
type target struct {
	Options
	client *client.Client
	// groups are those in which a handshake verified. There are none if the server lacks TLS 1.3.
	groups []*algo.Group
	// doubtful are the post-quantum groups that the server neither took nor refused.
	doubtful []*algo.Group

	connections int
	nextDial    time.Time
}

// dial keeps to the rate. The connection ends with ctx.
func (t *target) dial(ctx context.Context) (net.Conn, error) {
	if err := clock.Pause(ctx, time.Until(t.nextDial)); err != nil {
		return nil, err
	}
	t.nextDial = time.Now().Add(time.Duration(float64(time.Second) / t.Rate))
	limited, cancel := client.WithTimeout(ctx, t.Timeout)
	defer cancel()
	conn, err := t.client.Dial(limited)
	if err != nil {
		return nil, err
	}
	t.connections++
	return &connection{conn, context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

type connection struct {
	net.Conn
	release func() bool
}

func (c *connection) Close() error {
	c.release()
	return c.Conn.Close()
}

// send opens a connection, writes input and leaves Wait for the answer.
func (t *target) send(ctx context.Context, input []byte) (net.Conn, error) {
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	t.write(conn, input)
	return conn, nil
}

// write ignores failure: a server may refuse an input before it has all of it, and reading tells how.
func (t *target) write(conn net.Conn, input []byte) {
	_ = conn.SetDeadline(time.Now().Add(t.Wait))
	_, _ = conn.Write(input)
}

// ask returns the answer to the first bytes of a connection.
func (t *target) ask(ctx context.Context, input []byte) answer {
	return confirmed(func() answer {
		conn, err := t.send(ctx, input)
		if err != nil {
			return notHeard(err)
		}
		defer conn.Close()
		a, _ := newStream(conn).flight()
		return a
	})
}

// confirmed believes a bare close only the second time, since a busy server may drop any connection.
func confirmed(try func() answer) answer {
	if a := try(); a.reaction != closed {
		return a
	}
	return try()
}

func (t *target) config(group *algo.Group) *tls13.Config {
	return &tls13.Config{
		Table: t.client.Table, Groups: []*algo.Group{group}, Suites: t.client.Table.Suites(),
		Identity: t.client.Identity, ServerName: t.client.Name(), ALPN: client.Protocols(),
	}
}

// handshake runs our TLS 1.3 client. wrap, unless nil, stands between it and the socket.
func (t *target) handshake(ctx context.Context, config *tls13.Config, wrap func(net.Conn) net.Conn) (*tls13.Conn, client.Attempt) {
	transport, err := t.dial(ctx)
	if err != nil {
		return nil, client.Attempt{Trace: &tls13.Trace{}, Err: err}
	}
	if wrap != nil {
		transport = wrap(transport)
	}
	ctx, cancel := client.WithTimeout(ctx, t.Timeout)
	defer cancel()
	conn, trace, err := tls13.Client(ctx, transport, config)
	return conn, client.Attempt{Trace: trace, Err: err}
}

// try is handshake for a caller that wants no session.
func (t *target) try(ctx context.Context, config *tls13.Config, wrap func(net.Conn) net.Conn) client.Attempt {
	conn, a := t.handshake(ctx, config, wrap)
	if conn != nil {
		conn.Close()
	}
	return a
}

// meet finds the groups that the server speaks, each in its dialect, and shows that it takes the hello from which the
// cases start. Without that a refusal would prove nothing.
func (t *target) meet(ctx context.Context) error {
	var doubt, refusal error
	for i, group := range t.client.Table.Groups() {
		if len(t.groups) > 0 && !group.PostQuantum() {
			continue
		}
		switch a := t.try(ctx, t.config(group), nil); {
		case a.Accepted() && t.VerifyChain && len(t.groups) == 0:
			if err := t.client.VerifyChain(a.Trace.Chain); err != nil {
				return fmt.Errorf("the server is not the one that --ca vouches for: %w", err)
			}
			fallthrough
		case a.Accepted():
			t.groups = append(t.groups, group)
		case a.Refused():
			refusal = a.Err
		case i == 0 && a.FoundNoServer() || ctx.Err() != nil:
			return a.Err
		default:
			if doubt = a.Err; group.PostQuantum() {
				t.doubtful = append(t.doubtful, group)
			}
		}
	}
	if len(t.groups) == 0 {
		return t.meetLegacy(ctx, cmp.Or(doubt, refusal))
	}
	switch a := t.ask(ctx, t.hello().record()); {
	case a.reaction == silent:
		return fmt.Errorf("an unspoilt hello got no answer within %s; give the server a longer wait", t.Wait)
	case a.reaction != proceeded:
		return fmt.Errorf("the answer to an unspoilt hello was: %s", a)
	}
	return nil
}

// meetLegacy follows a failure of TLS 1.3 in every group.
func (t *target) meetLegacy(ctx context.Context, why error) error {
	switch {
	case t.control(ctx) != nil:
		return fmt.Errorf("no good handshake: %w", why)
	case t.VerifyChain:
		return errors.New("the server lacks TLS 1.3, so its chain cannot be verified here; use validate for that, and leave out --ca")
	}
	return nil
}

// control makes a good handshake. Of a server without TLS 1.3 it asks only for the first flight.
func (t *target) control(ctx context.Context) error {
	if len(t.groups) > 0 {
		if a := t.try(ctx, t.config(t.groups[0]), nil); !a.Accepted() {
			return a.Err
		}
		return nil
	}
	if a := t.ask(ctx, t.legacyHello(tls12, legacySuites()).record()); a.reaction != proceeded {
		return errors.New(a.String())
	}
	return nil
}

// hello is a valid TLS 1.3 hello for the server's best group.
func (t *target) hello() hello { return t.helloFrom(rand.Reader, t.groups[0]) }

func (t *target) helloFrom(random io.Reader, group *algo.Group) hello {
	h := t.bareHello(random, tls12)
	h.sessionID = draw(random, randomSize)
	for _, suite := range t.client.Table.Suites() {
		h.suites = append(h.suites, suite.ID)
	}
	return h.with(versionsExtension, vector(1, uint16s(tls13Version))).withSignatures(t.client.Table.Signatures()).
		withGroups(group.ID).withShares(shareEntry(group.ID, newShare(random, group)))
}

// bareHello has what hellos of all versions have in common.
func (t *target) bareHello(random io.Reader, version uint16) hello {
	h := hello{version: version, random: draw(random, randomSize), compression: []byte{0}}
	if _, err := netip.ParseAddr(t.client.Name()); err != nil {
		const hostName = 0
		name := strings.TrimRight(t.client.Name(), ".")
		h = h.with(serverNameExtension, vector(2, append([]byte{hostName}, vector(2, []byte(name))...)))
	}
	var protocols []byte
	for _, p := range client.Protocols() {
		protocols = append(protocols, vector(1, []byte(p))...)
	}
	return h.with(alpnExtension, vector(2, protocols))
}

// draw and newShare read from crypto/rand or from ChaCha8, which never fail.
func draw(random io.Reader, size int) []byte {
	b := make([]byte, size)
	if _, err := io.ReadFull(random, b); err != nil {
		panic(err)
	}
	return b
}

func newShare(random io.Reader, group *algo.Group) []byte {
	key, err := group.GenerateKeyFrom(random)
	if err != nil {
		panic(err)
	}
	return key.Public
}
