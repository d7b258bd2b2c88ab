package upf

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pq5g/emulators/internal/dn"
	"pq5g/emulators/internal/gtpu"
	"pq5g/emulators/internal/n4"
	"pq5g/emulators/internal/nstest"
	"pq5g/internal/fuzztest"
	"pq5g/internal/nodeconfig"
)

// FuzzGTPU sends a datagram to a whole UPF, with its sockets and its device. A UE's packet must then still be echoed.
func FuzzGTPU(f *testing.F) {
	for _, addr := range []netip.Addr{smf, gnb, config.N4, echo.Addr()} {
		nstest.AddAddress(f, addr)
	}
	nstest.Serve(f, Run, config)
	nstest.Serve(f, dn.Run, nodeconfig.DN{Echo: echo})
	client := associate(f)
	for i, address := range []netip.Addr{ue, ue.Next()} {
		s, err := client.Establish(f.Context(), n4.Rules{UE: address, UPFN3: config.N3, UplinkTEID: uint32(1 + i), QFI: 9, DNN: "internet"})
		must(f, err)
		must(f, s.Forward(f.Context(), gnb, uint32(7+i)))
	}
	radio, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(gnb, gtpu.Port)), net.UDPAddrFromAddrPort(netip.AddrPortFrom(config.N3, gtpu.Port)))
	must(f, err)
	f.Cleanup(func() { _ = radio.Close() })

	const gPDU, echoRequest, errorIndication, endMarker = 255, 1, 26, 254
	message := func(flags, kind, teid byte, rest ...[]byte) []byte {
		body := slices.Concat(rest...)
		return append(append(binary.BigEndian.AppendUint16([]byte{flags, kind}, uint16(len(body))), 0, 0, 0, teid), body...)
	}
	container, sequence := []byte{0, 0, 0, 0x85, 1, 0x10, 9, 0}, []byte{0, 1, 0, 0}
	tcp := udpPacket(f, ue, echo.Addr(), 80)
	tcp[9], tcp[32], tcp[33] = 6, 5<<4, 0x10 // which the device's writer would join to the next
	for _, seed := range [][]byte{
		message(0x34, gPDU, 1, container, udpPacket(f, ue, echo.Addr(), 40)),
		message(0x34, gPDU, 1, container, udpPacket(f, ue, ue.Next(), 40)),
		message(0x34, gPDU, 1, container, tcp),
		message(0x34, gPDU, 1, []byte{0, 0, 0, 0xc0, 1, 0, 0, 0}, tcp),
		message(0x30, gPDU, 3, tcp),
		message(0x32, echoRequest, 0, sequence),
		message(0x32, errorIndication, 0, sequence, []byte{16, 0, 0, 0, 7, 133, 0, 4}, gnb.AsSlice()),
		message(0x30, endMarker, 1),
	} {
		f.Add(seed)
	}
	probe := message(0x34, gPDU, 2, container, udpPacket(f, ue.Next(), echo.Addr(), 36))
	const udpChecksum = gtpu.HeaderLength + 26
	clear(probe[udpChecksum:][:2])
	count, buffer := uint64(0), make([]byte, 1<<16)
	send := func(t testing.TB, datagram []byte) {
		count++
		mark := binary.BigEndian.AppendUint64(nil, count)
		copy(probe[len(probe)-len(mark):], mark)
		must(t, radio.SetDeadline(time.Now().Add(time.Minute)))
		for _, d := range [][]byte{datagram[:min(len(datagram), gtpu.MaxPayload)], probe} {
			_, err := radio.Write(d)
			must(t, err)
		}
		for n := 0; !bytes.HasSuffix(buffer[:n], mark); {
			n, err = radio.Read(buffer)
			must(t, err)
		}
	}
	send(f, nil) // by then the UPF has made its buffers
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, datagram []byte) { send(t, datagram) }))
}
