package e2e

import (
	"crypto/rand"
	"runtime"
	"testing"
	"time"

	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/kem/mlkem/mlkem768"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"golang.org/x/sys/unix"

	"pq5g/internal/tlstest"
)

// primitivesCost is the µs of CPU time that a client's public-key operations take when CIRCL does them back to back:
// both key pairs and both secrets, decoding the leaf's key, CertificateVerify, and with chain the leaf's signature under a
// CA's key that is already decoded. It counts one thread, and so not the garbage collector's.
func primitivesCost(b *testing.B, c tlstest.Credentials, chain bool) float64 {
	const repeats = 1000
	leaf, root, leafKey := c.Leaf.Chain[0], c.Root.Public.(*mldsa65.PublicKey), c.Leaf.Public.(*mldsa65.PublicKey).Bytes()
	content := make([]byte, 130) // RFC 8446 4.4.3, with SHA-256
	proof, err := c.Leaf.Signature.Sign(c.Leaf.Key, content)
	if err != nil {
		b.Fatal(err)
	}
	// Decapsulation takes the same time for any ciphertext.
	seed, ciphertext := make([]byte, mlkem768.KeySeedSize), make([]byte, mlkem768.CiphertextSize)
	encoded, secret := make([]byte, mlkem768.PublicKeySize), make([]byte, mlkem768.SharedKeySize)
	var private, public, peer, shared x25519.Key
	for _, random := range [][]byte{seed, ciphertext, private[:], peer[:]} {
		rand.Read(random)
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime(b)
	for range repeats {
		kemPublic, kemPrivate := mlkem768.NewKeyFromSeed(seed)
		kemPublic.Pack(encoded)
		x25519.KeyGen(&public, &private)
		kemPrivate.DecapsulateTo(secret, ciphertext)
		var key mldsa65.PublicKey
		if !x25519.Shared(&shared, &private, &peer) || key.UnmarshalBinary(leafKey) != nil || !mldsa65.Verify(&key, content, nil, proof) ||
			chain && !mldsa65.Verify(root, leaf.RawTBSCertificate, nil, leaf.Signature) {
			b.Fatal("a primitive failed")
		}
	}
	return 1e6 * (threadTime(b) - began).Seconds() / repeats
}

func threadTime(b *testing.B) time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Nano())
}
