package tun

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/sys/unix"

	"pq5g/emulators/internal/ipv4"
	"pq5g/emulators/internal/nstest"
	"pq5g/internal/fuzztest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// The kernel talks to itself through the device, which swaps each packet's addresses and so keeps its checksums.
func TestKernelTakesBackItsOwnStream(t *testing.T) {
	const mtu = 1358
	nstest.AddAddress(t, netip.MustParseAddr("10.0.0.1"))
	d, err := Open("test%d", mtu)
	must(t, err)
	must(t, d.Route(netip.MustParsePrefix("10.0.0.2/32"), unix.RT_TABLE_MAIN))
	if _, err := Open(d.Name(), mtu); err == nil {
		t.Error("two devices have one name")
	}
	var w Writer
	var mostSplit, mostJoined int
	var serving sync.WaitGroup
	serving.Go(func() {
		err := d.Serve(func(packets [][]byte) {
			for _, b := range packets {
				p, ok := ipv4.Parse(b)
				if !ok {
					return
				}
				if len(p) > mtu || !p.Sound() || p.TransportChecksum() != 0 {
					t.Errorf("a bad packet of %d bytes", len(p))
				}
				p[15], p[19] = p[19], p[15]
				w.Write(d, p)
				mostSplit, mostJoined = max(mostSplit, len(packets)), max(mostJoined, w.packets)
			}
			w.Flush()
		})
		if !errors.Is(err, os.ErrClosed) {
			t.Error(err)
		}
	})
	stop := sync.OnceFunc(func() { _ = d.Close(); serving.Wait() })
	defer stop()
	listener, err := net.Listen("tcp4", "10.0.0.1:80")
	must(t, err)
	defer listener.Close()
	client, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{10, 0, 0, 1}}, Timeout: time.Minute}).Dial("tcp4", "10.0.0.2:80")
	must(t, err)
	server, err := listener.Accept()
	must(t, err)
	defer server.Close()
	sent := make([]byte, 4<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	serving.Go(func() {
		_, _ = client.Write(sent)
		_ = client.Close()
	})
	must(t, server.SetDeadline(time.Now().Add(time.Minute)))
	got, err := io.ReadAll(server)
	_ = client.Close()
	if stop(); err != nil || !bytes.Equal(got, sent) || mostSplit < 2 || mostJoined < 2 {
		t.Errorf("%d bytes, split into up to %d and joined from up to %d: %v", len(got), mostSplit, mostJoined, err)
	}
}

func segment(t testing.TB, n uint16, size int, change func(*layers.IPv4, *layers.TCP)) []byte {
	ip := &layers.IPv4{Version: 4, TTL: 64, Id: n, Protocol: layers.IPProtocolTCP, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2}}
	tcp := &layers.TCP{SrcPort: 1, DstPort: 2, Seq: 100 * uint32(n), ACK: true, Options: []layers.TCPOption{{OptionType: 8, OptionData: make([]byte, 8)}}}
	if change != nil {
		change(ip, tcp)
	}
	buffer := gopacket.NewSerializeBuffer()
	must(t, tcp.SetNetworkLayerForChecksum(ip), gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
		ip, tcp, gopacket.Payload(bytes.Repeat([]byte{byte(0xf0 + n)}, size))))
	return buffer.Bytes()
}

func TestOnlyWhatSplitsBackIsJoined(t *testing.T) {
	first, w := segment(t, 0, 100, nil), new(Writer)
	w.Write(new(Device), first)
	corrupt := segment(t, 1, 100, nil)
	corrupt[len(corrupt)-1]++
	others := [][]byte{corrupt, segment(t, 1, 101, nil), segment(t, 1, 0, nil)}
	for _, change := range []func(*layers.IPv4, *layers.TCP){
		func(ip *layers.IPv4, _ *layers.TCP) { ip.TOS = 3 },
		func(ip *layers.IPv4, _ *layers.TCP) { ip.Id++ },
		func(ip *layers.IPv4, _ *layers.TCP) { ip.DstIP[3]++ },
		func(ip *layers.IPv4, _ *layers.TCP) { ip.Flags = layers.IPv4MoreFragments },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.DstPort++ },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.Seq++ },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.Ack++ },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.Window++ },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.FIN = true },
		func(_ *layers.IPv4, tcp *layers.TCP) { tcp.Options[0].OptionData[0]++ },
	} {
		others = append(others, segment(t, 1, 100, change))
	}
	for i, other := range others {
		if w.continues(other, joinable(other)) {
			t.Errorf("packet %d is joined", i)
		}
	}
	want := [][]byte{first, segment(t, 1, 100, nil), segment(t, 2, 33, func(_ *layers.IPv4, tcp *layers.TCP) { tcp.PSH = true })}
	w.Write(w.device, want[1])
	w.Write(w.device, want[2])
	w.seal()
	var s splitter
	if got := s.split(w.frame); !slices.EqualFunc(got, want, bytes.Equal) || testing.AllocsPerRun(10, func() { s.split(w.frame) }) != 0 {
		t.Errorf("got %x\nwant %x", got, want)
	}
}

func FuzzSplit(f *testing.F) {
	frame := append(make([]byte, virtioLength), segment(f, 0, 300, nil)...)
	virtioHeader{gsoType: unix.VIRTIO_NET_HDR_GSO_TCPV4, segmentSize: 99}.write(frame)
	f.Add(frame)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, frame []byte) {
		for _, b := range new(splitter).split(frame) {
			if headers := joinable(b); headers > 0 && int(binary.BigEndian.Uint16(b[2:])) <= headers {
				t.Errorf("% x has no data", b)
			}
		}
	}))
}
