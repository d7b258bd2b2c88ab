package mtc

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/fuzztest"
)

const landmark = "3:16:27:pjX3yGavYTSIzEgOFIqi3gx0jJe/GmNyVAClFzTTvWg="

func load(t testing.TB, name string) *x509.Certificate {
	t.Helper()
	if name == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join("testdata", name+".pem"))
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode(text)
	c, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func subtrees(t testing.TB, texts string) (list []Subtree) {
	t.Helper()
	for text := range strings.FieldsSeq(texts) {
		s, err := ParseSubtree(text)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, s)
	}
	return list
}

// The sums are those of the draft's appendix "Subtree Test Vectors". They show that the proofs built here are right,
// and each must then lead to its root.
func TestVectorsOfTheDraft(t *testing.T) {
	h, roots, proofs := sha256.New(), sha256.New(), sha256.New()
	known := map[[2]uint64][]byte{}
	middle := func(start, end uint64) uint64 { return start + 1<<(bits.Len64(end-start-1)-1) }
	var root func(start, end uint64) []byte
	root = func(start, end uint64) []byte {
		key := [2]uint64{start, end}
		if end-start == 1 {
			return sum(h, []byte{0, byte(start)})
		} else if known[key] == nil {
			known[key] = sum(h, []byte{1}, root(start, middle(start, end)), root(middle(start, end), end))
		}
		return known[key]
	}
	var prove func(index, start, end uint64) [][]byte
	prove = func(index, start, end uint64) [][]byte {
		if end-start == 1 {
			return nil
		}
		m := middle(start, end)
		if index < m {
			return append(prove(index, start, m), root(m, end))
		}
		return append(prove(index, m, end), root(start, m))
	}
	for end := uint64(1); end <= 130; end++ {
		for start := range end {
			if !isSubtree(start, end) {
				continue
			}
			fmt.Fprintf(roots, "[%d, %d) %x\n", start, end, root(start, end))
			for index := start; index < end; index++ {
				path := prove(index, start, end)
				fmt.Fprintf(proofs, "%d [%d, %d)", index, start, end)
				for _, node := range path {
					fmt.Fprintf(proofs, " %x", node)
				}
				fmt.Fprintln(proofs)
				if got, err := climb(h, root(index, index+1), index-start, end-start, slices.Concat(path...)); !bytes.Equal(got, root(start, end)) {
					t.Fatalf("%d in [%d, %d): %x, %v", index, start, end, got, err)
				}
			}
		}
	}
	const want = "94a95384a8c69acea9b50d035a58285b3a777cb7a724005faa5e1f1e1190007f ac2a8f989e44d99e399db448050ff5f19757df53cfb716aa81015d3955d8163f"
	if got := fmt.Sprintf("%x %x", roots.Sum(nil), proofs.Sum(nil)); got != want {
		t.Errorf("the sums are %s", got)
	}
}

func TestCertificatesOfTheDraftsGenerator(t *testing.T) {
	other := "3:16:27:" + strings.Repeat("ab", 32)
	for _, k := range []struct{ leaf, ca, trusted, want string }{
		{"standalone", "ca", "", "cosigned"},
		{"ed25519", "ed25519-ca", "", "cosigned"},
		{"standalone", "", landmark, "subtree"},
		{"landmark", "", landmark, "subtree"},
		{"landmark", "ca", other + " " + landmark, "subtree"},
		{"landmark", "ca", "", "no anchor"},
		{"standalone", "", "", "no anchor"},
		{"landmark", "", "2" + landmark[1:], "no anchor"},
		{"ed25519-witness-only", "ed25519-ca", "", "no anchor"},
		{"standalone", "ca", other, "does not lead to the trusted hash"},
		{"landmark-flipped", "", landmark, "does not lead to the trusted hash"},
		{"landmark", "", "3:16:27:" + strings.Repeat("ab", 48), "needs 4 hashes of 48"},
		{"ed25519-flipped", "ed25519-ca", "", "did not sign"},
		{"ed25519", "ca", "", "not the Merkle Tree CA"},
		{"ed25519", "ed25519-ca-two-logs", "", "outside the CA's range"},
		{"ed25519-unsorted", "ed25519-ca", "", "out of order"},
		{"revision-02", "ed25519-ca", "", "not a Merkle Tree Certificate of " + Revision},
		{"ca", "ca", "", "is not id-alg-mtcProof"},
	} {
		leaf := load(t, k.leaf)
		subtree, err := Verify(leaf, load(t, k.ca), subtrees(t, k.trusted))
		got := fmt.Sprint(err)
		switch {
		case errors.Is(err, ErrNoAnchor):
			got = "no anchor"
		case subtree != nil:
			got = "subtree"
		case err == nil:
			got = "cosigned"
		}
		if !strings.Contains(got, k.want) || (err == nil) != (k.want == "subtree" || k.want == "cosigned") || Is(leaf) != (k.leaf != "ca") {
			t.Errorf("%+v: %s", k, got)
		}
	}
}

