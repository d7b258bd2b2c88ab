package algo

import (
	"bytes"
	"encoding/pem"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"pq5g/internal/fuzztest"
	"pq5g/internal/testenv"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func newPair(name string) *KeyPair { return must(must(KeyTypeByName(name)).Generate()) }

func sharedDER(t *testing.T, name string) []byte {
	block, _ := pem.Decode(must(os.ReadFile(testenv.Shared(t, "vectors/"+name))))
	return block.Bytes
}

func TestKeysAndSignaturesWithOpenSSL(t *testing.T) {
	message := []byte("message")
	for _, kind := range KeyTypes() {
		if !strings.HasPrefix(kind.Name, "SLH-DSA") && !kind.HasForms() {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			skipIfCostly(t, kind.Signature)
			t.Parallel()
			path := tempFile(t, openssl(t, "genpkey", "-algorithm", kind.Name))
			block, _ := pem.Decode(must(os.ReadFile(path)))
			pair := must(ParseKeyPair(block.Bytes))
			public := openssl(t, "pkey", "-in", path, "-pubout", "-outform", "DER")
			if pair.Type != kind || !bytes.Equal(must(MarshalPublicKey(pair.Public)), public) || !bytes.Equal(must(pair.Marshal(pair.Form)), block.Bytes) {
				t.Fatalf("OpenSSL's key is read as another, of %s", pair.Type)
			}
			for form, theirs := range map[KeyForm]string{SeedForm: "seed-only", ExpandedForm: "priv-only", BothForm: "seed-priv"} {
				if !kind.HasForms() {
					break
				}
				block, _ := pem.Decode(openssl(t, "pkey", "-in", path, "-provparam", strings.ToLower(kind.Name[:6])+".output_formats="+theirs))
				if read := must(ParseKeyPair(block.Bytes)); read.Form != form || !read.Matches(public) || !bytes.Equal(must(pair.Marshal(form)), block.Bytes) {
					t.Errorf("the form %s differs from OpenSSL's", form)
				}
			}
			if s := kind.Signature; s != nil {
				in := tempFile(t, message)
				if err := s.Verify(pair.Public, message, openssl(t, "pkeyutl", "-sign", "-rawin", "-inkey", path, "-in", in)); err != nil {
					t.Error(err)
				}
				openssl(t, "pkeyutl", "-verify", "-rawin", "-inkey", path, "-in", in, "-sigfile", tempFile(t, must(s.Sign(must(pair.Signer()), message))))
			}
		})
	}
}

func TestRFCExampleKeys(t *testing.T) {
	for _, name := range []string{"ML-DSA-44", "ML-DSA-65", "ML-DSA-87"} {
		fromSeed := must(ParseKeyPair(sharedDER(t, "rfc9881/"+name+"-seed.priv")))
		for _, form := range []KeyForm{SeedForm, ExpandedForm, BothForm} {
			der := sharedDER(t, "rfc9881/"+name+"-"+string(form)+".priv")
			pair := must(ParseKeyPair(der))
			if pair.Form != form || !pair.Matches(sharedDER(t, "rfc9881/"+name+".pub")) || !bytes.Equal(must(fromSeed.Marshal(form)), der) {
				t.Errorf("%s as %s differs from the RFC's", name, form)
			}
		}
	}
	for number, want := range map[string]string{"1": "seed and its expanded form disagree", "2": "its tr is not", "3": "its t0 does not"} {
		_, err := ParseKeyPair(sharedDER(t, "rfc9881/bad-ML-DSA-44-"+number+".priv"))
		wantError(t, err, want)
	}
	for _, name := range []string{"ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"} {
		der := sharedDER(t, "rfc9935/"+name+"-seed.priv")
		pair := must(ParseKeyPair(der))
		if !bytes.Equal(must(MarshalPublicKey(pair.Public)), sharedDER(t, "rfc9935/"+name+".pub")) || !bytes.Equal(must(pair.Marshal(SeedForm)), der) {
			t.Errorf("%s differs from the RFC's", name)
		}
	}
}

