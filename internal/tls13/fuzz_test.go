package tls13

import (
	"bytes"
	"net"
	"reflect"
	"testing"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/fuzztest"
	"pq5g/internal/tlstest"
)

// scripted is a peer that sends fixed bytes, whatever it is told.
type scripted struct {
	net.Conn
	said *bytes.Reader
}

func script(said []byte) net.Conn { return scripted{said: bytes.NewReader(said)} }

func (s scripted) Read(p []byte) (int, error)     { return s.said.Read(p) }
func (scripted) Write(p []byte) (int, error)      { return len(p), nil }
func (scripted) SetWriteDeadline(time.Time) error { return nil }
func (scripted) Close() error                     { return nil }

// fuzzParser checks that the seeds survive encoding, and that so does whatever else parses.
func fuzzParser[M outgoing](f *testing.F, parse func(cryptobyte.String) (M, error), seeds ...M) {
	for _, seed := range seeds {
		body := must(encode(seed)).body()
		if got, err := parse(body); err != nil || !reflect.DeepEqual(got, seed) {
			f.Errorf("%+v came back as %+v: %v", seed, got, err)
		}
		for size := range body {
			if _, err := parse(body[:size]); err == nil {
				f.Errorf("%s parses when cut to %d bytes", seed.kind(), size)
			}
		}
		f.Add([]byte(body))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, body []byte) {
		m, err := parse(body)
		if err != nil {
			return
		}
		if again, err := parse(must(encode(m)).body()); err != nil || !reflect.DeepEqual(m, again) {
			t.Errorf("%+v came back as %+v: %v", m, again, err)
		}
	}))
}

func sampleClientHello() *clientHello {
	return &clientHello{
		random: make([]byte, randomSize), sessionID: []byte{1}, suites: []uint16{0x1301}, serverName: "udm", groups: []uint16{0x1d, 0x17},
		signatures: []uint16{0x0807}, alpn: []string{"h2"}, cookie: []byte{2}, shares: []keyShare{{0x1d, bytes.Repeat([]byte{9}, 32)}},
	}
}

func sampleRetry() *serverHello {
	return &serverHello{random: retryRandom(), sessionID: []byte{1}, suite: 0x1302, share: keyShare{group: 0x17}, cookie: []byte{2}}
}

func FuzzClientHello(f *testing.F) {
	resuming := sampleClientHello()
	resuming.wantsStaple, resuming.earlyData, resuming.pskModes = true, true, []byte{1}
	resuming.psks = []offeredPSK{{[]byte{1}, 2, make([]byte, 32)}, {[]byte{3}, 4, make([]byte, 48)}}
	fuzzParser(f, func(s cryptobyte.String) (*clientHello, error) {
		m, err := parseClientHello(s)
		if err == nil {
			m.others = nil
		}
		return m, err
	}, sampleClientHello(), resuming)
}

func FuzzNewSessionTicket(f *testing.F) {
	fuzzParser(f, parseNewSessionTicket, &newSessionTicket{1, 2, []byte{3}, []byte{4}, 0}, &newSessionTicket{1, 2, []byte{}, []byte{4}, 5})
}

func FuzzServerHello(f *testing.F) {
	fuzzParser(f, parseServerHello, sampleRetry(),
		&serverHello{random: make([]byte, randomSize), sessionID: []byte{1}, suite: 0x1301, share: keyShare{0x1d, []byte{3}}, psk: new(uint16(1))})
}

func FuzzEncryptedExtensions(f *testing.F) {
	fuzzParser(f, func(s cryptobyte.String) (*encryptedExtensions, error) {
		m, err := parseEncryptedExtensions(s)
		if err == nil {
			m.others = nil
		}
		return m, err
	}, &encryptedExtensions{}, &encryptedExtensions{usedName: true, alpn: "h2", earlyData: true})
}

func FuzzCertificateRequest(f *testing.F) {
	fuzzParser(f, parseCertificateRequest, &certificateRequest{[]uint16{0x0905, 0x0403}})
}

func FuzzCertificate(f *testing.F) {
	fuzzParser(f, func(s cryptobyte.String) (*certificate, error) {
		m, err := parseCertificate(s)
		if err == nil {
			m.extensions = nil
		}
		return m, err
	}, &certificate{}, &certificate{chain: [][]byte{{1}, {2, 3}}},
		&certificate{chain: [][]byte{{1}}, staple: []byte{4}})
}

func FuzzCertificateVerify(f *testing.F) {
	fuzzParser(f, parseCertificateVerify, &certificateVerify{0x0905, []byte{1, 2}})
}

// FuzzStream checks that no fixed bytes complete a handshake in either role, or cause a panic.
func FuzzStream(f *testing.F) {
	config := mutual(tlstest.NewCredentials(f, "Ed25519"), "X25519", "MLKEM512")
	config.Tickets = &Tickets{Lifetime: time.Hour, MaxEarlyData: 100}
	for _, m := range []outgoing{sampleClientHello(), sampleRetry()} {
		f.Add(new(protection).seal(nil, handshakeContent, must(encode(m))))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, stream []byte) {
		for _, r := range []role{Client, Server} {
			if o := r.run(t, script(stream), config); o.err == nil || o.trace.PeerFinished {
				t.Errorf("a handshake completed: %+v", o.trace)
			}
		}
	}))
}
