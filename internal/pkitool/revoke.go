package pkitool

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"pq5g/internal/dirlock"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pki"
)

// CRLOrder is a revocation list to be issued.
type CRLOrder struct {
	Issuer Signer
	// Revoke has the files of certificates, and Serials hexadecimal numbers.
	Revoke, Serials []string
	// Reason is by default unspecified.
	Reason   string
	Lifetime time.Duration
	// Out is by default the .crl file beside the issuer's. A list that is there is continued, and stays DER if it was.
	Out string
	DER bool
}

// IssueCRL writes a list that is fresh from now.
func IssueCRL(o CRLOrder, now time.Time) (*document.PKIObjects, error) {
	issuer, err := o.Issuer.load("--ca-key")
	if err != nil {
		return nil, err
	}
	revoked, err := o.revocations(issuer.Chain[0])
	if err != nil {
		return nil, err
	}
	file := output{path: cmp.Or(o.Out, withSuffix(o.Issuer.Certificate, ".crl")), replace: true}
	if err := file.check(); err != nil {
		return nil, err
	}
	folder, err := lockFolder(filepath.Dir(file.path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	old, err := file.earlier(pki.CRLKind, "one CRL")
	if err != nil {
		return nil, err
	}
	var previous *pki.CRL
	var warnings []string
	if old != nil {
		if previous, err = pki.ParseCRL(old.DER); err != nil {
			return nil, old.Fail(err)
		}
		o.DER = o.DER || !old.FromPEM
		for _, r := range revoked {
			if entry := previous.Find(r.Serial); entry != nil {
				warnings = append(warnings, fmt.Sprintf("%s was already revoked, and keeps its time and its reason, %s", serial(r.Serial), entry.Reason))
			}
		}
	}
	list, err := pki.IssueCRL(issuer, previous, revoked, o.Lifetime, now)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.path, err)
	}
	file.data = encode(pki.CRLKind, list.Raw, o.DER)
	return write(warnings, file)
}

// serialPattern takes what OpenSSL and pki inspect print, up to the 20 bytes of RFC 5280 4.1.2.2.
var serialPattern = regexp.MustCompile(`^(?i)(?:0x)?0*([0-9a-f]{1,40})$`)

func (o CRLOrder) revocations(ca *x509.Certificate) (list []pki.Revocation, err error) {
	if o.Reason != "" && len(o.Revoke)+len(o.Serials) == 0 {
		return nil, fault.BadInputf("--reason needs --revoke or --serial")
	}
	reason, err := pki.ReasonByName(cmp.Or(o.Reason, pki.Reason(0).String()))
	if err != nil {
		return nil, err
	}
	for _, path := range o.Revoke {
		c, err := pki.LoadLeaf(path)
		if err != nil {
			return nil, err
		}
		if err := pki.CheckIssuedBy(c, ca); err != nil {
			return nil, fault.BadInputf("%s: %w", path, err)
		}
		list = append(list, pki.Revocation{Serial: c.SerialNumber, Reason: reason})
	}
	for _, text := range o.Serials {
		match := serialPattern.FindStringSubmatch(strings.ReplaceAll(text, ":", ""))
		if match == nil {
			return nil, fault.BadInputf("the serial number %q is not 1 to 40 hexadecimal digits", text)
		}
		number, _ := new(big.Int).SetString(match[1], 16)
		list = append(list, pki.Revocation{Serial: number, Reason: reason})
	}
	return list, nil
}

// lockFolder keeps two commands from continuing the same list, of which one would lose its entries. Close unlocks.
func lockFolder(path string) (io.Closer, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	return dirlock.Wait(path)
}

// earlier returns what is at the path, or nil. Only an object of the same kind may be replaced unasked.
func (o output) earlier(kind pki.Kind, what string) (*pki.Object, error) {
	if _, err := os.Lstat(o.path); os.IsNotExist(err) {
		return nil, nil
	}
	objects, err := pki.ReadObjects(o.path)
	if err != nil {
		return nil, fmt.Errorf("%w; give another --out", err)
	}
	if len(objects) > 1 || objects[0].Kind != kind {
		return nil, fault.BadInputf("%s exists and is not just %s; give another --out", o.path, what)
	}
	return &objects[0], nil
}

func withSuffix(path, suffix string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + suffix
}
