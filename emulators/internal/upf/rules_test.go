package upf

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wmnsk/go-pfcp/ie"

	"pq5g/emulators/internal/gtpu"
	"pq5g/emulators/internal/ipv4"
	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/fuzztest"
)

const accepted = ie.CauseRequestAccepted

func described(description string) *ie.IE { return ie.NewSDFFilter(description, "", "", "", 0) }

func downlinkPDI(to netip.Addr, more ...*ie.IE) *ie.IE {
	return ie.NewPDI(append(more, ie.NewSourceInterface(ie.SrcInterfaceCore), ie.NewUEIPAddress(pfcp.UEAddressV4|pfcp.UEAddressIsDest, to.String(), "", 0, 0))...)
}

func intoTunnel(teid uint32) *ie.IE {
	return ie.NewOuterHeaderCreation(pfcp.CreateGTPUOverV4, teid, gnb.String(), "", 0, 0, 0)
}

func switchTo(teid uint32, flags uint8) *ie.IE {
	return ie.NewUpdateFAR(ie.NewFARID(2), ie.NewApplyAction(pfcp.ActionForward), ie.NewUpdateForwardingParameters(intoTunnel(teid), ie.NewPFCPSMReqFlags(flags)))
}

func (r *rig) down(size int) bool { return r.passesDownlink(udpPacket(r.t, echo.Addr(), ue, size)) }
func (r *rig) up(size int) bool   { return r.passesUplink(2, 9, udpPacket(r.t, ue, echo.Addr(), size)) }

func TestFilters(t *testing.T) {
	own := netip.AddrPortFrom(ue, 40000)
	for description, want := range map[string]bool{
		"permit out ip from any to assigned":                          true,
		"permit out 17 from 192.0.2.1 7 to 10.60.0.1 40000":           true,
		"permit  out 17 from 192.0.2.0/24 1,5-9 to any 30000-50000,2": true,
		"permit out 6 from any to assigned":                           false,
		"permit out ip from 192.0.3.0/24 to assigned":                 false,
		"permit out ip from 10.60.0.1 to 192.0.2.1":                   false,
		"permit out 17 from any 40000 to assigned 7":                  false,
		"permit out ip from 2001:db8::/32 to assigned":                false,
	} {
		r := withSession(t)
		// The downlink names the uplink's filter by its ID, and a flow that it matches has another QFI.
		r.expect(accepted, modification, 1, ie.NewCreateQER(ie.NewQERID(2), ie.NewGateStatus(ie.GateStatusClosed, 0), ie.NewQFI(5)),
			ie.NewCreatePDR(ie.NewPDRID(3), ie.NewPrecedence(1), uplinkPDI(ie.NewSDFFilter(description, "", "", "", 4)),
				ie.NewOuterHeaderRemoval(0, 0), ie.NewFARID(1), ie.NewQERID(2)),
			ie.NewCreatePDR(ie.NewPDRID(4), ie.NewPrecedence(1), downlinkPDI(ue, ie.NewSDFFilter("", "", "", "", 4)), ie.NewFARID(2), ie.NewQERID(2)))
		if r.passesUplink(2, 9, ipv4.Datagram(own, echo, 0, nil)) == want || !r.passesDownlink(ipv4.Datagram(echo, own, 0, nil)) || (r.toGNB[0].QFI == 5) != want {
			t.Errorf("%q: uplink %x, downlink %+v", description, r.toDN, r.toGNB)
		}
	}
	for _, bad := range []string{"permit", "permit in ip from any to any", "permit out tcp from any to any", "permit out ip from any to",
		"permit out ip from !10.0.0.1 to any", "permit out ip from any 9-1 to any", "permit out ip from any to any frag", "permit out ip from any 65536 to any"} {
		if _, err := parseFilter(described(bad).Payload); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	esp := ipv4.Datagram(echo, own, 0, nil)
	esp[1], esp[9] = 0xb9, ipv4.ESP
	for payload, want := range map[string]bool{
		"\x02\x00\xb8\xfc": true, "\x02\x00\xb8\xff": false, "\x04\x00\x00\x07\x9c\x40": true, "\x04\x00\x00\x07\x9c\x41": false, "\x08\x00\x00\x00\x00": false,
		string(described("permit out ip from any 7 to any").Payload): false,
	} {
		if f, err := parseFilter([]byte(payload)); err != nil || f.matches(esp, false) != want {
			t.Errorf("%q: %v", payload, err)
		}
	}
}

func FuzzFilter(f *testing.F) {
	f.Add(ie.NewSDFFilter("permit out 17 from 192.0.2.0/24 1,5-9 to any", "ab", "abcd", "", 1).Payload, udpPacket(f, ue, ue, 30))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, payload, packet []byte) {
		filter, err := parseFilter(payload)
		if p, ok := ipv4.Parse(packet); ok && err == nil && filter.matches(p, true) && filter.protocol != anyProtocol && filter.protocol != int(p[9]) {
			t.Errorf("%+v matches % x", filter, packet)
		}
	}))
}

