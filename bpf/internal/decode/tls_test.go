package decode

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
)

var plain = wiretest.Connection{
	Client:      netip.MustParseAddrPort("192.0.2.1:40000"),
	Server:      netip.MustParseAddrPort("192.0.2.2:8000"),
	Sequence:    math.MaxUint32 - 700, // wraps within the hellos
	SegmentSize: 1000,
}

type result struct {
	sessions []document.Session
	settled  int // how many came before the end
	lost     uint64
}

func decodeFrames(frames []packet.Frame, prepare ...func(*Decoder)) (r result) {
	d := New(func(s document.Session) { r.sessions = append(r.sessions, s) })
	for _, f := range prepare {
		f(d)
	}
	for _, f := range frames {
		f.Data = bytes.Clone(f.Data)
		d.Packet(packet.Parse(f))
		clear(f.Data) // as a source that reuses its buffer
	}
	r.settled = len(r.sessions)
	d.Flush()
	r.lost = d.Lost()
	return r
}

func rawFrames(packets [][]byte) (frames []packet.Frame) {
	for _, ip := range packets {
		frames = append(frames, wiretest.Raw(ip))
	}
	return frames
}

func decodeIP(packets [][]byte) result { return decodeFrames(rawFrames(packets)) }

func (r result) check(t *testing.T, settled int, want ...document.Session) {
	t.Helper()
	if diff := cmp.Diff(want, r.sessions, cmpopts.IgnoreFields(document.Session{}, "Offer", "SuiteID", "IKE")); diff != "" {
		t.Fatalf("sessions (-want +got):\n%s", diff)
	}
	if r.settled != settled || r.lost != 0 {
		t.Fatalf("%d settled and %d lost, want %d and 0", r.settled, r.lost, settled)
	}
}

// tlsSession completes s with what follows from the connection plain.
func tlsSession(flights []wiretest.Flight, s document.Session) document.Session {
	s.Schema, s.Protocol, s.Client, s.Server = document.SessionSchema, document.ProtocolTLS, plain.Client.String(), plain.Server.String()
	s.ClientRandom = hex.EncodeToString(flights[0].Data[11:43])
	return s
}

func curves(ids ...tls.CurveID) []tls.CurveID { return ids }

func hybridHandshake(t testing.TB) ([]wiretest.Flight, document.Session) {
	flights := wiretest.Handshake(wiretest.Configs(t, curves(tls.X25519MLKEM768), nil))
	return flights, tlsSession(flights, document.Session{
		PostQuantum: new(true), PQOffered: true, GroupID: 0x11EC, Group: "X25519MLKEM768", ServerShareSize: 1120, TLSVersion: "1.3",
	})
}

func TestHandshakesOfCryptoTLS(t *testing.T) {
	for _, c := range []struct {
		name           string
		client, server []tls.CurveID
		serverVersion  uint16
		want           document.Session
	}{
		{"hybrid", nil, nil, 0, document.Session{
			PostQuantum: new(true), PQOffered: true, GroupID: 0x11EC, Group: "X25519MLKEM768", ServerShareSize: 1120, TLSVersion: "1.3"}},
		{"standard 0x11ED", curves(tls.SecP384r1MLKEM1024), curves(tls.SecP384r1MLKEM1024), 0, document.Session{
			PostQuantum: new(true), PQOffered: true, GroupID: 0x11ED, Group: "SecP384r1MLKEM1024", ServerShareSize: 1665, TLSVersion: "1.3"}},
		{"classical client", curves(tls.X25519), nil, 0, document.Session{
			PostQuantum: new(false), GroupID: 0x1D, Group: "X25519", ServerShareSize: 32, TLSVersion: "1.3"}},
		{"retry down to classical", nil, curves(tls.CurveP384), 0, document.Session{
			PostQuantum: new(false), PQOffered: true, GroupID: 0x18, Group: "P-384", ServerShareSize: 97, TLSVersion: "1.3", HelloRetry: true}},
		{"retry to another hybrid", curves(tls.X25519MLKEM768, tls.SecP256r1MLKEM768), curves(tls.SecP256r1MLKEM768), 0, document.Session{
			PostQuantum: new(true), PQOffered: true, GroupID: 0x11EB, Group: "SecP256r1MLKEM768", ServerShareSize: 1153, TLSVersion: "1.3", HelloRetry: true}},
		{"TLS 1.2", nil, curves(tls.CurveP256), tls.VersionTLS12, document.Session{
			PostQuantum: new(false), PQOffered: true, GroupID: 0x17, Group: "P-256", ServerShareSize: 65, TLSVersion: "1.2"}},
		{"refused", curves(tls.X25519MLKEM768), curves(tls.X25519), 0, document.Session{PQOffered: true, Refusal: "handshake_failure"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			client, server := wiretest.Configs(t, c.client, c.server)
			server.MaxVersion = c.serverVersion
			flights := wiretest.Handshake(client, server)
			want := tlsSession(flights, c.want)

			decodeIP(plain.Packets(flights)).check(t, 1, want)
			decodeIP(plain.Packets(flights)[2:]).check(t, 1, want) // joined after the SYNs

			random := rand.New(rand.NewPCG(1, 2))
			for range 40 {
				var split []wiretest.Flight
				for _, f := range flights {
					f.Data = wiretest.SplitRecords(f.Data, 3+random.IntN(1<<random.IntN(12)))
					split = append(split, f)
				}
				rough := plain
				rough.SegmentSize, rough.Disorder = 3+random.IntN(1<<random.IntN(12)), random
				decodeIP(rough.Packets(split)).check(t, 1, want)
			}
		})
	}
}

