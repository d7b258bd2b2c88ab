package upf

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/dn"
	"pq5g/emulators/internal/gtpu"
	"pq5g/emulators/internal/ipv4"
	"pq5g/emulators/internal/n4"
	"pq5g/emulators/internal/nstest"
	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/testenv"
)

func TestMain(m *testing.M) { nstest.Main(m) }

// The addresses are those of the free5GC captures. In a test's namespace they are all on loopback.
var (
	smf    = netip.MustParseAddr("10.100.200.12")
	gnb    = netip.MustParseAddr("10.100.200.20")
	ue     = netip.MustParseAddr("10.60.0.1")
	echo   = netip.MustParseAddrPort("192.0.2.1:7")
	config = nodeconfig.UPF{
		N3:    netip.MustParseAddr("10.100.200.8"),
		N4:    netip.MustParseAddr("10.100.200.8"),
		Pool:  netip.MustParsePrefix("10.60.0.0/16"),
		UEMTU: 1358,
	}
	quiet = slog.New(slog.DiscardHandler)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startUPF also returns the gNB's endpoint, which fails instead of waiting for ever.
func startUPF(t *testing.T) (radio *gtpu.Endpoint, stop func() []document.Served) {
	t.Helper()
	for _, addr := range []netip.Addr{smf, gnb, config.N4, echo.Addr()} {
		nstest.AddAddress(t, addr)
	}
	stop = nstest.Serve(t, Run, config)
	radio, err := gtpu.Listen(gnb)
	must(t, err)
	watchdog := time.AfterFunc(time.Minute, func() { _ = radio.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = radio.Close()
	})
	return radio, stop
}

func associate(t testing.TB) *n4.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := n4.Start(ctx, n4.Config{Local: smf, UPF: config.N4, Log: quiet})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// udpPacket is an IP packet of a size, which must not be fragmented.
func udpPacket(t testing.TB, from, to netip.Addr, size int) []byte {
	t.Helper()
	ip := &layers.IPv4{Version: 4, TTL: 64, Flags: layers.IPv4DontFragment, Protocol: layers.IPProtocolUDP, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
	udp := &layers.UDP{SrcPort: 40000, DstPort: layers.UDPPort(echo.Port())}
	must(t, udp.SetNetworkLayerForChecksum(ip))
	buffer := gopacket.NewSerializeBuffer()
	must(t, gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
		ip, udp, gopacket.Payload(bytes.Repeat([]byte{from.As4()[3]}, size-28))))
	return buffer.Bytes()
}

func TestFullSizePacketsOfManyUEs(t *testing.T) {
	const ues = 100
	radio, stop := startUPF(t)
	stopDN := nstest.Serve(t, dn.Run, nodeconfig.DN{Echo: echo})
	client := associate(t)
	address := func(i uint32) netip.Addr { return netip.AddrFrom4([4]byte{10, 60, 0, byte(i)}) }
	var group sync.WaitGroup
	var sessions [ues + 1]*n4.Session
	for i := uint32(1); i <= ues; i++ {
		packet := udpPacket(t, address(i), echo.Addr(), config.UEMTU)
		group.Go(func() {
			s, err := client.Establish(t.Context(), n4.Rules{UE: address(i), UPFN3: config.N3, UplinkTEID: i, QFI: 9, DNN: "internet"})
			if err == nil { // before the downlink has a tunnel
				err = radio.Send(config.N3, gtpu.Packet{TEID: s.Uplink.TEID, QFI: 9, Uplink: true, Payload: packet})
			}
			if err == nil {
				err = s.Forward(t.Context(), gnb, 1000+i)
			}
			if sessions[i] = s; err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for range ues {
		p, from, err := radio.Receive()
		must(t, err)
		i := p.TEID - 1000
		to := ipv4.Packet(p.Payload).Destination()
		if from != config.N3 || p.Uplink || p.QFI != 9 || to != address(i) || !bytes.Equal(p.Payload[28:], udpPacket(t, to, to, config.UEMTU)[28:]) {
			t.Fatalf("%d bytes for %s in tunnel %d with QFI %d", len(p.Payload), to, p.TEID, p.QFI)
		}
		must(t, sessions[i].Delete(t.Context()))
	}
	if err := sessions[1].Delete(t.Context()); err == nil || !strings.Contains(err.Error(), "session context not found") {
		t.Errorf("a second deletion: %v", err)
	}
	if device, err := net.InterfaceByName("upf0"); err != nil || device.MTU != config.UEMTU {
		t.Errorf("device %+v: %v", device, err)
	}

	want := []document.Served{
		{Operation: "PFCP Association Setup Request", Caller: "SMF", OK: 1},
		{Operation: "PFCP Session Establishment Request", Caller: "SMF", OK: ues, InCall: true},
		{Operation: "PFCP Session Modification Request", Caller: "SMF", OK: ues, InCall: true},
		{Operation: "PFCP Session Deletion Request", Caller: "SMF", OK: ues, Failed: 1, InCall: true},
	}
	if got := stop(); !slices.Equal(got, want) || stopDN()[0].OK != ues {
		t.Errorf("served %+v and %+v", got, stopDN())
	}
	if _, err := net.InterfaceByName("upf0"); err == nil {
		t.Error("the device outlives the UPF")
	}
}

func TestTsharkDecodesASession(t *testing.T) {
	startUPF(t)
	save := nstest.Capture(t)
	client := associate(t)
	rules := n4.Rules{UE: ue, UPFN3: config.N3, UplinkTEID: 2, QFI: 9, DNN: "lab.example"}
	session, err := client.Establish(t.Context(), rules)
	must(t, err)
	if _, err := client.Establish(t.Context(), rules); err == nil {
		t.Error("two sessions share a tunnel")
	}
	must(t, session.Forward(t.Context(), gnb, 7))
	must(t, session.Delete(t.Context()))
	got := nstest.Dissect(t, save(), "pfcp", "pfcp.msg_type", "pfcp.cause", "pfcp.failed_rule_id_type", "pfcp.source_interface",
		"pfcp.f_teid.teid", "pfcp.f_teid.ipv4_addr", "pfcp.ue_ip_addr_ipv4", "pfcp.ue_ip_address_flag.sd", "pfcp.apply_action.forw",
		"pfcp.apply_action.buff", "pfcp.dst_interface", "pfcp.qfi_value", "pfcp.outer_hdr_creation.teid", "pfcp.outer_hdr_creation.ipv4",
		"pfcp.network_instance")
	for _, want := range []string{
		"5", "6 1",
		"50 0,1 0x00000002 10.100.200.8 10.60.0.1,10.60.0.1 False,True True,False False,True 1 0x09 lab.example,lab.example,lab.example",
		"51 1", "51 73 0",
		"52 True False 0 0x00000007 10.100.200.20 lab.example", "53 1",
		"54", "55 1",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no frame %q in\n%s", want, strings.Join(got, "\n"))
		}
	}
}

// The kernel answers the captured pings, since their target is on loopback.
func TestRealSMFAndGNB(t *testing.T) {
	for _, run := range []string{"null-nea0", "profilea-nea2", "resync"} {
		t.Run(run, func(t *testing.T) {
			requests := nstest.Datagrams(t, testenv.Shared(t, "captures/free5gc/"+run+"-n4.pcap"))
			packets := nstest.Datagrams(t, testenv.Shared(t, "captures/free5gc/"+run+"-n3.pcap"))
			radio, stop := startUPF(t)
			conn, err := pfcp.Listen(smf)
			must(t, err)
			defer conn.Close()
			must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			for i := 0; i < len(requests); i += 2 {
				if requests[i].Payload[1] == message.MsgTypeSessionDeletionRequest {
					replayPings(t, conn, radio, packets)
				}
				_, err := conn.WriteToUDPAddrPort(requests[i].Payload, netip.AddrPortFrom(config.N4, pfcp.Port))
				must(t, err)
				buffer := make([]byte, pfcp.MaxMessage)
				n, err := conn.Read(buffer)
				must(t, err)
				compareResponses(t, buffer[:n], requests[i+1].Payload)
			}
			if served := stop(); len(served) != 5 {
				t.Errorf("served %+v", served)
			}
		})
	}
}

// compareResponses holds our response against that of free5GC's UPF.
func compareResponses(t *testing.T, ours, theirs []byte) {
	t.Helper()
	got, err := pfcp.Parse(ours)
	must(t, err)
	want, err := pfcp.Parse(theirs)
	must(t, err)
	if got.Type != want.Type || got.Sequence != want.Sequence || got.SEID != want.SEID {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	for _, kind := range []uint16{ie.Cause, ie.NodeID, ie.FSEID, ie.RecoveryTimeStamp} {
		a, b := got.IEs.Find(kind), want.IEs.Find(kind)
		if (a == nil) != (b == nil) || (a != nil && kind != ie.RecoveryTimeStamp && !bytes.Equal(a.Payload, b.Payload)) {
			t.Errorf("message %d has %+v, want %+v", got.Type, a, b)
		}
	}
}

func replayPings(t *testing.T, sender *net.UDPConn, radio *gtpu.Endpoint, packets []nstest.Datagram) {
	t.Helper()
	if len(packets) != 10 {
		t.Fatalf("%d packets for five pings", len(packets))
	}
	for i := 0; i < len(packets); i += 2 {
		_, err := sender.WriteToUDPAddrPort(packets[i].Payload, netip.AddrPortFrom(config.N3, gtpu.Port))
		must(t, err)
		p, _, err := radio.Receive()
		must(t, err)
		const fromAddresses = 12 // what comes before has the sender's own ID and TTL
		if want := packets[i+1].Payload[gtpu.HeaderLength:]; p.TEID != 1 || p.QFI != 1 || !bytes.Equal(p.Payload[fromAddresses:], want[fromAddresses:]) {
			t.Fatalf("got %+v, want % x", p, want)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	for field, spoil := range map[string]func(*nodeconfig.UPF){
		"n3":                          func(c *nodeconfig.UPF) { c.N3 = netip.Addr{} },
		"n4":                          func(c *nodeconfig.UPF) { c.N4 = netip.IPv4Unspecified() },
		"pool must":                   func(c *nodeconfig.UPF) { c.Pool = netip.Prefix{} },
		"pool must be":                func(c *nodeconfig.UPF) { c.Pool = netip.MustParsePrefix("10.60.0.1/16") },
		"pool 10.0.0.0/8 ":            func(c *nodeconfig.UPF) { c.Pool = netip.MustParsePrefix("10.0.0.0/8") },
		"pools 10.60.1.0/24 overlaps": func(c *nodeconfig.UPF) { c.Pools = []netip.Prefix{netip.MustParsePrefix("10.60.1.0/24")} },
		"ue_mtu":                      func(c *nodeconfig.UPF) { c.UEMTU = 0 },
	} {
		spoilt := config
		spoil(&spoilt)
		if _, err := Run(t.Context(), spoilt, quiet); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), "upf."+field) {
			t.Errorf("%s: %v", field, err)
		}
	}
}
