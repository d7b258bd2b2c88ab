package lab

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	"pq5g/harness/internal/plan"
	"pq5g/internal/algo"
	"pq5g/internal/pki"
)

// writeFiles makes the plan's files real, with fresh keys and secrets.
func writeFiles(dir string, p *plan.Plan, now time.Time) error {
	var errs []error
	write := func(name string, data []byte) {
		errs = append(errs, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	for _, n := range p.Network.Nodes {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, n.Name), 0o755))
	}
	for _, f := range p.Files {
		write(f.Path, []byte(f.Text))
	}
	for _, s := range p.Secrets {
		secret := make([]byte, s.Bytes)
		_, _ = rand.Read(secret) // never fails
		write(s.Path, []byte(hex.EncodeToString(secret)+"\n"))
	}
	issued, chains := map[string]*pki.Identity{}, map[string][]byte{}
	for _, c := range p.Certificates {
		id, err := issue(c, issued[c.Issuer], now)
		if err != nil {
			return err
		}
		issued[c.Path] = id
		var chain []byte
		for _, cert := range id.Chain {
			chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
		}
		write(c.Path+".crt", chain)
		chains[c.Path] = chain
		if !c.CA {
			key, err := id.KeyPEM()
			errs = append(errs, err)
			write(c.Path+".key", key)
		}
	}
	for _, b := range p.Bundles {
		var all []byte
		for _, part := range b.Parts {
			all = append(all, chains[part]...)
		}
		write(b.Path+".crt", all)
	}
	for _, c := range p.Copies {
		if !filepath.IsAbs(c.From) {
			c.From = filepath.Join(dir, c.From)
		}
		data, err := os.ReadFile(c.From)
		errs = append(errs, err)
		write(c.Path, data)
	}
	return errors.Join(errs...)
}

func issue(c plan.Certificate, issuer *pki.Identity, now time.Time) (*pki.Identity, error) {
	if c.RSABits == 0 {
		return pki.Issue(c.Request, issuer, now)
	}
	key, err := rsa.GenerateKey(rand.Reader, c.RSABits)
	if err != nil {
		return nil, err
	}
	pair, err := algo.NewKeyPair(key)
	if err != nil {
		return nil, err
	}
	return pki.IssueFor(c.Request, pair, issuer, now)
}