func TestInconsistentKeysAreRefused(t *testing.T) {
	for _, c := range []struct {
		name    string
		form    KeyForm
		fromEnd int
		value   byte // 0 flips a bit
		want    string
	}{
		{"ML-DSA-44", BothForm, 1, 0, "disagree"},
		{"ML-DSA-44", ExpandedForm, 1, 0, "t0"},
		{"ML-DSA-65", ExpandedForm, 1, 0, "t0"},
		{"ML-DSA-87", ExpandedForm, 8 * 416, 0, "t0"},
		{"ML-DSA-44", ExpandedForm, 2560 - 64, 0, "tr"},
		{"ML-DSA-44", ExpandedForm, 2560 - 128, 0xff, "out of range"},
		{"Ed25519-Dilithium2", OnlyForm, 33, 0, "t0"},
		{"Ed448-Dilithium3", OnlyForm, 58, 0, "t0"},
		{"SLH-DSA-SHA2-128f", OnlyForm, 1, 0, "PK.root"},
		{"SLH-DSA-SHA2-128f", OnlyForm, 64, 0, "PK.root"},
		{"ML-KEM-768", BothForm, 1, 0, "disagree"},
		{"ML-KEM-768", ExpandedForm, 33, 0, "hash of the public key"},
		{"ML-KEM-768", ExpandedForm, 2400, 0, "does not decapsulate"},
	} {
		der := must(newPair(c.name).Marshal(c.form))
		if der[len(der)-c.fromEnd] ^= 1; c.value != 0 {
			der[len(der)-c.fromEnd] = c.value
		}
		_, err := ParseKeyPair(der)
		wantError(t, err, c.want)
	}
}

// withWitness makes a version 2 key, whose publicKey is that of other.
func withWitness(pair, other *KeyPair) []byte {
	der := cryptobyte.String(must(pair.Marshal(OnlyForm)))
	var body cryptobyte.String
	der.ReadASN1(&body, tag.SEQUENCE)
	body[2] = 1
	var b cryptobyte.Builder
	b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddBytes(body)
		b.AddASN1(tag.Tag(1).ContextSpecific(), func(b *cryptobyte.Builder) {
			b.AddUint8(0)
			b.AddBytes(must(splitPublicKey(must(MarshalPublicKey(other.Public)))).Key.Bytes)
		})
	})
	return must(b.Bytes())
}

func TestPublicKeyFieldIsAWitness(t *testing.T) {
	for _, name := range []string{"ML-DSA-44", "ML-KEM-512", "Ed25519", "ML-DSA-44-Ed25519"} {
		pair := newPair(name)
		if !must(ParseKeyPair(withWitness(pair, pair))).Witnessed || must(ParseKeyPair(must(pair.Marshal(OnlyForm)))).Witnessed {
			t.Errorf("%s: the witness is misreported", name)
		}
		_, err := ParseKeyPair(withWitness(pair, newPair(name)))
		wantError(t, err, "publicKey field belongs to another key")
	}
}

func TestFormsAndBinding(t *testing.T) {
	pair := newPair("ML-KEM-512")
	for form, strong := range map[KeyForm]bool{SeedForm: true, BothForm: true, ExpandedForm: false} {
		read := must(ParseKeyPair(must(pair.Marshal(form))))
		if got := read.Binding(); slices.Contains(got, "MAL-BIND-K-CT") != strong || !slices.Contains(got, "LEAK-BIND-K-PK") {
			t.Errorf("%s has the binding %v", form, got)
		}
		if _, err := read.Marshal(SeedForm); (err == nil) != strong {
			t.Errorf("%s written as a seed: %v", form, err)
		}
	}
	_, err := ParsePrivateKey(must(pair.Marshal(SeedForm)))
	wantError(t, err, "ML-KEM-512 cannot sign")
	_, err = ParsePublicKey(must(MarshalPublicKey(pair.Public)))
	wantError(t, err, "ML-KEM-512 cannot sign")
	_, err = newPair("Ed25519").Marshal(SeedForm)
	wantError(t, err, "only one form")
	_, err = ParseKeyPair(pkcs8(pair.Type, make([]byte, 64)))
	wantError(t, err, "bare bytes")
}

