// Package sbitls secures a function's service-based interface with the TLS stack that its configuration names.
package sbitls

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"pq5g/internal/algo"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/pki"
	"pq5g/internal/tlstrace"
)

// http2 is the only protocol of the SBI (TS 29.500 5.2).
const http2 = "h2"

// Endpoint is one function's TLS server and client. Its methods may be called concurrently.
type Endpoint struct {
	stack  stack
	caller stack // for Client
	keyLog *os.File
}

// session is a connection whose handshake is complete.
type session struct {
	net.Conn
	protocol string              // as ALPN chose
	chain    []*x509.Certificate // the peer's
}

// Peer returns the verified certificate at the other end of a connection that an Endpoint made, or nil.
func Peer(c net.Conn) *x509.Certificate {
	if c, ok := c.(*session); ok && len(c.chain) > 0 {
		return c.chain[0]
	}
	return nil
}

// stack completes a handshake. It closes raw if it fails.
type stack interface {
	server(ctx context.Context, raw net.Conn, keyLog io.Writer) (*session, error)
	client(ctx context.Context, raw net.Conn, serverName string) (*session, error)
}

// posture is a configuration with its names resolved and its files read.
type posture struct {
	table    algo.Table
	groups   []*algo.Group
	identity *pki.Identity
	roots    []*x509.Certificate
	mutual   bool
	served   []string // the server's protocols
}

// New loads the files that c names.
func New(c nodeconfig.TLS) (*Endpoint, error) {
	s, err := newStack(c)
	if err != nil {
		return nil, fault.BadInputf("tls: %w", err)
	}
	e := &Endpoint{stack: s, caller: s}
	if own := c.Client; own != nil {
		c.Groups, c.Certificate, c.Key, c.TLS12 = own.Groups, own.Certificate, own.Key, nil
		if e.caller, err = newStack(c); err != nil {
			return nil, fault.BadInputf("tls: client: %w", err)
		}
	}
	if c.KeyLog != "" {
		if e.keyLog, err = tlstrace.OpenKeyLog(c.KeyLog); err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
	}
	return e, nil
}

func newStack(c nodeconfig.TLS) (stack, error) {
	p := posture{mutual: c.Mutual, served: []string{http2}}
	if c.HTTP1 {
		p.served = append(p.served, "http/1.1")
	}
	if len(c.CodePoints) > 0 && c.Stack == "go" {
		return nil, errors.New("the stack go cannot override code points; the stack pq5g can")
	}
	var err error
	if p.table, err = algo.NewTable(c.CodePoints); err != nil {
		return nil, err
	}
	for _, name := range c.Groups {
		group, err := p.table.GroupByName(name)
		if err != nil {
			return nil, err
		}
		p.groups = append(p.groups, group)
	}
	if p.identity, err = pki.LoadIdentity(c.Certificate, c.Key); err != nil {
		return nil, err
	}
	if p.roots, err = pki.LoadRoots(c.CA); err != nil {
		return nil, err
	}
	var s stack
	switch c.Stack {
	case "pq5g":
		s, err = newOwnStack(p)
	case "go":
		s, err = newGoStack(p)
	default:
		err = fmt.Errorf("unknown stack %q; the known ones are pq5g and go", c.Stack)
	}
	if err != nil || c.TLS12 == nil {
		return s, err
	}
	return withTLS12(s, p, *c.TLS12)
}

// Server completes a server's handshake on conn, and closes conn if that fails.
// It refuses a client whose ALPN lacks its protocols, but not one that sends no ALPN, as scanners often do.
func (e *Endpoint) Server(ctx context.Context, conn net.Conn) (net.Conn, error) {
	var keyLog io.Writer
	if e.keyLog != nil {
		keyLog = e.keyLog
	}
	secured, err := e.stack.server(ctx, conn, keyLog)
	if err != nil {
		return nil, err
	}
	return secured, nil
}

// Client completes a client's handshake on conn, and closes conn if that fails.
// The server's certificate must hold serverName, which is a DNS name or an address.
func (e *Endpoint) Client(ctx context.Context, conn net.Conn, serverName string) (net.Conn, error) {
	if serverName == "" {
		conn.Close()
		return nil, errors.New("no server name to verify")
	}
	secured, err := e.caller.client(ctx, conn, serverName)
	if err != nil {
		return nil, err
	}
	if secured.protocol != http2 {
		secured.Close()
		return nil, fmt.Errorf("%s did not choose HTTP/2 by ALPN", serverName)
	}
	return secured, nil
}

// Close closes the key log. Connections are their owners' to close.
func (e *Endpoint) Close() error {
	if e.keyLog == nil {
		return nil
	}
	return e.keyLog.Close()
}
