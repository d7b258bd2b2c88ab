package upf

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/gtpu"
	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/fuzztest"
)

// wires stand in for N3, N4 and N6, so that a test can tell a dropped packet from a late one.
type wires struct {
	toGNB []tunnelled
	toDN  [][]byte

	mu    sync.Mutex
	toSMF [][]byte
}

// tunnelled is a packet, or without one an end marker.
type tunnelled struct {
	gtpu.Path
	Payload []byte
}

func (w *wires) SendAll(path gtpu.Path, packets [][]byte) (int, error) {
	for _, packet := range packets {
		w.toGNB = append(w.toGNB, tunnelled{path, slices.Clone(packet)})
	}
	return len(packets), nil
}

func (w *wires) SendEndMarker(to gtpu.Tunnel) error {
	w.toGNB = append(w.toGNB, tunnelled{Path: gtpu.Path{Tunnel: to}})
	return nil
}

func (w *wires) Write(packet []byte) { w.toDN = append(w.toDN, packet) }
func (w *wires) Flush()              {}

func (w *wires) request(datagram []byte, _ netip.AddrPort) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.toSMF = append(w.toSMF, datagram)
}

// rig is a UPF without sockets, and an SMF that is associated with it.
type rig struct {
	*control
	wires
	t        testing.TB
	sequence uint32
}

const (
	establishment = message.MsgTypeSessionEstablishmentRequest
	modification  = message.MsgTypeSessionModificationRequest
	deletion      = message.MsgTypeSessionDeletionRequest
	smfSEID       = 77
)

func newRig(t testing.TB) *rig {
	r := &rig{t: t}
	r.control = newControl(config, newForwarder(config, &r.wires, &r.wires, newReporter(r.request, quiet)), quiet)
	t.Cleanup(r.removeAll)
	r.expect(ie.CauseRequestAccepted, message.MsgTypeAssociationSetupRequest, 0, associationIEs()...)
	return r
}

func associationIEs() pfcp.IEs {
	return pfcp.IEs{pfcp.NodeID(smf), ie.NewRecoveryTimeStamp(time.Unix(1e9, 0))}
}

func (r *rig) encode(kind uint8, seid uint64, ies ...*ie.IE) []byte {
	r.sequence++
	datagram, err := pfcp.Message{Type: kind, SEID: seid, Sequence: r.sequence, IEs: ies}.Marshal()
	must(r.t, err)
	return datagram
}

func (r *rig) send(datagram []byte, from netip.Addr) []byte {
	return r.answer(datagram, netip.AddrPortFrom(from, pfcp.Port), r.started)
}

func (r *rig) check(cause uint8, datagram []byte) pfcp.Message {
	r.t.Helper()
	response, err := pfcp.Parse(datagram)
	must(r.t, err)
	if got := response.IEs.Find(ie.Cause).Payload[0]; got != cause {
		r.t.Fatalf("cause %d, want %d", got, cause)
	}
	return response
}

func (r *rig) expect(cause, kind uint8, seid uint64, ies ...*ie.IE) pfcp.Message {
	r.t.Helper()
	return r.check(cause, r.send(r.encode(kind, seid, ies...), smf))
}

func (r *rig) passesUplink(teid uint32, qfi uint8, packet []byte) bool {
	r.toDN = nil
	r.forwarder.Packet(gtpu.Packet{TEID: teid, QFI: qfi, Payload: packet})
	return len(r.toDN) == 1
}

func (r *rig) passesDownlink(packet []byte) bool {
	r.toGNB = nil
	r.forwarder.fromNetwork([][]byte{packet})
	return len(r.toGNB) == 1
}

func (r *rig) passes(uplink, downlink bool) {
	r.t.Helper()
	up, down := r.passesUplink(2, 9, udpPacket(r.t, ue, echo.Addr(), 40)), r.passesDownlink(udpPacket(r.t, echo.Addr(), ue, 40))
	if up != uplink || down != downlink {
		r.t.Errorf("the uplink passes: %t; the downlink: %t", up, down)
	}
}

