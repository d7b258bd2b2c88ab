package tls13

import (
	"crypto"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"strings"
)

// schedule is the functions of the key schedule (RFC 8446 7.1) over SHA-256 or SHA-384.
type schedule crypto.Hash

func (s schedule) appendSum(out, message []byte) []byte {
	if crypto.Hash(s) == crypto.SHA384 {
		sum := sha512.Sum384(message)
		return append(out, sum[:]...)
	}
	sum := sha256.Sum256(message)
	return append(out, sum[:]...)
}

func (s schedule) sum(message []byte) []byte { return s.appendSum(nil, message) }

// mac is HMAC (RFC 2104) with a key no longer than the hash. A handshake uses some twenty keys, most of them once, and
// crypto/hmac takes longer to allocate for a key than to hash.
func (s schedule) mac(key, message []byte) []byte {
	var inner, outer [2 * sha512.BlockSize]byte
	block := sha256.BlockSize
	if crypto.Hash(s) == crypto.SHA384 {
		block = sha512.BlockSize
	}
	copy(inner[:], innerPad)
	copy(outer[:], outerPad)
	subtle.XORBytes(inner[:], inner[:block], key)
	subtle.XORBytes(outer[:], outer[:block], key)
	return s.sum(s.appendSum(outer[:block], append(inner[:block], message...)))
}

var innerPad, outerPad = strings.Repeat("\x36", sha512.BlockSize), strings.Repeat("\x5c", sha512.BlockSize)

// expand is HKDF-Expand-Label. TLS never asks for more than HKDF's first block.
func (s schedule) expand(secret []byte, label string, context []byte, size int) []byte {
	const prefix = "tls13 "
	info := append(make([]byte, 0, 128), 0, byte(size), byte(len(prefix)+len(label)))
	info = append(append(info, prefix...), label...)
	info = append(append(info, byte(len(context))), context...)
	return s.mac(secret, append(info, 1))[:size]
}

// derive is Derive-Secret, given the transcript's hash.
func (s schedule) derive(secret []byte, label string, transcript []byte) []byte {
	return s.expand(secret, label, transcript, len(secret))
}

func (s schedule) orZeros(input []byte) []byte {
	if input == nil {
		return make([]byte, crypto.Hash(s).Size())
	}
	return input
}

// early is the first stage's secret. psk is nil in a full handshake.
func (s schedule) early(psk []byte) []byte { return s.mac(s.orZeros(nil), s.orZeros(psk)) }

// next moves from one stage's secret to the next.
func (s schedule) next(secret, input []byte) []byte {
	return s.mac(s.derive(secret, "derived", s.sum(nil)), s.orZeros(input))
}

// finished is verify_data (RFC 8446 4.4.4).
func (s schedule) finished(trafficSecret, transcript []byte) []byte {
	return s.mac(s.derive(trafficSecret, "finished", nil), transcript)
}

// binder ties a ticket's key to the transcript up to the hello's binders (RFC 8446 4.2.11.2).
func (s schedule) binder(psk, transcript []byte) []byte {
	return s.finished(s.derive(s.early(psk), "res binder", s.sum(nil)), s.sum(transcript))
}