func TestAlgorithmsThatCanOnlyBeNamed(t *testing.T) {
	for _, c := range []struct {
		id       oid
		name     string
		class    Class
		category int
	}{
		{oid{1, 3, 6, 1, 4, 1, 2, 267, 7, 6, 5}, "Dilithium3 (round 3)", PurePQ, 3},
		{oid{1, 3, 9999, 3, 7}, "P-256+Falcon-512 (round 3, second OID)", Composite, 1},
		{oid{1, 3, 9999, 6, 4, 16}, "SPHINCS+-SHA2-128s-simple (round 3)", PurePQ, 1},
		{oid{1, 3, 9999, 6, 9, 11}, "P-521+SPHINCS+-SHAKE-256f-simple (round 3)", Composite, 5},
		{nistSignature(33), "HashML-DSA-65", PurePQ, 3},
		{nistSignature(46), "HashSLH-DSA-SHAKE-256f", PurePQ, 5},
		{oid{1, 3, 101, 113}, "Ed448", Classical, 0},
		{oid{1, 3, 9999, 6, 4, 19}, "1.3.9999.6.4.19", "", 0},
	} {
		der := pkcs8(&KeyType{oid: c.id}, []byte{1})
		if a := must(DescribePrivateKey(der)); a.Name != c.name || a.Class != c.class || a.Category != c.category || a.Supported {
			t.Errorf("%s is %+v", c.id, a)
		}
		_, err := ParseKeyPair(der)
		wantError(t, err, c.name)
		if rejected := strings.HasPrefix(c.name, "HashML-DSA"); errors.Is(err, ErrUnsupported) == rejected {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestSeededKeysRoundTrip(t *testing.T) {
	random := rand.NewChaCha8([32]byte{3})
	for _, kind := range slices.DeleteFunc(KeyTypes(), func(k *KeyType) bool { return !k.HasForms() }) {
		for range 3 {
			seed := make([]byte, kind.codec.(interface{ SeedSize() int }).SeedSize())
			must(random.Read(seed))
			pair := must(ParseKeyPair(pkcs8As(kind, SeedForm, seed, nil)))
			for _, form := range []KeyForm{SeedForm, ExpandedForm, BothForm} {
				der := must(pair.Marshal(form))
				if read := must(ParseKeyPair(der)); read.Form != form || !bytes.Equal(must(read.Marshal(form)), der) {
					t.Errorf("%s from %x changes as %s", kind, seed, form)
				}
			}
		}
	}
}

func FuzzKeys(f *testing.F) {
	for _, name := range []string{"ML-DSA-44", "ML-KEM-512", "SLH-DSA-SHA2-128f", "ML-DSA-44-ECDSA-P256", "ML-DSA-87-Ed448", "Ed25519-Dilithium2", "Falcon-512", "ECDSA-P256"} {
		pair := newPair(name)
		f.Add(must(MarshalPublicKey(pair.Public)))
		f.Add(withWitness(pair, pair))
		if pair.Type.HasForms() {
			f.Add(must(pair.Marshal(ExpandedForm)))
			f.Add(must(pair.Marshal(BothForm)))
		}
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, der []byte) {
		if key, kind, err := ParseAnyPublicKey(der); err == nil && (KeyTypeOf(key) != kind || !DescribePublicKey(must(MarshalPublicKey(key))).Supported) {
			t.Errorf("a key for %s is not one once written", kind)
		}
		if pair, err := ParseKeyPair(der); err == nil && !must(ParseKeyPair(must(pair.Marshal(pair.Form)))).Matches(must(MarshalPublicKey(pair.Public))) {
			t.Errorf("a key for %s changes when written", pair.Type)
		}
	}))
}
