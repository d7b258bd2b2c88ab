package gnb

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/free5gc/ngap/aper"
	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/ngap"
	"pq5g/emulators/internal/nstest"
	"pq5g/emulators/internal/recorded"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/ue"
	"pq5g/internal/fuzztest"
)

// bench is a cell whose UEs are connected and busy, so that what they are sent stays in their inboxes.
type bench struct {
	*cell
	sctp.Conn
	sent []sctp.Message
}

func (b *bench) Send(m sctp.Message) error {
	b.sent = append(b.sent, m)
	return nil
}

func listenN3(t testing.TB) *n3.Endpoint {
	nstest.AddAddress(t, configFor(0).N3)
	endpoint := must(n3.Listen(configFor(0).N3))
	t.Cleanup(func() { endpoint.Close() })
	return endpoint
}

func newBench(endpoint *n3.Endpoint, ues int) *bench {
	g := must(newGNB(configFor(ues), recorded.Network()))
	b := &bench{cell: g.cells[0]}
	g.ctx, b.bearers, b.association = context.Background(), endpoint.NewGroup(), &association{Conn: b}
	b.rewind()
	return b
}

func (b *bench) rewind() {
	b.dropAll(errReset)
	b.lastID, b.sent = 0, nil
	for _, c := range b.gnb.calls {
		c.connection, c.busy, c.inbox = b.open(c), true, nil
	}
}

// play returns the reply, or nil.
func (b *bench) play(pdu []byte) message.Message {
	before := len(b.sent)
	b.react(b.association, sctp.Message{PPID: ngap.PPID, Data: pdu}, time.Now())
	if len(b.sent) == before {
		return nil
	}
	return must(ngap.Decode(b.sent[before].Data))
}

func (b *bench) tell(m message.Message) message.Message { return b.play(must(m.MarshalBinary())) }

// untilSession plays free5GC's side of a call up to the UE's deregistration.
func (b *bench) untilSession(t testing.TB) *connection {
	for _, m := range recorded.Calls()[0].N2(t) {
		if _, release := m.NGAP.(*message.UEContextReleaseCommand); !m.Uplink && !release {
			b.play(m.Raw)
		}
	}
	return b.byRANID[1]
}

// withoutOptional drops the optional elements that UERANSIM adds to its answers.
func withoutOptional(recording recorded.Message) []byte {
	switch m := recording.NGAP.(type) {
	case *message.PDUSessionResourceSetupResponse:
		m.UserLocationInformation = nil
	case *message.UEContextReleaseComplete:
		m.UserLocationInformation = nil
	}
	return must(recording.NGAP.MarshalBinary())
}

func TestAnswersFree5GCAsUERANSIMDoes(t *testing.T) {
	for _, recording := range recorded.Calls() {
		t.Run(recording.Name, func(t *testing.T) {
			b := newBench(listenN3(t), 1)
			c := b.gnb.calls[0]
			var answers []sctp.Message
			var pdus [][]byte
			var upf n3.Tunnel
			for _, m := range recording.N2(t) {
				if !m.Uplink {
					if b.play(m.Raw); m.NAS != nil {
						pdus = append(pdus, m.NAS)
					}
				} else if m.NGAP.MessageType() == message.MessageTypeSuccessfulOutcome {
					answers = append(answers, sctp.Message{Stream: 1, PPID: 60, Data: withoutOptional(m)})
				}
				if c.connection != nil && c.connection.resource(1) != nil {
					upf, _ = c.connection.resource(1).bearer.Uplink()
				}
			}
			if !b.up() || len(answers) != 3 || !reflect.DeepEqual(b.sent, answers) {
				t.Errorf("\n got %x\nwant %x", b.sent, answers)
			}
			if upf != (n3.Tunnel{Addr: netip.MustParseAddr("10.100.200.8"), TEID: 2}) {
				t.Errorf("the tunnel is %+v", upf)
			}
			for _, want := range pdus {
				if got, _, err := c.Receive(t.Context()); !bytes.Equal(got, want) {
					t.Fatalf("the UE got %x, %v; want %x", got, err, want)
				}
			}
			if _, _, err := c.Receive(t.Context()); !errors.Is(err, errReleased) {
				t.Errorf("the UE's connection ended with %v", err)
			}
		})
	}
}