func uplinkPDI(more ...*ie.IE) *ie.IE {
	return ie.NewPDI(append(pfcp.IEs{ie.NewSourceInterface(ie.SrcInterfaceAccess), ie.NewFTEID(pfcp.FTEIDV4, 2, config.N3.AsSlice(), nil, 0),
		ie.NewUEIPAddress(pfcp.UEAddressV4, ue.String(), "", 0, 0)}, more...)...)
}

func sessionIEs() pfcp.IEs {
	return pfcp.IEs{
		pfcp.NodeID(smf), ie.NewFSEID(smfSEID, smf.AsSlice(), nil),
		ie.NewCreatePDR(ie.NewPDRID(1), ie.NewPrecedence(255), uplinkPDI(ie.NewSDFFilter("permit out ip from any to assigned", "", "", "", 1)),
			ie.NewOuterHeaderRemoval(0, 0), ie.NewFARID(1), ie.NewQERID(1)),
		ie.NewCreatePDR(ie.NewPDRID(2), ie.NewPrecedence(255), ie.NewFARID(2), ie.NewQERID(1), ie.NewPDI(
			ie.NewSourceInterface(ie.SrcInterfaceCore), ie.NewUEIPAddress(pfcp.UEAddressV4|pfcp.UEAddressIsDest, ue.String(), "", 0, 0))),
		ie.NewCreateFAR(ie.NewFARID(1), ie.NewApplyAction(pfcp.ActionForward), ie.NewForwardingParameters(ie.NewDestinationInterface(ie.DstInterfaceCore))),
		ie.NewCreateFAR(ie.NewFARID(2), ie.NewApplyAction(pfcp.ActionForward), ie.NewForwardingParameters(
			ie.NewDestinationInterface(ie.DstInterfaceAccess), ie.NewOuterHeaderCreation(pfcp.CreateGTPUOverV4, 7, gnb.String(), "", 0, 0, 0))),
		ie.NewCreateQER(ie.NewQERID(1), ie.NewGateStatus(0, 0), ie.NewQFI(9)),
	}
}

// withSession returns a rig whose session 1 passes packets both ways.
func withSession(t testing.TB) *rig {
	r := newRig(t)
	r.expect(ie.CauseRequestAccepted, establishment, 0, sessionIEs()...)
	r.passes(true, true)
	return r
}

func act(far uint32, action uint8) *ie.IE {
	return ie.NewUpdateFAR(ie.NewFARID(far), ie.NewApplyAction(action))
}

func TestOnlyWhatARuleMatchesIsForwarded(t *testing.T) {
	r := withSession(t)
	good := udpPacket(t, ue, echo.Addr(), 40)
	for name, passed := range map[string]bool{
		"unknown TEID":   r.passesUplink(3, 9, good),
		"TEID 0":         r.passesUplink(0, 9, good),
		"wrong source":   r.passesUplink(2, 9, udpPacket(t, ue.Next(), echo.Addr(), 40)),
		"to the UPF":     r.passesUplink(2, 9, udpPacket(t, ue, config.N4, 40)),
		"cut short":      r.passesUplink(2, 9, good[:39]),
		"no header":      r.passesUplink(2, 9, good[:3]),
		"IPv6":           r.passesUplink(2, 9, append([]byte{0x65}, good[1:]...)),
		"for another UE": r.passesDownlink(udpPacket(t, echo.Addr(), ue.Next(), 40)),
	} {
		if passed {
			t.Errorf("%s: forwarded", name)
		}
	}
	if response := r.expect(ie.CauseRequestAccepted, deletion, 1); response.SEID != smfSEID {
		t.Errorf("SEID %d", response.SEID)
	}
	r.passes(false, false)
}