func TestUPFChoosesTEIDs(t *testing.T) {
	r := withSession(t)
	pdr := func(group func(...*ie.IE) *ie.IE, id uint16, fteid ...byte) *ie.IE {
		return group(ie.NewPDRID(id), ie.NewPrecedence(1), uplinkPDI(ie.New(ie.FTEID, fteid)), ie.NewOuterHeaderRemoval(0, 0), ie.NewFARID(1))
	}
	response := r.expect(accepted, modification, 1, pdr(ie.NewUpdatePDR, 1, 0x05),
		pdr(ie.NewCreatePDR, 3, 0x0d, 0), pdr(ie.NewCreatePDR, 4, 0x05), pdr(ie.NewCreatePDR, 5, 0x0f, 0))
	var teids []uint32
	for _, group := range slices.Concat(response.IEs.All(ie.UpdatedPDR), response.IEs.All(ie.CreatedPDR)) {
		chosen, err := pfcp.IEs(group.ChildIEs).Find(ie.FTEID).FTEID()
		must(t, err)
		if teids = append(teids, chosen.TEID-firstTEID); !r.passesUplink(chosen.TEID, 9, udpPacket(t, ue, echo.Addr(), 40)) {
			t.Errorf("tunnel %#x is dead", chosen.TEID)
		}
	}
	if !slices.Equal(teids, []uint32{1, 2, 3, 2}) || len(response.IEs.All(ie.UpdatedPDR)) != 1 || r.forwarder.Packet(gtpu.Packet{TEID: 2}) {
		t.Errorf("chose %d", teids)
	}
	if again := r.expect(accepted, modification, 1); len(again.IEs) != 1 {
		t.Errorf("chose again: %+v", again.IEs)
	}
}

func TestBitRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withSession(t)
		r.expect(accepted, modification, 1, ie.NewUpdateQER(ie.NewQERID(1), ie.NewMBR(800, 4000)))
		var passed [2]int
		for i := range 2000 { // 8 Mbit/s for two seconds
			for direction, passes := range []bool{r.up(1000), r.down(1000)} {
				if passes {
					passed[direction]++
				}
			}
			if time.Sleep(time.Millisecond); i%100 == 0 {
				r.expect(accepted, modification, 1)
			}
		}
		if passed[up] < 209 || passed[up] > 211 || passed[down] < 1049 || passed[down] > 1051 {
			t.Errorf("%d kB passed, want 2.1 s of 100 and 500", passed)
		}
	})
}

func TestEndMarkerFollowsTheLastPacket(t *testing.T) {
	r := withSession(t)
	r.expect(accepted, modification, 1, act(2, pfcp.ActionBuffer))
	r.down(40)
	r.expect(accepted, modification, 1, switchTo(8, flagEndMarker))
	r.expect(accepted, modification, 1, switchTo(8, flagEndMarker))
	r.expect(accepted, modification, 1, switchTo(9, 0))
	if got := r.toGNB; len(got) != 2 || got[0].TEID != 7 || got[0].Payload != nil || got[1].TEID != 8 || len(got[1].Payload) != 40 {
		t.Errorf("sent %+v", got)
	}
}

// free5GC's SMF creates the downlink's FAR without a tunnel, and the UE's first answer comes before the gNB's address.
func TestForwardingWaitsForItsTunnel(t *testing.T) {
	r, ies := newRig(t), sessionIEs()
	ies[5] = ie.NewCreateFAR(ie.NewFARID(2), ie.NewApplyAction(pfcp.ActionForward), ie.NewForwardingParameters(ie.NewDestinationInterface(ie.DstInterfaceAccess)))
	r.expect(accepted, establishment, 0, ies...)
	r.passes(true, false)
	if r.expect(accepted, modification, 1, switchTo(7, flagEndMarker)); len(r.toGNB) != 1 || r.toGNB[0].Payload == nil || len(r.toSMF) != 0 {
		t.Errorf("sent %+v", r.toGNB)
	}
}

