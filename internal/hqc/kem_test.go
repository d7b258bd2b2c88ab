package hqc

import (
	"bytes"
	"crypto/sha3"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cloudflare/circl/kem"
	"github.com/cloudflare/circl/kem/mlkem/mlkem512"

	"pq5g/internal/fuzztest"
)

func TestSizes(t *testing.T) {
	for s, want := range map[kem.Scheme][4]int{
		Scheme128(): {2241, 2321, 4433, 32},
		Scheme192(): {4514, 4602, 8978, 32},
		Scheme256(): {7237, 7333, 14421, 32},
	} {
		if got := [4]int{s.PublicKeySize(), s.PrivateKeySize(), s.CiphertextSize(), s.SharedKeySize()}; got != want {
			t.Errorf("%s: %v, want %v", s.Name(), got, want)
		}
	}
}

// rejectionSecret is J(H(ek), σ, c), from the encoded private key.
func rejectionSecret(s *scheme, key kem.PrivateKey, ciphertext []byte) []byte {
	encoded := must(key.MarshalBinary())
	keyHash := sha3.Sum256(slices.Concat(encoded[:s.PublicKeySize()], []byte{1}))
	secret := sha3.Sum256(slices.Concat(keyHash[:], encoded[s.PublicKeySize()+32:][:s.k], ciphertext, []byte{3}))
	return secret[:]
}

func TestTamperedCiphertextGivesTheRejectionSecret(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scheme, r *rand.Rand) {
		public, private := s.DeriveKeyPair(randomBytes(r, seedSize))
		ciphertext, secret, err := s.EncapsulateDeterministically(public, randomBytes(r, s.EncapsulationSeedSize()))
		if err != nil {
			t.Fatal(err)
		}
		v, end := 8*s.vectorSize(), 8*len(ciphertext)
		for where, bit := range map[string]int{
			"start of u": 0, "end of u": s.n - 1, "first stray bit": s.n, "last stray bit": v - 1,
			"start of v": v, "end of v": end - 8*saltSize - 1, "end of the salt": end - 1, "anywhere": r.IntN(end),
		} {
			tampered := slices.Clone(ciphertext)
			tampered[bit/8] ^= 1 << (bit % 8)
			if got := must(s.Decapsulate(private, tampered)); !bytes.Equal(got, rejectionSecret(s, private, tampered)) {
				t.Errorf("%s (bit %d): not the rejection secret", where, bit)
			}
		}
		if !bytes.Equal(must(s.Decapsulate(private, ciphertext)), secret) {
			t.Error("the intact ciphertext gives another secret")
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	for i, s := range schemes() {
		expect := func(what string, err, want error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("%s, %s: got %v, want %v", s.name, what, err, want)
			}
		}
		public, private := s.DeriveKeyPair(make([]byte, seedSize))
		for _, resize := range []func(int) int{func(int) int { return 0 }, func(n int) int { return n - 1 }, func(n int) int { return n + 1 }} {
			_, err := s.UnmarshalBinaryPublicKey(make([]byte, resize(s.PublicKeySize())))
			expect("public key", err, kem.ErrPubKeySize)
			_, err = s.UnmarshalBinaryPrivateKey(make([]byte, resize(s.PrivateKeySize())))
			expect("private key", err, kem.ErrPrivKeySize)
			_, err = s.Decapsulate(private, make([]byte, resize(s.CiphertextSize())))
			expect("ciphertext", err, kem.ErrCiphertextSize)
			_, _, err = s.EncapsulateDeterministically(public, make([]byte, resize(s.EncapsulationSeedSize())))
			expect("seed", err, kem.ErrSeedSize)
		}
		for bit := s.n % 8; bit < 8; bit++ {
			encoded := must(public.MarshalBinary())
			encoded[len(encoded)-1] |= 1 << bit
			_, err := s.UnmarshalBinaryPublicKey(encoded)
			expect("stray bit", err, kem.ErrPubKey)
		}
		for _, at := range []int{0, seedSize, s.PublicKeySize(), s.PublicKeySize() + seedSize, s.PrivateKeySize() - 1} {
			encoded := must(private.MarshalBinary())
			encoded[at] ^= 1
			_, err := s.UnmarshalBinaryPrivateKey(encoded)
			expect("damaged private key", err, kem.ErrPrivKey)
		}
		for _, other := range []kem.Scheme{schemes()[(i+1)%3], mlkem512.Scheme()} {
			otherPublic, otherPrivate := other.DeriveKeyPair(make([]byte, other.SeedSize()))
			_, _, err := s.Encapsulate(otherPublic)
			expect(other.Name(), err, kem.ErrTypeMismatch)
			_, err = s.Decapsulate(otherPrivate, make([]byte, s.CiphertextSize()))
			expect(other.Name(), err, kem.ErrTypeMismatch)
			if public.Equal(otherPublic) || private.Equal(otherPrivate) {
				t.Errorf("%s: a key equals one of %s", s.name, other.Name())
			}
		}
	}
}

