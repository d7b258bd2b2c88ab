package hello

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/fuzztest"
	"pq5g/internal/testenv"
	"pq5g/internal/tls13"
)

// script is a connection that says what it was given and hears nothing.
type script struct {
	net.Conn
	io.Reader
}

func (s script) Read(p []byte) (int, error) { return s.Reader.Read(p) }
func (script) Write(p []byte) (int, error)  { return len(p), nil }

func TestCryptoTLSReadsOurHellos(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	list := func() []uint16 {
		codes := make([]uint16, 1+r.IntN(300))
		for i := range codes {
			codes[i] = uint16(r.Uint32())
		}
		return codes
	}
	for i := range 100 {
		h := Hello{Versions: []uint16{tls.VersionTLS12}, Suites: list(), Groups: list(), Signatures: list(), ServerName: "nrf.test."}
		sni := "nrf.test"
		if i%2 == 0 {
			h.Versions, h.Shares = []uint16{tls.VersionTLS13, tls.VersionTLS12}, []Share{{29, make([]byte, 1+r.IntN(40000))}}
			h.ServerName, sni = "::1", ""
		}
		records, random, err := h.Marshal()
		if err != nil || !bytes.Equal(Random(records), random) {
			t.Fatal(err, random)
		}
		var got *tls.ClientHelloInfo
		err = tls.Server(script{Reader: bytes.NewReader(records)}, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			got = info
			return nil, io.EOF
		}}).Handshake()
		if got == nil {
			t.Fatal(err)
		}
		const format = "%d %d %d %d %s"
		if fmt.Sprintf(format, got.SupportedVersions[0], got.CipherSuites, got.SupportedCurves, got.SignatureSchemes, got.ServerName) !=
			fmt.Sprintf(format, h.Versions[0], h.Suites, h.Groups, h.Signatures, sni) {
			t.Fatalf("sent %+v, and crypto/tls read %+v", h, got)
		}
	}
}

// flight writes the TLS 1.2 flight that gives want, in records of the given size.
func flight(want Reply, recordSize int) []byte {
	var b cryptobyte.Builder
	b.AddUint8(serverHelloType)
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint16(want.Version)
		b.AddBytes(make([]byte, randomSize+1))
		b.AddUint16(want.Suite)
		b.AddUint8(0)
		if want.ExtendedMasterSecret {
			b.AddBytes([]byte{0, 4, 0, extendedMasterSecret, 0, 0})
		}
	})
	b.AddUint8(serverKeyExchangeType)
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(3)
		b.AddUint16(want.Group)
		b.AddUint8LengthPrefixed(opaque(want.Share))
		b.AddUint16(want.Scheme)
		b.AddUint16LengthPrefixed(opaque(make([]byte, want.SignatureSize)))
	})
	b.AddUint32(serverHelloDoneType << 24)
	var records []byte
	for fragment := range slices.Chunk(b.BytesOrPanic(), recordSize) {
		records = append(append(records, handshakeRecord, 3, 3, byte(len(fragment)>>8), byte(len(fragment))), fragment...)
	}
	return records
}

func TestRepliesRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		want := Reply{
			Version: tls.VersionTLS12, Suite: 0xC02B, Group: uint16(r.Uint32()), Share: bytes.Repeat([]byte{7}, 1+r.IntN(255)),
			ExtendedMasterSecret: r.IntN(2) == 0, Scheme: uint16(r.Uint32()), SignatureSize: r.IntN(600),
		}
		records := flight(want, 1+r.IntN(400))
		got, err := Read(bytes.NewReader(records))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		if _, err := Read(bytes.NewReader(records[:r.IntN(len(records))])); !errors.Is(err, tls13.ErrClosed) {
			t.Fatalf("a flight that was cut short gave %v", err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(flight(Reply{Version: tls.VersionTLS12, Suite: 0xC02B, Share: []byte{1}}, 20))
	f.Add(flight(Reply{Version: tls.VersionTLS10, Suite: 0x00AA, Share: []byte{1}}, 200))
	f.Add([]byte{alertRecord, 3, 3, 0, 2, 1, 112, alertRecord, 3, 3, 0, 2, 2, 40})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		if r, err := Read(bytes.NewReader(data)); err == nil && r.Version < SSL30 || len(r.Share) > len(data) {
			t.Fatal(r, err)
		}
	}))
}

func FuzzRequestedSchemes(f *testing.F) {
	f.Add([]byte{certificateRequestType, 0, 0, 11, 0, 0, 8, 0, signaturesExtension, 0, 4, 0, 2, 9, 5})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, message []byte) {
		for _, scheme := range RequestedSchemes(message) {
			if !bytes.Contains(message, []byte{byte(scheme >> 8), byte(scheme)}) {
				t.Errorf("%#04x is not in the message", scheme)
			}
		}
	}))
}

func TestSuitesAgreeWithOpenSSL(t *testing.T) {
	out, err := testenv.Command(t, "openssl", "ciphers", "-V", "-stdname", "ALL:COMPLEMENTOFALL:@SECLEVEL=0").Output()
	if err != nil || len(out) == 0 {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		var high, low uint16
		var name string
		if _, err := fmt.Sscanf(line, " 0x%x,0x%x - %s", &high, &low, &name); err != nil {
			t.Fatal(line, err)
		}
		if strings.Contains(line, "TLSv1.3") {
			continue
		}
		s := Suite(high<<8 | low)
		sound := strings.Contains(line, "Mac=AEAD") && !strings.Contains(line, "Au=None")
		ephemeral := strings.Contains(line, "DH") || strings.Contains(line, "Kx=SRP")
		if s.String() != name || (s.Weakness() == "") != sound || s.ForwardSecret() != ephemeral || !slices.Contains(LegacySuites(), uint16(s)) {
			t.Errorf("%s with the weakness %q and forward secrecy %t is %s", s, s.Weakness(), s.ForwardSecret(), line)
		}
	}
	for _, suite := range tls.InsecureCipherSuites() {
		if s := Suite(suite.ID); s.String() != suite.Name || s.Weakness() == "" && s.ForwardSecret() {
			t.Errorf("%s is sound, and crypto/tls calls %s insecure", s, suite.Name)
		}
	}
}