func TestModifications(t *testing.T) {
	blocker := func(precedence uint32, more ...*ie.IE) pfcp.IEs {
		return pfcp.IEs{ie.NewCreateFAR(ie.NewFARID(3), ie.NewApplyAction(pfcp.ActionDrop)),
			ie.NewCreatePDR(ie.NewPDRID(3), ie.NewPrecedence(precedence), uplinkPDI(more...), ie.NewOuterHeaderRemoval(0, 0), ie.NewFARID(3))}
	}
	gates := func(up, down uint8) pfcp.IEs {
		return pfcp.IEs{ie.NewUpdateQER(ie.NewQERID(1), ie.NewGateStatus(up, down))}
	}
	for name, c := range map[string]struct {
		ies              pfcp.IEs
		uplink, downlink bool
	}{
		"drop the uplink":         {pfcp.IEs{act(1, pfcp.ActionDrop)}, false, true},
		"drop the downlink":       {pfcp.IEs{act(2, pfcp.ActionDrop)}, true, false},
		"close the uplink gate":   {gates(ie.GateStatusClosed, ie.GateStatusOpen), false, true},
		"close the downlink gate": {gates(ie.GateStatusOpen, ie.GateStatusClosed), true, false},
		"remove a PDR":            {pfcp.IEs{ie.NewRemovePDR(ie.NewPDRID(2))}, true, false},
		"an earlier PDR wins":     {blocker(1), false, true},
		"a later PDR loses":       {blocker(256), true, true},
		"a PDR for this QFI":      {blocker(1, ie.NewQFI(9)), false, true},
		"a PDR for another QFI":   {blocker(1, ie.NewQFI(5)), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := withSession(t)
			r.expect(ie.CauseRequestAccepted, modification, 1, c.ies...)
			r.passes(c.uplink, c.downlink)
		})
	}
}

func TestBufferIsBoundedAndKeepsOrder(t *testing.T) {
	r := withSession(t)
	r.expect(ie.CauseRequestAccepted, modification, 1, act(2, pfcp.ActionBuffer))
	for i := range defaultBuffered + 5 {
		if r.passesDownlink(udpPacket(t, echo.Addr(), ue, 40+i)) {
			t.Fatal("forwarded while buffering")
		}
	}
	r.expect(ie.CauseRequestAccepted, modification, 1, act(2, pfcp.ActionForward))
	if len(r.toGNB) != defaultBuffered {
		t.Errorf("%d packets released", len(r.toGNB))
	}
	for i, p := range r.toGNB {
		if len(p.Payload) != 40+i || p.TEID != 7 || p.QFI != 9 {
			t.Errorf("packet %d is %+v", i, p)
		}
	}
}

func TestRefusedModificationChangesNothing(t *testing.T) {
	pdi := func(more ...*ie.IE) *ie.IE { return ie.NewUpdatePDR(ie.NewPDRID(1), uplinkPDI(more...)) }
	toward := func(far uint32, field *ie.IE) *ie.IE {
		return ie.NewUpdateFAR(ie.NewFARID(far), ie.NewUpdateForwardingParameters(field))
	}
	const failedRule = ie.CauseRuleCreationModificationFailure
	for name, c := range map[string]struct {
		ie    *ie.IE
		cause uint8
	}{
		"unknown FAR":           {act(9, pfcp.ActionDrop), failedRule},
		"two actions":           {act(1, pfcp.ActionDrop|pfcp.ActionForward), failedRule},
		"FAR exists":            {ie.NewCreateFAR(ie.NewFARID(1), ie.NewApplyAction(pfcp.ActionDrop)), failedRule},
		"FAR in use":            {ie.NewRemoveFAR(ie.NewFARID(1)), failedRule},
		"unknown QER":           {ie.NewUpdatePDR(ie.NewPDRID(1), ie.NewQERID(9)), failedRule},
		"unknown URR":           {ie.NewUpdatePDR(ie.NewPDRID(1), ie.NewURRID(9)), failedRule},
		"query of no URR":       {ie.NewQueryURR(ie.NewURRID(9)), failedRule},
		"unknown filter ID":     {pdi(ie.NewSDFFilter("", "", "", "", 5)), failedRule},
		"short MBR":             {ie.NewUpdateQER(ie.NewQERID(1), ie.New(ie.MBR, []byte{1})), ie.CauseMandatoryIEIncorrect},
		"bad SDF filter":        {pdi(ie.NewSDFFilter("deny out 17 from any 53 to assigned", "", "", "", 0)), failedRule},
		"overlong SDF filter":   {pdi(ie.New(ie.SDFFilter, []byte{1, 0, 255, 255, 'p'})), failedRule},
		"UE outside the pool":   {pdi(ie.NewUEIPAddress(pfcp.UEAddressV4, "10.61.0.1", "", 0, 0)), failedRule},
		"foreign F-TEID":        {pdi(ie.NewFTEID(pfcp.FTEIDV4, 2, gnb.AsSlice(), nil, 0)), failedRule},
		"access without tunnel": {toward(1, ie.NewDestinationInterface(ie.DstInterfaceAccess)), failedRule},
		"C-TAG":                 {toward(2, ie.New(ie.OuterHeaderCreation, []byte{0, 0x40, 1, 2, 3})), failedRule},
		"an IPv6 F-TEID":        {pdi(ie.New(ie.FTEID, []byte{0x06})), ie.CauseInvalidFTEIDAllocationOption},
		"no action":             {ie.NewCreateFAR(ie.NewFARID(3)), ie.CauseMandatoryIEMissing},
		"no rule ID":            {ie.NewUpdatePDR(ie.NewPrecedence(1)), ie.CauseMandatoryIEMissing},
		"short rule ID":         {ie.NewUpdateFAR(ie.New(ie.FARID, []byte{1})), ie.CauseMandatoryIEIncorrect},
	} {
		t.Run(name, func(t *testing.T) {
			r := withSession(t)
			r.expect(c.cause, modification, 1, ie.NewUpdateQER(ie.NewQERID(1), ie.NewGateStatus(1, 1)), c.ie)
			r.expect(ie.CauseRequestAccepted, modification, 1)
			r.passes(true, true)
		})
	}
}

