package falcon

import (
	"bytes"
	"crypto/sha3"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/fuzztest"
)

func padded(signature []byte, size int) []byte {
	return append(bytes.Clone(signature), make([]byte, size-len(signature))...)
}

func TestSignatureEncodingRoundTrip(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *scheme) {
		random := rand.New(seeded())
		want, got := make([]int16, s.degree()), make([]int16, s.degree())
		for range 200 {
			for i := range want {
				want[i] = int16(random.NormFloat64() * s.sigma)
			}
			want[random.IntN(len(want))] = maxCoefficient
			want[random.IntN(len(want))] = -maxCoefficient
			nonce := bytes.Repeat([]byte{byte(random.Uint32())}, NonceSize)
			if gotNonce, ok := s.decodeSignature(got, s.encodeSignature(nonce, want)); !ok || !slices.Equal(got, want) || !bytes.Equal(gotNonce, nonce) {
				t.Fatalf("%v decodes as %v", want, got)
			}
		}
	})
}

// TestLongestSignature spends the whole norm on the cheapest bits of the unary code.
func TestLongestSignature(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *scheme) {
		s2 := slices.Repeat([]int16{256}, s.degree())
		for i := range (s.maxNorm - int64(len(s2))*256*256) / (384*384 - 256*256) {
			s2[i] = 384
		}
		if size := len(s.encodeSignature(make([]byte, NonceSize), s2)); size > s.SignatureSize() {
			t.Errorf("%d bytes, above the maximum of %d", size, s.SignatureSize())
		}
	})
}

func TestPadding(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *scheme) {
		key := testKeys()[s]
		signature := mustSign(t, key, seeded(), nil)
		for size := len(signature) + 1; size <= s.maxSignature+1; size++ {
			if got := key.public.verify(nil, padded(signature, size)); got != (size == s.paddedSignature) {
				t.Errorf("padded to %d bytes, accepted: %t", size, got)
			}
		}
		for i := len(signature); i < s.paddedSignature; i++ {
			dirty := padded(signature, s.paddedSignature)
			if dirty[i] = 1; key.public.verify(nil, dirty) {
				t.Errorf("accepted with byte %d of the padding set", i)
			}
		}
	})
}

func TestNonCanonicalSignatures(t *testing.T) {
	s, nonce := falcon512, make([]byte, NonceSize)
	s2 := make([]int16, s.degree())
	s2[1] = 128 // one bit more than a whole number of bytes
	valid := s.encodeSignature(nonce, s2)
	change := func(i int, bits byte) []byte {
		changed := bytes.Clone(valid)
		changed[i] ^= bits
		return changed
	}
	s2[1] = maxCoefficient + 1
	tooLarge := s.encodeSignature(nonce, s2)
	if _, ok := s.decodeSignature(s2, valid); !ok {
		t.Fatal("the unchanged encoding is rejected")
	}
	for name, signature := range map[string][]byte{
		"minus zero":               change(1+NonceSize, 0x80),
		"an unused bit set":        change(len(valid)-1, 0x01),
		"the header of NIST's API": change(0, 0x10),
		"the uncompressed header":  change(0, 0x60),
		"the other degree":         change(0, 9^10),
		"a coefficient of 2048":    tooLarge,
	} {
		if _, ok := s.decodeSignature(s2, signature); ok {
			t.Errorf("accepted %s", name)
		}
	}
}

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: error %v, want %q", name, err, want)
	}
}

func TestBadPublicKeys(t *testing.T) {
	good := testKeys()[falcon512].public.encoded
	for want, encoded := range map[string][]byte{
		"0 bytes, not 897":                 nil,
		"1793 bytes, not 897":              testKeys()[falcon1024].public.encoded,
		"the header is 0x0a, not 0x09":     slices.Concat([]byte{0x0A}, good[1:]),
		"coefficient 0 is not below 12289": slices.Concat([]byte{0x09, q >> 6, q << 2 & 0xFF}, good[3:]),
	} {
		_, err := falcon512.UnmarshalBinaryPublicKey(encoded)
		wantError(t, "public key", err, want)
	}
}