func TestObeysAPartialAndAWholeReset(t *testing.T) {
	b := newBench(listenN3(t), 4)
	first := b.untilSession(t)
	list := &ie.UEAssociatedLogicalNGConnectionList{List: []ie.UEAssociatedLogicalNGConnectionItem{
		{AMFUENGAPID: first.amfID}, {RANUENGAPID: &ie.RANUENGAPID{Value: 99}}, {RANUENGAPID: &ie.RANUENGAPID{Value: 3}},
	}}
	cause := ngap.MiscCause(ie.CauseMiscPresentUnspecified)
	ack := b.tell(&message.NGReset{Cause: cause, ResetType: &ie.ResetType{Choice: list}}).(*message.NGResetAcknowledge)
	if !reflect.DeepEqual(ack.UEAssociatedLogicalNGConnectionList, list) || len(b.byRANID) != 2 || b.byRANID[2] == nil || b.byRANID[4] == nil {
		t.Errorf("acknowledged %+v, and kept %v", ack.UEAssociatedLogicalNGConnectionList, b.byRANID)
	}
	ack = b.tell(&message.NGReset{Cause: cause, ResetType: &ie.ResetType{Choice: new(ie.ResetAll)}}).(*message.NGResetAcknowledge)
	if ack.UEAssociatedLogicalNGConnectionList != nil || len(b.byRANID)+len(b.byAMFID) != 0 || b.sent[len(b.sent)-1].Stream != 0 {
		t.Errorf("acknowledged %+v, and kept %v", ack, b.byRANID)
	}
	if _, _, err := b.gnb.calls[1].Receive(t.Context()); ue.CauseOf(err) != "ngap-misc/unspecified" {
		t.Errorf("the UE was told %v", err)
	}
}

func TestIndicatesErrors(t *testing.T) {
	b := newBench(listenN3(t), 2)
	first := b.untilSession(t)
	transport := func(ranID int64) []byte {
		m := &message.DownlinkNASTransport{AMFUENGAPID: first.amfID, RANUENGAPID: &ie.RANUENGAPID{Value: ranID}, NASPDU: &ie.NASPDU{Value: []byte{1}}}
		return must(m.MarshalBinary())
	}
	protocol, radio := ngap.ProtocolCause, ngap.RadioCause
	for name, c := range map[string]struct {
		pdu  []byte
		want *ie.Cause
	}{
		"cut short":                    {transport(1)[:9], protocol(ie.CauseProtocolPresentTransferSyntaxError)},
		"without a mandatory element":  {[]byte{0, 4, 0x40, 3, 0, 0, 0}, protocol(ie.CauseProtocolPresentAbstractSyntaxErrorReject)},
		"an unknown procedure":         {[]byte{0, 250, 0, 3, 0, 0, 0}, protocol(ie.CauseProtocolPresentAbstractSyntaxErrorReject)},
		"one that is not implemented":  {must(new(message.RANConfigurationUpdate).MarshalBinary()), protocol(ie.CauseProtocolPresentAbstractSyntaxErrorReject)},
		"one that may be ignored":      {must(new(message.OverloadStart).MarshalBinary()), nil},
		"an unknown UE":                {transport(7), radio(ie.CauseRadioNetworkPresentUnknownLocalUENGAPID)},
		"another UE's identifier":      {transport(2), radio(ie.CauseRadioNetworkPresentInconsistentRemoteUENGAPID)},
		"a malformed Error Indication": {[]byte{0, 9, 0x40, 9}, nil},
	} {
		var got *ie.Cause
		if reply := b.play(c.pdu); reply != nil {
			got = reply.(*message.ErrorIndication).Cause
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, ngap.Cause(got), ngap.Cause(c.want))
		}
	}
	if b.gnb.doc.ErrorIndications != 6 {
		t.Errorf("counted %d", b.gnb.doc.ErrorIndications)
	}
}