func TestRefusedRequests(t *testing.T) {
	r := newRig(t)
	for _, kind := range []uint16{ie.NodeID, ie.FSEID, ie.CreatePDR, ie.CreateFAR} {
		ies := slices.DeleteFunc(sessionIEs(), func(e *ie.IE) bool { return e.Type == kind })
		response := r.expect(ie.CauseMandatoryIEMissing, establishment, 0, ies...)
		if offending, _ := response.IEs.Find(ie.OffendingIE).OffendingIE(); offending != kind {
			t.Errorf("offending IE %d, want %d", offending, kind)
		}
	}
	r.expect(ie.CauseMandatoryIEMissing, message.MsgTypeAssociationSetupRequest, 0, pfcp.NodeID(smf))
	request := r.encode(establishment, 0, sessionIEs()...)
	r.check(ie.CauseInvalidLength, r.send(request[:len(request)-1], smf))
	if response := r.check(ie.CauseNoEstablishedPFCPAssociation, r.send(request, gnb)); response.SEID != smfSEID {
		t.Errorf("SEID %d", response.SEID)
	}
	r.passes(false, false)

	r.check(ie.CauseRequestAccepted, r.send(request, smf))
	r.expect(ie.CauseRuleCreationModificationFailure, establishment, 0, sessionIEs()...)
	r.check(ie.CauseSessionContextNotFound, r.send(r.encode(deletion, 1), gnb))
	if response := r.expect(ie.CauseSessionContextNotFound, modification, 2); response.SEID != 0 {
		t.Errorf("SEID %d", response.SEID)
	}
	request[0] = 2<<5 | 1
	if response := r.send(request, smf); response[1] != message.MsgTypeVersionNotSupportedResponse {
		t.Errorf("version 2 gets % x", response)
	}
	for _, discarded := range [][]byte{nil, {0x20, 1, 0}, r.encode(message.MsgTypeHeartbeatResponse, 0), r.encode(99, 1)} {
		if response := r.send(discarded, smf); response != nil {
			t.Errorf("% x gets % x", discarded, response)
		}
	}
	r.passes(true, true)
}