func TestReusedPorts(t *testing.T) {
	first, answered := hybridHandshake(t)
	second, _ := hybridHandshake(t)
	again := plain
	again.Sequence = 5
	packets := slices.Concat(plain.Packets(first), again.Packets(second[:1]), plain.Packets(first))
	decodeIP(packets).check(t, 3, answered, tlsSession(second, document.Session{PQOffered: true}), answered)
}

// What TCP repeats after a session has settled must not leak into the next connection between the same ports.
func TestReusedPortsAfterRepeats(t *testing.T) {
	hybrid, wantHybrid := hybridHandshake(t)
	classical := wiretest.Handshake(wiretest.Configs(t, curves(tls.X25519), nil))
	wantClassical := tlsSession(classical, document.Session{
		PostQuantum: new(false), GroupID: 0x1D, Group: "X25519", ServerShareSize: 32, TLSVersion: "1.3",
	})
	again := plain
	again.Sequence = 1 << 20
	first, second := plain.Packets(hybrid), again.Packets(classical)
	lookalike := wiretest.TCP(plain.Client, plain.Server, 9, packet.ACK, []byte{22, 3, 3, 0, 9, 2})
	middle := wiretest.TCP(plain.Client, plain.Server, 9, packet.ACK, append([]byte{22, 3, 3, 0, 46, 1, 6, 5, 3, 3, 2}, make([]byte, 40)...))
	for _, repeats := range [][][]byte{first[:1], first[1:2], first[2:3], first[2:4], first[4:5], first[4:6], first[2:], {lookalike}, {middle}} {
		decodeIP(slices.Concat(first, repeats, second)).check(t, 2, wantHybrid, wantClassical)
		decodeIP(slices.Concat(first, repeats, second[2:])).check(t, 2, wantHybrid, wantClassical) // its SYNs were not seen
	}
}

func TestUnansweredHello(t *testing.T) {
	flights, _ := hybridHandshake(t)
	packets := plain.Packets(flights[:1])
	want := tlsSession(flights, document.Session{PQOffered: true})
	decodeIP(packets).check(t, 0, want)
	decodeIP(append(packets, wiretest.TCP(plain.Server, plain.Client, plain.Sequence+1, packet.RST, nil))).check(t, 1, want)
	decodeIP(packets[:3]).check(t, 0, tlsSession(flights, document.Session{})) // half a hello
}

func TestAnswerAfterTheClientClosed(t *testing.T) {
	flights, want := hybridHandshake(t)
	fin := wiretest.TCP(plain.Client, plain.Server, plain.Sequence+1+uint32(len(flights[0].Data)), packet.FIN|packet.ACK, nil)
	decodeIP(slices.Insert(plain.Packets(flights), 4, fin)).check(t, 1, want)
}

func TestOneDirection(t *testing.T) {
	flights, want := hybridHandshake(t)
	want.ClientRandom, want.Group = "", "" // the dialect shows only in the client's share
	decodeIP(plain.Packets(flights[1:2])[1:]).check(t, 0, want)
}

func TestOtherProtocols(t *testing.T) {
	talk := []wiretest.Flight{{FromServer: true, Data: []byte("220 ready\r\n")}, {Data: []byte("STARTTLS\r\n")}, {FromServer: true, Data: []byte("220 go\r\n")}}
	decodeIP(plain.Packets(talk)).check(t, 0)
	flights, want := hybridHandshake(t)
	decodeIP(plain.Packets(append(talk, flights...))).check(t, 1, want)
}

