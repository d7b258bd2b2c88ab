package emulators

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pq5g/emulators/internal/tlsserver"
	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pki"
	"pq5g/internal/tls13"
	"pq5g/internal/tlstrace"
)

// TLSServerOptions configures ServeTLS. Each field stands for a flag of pq5g emulate tls-server.
type TLSServerOptions struct {
	Listen string
	// Groups and Suites are in order of preference, and empty for all but the dialects.
	Groups, Suites, CodePoints []string

	// Certs and Keys are pairs of files. Without them the server makes a CA and a leaf for each of Signatures, or for
	// "all", with Names added to the loopback's. WriteCA is a file for those CAs.
	Certs, Keys, Staples []string
	Signatures, Names    []string
	WriteCA              string

	// ClientCA makes the server require and verify a certificate, which ClientCRL must not list.
	ClientCA, ClientCRL      string
	RequestClientCertificate bool

	NoTickets bool
	EarlyData uint32

	KeyLog            string
	Messages, Secrets bool
	// Report, if set, gets each handshake. Calls do not overlap, and an error ends the server.
	Report func(document.Trace) error
	Log    *slog.Logger
}

// ServeTLS runs the reference TLS server until ctx ends, which is no error. It logs "ready" with its address.
func ServeTLS(ctx context.Context, o TLSServerOptions) error {
	address, err := netip.ParseAddrPort(o.Listen)
	if err != nil {
		return fault.BadInputf("--listen %q: want an address and a port, such as 0.0.0.0:4433 or [::1]:4433", o.Listen)
	}
	server := &tlsserver.Server{Detail: tlstrace.Detail{Messages: o.Messages, Secrets: o.Secrets}, Report: o.Report, Log: o.Log}
	var roots []*x509.Certificate
	if server.Config, roots, err = o.config(ctx, address.Addr()); err != nil {
		return err
	}
	server.Detail.Keep(server.Config)
	if o.KeyLog != "" {
		file, err := tlstrace.OpenKeyLog(o.KeyLog)
		if err != nil {
			return err
		}
		defer file.Close()
		server.Config.KeyLog = file
	}
	// The server's own time limits end a dead connection. Go's defaults would add system calls to each.
	listening := net.ListenConfig{KeepAlive: -1}
	listening.SetMultipathTCP(false)
	tcp, err := listening.Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	// Only now, so that a second server on a taken port leaves the first one's file alone.
	if o.WriteCA != "" {
		if err := tlsserver.WriteRoots(o.WriteCA, roots); err != nil {
			tcp.Close()
			return err
		}
	}
	o.Log.Info("ready", "address", tcp.Addr(), "groups", len(server.Config.Groups), "certificates", len(server.Config.MoreIdentities))
	return server.Serve(ctx, tcp)
}

func (o TLSServerOptions) config(ctx context.Context, listen netip.Addr) (*tls13.Config, []*x509.Certificate, error) {
	switch {
	case len(o.Certs)+len(o.Keys) > 0 && (len(o.Signatures)+len(o.Names) > 0 || o.WriteCA != ""):
		return nil, nil, fault.BadInputf("--signature, --name and --write-ca are for certificates that the server makes, so they do not go with --cert")
	case o.NoTickets && o.EarlyData > 0:
		return nil, nil, fault.BadInputf("--early-data needs tickets, so it does not go with --no-tickets")
	case o.ClientCRL != "" && o.ClientCA == "":
		return nil, nil, fault.BadInputf("--client-crl needs --client-ca")
	}
	table, err := algo.NewTable(o.CodePoints)
	if err != nil {
		return nil, nil, err
	}
	all := len(o.Signatures) == 1 && strings.EqualFold(o.Signatures[0], "all")
	if all {
		o.Signatures = nil
	}
	named, err := table.Select(o.Groups, o.Signatures, o.Suites)
	if err != nil {
		return nil, nil, err
	}
	c := &tls13.Config{
		Table: table, Groups: named.Groups, Suites: named.Suites, ALPN: []string{"h2", "http/1.1"},
		RequestClientCertificate: o.RequestClientCertificate, RequireClientCertificate: o.ClientCA != "",
	}
	if c.Groups == nil {
		c.Groups = table.StandardGroups()
	}
	if c.Suites == nil {
		c.Suites = table.Suites()
	}
	if !o.NoTickets {
		c.Tickets = &tls13.Tickets{Lifetime: 2 * time.Hour, MaxEarlyData: o.EarlyData}
	}
	if c.VerifyChain, err = o.clientPolicy(); err != nil {
		return nil, nil, err
	}
	if all {
		named.Signatures = table.Signatures()
	} else if named.Signatures == nil {
		named.Signatures = table.Signatures()[:1]
	}
	var roots []*x509.Certificate
	if c.MoreIdentities, roots, err = o.identities(ctx, named.Signatures, listen); err != nil {
		return nil, nil, err
	}
	if c.Staple, err = tlsserver.LoadStaples(o.Staples, c.MoreIdentities); err != nil {
		return nil, nil, err
	}
	return c, roots, fault.Wrap(fault.BadInput, c.Check())
}

func (o TLSServerOptions) identities(ctx context.Context, signatures []*algo.Signature, listen netip.Addr) ([]*pki.Identity, []*x509.Certificate, error) {
	if len(o.Certs)+len(o.Keys) > 0 {
		identities, err := tlsserver.LoadIdentities(o.Certs, o.Keys)
		return identities, nil, err
	}
	if slices.ContainsFunc(signatures, (*algo.Signature).Slow) {
		o.Log.Info("making certificates, which takes some seconds with SLH-DSA")
	}
	names := append([]string{"localhost", "127.0.0.1", "::1"}, o.Names...)
	if !listen.IsUnspecified() {
		names = append(names, listen.String())
	}
	slices.Sort(names)
	return tlsserver.MakeIdentities(ctx, signatures, slices.Compact(names))
}

// clientPolicy is nil where any chain will do.
func (o TLSServerOptions) clientPolicy() (verify func([]*x509.Certificate) error, err error) {
	policy := pki.Policy{Usage: x509.ExtKeyUsageClientAuth}
	if o.ClientCA == "" {
		return verify, nil
	}
	if policy.Roots, err = pki.LoadRoots(o.ClientCA); err != nil {
		return nil, err
	}
	if o.ClientCRL != "" {
		if policy.CRLs, err = pki.LoadCRLs(o.ClientCRL); err != nil {
			return nil, err
		}
	}
	return func(chain []*x509.Certificate) error {
		policy := policy
		policy.Now = time.Now()
		return policy.Verify(chain)
	}, nil
}