func TestRetransmissionsAreNotAppliedTwice(t *testing.T) {
	r := newRig(t)
	associate := r.encode(message.MsgTypeAssociationSetupRequest, 0, associationIEs()...)
	establish, remove := r.encode(establishment, 0, sessionIEs()...), r.encode(deletion, 1)
	r.send(associate, smf)
	first := r.send(establish, smf)
	r.check(ie.CauseRequestAccepted, r.send(associate, smf))
	if again := r.send(establish, smf); !bytes.Equal(first, again) {
		t.Errorf("% x, then % x", first, again)
	}
	r.passes(true, true)
	r.check(ie.CauseRequestAccepted, r.send(remove, smf))
	r.check(ie.CauseRequestAccepted, r.send(remove, smf))
	for _, count := range r.served()[1:] {
		if count.OK != 1 || count.Failed != 0 {
			t.Errorf("counted %+v", count)
		}
	}
	r.check(ie.CauseSessionContextNotFound, r.answer(remove, netip.AddrPortFrom(smf, pfcp.Port), r.started.Add(2*answerLifetime)))
}

func TestRestartedSMFStartsAfresh(t *testing.T) {
	r := newRig(t)
	establish := r.encode(establishment, 0, sessionIEs()...)
	r.send(establish, smf)
	r.expect(ie.CauseRequestAccepted, message.MsgTypeAssociationSetupRequest, 0, associationIEs()...)
	r.passes(false, false)
	r.check(ie.CauseRequestAccepted, r.send(establish, smf))
	r.passes(true, true)
}

// survive holds that any datagram gets a well-formed response or none, and leaves no trace once the SMF has restarted.
func survive(t *testing.T, datagram []byte) {
	r := withSession(t)
	if len(datagram) > 1 && datagram[1] == establishment {
		r.expect(ie.CauseRequestAccepted, deletion, 1)
	}
	if response := r.send(datagram, smf); response != nil {
		_, err := pfcp.Parse(response)
		must(t, err)
	}
	r.passesUplink(2, 9, udpPacket(t, ue, echo.Addr(), 40))
	r.passesDownlink(udpPacket(t, echo.Addr(), ue, 40))
	r.sequence = 1 << 23
	r.expect(ie.CauseRequestAccepted, message.MsgTypeAssociationSetupRequest, 0, associationIEs()...)
	if len(r.sessions) != 0 || len(r.forwarder.sessions)+len(r.forwarder.peers)+r.forwarder.bufferedBytes != 0 {
		t.Errorf("% x leaves a session behind", datagram)
	}
}

func seeds(t testing.TB) [][]byte {
	r := withSession(t)
	return [][]byte{
		r.encode(establishment, 0, sessionIEs()...),
		r.encode(modification, 1, ie.NewUpdatePDR(ie.NewPDRID(1), uplinkPDI(ie.NewQFI(9))), act(2, pfcp.ActionBuffer), ie.NewRemovePDR(ie.NewPDRID(2))),
		r.encode(message.MsgTypeAssociationSetupRequest, 0, associationIEs()...),
		r.encode(modification, 1, append(measured(triggerPeriod|triggerThreshold|triggerQuota|triggerStart, ie.NewMeasurementPeriod(time.Hour),
			ie.NewVolumeThreshold(7, 1, 1, 1), ie.NewVolumeQuota(1, 50, 0, 0)), ie.NewQueryURR(ie.NewURRID(1)), ie.NewQueryURRReference(3))...),
		r.encode(modification, 1, append(idle(ie.NewSuggestedBufferingPacketsCount(2)), ie.NewUpdateQER(ie.NewQERID(1), ie.NewMBR(1, 1)),
			ie.NewUpdatePDR(ie.NewPDRID(1), uplinkPDI(ie.New(ie.FTEID, []byte{0x0d, 1}), described("permit out 17 from 192.0.2.0/24 1-9,53 to any"))))...),
		r.encode(modification, 1, switchTo(8, flagEndMarker), ie.NewPFCPSMReqFlags(flagQueryAll|flagDropBuffered)),
		r.encode(message.MsgTypeHeartbeatResponse, 0, ie.NewRecoveryTimeStamp(time.Unix(1e9, 0))),
	}
}

func TestCorruptRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds(t) {
		for range 400 {
			datagram := slices.Clone(seed)
			for range 1 + random.IntN(3) {
				datagram[random.IntN(len(datagram))] = byte(random.IntN(256) >> random.IntN(8))
			}
			survive(t, datagram)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range seeds(f) {
		f.Add(seed)
	}
	f.Fuzz(fuzztest.Bounded(survive))
}
