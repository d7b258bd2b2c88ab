// Package validator judges and measures TLS endpoints from outside.
package validator

import (
	"crypto/x509"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/fault"
	"pq5g/internal/mtc"
	"pq5g/internal/pki"
	"pq5g/validator/internal/client"
)

// ClientOptions is how to connect. The files are PEM, and each is optional.
type ClientOptions struct {
	CA        string
	Cert, Key string
	// ServerName replaces a target's host in SNI and in verification.
	ServerName string
	Timeout    time.Duration
	// CodePoints override those of algorithms. Each is NAME=CODE.
	CodePoints []string
	// MTCRoots are trusted subtrees for Merkle Tree Certificates. Each is LOG:START:END:HASH.
	MTCRoots []string
}

// clients checks all input before anything is sent.
func (o ClientOptions) clients(targets ...string) ([]*client.Client, error) {
	newClient, err := o.clientMaker()
	if err != nil {
		return nil, err
	}
	var clients []*client.Client
	for _, text := range targets {
		target, err := client.ParseTarget(text)
		if err != nil {
			return nil, err
		}
		clients = append(clients, newClient(target))
	}
	return clients, nil
}

func (o ClientOptions) clientMaker() (func(client.Target) *client.Client, error) {
	switch {
	case o.Timeout <= 0:
		return nil, fault.BadInputf("--timeout must be above zero")
	case (o.Cert == "") != (o.Key == ""):
		return nil, fault.BadInputf("--cert and --key go together")
	case o.ServerName != "" && !client.ValidHost(o.ServerName):
		return nil, fault.BadInputf("--server-name %q is neither a DNS name nor an address", o.ServerName)
	}
	table, err := algo.NewTable(o.CodePoints)
	if err != nil {
		return nil, err
	}
	var roots []*x509.Certificate
	var identity *pki.Identity
	if o.CA != "" {
		if roots, err = pki.LoadRoots(o.CA); err != nil {
			return nil, err
		}
	}
	if o.Cert != "" {
		if identity, err = pki.LoadIdentity(o.Cert, o.Key); err != nil {
			return nil, err
		}
	}
	subtrees := make([]mtc.Subtree, len(o.MTCRoots))
	for i, text := range o.MTCRoots {
		if subtrees[i], err = mtc.ParseSubtree(text); err != nil {
			return nil, fault.BadInputf("--mtc-root %q: %w", text, err)
		}
	}
	return func(target client.Target) *client.Client {
		return &client.Client{Target: target, ServerName: o.ServerName, Identity: identity, Roots: roots, Subtrees: subtrees, Table: table}
	}, nil
}
