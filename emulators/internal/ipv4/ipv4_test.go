package ipv4

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/gopacket/gopacket"

	"pq5g/internal/fuzztest"
)

func FuzzPacket(f *testing.F) {
	from, to := netip.MustParseAddrPort("10.60.0.1:9"), netip.MustParseAddrPort("192.0.2.1:7")
	f.Add([]byte(Datagram(from, to, 1, []byte("odd"))), uint16(0))
	f.Add(bytes.Repeat([]byte{0xff}, 99), uint16(0xffff))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, b []byte, initial uint16) {
		b = b[:min(len(b), 9000)]
		if got, want := ^Sum(b, uint32(initial)), gopacket.FoldChecksum(gopacket.ComputeChecksum(b, uint32(initial))); got != want {
			t.Errorf("checksum %#x, want %#x", got, want)
		}
		if got := PayloadOf(b, from, to); !bytes.HasSuffix(b, got) {
			t.Errorf("payload % x", got)
		}
		p := Datagram(from, to, initial, b)
		if !p.Hop() || !bytes.Equal(PayloadOf(p, from, to), b) || PayloadOf(p, to, from) != nil {
			t.Errorf("% x does not read back", p)
		}
	}))
}