func TestGroupReadings(t *testing.T) {
	const standard = "\x11\xec\x04\x60" // in the ServerHello: the group, and the size of its share
	for _, c := range []struct {
		name, server string
		client       func(share []byte)
		group        string
		postQuantum  *bool
	}{
		{"X25519 first", standard, func(b []byte) { copy(b, slices.Concat(b[1184:], b[:1184])) }, "QORE-X25519MLKEM768", new(true)},
		{"a key in neither place", standard, func(b []byte) { copy(b[600:], "\xff\xff\xff") }, "", new(true)},
		{"a key in both places", standard, func(b []byte) { clear(b) }, "", new(true)},
		{"unknown group", "\xfe\x33\x04\x60", func([]byte) {}, "", nil},
		{"known group of another size", "\x02\x01\x04\x60", func([]byte) {}, "", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			flights, want := hybridHandshake(t)
			hello := flights[0].Data
			c.client(hello[bytes.Index(hello, []byte("\x11\xec\x04\xc0"))+4:][:1216])
			flights[1].Data = bytes.Replace(flights[1].Data, []byte(standard), []byte(c.server), 1)
			want.Group, want.PostQuantum, want.GroupID = c.group, c.postQuantum, uint16(c.server[0])<<8|uint16(c.server[1])
			decodeIP(plain.Packets(flights)).check(t, 1, want)
		})
	}
}

func TestShortSnapshotIsLost(t *testing.T) {
	flights, _ := hybridHandshake(t)
	for _, length := range []int{30, 44, 200} {
		frames := rawFrames(plain.Packets(flights))
		for i, f := range frames {
			frames[i].Data = f.Data[:min(len(f.Data), length)]
		}
		r := decodeFrames(frames)
		if r.lost == 0 || slices.ContainsFunc(r.sessions, func(s document.Session) bool { return s.PostQuantum != nil }) {
			t.Errorf("snapshots of %d bytes: %+v, want losses and no verdict", length, r)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const connections = 10000
	flights, _ := hybridHandshake(t)
	sessions := 0
	d := New(func(document.Session) { sessions++ })
	for port := range uint16(connections) {
		d.Packet(packet.Parse(wiretest.Raw(wiretest.TCP(netip.AddrPortFrom(plain.Client.Addr(), port), plain.Server, 1, 0, flights[0].Data[:1000]))))
	}
	held := len(d.tls.open.entries)
	if held*1000 > tlsBudget || d.Lost() != uint64(connections-held) {
		t.Errorf("holds %d connections and has lost %d", held, d.Lost())
	}
	if d.Flush(); sessions != connections {
		t.Errorf("%d sessions, want %d", sessions, connections)
	}
}

// FuzzTLS feeds the two streams of a connection, in order and in disorder.
func FuzzTLS(f *testing.F) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		client, server := wiretest.Configs(f, nil, nil)
		server.MaxVersion = version
		flights := wiretest.Handshake(client, server)
		f.Add(flights[0].Data, flights[1].Data, uint8(100))
	}
	f.Fuzz(func(t *testing.T, client, server []byte, size uint8) {
		flights := []wiretest.Flight{{Data: client}, {FromServer: true, Data: server}}
		c := plain
		c.SegmentSize = 1 + int(size)
		for _, c.Disorder = range []*rand.Rand{nil, rand.New(rand.NewPCG(uint64(size), 0))} {
			// Making a packet of each byte allocates more than decoding them, and so is left out of the bound.
			frames := rawFrames(c.Packets(flights))
			var sessions []document.Session
			fuzztest.Within(t, len(client)+len(server), func() {
				sessions = slices.Concat(decodeFrames(frames).sessions, decodeFrames(frames, func(d *Decoder) { d.ReadSignatures(secrets{}) }).sessions)
			})
			for _, s := range sessions {
				if s.PostQuantum != nil && *s.PostQuantum && s.ServerShareSize < 768 {
					t.Fatalf("post-quantum without room for a ciphertext: %+v", s)
				}
			}
		}
	})
}

func BenchmarkHandshake(b *testing.B) {
	flights, _ := hybridHandshake(b)
	frames := rawFrames(plain.Packets(flights))
	sessions := 0
	d := New(func(document.Session) { sessions++ })
	b.ReportAllocs()
	for b.Loop() {
		for _, f := range frames {
			d.Packet(packet.Parse(f))
		}
	}
	if sessions != b.N {
		b.Fatalf("%d sessions of %d", sessions, b.N)
	}
}
