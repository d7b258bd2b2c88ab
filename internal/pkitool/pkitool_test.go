package pkitool

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/pki"
)

// newRoot returns the path of its files, without their suffixes.
func newRoot(t testing.TB) string {
	stem := filepath.Join(t.TempDir(), "root")
	if _, err := Issue(Order{Request: pki.Request{CommonName: "root", Signature: "Ed25519", CA: true}, Out: stem}, time.Now()); err != nil {
		t.Fatal(err)
	}
	return stem
}

func TestRevocationsAtOnceAreAllKept(t *testing.T) {
	root := newRoot(t)
	const count = 8
	var commands errgroup.Group
	for i := range count {
		commands.Go(func() error {
			_, err := IssueCRL(CRLOrder{Issuer: Signer{Certificate: root + ".crt"}, Serials: []string{fmt.Sprint(i + 1)}, Lifetime: time.Hour}, time.Now())
			return err
		})
	}
	if err := commands.Wait(); err != nil {
		t.Fatal(err)
	}
	if lists, err := pki.LoadCRLs(root + ".crl"); err != nil || len(lists[0].Revoked) != count || lists[0].Number.Int64() != count {
		t.Errorf("%v: %+v", err, lists)
	}
}

// The key's file appears after the check for it, as it may during a slow signature.
func TestAFailedWriteLeavesNothingAndReplacesNothing(t *testing.T) {
	root := newRoot(t)
	before, _ := os.ReadFile(root + ".crt")
	other, _ := os.ReadFile(newRoot(t) + ".crt")
	_, err := write(nil, output{path: root + ".new", data: other}, output{path: root + ".crt", data: other, replace: true}, output{path: root + ".key", data: other})
	after, _ := os.ReadFile(root + ".crt")
	files, _ := os.ReadDir(filepath.Dir(root))
	if _, keyErr := pki.LoadKey(root + ".key"); err == nil || keyErr != nil || len(files) != 2 || string(after) != string(before) {
		t.Errorf("%v, %v: the folder has %v", err, keyErr, files)
	}
}

// FuzzInspect wants a document that can be printed, or an error, for any file.
func FuzzInspect(f *testing.F) {
	root := newRoot(f)
	signer := Signer{Certificate: root + ".crt"}
	_, crlErr := IssueCRL(CRLOrder{Issuer: signer, Serials: []string{"1"}, Reason: "superseded", Lifetime: time.Hour}, time.Now())
	_, ocspErr := IssueOCSP(OCSPOrder{Certificate: root + ".crt", Issuer: signer, Revoked: "superseded", Lifetime: time.Hour}, time.Now())
	_, publicErr := Convert(root+".key", true, KeyOutput{Path: root + ".pub"})
	request, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{DNSNames: []string{"a.test"}}, ed25519.NewKeyFromSeed(make([]byte, 32)))
	if err := errors.Join(crlErr, ocspErr, publicErr, err); err != nil {
		f.Fatal(err)
	}
	f.Add(request)
	for _, suffix := range []string{".crt", ".key", ".pub", ".crl", ".ocsp"} {
		objects, err := pki.ReadObjects(root + suffix)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(objects[0].DER)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		objects, _ := pki.SplitObjects("file", data)
		var doc document.PKIObjects
		malformed := describeAll(&doc, "file", objects)
		if _, err := json.Marshal(doc); err != nil || len(doc.Objects) != len(objects) {
			t.Errorf("%d of %d objects are described: %v", len(doc.Objects), len(objects), err)
		}
		if slices.ContainsFunc(doc.Objects, func(o document.PKIObject) bool { return o.Error != "" }) != (malformed != nil) {
			t.Errorf("the document disagrees with the error %v", malformed)
		}
	}))
}