func TestBadPrivateKeys(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *scheme) {
		good := testKeys()[s].encoded
		change := func(edit func(f, g, bigF []int8)) []byte {
			f, g, bigF, _ := s.decodePrivate(good)
			edit(f, g, bigF)
			return s.encodePrivate(f, g, bigF)
		}
		for name, c := range map[string]struct {
			encoded []byte
			want    string
		}{
			"short":        {good[1:], "wrong size for private key"},
			"header":       {slices.Concat([]byte{0x58}, good[1:]), "the header is 0x58"},
			"least g":      {change(func(_, g, _ []int8) { g[3] = -1 << (s.smallBits - 1) }), "coefficient 3 of g is out of range"},
			"least F":      {change(func(_, _, bigF []int8) { bigF[0] = -128 }), "coefficient 0 of F is out of range"},
			"f is zero":    {change(func(f, _, _ []int8) { clear(f) }), errNotInvertible.Error()},
			"f changed":    {change(func(f, _, _ []int8) { f[0] += 2 }), errEquation.Error()},
			"g changed":    {change(func(_, g, _ []int8) { g[0]++ }), errEquation.Error()},
			"F changed":    {change(func(_, _, bigF []int8) { bigF[9]++ }), errEquation.Error()},
			"F is zero":    {change(func(_, _, bigF []int8) { clear(bigF) }), errEquation.Error()},
			"F is f":       {change(func(f, _, bigF []int8) { copy(bigF, f) }), errEquation.Error()},
			"a long basis": {longBasis(s), errLongBasis.Error()},
		} {
			_, err := s.UnmarshalBinaryPrivateKey(c.encoded)
			wantError(t, name, err, c.want)
		}
	})
}

// longBasis is a key that solves the NTRU equation, but that key generation would have turned down for its length.
func longBasis(s *scheme) []byte {
	source := keySource{shake: sha3.NewSHAKE256()}
	f, g := make([]int8, s.degree()), make([]int8, s.degree())
	for {
		source.draw(f)
		source.draw(g)
		fHat, gHat := newSpectrum(f), newSpectrum(g)
		if !s.isSmall(f, g) || orthogonalNorm(fHat, gHat) < maxBasisNorm {
			continue
		}
		if bigF, ok := solveNTRU(f, g, fHat, gHat); ok {
			return s.encodePrivate(f, g, bigF)
		}
	}
}

// fuzzDecoder gives each input to both parameter sets.
func fuzzDecoder(f *testing.F, examples func(*PrivateKey) [][]byte, check func(*testing.T, *scheme, []byte)) {
	for _, s := range schemes {
		for _, example := range examples(testKeys()[s]) {
			f.Add(example)
		}
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		for _, s := range schemes {
			check(t, s, data)
		}
	}))
}

func FuzzPublicKey(f *testing.F) {
	fuzzDecoder(f, func(key *PrivateKey) [][]byte { return [][]byte{key.public.encoded} }, func(t *testing.T, s *scheme, data []byte) {
		if key, err := s.UnmarshalBinaryPublicKey(data); err == nil && !bytes.Equal(s.encodePublic(key.(*PublicKey).h), data) {
			t.Error("the key encodes differently")
		}
	})
}

func FuzzPrivateKey(f *testing.F) {
	fuzzDecoder(f, func(key *PrivateKey) [][]byte { return [][]byte{key.encoded} }, func(t *testing.T, s *scheme, data []byte) {
		loaded, err := s.UnmarshalBinaryPrivateKey(data)
		if err != nil {
			return
		}
		key := loaded.(*PrivateKey)
		if !bytes.Equal(key.encoded, data) {
			t.Error("the key encodes differently")
		}
		if !key.public.verify(nil, mustSign(t, key, seeded(), nil)) {
			t.Error("the key loads, but its signature is rejected")
		}
	})
}

func FuzzSignature(f *testing.F) {
	fuzzDecoder(f, func(key *PrivateKey) [][]byte {
		signature := mustSign(f, key, seeded(), nil)
		return [][]byte{signature, padded(signature, key.public.scheme.paddedSignature)}
	}, func(t *testing.T, s *scheme, data []byte) {
		s2 := make([]int16, s.degree())
		nonce, ok := s.decodeSignature(s2, data)
		if !ok {
			return
		}
		canonical := s.encodeSignature(nonce, s2)
		if len(data) == s.paddedSignature {
			canonical = padded(canonical, len(data))
		}
		if !bytes.Equal(canonical, data) {
			t.Error("a third encoding is accepted")
		}
		if testKeys()[s].public.verify([]byte("never signed"), data) {
			t.Error("a forgery is accepted")
		}
	})
}