func TestKeysSurviveEncoding(t *testing.T) {
	for _, s := range schemes() {
		r := rand.New(rand.NewPCG(3, uint64(s.n)))
		lastPublic, lastPrivate := s.DeriveKeyPair(randomBytes(r, seedSize))
		for range 5 {
			public, private := s.DeriveKeyPair(randomBytes(r, seedSize))
			encoded := must(public.MarshalBinary())
			readPublic, readPrivate := must(s.UnmarshalBinaryPublicKey(encoded)), must(s.UnmarshalBinaryPrivateKey(must(private.MarshalBinary())))
			clear(encoded) // The keys must not share it.
			if !readPublic.Equal(public) || !readPrivate.Equal(private) || !readPrivate.Public().Equal(public) || bytes.Equal(encoded, must(public.MarshalBinary())) {
				t.Errorf("%s: a key changed", s.name)
			}
			if public.Equal(lastPublic) || private.Equal(lastPrivate) || public.Scheme() != s || private.Scheme() != s {
				t.Errorf("%s: a key is taken for another", s.name)
			}
		}
	}
}

func TestOneKeyServesManyGoroutines(t *testing.T) {
	s := Scheme128()
	public, private, err := s.GenerateKeyPair()
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	var seen sync.Map
	for range 8 {
		group.Go(func() {
			for range 10 {
				ciphertext, secret, err := s.Encapsulate(public)
				if err != nil || !bytes.Equal(must(s.Decapsulate(private, ciphertext)), secret) {
					t.Errorf("the secrets differ: %v", err)
				}
				if _, again := seen.LoadOrStore(string(secret), true); again {
					t.Error("a secret came twice")
				}
			}
		})
	}
	group.Wait()
}

// overlay lays the fuzzer's bytes over a valid encoding, so that short inputs get past the check of the size.
func overlay(valid, patch []byte, at uint16) []byte {
	out := slices.Clone(valid)
	for i, b := range patch {
		out[(int(at)+i)%len(out)] ^= b
	}
	return out
}

func FuzzKeys(f *testing.F) {
	f.Add(uint8(0), uint16(2240), []byte{0x80})
	f.Add(uint8(1), uint16(40), []byte{1, 2, 3})
	f.Add(uint8(2), uint16(0), []byte{})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, set uint8, at uint16, patch []byte) {
		s := schemes()[set%3]
		public, private := s.DeriveKeyPair(make([]byte, seedSize))
		for _, encoded := range [][]byte{patch, overlay(must(public.MarshalBinary()), patch, at), overlay(must(private.MarshalBinary()), patch, at)} {
			if key, err := s.UnmarshalBinaryPublicKey(encoded); err == nil {
				if _, _, err := s.Encapsulate(key); err != nil || !bytes.Equal(must(key.MarshalBinary()), encoded) {
					t.Errorf("a public key was accepted, then changed or failed: %v", err)
				}
			}
			if key, err := s.UnmarshalBinaryPrivateKey(encoded); err == nil && !bytes.Equal(must(key.MarshalBinary()), encoded) {
				t.Error("a private key changed")
			}
		}
	}))
}

func FuzzDecapsulate(f *testing.F) {
	f.Add(uint8(0), uint16(2208), []byte{0x80})
	f.Add(uint8(1), uint16(5000), bytes.Repeat([]byte{0xFF}, 2000))
	f.Add(uint8(2), uint16(0), []byte{})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, set uint8, at uint16, patch []byte) {
		s := schemes()[set%3]
		public, private := s.DeriveKeyPair(make([]byte, seedSize))
		valid, want, err := s.EncapsulateDeterministically(public, make([]byte, s.EncapsulationSeedSize()))
		if err != nil {
			t.Fatal(err)
		}
		ciphertext := overlay(valid, patch, at)
		if !bytes.Equal(ciphertext, valid) {
			want = rejectionSecret(s, private, ciphertext)
		}
		if got := must(s.Decapsulate(private, ciphertext)); !bytes.Equal(got, want) {
			t.Errorf("got %X, want %X", got, want)
		}
		if _, err := s.Decapsulate(private, patch); (err == nil) != (len(patch) == len(valid)) {
			t.Errorf("%d bytes: %v", len(patch), err)
		}
	}))
}