func TestTunnelIntoTunnel(t *testing.T) {
	for name, c := range map[string]struct{ from, to uint8 }{
		"indirect forwarding": {ie.SrcInterfaceAccess, ie.DstInterfaceAccess},
		"N9 uplink":           {ie.SrcInterfaceAccess, ie.DstInterfaceCore},
		"N9 downlink":         {ie.SrcInterfaceCore, ie.DstInterfaceAccess},
	} {
		r := withSession(t)
		r.expect(accepted, modification, 1,
			ie.NewCreateFAR(ie.NewFARID(3), ie.NewApplyAction(pfcp.ActionForward), ie.NewForwardingParameters(ie.NewDestinationInterface(c.to), intoTunnel(31))),
			ie.NewCreatePDR(ie.NewPDRID(3), ie.NewPrecedence(0), ie.NewOuterHeaderRemoval(0, 0), ie.NewFARID(3),
				ie.NewPDI(ie.NewSourceInterface(c.from), fteid(gtpu.Tunnel{Addr: config.N3, TEID: 30}))))
		r.toGNB = nil
		toDN := r.passesUplink(30, 6, udpPacket(t, echo.Addr(), ue, 40))
		r.forwarder.EndMarker(30)
		r.forwarder.EndMarker(2)
		want := gtpu.Path{Tunnel: gtpu.Tunnel{Addr: gnb, TEID: 31}, QFI: 6, Uplink: c.to == ie.DstInterfaceCore}
		if got := r.toGNB; toDN || len(got) != 2 || got[0].Path != want || got[1].Tunnel != want.Tunnel || got[1].Payload != nil {
			t.Errorf("%s: sent %+v", name, got)
		}
	}
}

func TestUEToUEOfAnotherPool(t *testing.T) {
	r, other, ies := withSession(t), netip.MustParseAddr("10.61.0.1"), sessionIEs()
	ies[2] = ie.NewCreatePDR(ie.NewPDRID(1), ie.NewPrecedence(1), downlinkPDI(other), ie.NewFARID(2))
	ies = slices.Delete(ies, 3, 4)
	r.expect(ie.CauseRuleCreationModificationFailure, establishment, 0, ies...)
	r.config.Pools = []netip.Prefix{netip.PrefixFrom(other, 32)}
	r.expect(accepted, establishment, 0, ies...)
	r.toGNB = nil
	if r.passesUplink(2, 9, udpPacket(t, ue, other, 40)) || len(r.toGNB) != 1 || r.toGNB[0].Payload[8] != 63 || !ipv4.Packet(r.toGNB[0].Payload).Sound() {
		t.Errorf("sent %+v", r.toGNB)
	}
}

func TestForwardingAllocatesNothing(t *testing.T) {
	r := withSession(t)
	r.expect(accepted, modification, 1, append(measured(0), ie.NewUpdateQER(ie.NewQERID(1), ie.NewMBR(1e9, 1e9)))...)
	radio, err := gtpu.Listen(netip.MustParseAddr("127.0.0.9"))
	must(t, err)
	defer radio.Close()
	r.expect(accepted, modification, 1, ie.NewUpdateFAR(ie.NewFARID(2), ie.NewUpdateForwardingParameters(
		ie.NewOuterHeaderCreation(pfcp.CreateGTPUOverV4, 7, "127.0.0.9", "", 0, 0, 0))))
	r.forwarder.n3 = radio
	uplink, downlink := udpPacket(t, ue, echo.Addr(), 40), [][]byte{udpPacket(t, echo.Addr(), ue, 40)}
	if n := testing.AllocsPerRun(100, func() {
		r.toDN = r.toDN[:0]
		r.forwarder.Packet(gtpu.Packet{TEID: 2, Payload: uplink})
		r.forwarder.fromNetwork(downlink)
	}); n != 0 || r.forwarder.dropped.Load() != 0 {
		t.Errorf("%v allocations, %d dropped", n, r.forwarder.dropped.Load())
	}
}
