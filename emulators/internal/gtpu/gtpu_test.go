package gtpu

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"pq5g/emulators/internal/nstest"
	"pq5g/internal/fuzztest"
	"pq5g/internal/testenv"
)

func TestMain(m *testing.M) { nstest.Main(m) }

var (
	gnb = netip.MustParseAddr("127.0.0.2")
	upf = netip.MustParseAddr("127.0.0.3")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	must(t, err)
	return b
}

func open(t *testing.T, addr netip.Addr) *Endpoint {
	t.Helper()
	e, err := Listen(addr)
	must(t, err)
	must(t, e.conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func inject(t *testing.T, from *Endpoint, datagram []byte) {
	t.Helper()
	_, err := from.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(upf, Port))
	must(t, err)
}

func expect(t *testing.T, e *Endpoint, want Packet, sender netip.Addr) Packet {
	t.Helper()
	got, from, err := e.Receive()
	must(t, err)
	if !reflect.DeepEqual(got, want) || from != sender {
		t.Fatalf("got %.80v from %s, want %.80v", got, from, want)
	}
	return got
}

func TestBothWays(t *testing.T) {
	a, b := open(t, gnb), open(t, upf)
	up := Packet{TEID: 0xfffffffe, QFI: MaxQFI, Uplink: true, Payload: bytes.Repeat([]byte{1}, MaxPayload)}
	down := Packet{TEID: 1, QFI: 1, Payload: []byte{2}}
	must(t, errors.Join(a.Send(upf, up), a.Send(upf, down), b.Send(gnb, down)))
	first := expect(t, b, up, gnb)
	expect(t, b, down, gnb)
	expect(t, a, down, upf)
	if !bytes.Equal(first.Payload, up.Payload) {
		t.Error("a later packet overwrote a payload")
	}
	for _, bad := range []Packet{{}, {QFI: MaxQFI + 1, Payload: []byte{1}}, {Payload: make([]byte, MaxPayload+1)}} {
		if a.Send(upf, bad) == nil {
			t.Errorf("sent %d bytes with QFI %d", len(bad.Payload), bad.QFI)
		}
	}
	must(t, b.Close())
	if _, _, err := b.Receive(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after close: %v", err)
	}
}

func TestOnlyGPDUsAreReturned(t *testing.T) {
	a, b := open(t, gnb), open(t, upf)
	for _, dropped := range []string{
		"",
		"30ff00",
		"50ff0001 00000001 aa",                   // version 2
		"20ff0001 00000001 aa",                   // GTP'
		"30ff0009 00000001 aa",                   // cut short
		"30ff0000 00000001",                      // no payload
		"30fe0001 00000001 aa",                   // End Marker
		"34ff0009 00000001 00000085 00100100 aa", // an extension of length 0
		"34ff0009 00000001 00000085 09100100 aa", // or beyond the end
		"34ff0009 00000001 00000085 01f00100 aa", // an unknown PDU type
		"34ff0009 00000001 000000c0 01000100 aa", // an extension that must be understood
	} {
		inject(t, a, unhex(t, dropped))
	}
	for datagram, want := range map[string]Packet{
		"30ff0001 00000007 aa":                            {TEID: 7},
		"34ff0005 00000007 00000000 aa":                   {TEID: 7},
		"36ff000d 00000007 00010040 01086885 0100c900 aa": {TEID: 7, QFI: 9},
	} {
		inject(t, a, unhex(t, datagram))
		want.Payload = []byte{0xaa}
		expect(t, b, want, gnb)
	}
}

func TestTsharkDecodesPacketsAndEcho(t *testing.T) {
	save := nstest.Capture(t)
	a, b := open(t, gnb), open(t, upf)
	ping := unhex(t, "4500001c 00000000 4001aea3 0a3c0001 c0000201 0800f7ff 00000000")
	up := Packet{TEID: 2, QFI: 9, Uplink: true, Payload: ping}
	inject(t, a, unhex(t, "32010004 00000000 12340000"))
	must(t, a.Send(upf, up))
	expect(t, b, up, gnb)
	must(t, b.Send(gnb, Packet{TEID: 3, QFI: 5, Payload: ping}))
	got := nstest.Dissect(t, save(), "gtp", "udp.length", "gtp.message", "gtp.teid", "gtp.seq_number", "gtp.recovery",
		"gtp.ext_hdr.pdu_ses_con.pdu_type", "gtp.ext_hdr.pdu_ses_con.qos_flow_id", "icmp.type")
	want := []string{"20 0x01 0x00000000 0x1234", "52 0xff 0x00000002 1 9 8", "22 0x02 0x00000000 0x1234 0", "52 0xff 0x00000003 0 5 8"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestRealPacketsAreRead(t *testing.T) {
	a, b := open(t, gnb), open(t, upf)
	datagrams := nstest.Datagrams(t, testenv.Shared(t, "captures/free5gc/null-nea0-n3.pcap"))
	if len(datagrams) != 10 {
		t.Fatalf("%d datagrams for five pings", len(datagrams))
	}
	for _, d := range datagrams {
		inject(t, a, d.Payload)
		want := Packet{TEID: 1, QFI: 1, Payload: d.Payload[HeaderLength:]}
		if d.From == netip.MustParseAddr("10.100.200.20") {
			want.TEID, want.Uplink = 2, true
		}
		expect(t, b, want, gnb)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(unhex(f, "36ff000d 00000007 00010040 01086885 0100c900 aa"))
	f.Add(unhex(f, "32010004 00000000 12340000"))
	f.Add(errorIndication(Tunnel{upf, 7}, Port))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, datagram []byte) {
		m, ok := parse(datagram)
		if ok && (m.QFI > MaxQFI || !bytes.Contains(datagram, m.Payload)) {
			t.Errorf("got %+v", m)
		}
		if unknown, ok := unknownTunnel(m.Payload); ok && !unknown.Addr.IsValid() {
			t.Errorf("got %+v", unknown)
		}
	}))
}

// stranger knows no tunnel.
type stranger struct{ onePacket }

func (*stranger) Packet(Packet) bool { return false }

func TestCorruptDatagramsAndComplaints(t *testing.T) {
	a, b := open(t, gnb), open(t, upf)
	from, h := netip.AddrPortFrom(gnb, Port), new(stranger)
	b.complaints = rate.NewLimiter(0, 2)
	for _, datagram := range []string{
		"30ff0001 00000000 aa", "30fe0000 00000007", // neither is complained of
		"34ff0009 00000001 000000c0 01000100 aa", "30ff0001 00000007 aa",
		"30ff0001 00000008 aa", "32010004 00000000 12340000", // the first is one too many
	} {
		b.dispatch(h, unhex(t, datagram), from)
	}
	buffer := make([]byte, 100)
	for _, want := range []string{
		"321f0008 00000000 00000000 8d024085",
		"361a0014 00000000 00000040 01086800 1000000007 8500047f000003",
		"32020006 00000000 12340000 0e00",
	} {
		if n, err := a.conn.Read(buffer); err != nil || !bytes.Equal(buffer[:n], unhex(t, want)) {
			t.Fatalf("got %x, want %s: %v", buffer[:n], want, err)
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	for _, seed := range [][]byte{errorIndication(Tunnel{upf, 7}, Port), unhex(t, "36ff000d 00000007 00010040 01086885 0100c900 aa")} {
		for range 20000 {
			datagram := slices.Clone(seed)
			for range 1 + random.IntN(3) {
				datagram[random.IntN(len(datagram))] = byte(random.IntN(256) >> random.IntN(8))
			}
			b.dispatch(h, datagram[:len(datagram)-random.IntN(2)*random.IntN(len(datagram))], netip.AddrPortFrom(gnb.Prev(), Port))
		}
	}
	go func() { _, _, _ = a.Receive() }()
	go func() { _ = b.Serve(h) }()
	if _, err := b.Echo(t.Context(), gnb); err != nil {
		t.Error(err)
	}
}