func TestRefusesASessionWithABadTransfer(t *testing.T) {
	b := newBench(listenN3(t), 1)
	n := b.untilSession(t)
	response := b.tell(&message.PDUSessionResourceSetupRequest{
		AMFUENGAPID: n.amfID, RANUENGAPID: n.ranID,
		PDUSessionResourceSetupListSUReq: &ie.PDUSessionResourceSetupListSUReq{List: []ie.PDUSessionResourceSetupItemSUReq{{
			PDUSessionID: &ie.PDUSessionID{Value: 2}, SNSSAI: ngap.SNSSAI(b.gnb.profile.Network.Slice), PDUSessionResourceSetupRequestTransfer: &aper.OctetString{0xff},
		}}},
	}).(*message.PDUSessionResourceSetupResponse)
	if response.PDUSessionResourceSetupListSURes != nil || len(response.PDUSessionResourceFailedToSetupListSURes.List) != 1 || len(n.resources) != 1 {
		t.Errorf("got %+v", response)
	}
}

// free5GC deactivates the sessions that the source of a handover names, although they have moved.
func TestNamesItsSessionsInAReleaseUnlessTheUEHasMoved(t *testing.T) {
	endpoint := listenN3(t)
	for _, moved := range []bool{false, true} {
		b := newBench(endpoint, 1)
		n := b.untilSession(t)
		if moved {
			n.prepare(b.cell, nil).arrive()
		}
		complete := b.tell(&message.UEContextReleaseCommand{
			UENGAPIDs: &ie.UENGAPIDs{Choice: n.amfID}, Cause: ngap.NASCause(ie.CauseNasPresentNormalRelease),
		}).(*message.UEContextReleaseComplete)
		if (complete.PDUSessionResourceListCxtRelCpl == nil) != moved {
			t.Errorf("moved is %t, and the list %+v", moved, complete.PDUSessionResourceListCxtRelCpl)
		}
	}
}