func TestClaimIsRead(t *testing.T) {
	p, err := Parse(load(t, "standalone"))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintln(p.CA, p.Place(), p.Index, p.Cosignatures[0].Cosigner, p.Cosignatures[1].Cosigner); got != "32473.5 3:16:27 21 32473.5 32473.9.200\n" {
		t.Error(got)
	}
}

func TestEveryByteIsBound(t *testing.T) {
	for name, anchor := range map[string]struct{ ca, trusted string }{"landmark": {trusted: landmark}, "ed25519": {ca: "ed25519-ca"}} {
		der, ca, trusted := load(t, name).Raw, load(t, anchor.ca), subtrees(t, anchor.trusted)
		for i := range der {
			changed := slices.Clone(der)
			changed[i] ^= 1 << (i % 8)
			if c, err := x509.ParseCertificate(changed); err != nil {
				continue
			} else if _, err := Verify(c, ca, trusted); err == nil {
				t.Errorf("%s verifies with byte %d changed", name, i)
			}
		}
	}
}

func TestBadSubtreesAreRefused(t *testing.T) {
	hash := strings.Repeat("00", 32)
	for text, want := range map[string]string{
		"": "want LOG", hash: "want LOG", "0:0:1:" + hash: "log's number", "65536:0:1:" + hash: "log's number",
		"1:4:4:" + hash: "START", "1:2:5:" + hash: "START", "1:-1:5:" + hash: "START", "1:0:281474976710656:" + hash: "START",
		"1:0:1:": "hash", "1:0:1:" + hash[2:]: "hash", "1:0:1:?" + hash[1:]: "hash",
	} {
		if _, err := ParseSubtree(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// FuzzVerify skips crypto/x509, so that the parser here sees what that would refuse.
func FuzzVerify(f *testing.F) {
	sound, ca, trusted := load(f, "landmark"), load(f, "ed25519-ca"), subtrees(f, landmark)
	for _, name := range []string{"landmark", "ed25519", "ed25519-unsorted", "revision-02"} {
		_, proof := envelope(load(f, name).Raw)
		// An envelope with an empty body keeps the inputs short.
		der := slices.Concat([]byte("\x30\x00\x30\x0c"+proofOID+"\x03\x82"), []byte{byte(len(proof) >> 8), byte(len(proof))}, []byte(proof))
		f.Add(slices.Concat([]byte{0x30, 0x82, byte(len(der) >> 8), byte(len(der))}, der), []byte(nil), landmark)
		f.Add(load(f, name).Raw, load(f, name).RawTBSCertificate, "1:0:1:00")
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, der, tbs []byte, subtree string) {
		if s, err := ParseSubtree(subtree); err == nil && (s.Start >= s.End || len(s.Hash) < sha256.Size) {
			t.Errorf("%q gave %+v", subtree, s)
		}
		c := *sound
		if c.Raw = der; len(tbs) > 0 {
			c.RawTBSCertificate = tbs
		}
		if _, err := Verify(&c, nil, trusted); err == nil && !bytes.Contains(c.RawTBSCertificate, sound.RawSubjectPublicKeyInfo) {
			t.Error("another key verifies")
		}
		c.RawIssuer = ca.RawSubject
		if _, err := Verify(&c, ca, nil); err == nil {
			t.Error("a CA that never signed it verifies it")
		}
	}))
}
