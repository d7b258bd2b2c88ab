package probe

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/algo"
	"pq5g/internal/pki"
	"pq5g/validator/internal/serverhello"
)

// This is as much of a TLS 1.2 client (RFC 5246) as it takes to ask for a renegotiation without RFC 5746, which
// crypto/tls cannot. It verifies no certificate or signature, and sends no data.

const (
	certificateType       = 11
	certificateVerifyType = 15
	clientKeyExchangeType = 16
	finishedType          = 20

	masterSecretSize = 48
	verifyDataSize   = 12
	saltSize         = 4
	counterSize      = 8
)

func gcmSuites() []uint16 {
	return []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	}
}

// renegotiate completes the handshake that h begins, sends a new hello if again is set, and returns what follows.
func (t *target) renegotiate(ctx context.Context, h hello, again bool) answer {
	conn, err := t.send(ctx, h.record())
	if err != nil {
		return notHeard(err)
	}
	defer conn.Close()
	s := &legacySession{in: newStream(conn), identity: t.client.Identity, hello: h}
	flight, err := s.answerServer()
	if err == nil {
		t.write(conn, flight)
		err = s.readFinished()
	}
	if err != nil {
		return notHeard(fmt.Errorf("no TLS 1.2 session: %w", err))
	}
	if again {
		h.random = draw(rand.Reader, randomSize)
		t.write(conn, s.out.seal(handshakeRecord, h.message()))
	}
	return s.in.hello()
}

type legacySession struct {
	in       *stream
	identity *pki.Identity
	hello    hello

	hash       func() hash.Hash
	transcript []byte
	master     []byte
	out        *gcmRecords
	requested  bool
}

// answerServer reads the server's first flight and returns ours.
func (s *legacySession) answerServer() ([]byte, error) {
	a, messages := s.in.flight()
	exchange := cryptobyte.String(messages[serverKeyExchangeType])
	var id uint16
	var point cryptobyte.String
	if !slices.Contains(gcmSuites(), a.hello.Suite) || !exchange.Skip(1) || !exchange.ReadUint16(&id) ||
		!exchange.ReadUint8LengthPrefixed(&point) || algo.GroupByID(id) == nil || algo.GroupByID(id).PostQuantum() {
		return nil, fmt.Errorf("no usable key exchange after: %s", a)
	}
	share, secret, err := algo.GroupByID(id).Encapsulate(point)
	if err != nil {
		return nil, err
	}
	keySize := 16
	if s.hash = sha256.New; slices.Contains(gcmSuites()[2:], a.hello.Suite) {
		s.hash, keySize = sha512.New384, 32
	}
	s.transcript = slices.Concat(s.hello.message(), s.in.transcript)
	start := len(s.transcript)

	_, s.requested = messages[certificateRequestType]
	signs := s.requested && s.identity != nil && !s.identity.Signature.PostQuantum()
	if s.requested {
		var chain []byte
		for i := 0; signs && i < len(s.identity.Chain); i++ {
			chain = append(chain, vector(3, s.identity.Chain[i].Raw)...)
		}
		s.add(certificateType, vector(3, chain))
	}
	s.add(clientKeyExchangeType, vector(1, share))
	if err := s.deriveKeys(secret, a.hello, keySize); err != nil {
		return nil, err
	}
	if signs {
		signature, err := s.identity.Signature.Sign(s.identity.Key, s.transcript)
		if err != nil {
			return nil, err
		}
		s.add(certificateVerifyType, append(uint16s(s.identity.Signature.ID), vector(2, signature)...))
	}
	var flight []byte
	for fragment := range slices.Chunk(s.transcript[start:], maxPlaintext) {
		flight = append(flight, record(handshakeRecord, tls12, fragment)...)
	}
	finished := s.add(finishedType, s.prf(s.master, "client finished", s.digest(), verifyDataSize))
	return slices.Concat(flight, record(changeCipherSpecRecord, tls12, []byte{1}), s.out.seal(handshakeRecord, finished)), nil
}

func (s *legacySession) add(kind byte, body []byte) []byte {
	m := message(kind, body)
	s.transcript = append(s.transcript, m...)
	return m
}

func (s *legacySession) digest() []byte {
	h := s.hash()
	h.Write(s.transcript)
	return h.Sum(nil)
}

// deriveKeys follows ClientKeyExchange (RFC 5246 6.3 and 8.1, RFC 7627).
func (s *legacySession) deriveKeys(secret []byte, server serverhello.Message, keySize int) (err error) {
	if server.Has(extendedSecretExtension) {
		s.master = s.prf(secret, "extended master secret", s.digest(), masterSecretSize)
	} else {
		s.master = s.prf(secret, "master secret", slices.Concat(s.hello.random, server.Random), masterSecretSize)
	}
	block := s.prf(s.master, "key expansion", slices.Concat(server.Random, s.hello.random), 2*(keySize+saltSize))
	keys, salts := block[:2*keySize], block[2*keySize:]
	if s.out, err = newGCMRecords(keys[:keySize], salts[:saltSize]); err != nil {
		return err
	}
	in, err := newGCMRecords(keys[keySize:], salts[saltSize:])
	s.in.open = in.open
	return err
}

// prf is RFC 5246 5.
func (s *legacySession) prf(secret []byte, label string, seed []byte, size int) []byte {
	mac := func(parts ...[]byte) []byte {
		h := hmac.New(s.hash, secret)
		h.Write(slices.Concat(parts...))
		return h.Sum(nil)
	}
	seed = append([]byte(label), seed...)
	var out []byte
	for a := mac(seed); len(out) < size; a = mac(a) {
		out = append(out, mac(a, seed)...)
	}
	return out[:size]
}

func (s *legacySession) readFinished() error {
	kind, body, instead := s.in.next()
	switch {
	case instead != nil && s.requested:
		return fmt.Errorf("%s; the server may need --cert with a classical key", instead)
	case instead != nil:
		return errors.New(instead.String())
	case kind != finishedType || !hmac.Equal(body, s.prf(s.master, "server finished", s.digest(), verifyDataSize)):
		return errors.New("the server's Finished does not verify")
	}
	return nil
}

// gcmRecords protects one direction (RFC 5288 3).
type gcmRecords struct {
	aead     cipher.AEAD
	salt     []byte
	sequence uint64
}

func newGCMRecords(key, salt []byte) (*gcmRecords, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &gcmRecords{aead: aead, salt: salt}, err
}

// header is the additional data of the next record, and starts with its sequence number.
func (g *gcmRecords) header(kind byte, size int) []byte {
	g.sequence++
	return append(append(binary.BigEndian.AppendUint64(nil, g.sequence-1), kind), uint16s(tls12, uint16(size))...)
}

func (g *gcmRecords) seal(kind byte, content []byte) []byte {
	header := g.header(kind, len(content))
	counter := slices.Clone(header[:counterSize])
	return record(kind, tls12, g.aead.Seal(counter, slices.Concat(g.salt, counter), content, header))
}

func (g *gcmRecords) open(kind byte, content []byte) ([]byte, error) {
	size := len(content) - counterSize - g.aead.Overhead()
	if size < 0 {
		return nil, errors.New("too short")
	}
	return g.aead.Open(nil, slices.Concat(g.salt, content[:counterSize]), content[counterSize:], g.header(kind, size))
}