// seeds are the recorded messages, and one of each kind that they lack. n has a session.
func seeds(t testing.TB, n *connection) (all [][]byte) {
	var setup *message.InitialContextSetupRequest
	var session ie.PDUSessionResourceSetupItemSUReq
	for _, m := range recorded.Calls()[0].N2(t) {
		switch m := m.NGAP.(type) {
		case *message.InitialContextSetupRequest:
			setup = m
		case *message.PDUSessionResourceSetupRequest:
			session = m.PDUSessionResourceSetupListSUReq.List[0]
		}
		all = append(all, m.Raw)
	}
	id, cause, amfID, ranID := session.PDUSessionID, ngap.NASCause(0), n.amfID, n.ranID
	required := n.require(n.cell, []byte("token"))
	hop := &ie.SecurityContext{NextHopChainingCount: new(ie.NextHopChainingCount), NextHopNH: setup.SecurityKey}
	for _, m := range []message.Message{
		n.resetting(),
		&message.Paging{
			UEPagingIdentity: &ie.UEPagingIdentity{Choice: &ie.FiveGSTMSI{AMFSetID: setup.GUAMI.AMFSetID, AMFPointer: setup.GUAMI.AMFPointer, FiveGTMSI: &ie.FiveGTMSI{Value: make([]byte, 4)}}},
			TAIListForPaging: &ie.TAIListForPaging{List: []ie.TAIListForPagingItem{{TAI: n.cell.tai()}}},
		},
		&message.UEContextModificationRequest{AMFUENGAPID: amfID, RANUENGAPID: ranID, NewAMFUENGAPID: &ie.AMFUENGAPID{Value: 9}},
		&message.PDUSessionResourceReleaseCommand{AMFUENGAPID: amfID, RANUENGAPID: ranID, PDUSessionResourceToReleaseListRelCmd: &ie.PDUSessionResourceToReleaseListRelCmd{
			List: []ie.PDUSessionResourceToReleaseItemRelCmd{{PDUSessionID: id, PDUSessionResourceReleaseCommandTransfer: octets(ngap.EncodeCauseTransfer(cause))}},
		}},
		&message.PDUSessionResourceModifyRequest{AMFUENGAPID: amfID, RANUENGAPID: ranID, PDUSessionResourceModifyListModReq: &ie.PDUSessionResourceModifyListModReq{
			List: []ie.PDUSessionResourceModifyItemModReq{{PDUSessionID: id, PDUSessionResourceModifyRequestTransfer: encoded(&ie.PDUSessionResourceModifyRequestTransfer{
				ProtocolIEs: &ie.ProtocolIEContainerPDUSessionResourceModifyRequestTransferIEs{List: []ie.PDUSessionResourceModifyRequestTransferIEs{{
					QosFlowAddOrModifyRequestList: &ie.QosFlowAddOrModifyRequestList{List: []ie.QosFlowAddOrModifyRequestItem{{QosFlowIdentifier: &ie.QosFlowIdentifier{Value: 5}}}},
				}}},
			})}},
		}},
		&message.PathSwitchRequestAcknowledge{
			AMFUENGAPID: amfID, RANUENGAPID: ranID, SecurityContext: hop, AllowedNSSAI: setup.AllowedNSSAI,
			PDUSessionResourceSwitchedList: &ie.PDUSessionResourceSwitchedList{List: []ie.PDUSessionResourceSwitchedItem{{PDUSessionID: id, PathSwitchRequestAcknowledgeTransfer: &aper.OctetString{0}}}},
		},
		&message.HandoverRequest{
			AMFUENGAPID: &ie.AMFUENGAPID{Value: 9}, HandoverType: required.HandoverType, Cause: cause, UESecurityCapabilities: setup.UESecurityCapabilities,
			UEAggregateMaximumBitRate: &ie.UEAggregateMaximumBitRate{UEAggregateMaximumBitRateDL: new(ie.BitRate), UEAggregateMaximumBitRateUL: new(ie.BitRate)},
			SecurityContext:           hop, AllowedNSSAI: setup.AllowedNSSAI, GUAMI: setup.GUAMI, SourceToTargetTransparentContainer: required.SourceToTargetTransparentContainer,
			PDUSessionResourceSetupListHOReq: &ie.PDUSessionResourceSetupListHOReq{List: []ie.PDUSessionResourceSetupItemHOReq{
				{PDUSessionID: id, SNSSAI: session.SNSSAI, HandoverRequestTransfer: session.PDUSessionResourceSetupRequestTransfer},
			}},
		},
	} {
		all = append(all, must(m.MarshalBinary()))
	}
	return all
}

// withSession returns a bench, its seeds, and what puts it back to one UE with a session that is about to be handed over.
func withSession(t testing.TB) (b *bench, all [][]byte, restart func()) {
	b = newBench(listenN3(t), 1)
	n := b.untilSession(t)
	b.gnb.arriving["token"] = n.call
	return b, seeds(t, n), func() {
		b.rewind()
		b.byRANID[1].name(n.amfID)
		b.byRANID[1].provide(1, n3.Tunnel{Addr: configFor(0).N3, TEID: 1}, []uint8{1})
	}
}

func TestSurvivesDamagedNGAP(t *testing.T) {
	b, all, restart := withSession(t)
	random, replies := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for _, pdu := range all {
		for range 500 {
			restart()
			if reply := b.play(recorded.Damage(random, pdu)); reply != nil {
				replies[ngap.Name(reply)] = true
			}
		}
	}
	for _, want := range []string{
		"ErrorIndication", "NGResetAcknowledge", "UEContextModificationResponse", "PDUSessionResourceModifyResponse",
		"PDUSessionResourceReleaseResponse", "HandoverRequestAcknowledge", "HandoverFailure",
	} {
		if !replies[want] {
			t.Errorf("no damaged message got %s", want)
		}
	}
}

func FuzzReader(f *testing.F) {
	b, all, restart := withSession(f)
	for _, pdu := range all {
		f.Add(pdu)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, pdu []byte) {
		restart()
		if b.play(pdu); len(b.sent) > 1 || len(b.byAMFID) > len(b.byRANID) {
			t.Errorf("sent %d replies, and has %d names for %d connections", len(b.sent), len(b.byAMFID), len(b.byRANID))
		}
	}))
}
