package amf

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	nasie "github.com/free5gc/nas/ie"
	nasmsg "github.com/free5gc/nas/message"
	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/nas"
	"pq5g/emulators/internal/ngap"
	"pq5g/emulators/internal/recorded"
	"pq5g/emulators/internal/sbi"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/suci"
	"pq5g/internal/fuzztest"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/testenv"
)

// These tests give an AMF without peers single messages, many more than an association could carry in the time. The
// tests of package emulators run whole procedures.

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const supi = "imsi-208930000000001"

var (
	network = must(ident.ParseNetwork(recorded.Network()))
	plmn    = ngap.PLMNIdentity(network.PLMN)
	tai     = &ie.TAI{PLMNIdentity: plmn, TAC: ngap.TAC(network.TAI)}
	here    = &ie.UserLocationInformation{Choice: &ie.UserLocationInformationNR{TAI: tai, NRCGI: &ie.NRCGI{
		PLMNIdentity: plmn, NRCellIdentity: &ie.NRCellIdentity{Value: ngap.Bits(36, 0, 0, 0, 0, 0)},
	}}}
	gnbID = &ie.GlobalRANNodeID{Choice: &ie.GlobalGNBID{PLMNIdentity: plmn, GNBID: &ie.GNBID{Choice: &ie.GNBIDForGNBID{Value: ngap.Bits(22, 0, 0, 4)}}}}
	areas = &ie.SupportedTAList{List: []ie.SupportedTAItem{{TAC: tai.TAC, BroadcastPLMNList: &ie.BroadcastPLMNList{
		List: []ie.BroadcastPLMNItem{{PLMNIdentity: plmn, TAISliceSupportList: ngap.SliceSupport(network.Slice)}},
	}}}}
	ngSetup      = &message.NGSetupRequest{GlobalRANNodeID: gnbID, SupportedTAList: areas, DefaultPagingDRX: &ie.PagingDRX{}}
	amfUE, ranUE = &ie.AMFUENGAPID{Value: 1}, &ie.RANUENGAPID{Value: 1}
	guti         = &nasie.MobileId5GS{TypeOfId: nasie.IdType_5GS_GUTI, PlmnId: nasie.PlmnId{MCC: "208", MNC: "93"}, TMSI5G: [4]byte{3: 1}}
)

// rig is an AMF with a gNB, and a UE that is connected and has session 1. Every call to another function fails at once.
type rig struct {
	sctp.Conn
	g        *association
	u        *ue
	security *nas.Security // the UE's
	log      bytes.Buffer

	mu   sync.Mutex
	sent [][]byte
}

func (r *rig) Send(m sctp.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, m.Data)
	return nil
}

func newRig() *rig {
	r := new(rig)
	f := &sbi.Function{Network: network, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	s := must(parseSettings(nodeconfig.AMF{N2: netip.MustParseAddrPort("127.0.0.1:1"), Ciphering: "NEA2", Integrity: "NIA2"}, network))
	s.timers.t3560, s.timers.t3570 = time.Nanosecond, time.Nanosecond
	a := newAMF(context.Background(), f, s)
	r.g = a.newAssociation(r)
	r.g.take(ngSetup, ngap.CommonStream, nil)

	u, kamf := a.newUE(), make([]byte, 32)
	u.supi, u.state, u.tmsi, u.area, u.nssai.Default = supi, registered, 1, network.TAI, network.Slices()
	u.allowed, u.sessions[1] = u.nssai.Default, &session{smf: a.pcf, slice: network.Slice, active: true}
	u.keys = keys{
		kamf: kamf, nh: kamf, capability: nas.Capability(), algorithms: s.preferred,
		security: nas.NewSecurity(kamf, s.preferred, nas.Downlink), expect: nas.Ciphered,
	}
	u.attach(must(r.g.connect(u, a.newLinkID(), ranUE.Value, ngap.UEStream)))
	u.link.area, u.link.hasContext = network.TAI, true
	a.bySUPI[supi], a.byTMSI[u.tmsi] = u, u
	r.u, r.security, r.sent = u, nas.NewSecurity(kamf, s.preferred, nas.Uplink), nil
	return r
}

// take returns the names of the answers to a message. It fails if the AMF panics, or cannot encode an answer.
func (r *rig) take(t *testing.T, pdu []byte) (answers []string) {
	t.Helper()
	m, err := ngap.Decode(pdu)
	r.g.take(m, ngap.UEStream, err)
	r.g.tasks.Wait()
	r.g.mu.Lock()
	r.g.stopped = true
	r.g.mu.Unlock()
	r.u.free() // stops its timers
	r.u.forget()
	if log := r.log.String(); strings.Contains(log, "internal fault") || strings.Contains(log, "not sent") {
		t.Fatalf("%x:\n%s", pdu, log)
	}
	for _, answer := range r.sent {
		m, err := ngap.Decode(answer)
		if err != nil {
			t.Fatalf("%x is answered with %x: %v", pdu, answer, err)
		}
		answers = append(answers, ngap.Name(m))
	}
	return answers
}

func initial(pdu []byte) []byte {
	return must((&message.InitialUEMessage{
		RANUENGAPID: &ie.RANUENGAPID{Value: 2}, NASPDU: &ie.NASPDU{Value: pdu}, UserLocationInformation: here, RRCEstablishmentCause: &ie.RRCEstablishmentCause{},
	}).MarshalBinary())
}

func uplink(pdu []byte) []byte {
	return must((&message.UplinkNASTransport{AMFUENGAPID: amfUE, RANUENGAPID: ranUE, NASPDU: &ie.NASPDU{Value: pdu}, UserLocationInformation: here}).MarshalBinary())
}

func nasSeeds() (seeds [][]byte) {
	key, one := &nasie.NASKeySetId{}, nasie.Psi{PSI: [16]bool{1: true}}
	request := func(kind uint8, id *nasie.MobileId5GS) *nasmsg.RegReq {
		return &nasmsg.RegReq{
			RegType5GS: &nasie.RegType5GS{Value: kind}, Ngksi: key, MobileId5GS: id, UESecCapability: nas.Capability(),
			ReqNSSAI: nas.NSSAI(network.Slice, ident.Slice{SST: 9}), PDUSessStatus: &nasie.PDUSessStatus{Psi: one}, UplinkDataStatus: &nasie.UplinkDataStatus{Psi: one},
		}
	}
	transport := &nasmsg.ULNASTransport{
		PDUSessID: &nasie.PDUSessId2{Value: 2}, ReqType: &nasie.ReqType{Value: nasie.ReqType_InitialReq}, SNSSAI: nas.SNSSAI(network.Slice), DNN: &nasie.DNN{Value: network.DNN},
	}
	transport.PayloadCntrType, transport.PayloadCntr = nas.SessionPayload([]byte{0x2e, 2, 1, 0xc1, 0xff, 0xff})
	for _, m := range []nasmsg.Message{
		request(nasie.RegType_InitialReg, must(nas.Identity(must(suci.Concealer{}.Conceal(supi, 2))))),
		request(nasie.RegType_MobilityRegUpdating, guti),
		&nasmsg.SvcReq{Ngksi: key, SvcType: &nasie.SvcType{}, TMSI5GS: guti, PDUSessStatus: &nasie.PDUSessStatus{Psi: one}},
		&nasmsg.DeregReqUEOrig{DeregType: &nasie.DeregType{AccessType: nasie.AccessType_3gpp}, Ngksi: key, MobileId5GS: guti},
		&nasmsg.Status5GMM{Cause5GMM: &nasie.Cause5GMM{Value: nasie.Cause5GMM_ProtError}},
		transport,
	} {
		seeds = append(seeds, must(nas.Encode(m)))
	}
	return seeds
}

// takeNASEachWay sends a message without the UE's keys, and with them as a first message and as a later one.
func takeNASEachWay(t *testing.T, plain []byte) {
	if len(plain) == 0 || len(plain) > 8192 {
		return
	}
	r := newRig()
	first := r.u.link
	if answers := r.take(t, initial(plain)); len(answers) == 0 || answers[len(answers)-1] != "UEContextReleaseCommand" || r.u.link != first {
		t.Fatalf("a stranger's %x is answered with %v, or moves the UE:\n%s", plain, answers, &r.log)
	}
	r = newRig()
	if answers := r.take(t, initial(must(r.security.Seal(plain, nas.Signed)))); len(answers) == 0 {
		t.Fatalf("the first message %x is not answered:\n%s", plain, &r.log)
	}
	r = newRig()
	mute := slices.Contains([]nasmsg.MsgType{nasmsg.MsgTypeStatus5GMM, nasmsg.MsgTypeRegComplete}, typeOf(plain))
	if answers := r.take(t, uplink(must(r.security.Seal(plain, nas.Ciphered)))); len(answers) == 0 && !mute && typeOf(plain) != nasmsg.MsgTypeDeregReqUEOrig {
		t.Fatalf("%x is not answered:\n%s", plain, &r.log)
	}
}

func ngapSeeds() [][]byte {
	cause, one := ngap.RadioCause(ie.CauseRadioNetworkPresentUserInactivity), sessionID(1)
	transfer, seeds := causeTransfer(cause), [][]byte{initial(nasSeeds()[0]), uplink(nasSeeds()[2])}
	for _, m := range []message.Message{
		ngSetup,
		&message.RANConfigurationUpdate{GlobalRANNodeID: gnbID, SupportedTAList: areas},
		&message.NGReset{Cause: cause, ResetType: &ie.ResetType{Choice: &ie.UEAssociatedLogicalNGConnectionList{
			List: []ie.UEAssociatedLogicalNGConnectionItem{{AMFUENGAPID: amfUE}, {RANUENGAPID: ranUE}},
		}}},
		&message.ErrorIndication{AMFUENGAPID: amfUE, RANUENGAPID: ranUE, Cause: cause},
		&message.UEContextReleaseRequest{AMFUENGAPID: amfUE, RANUENGAPID: ranUE, Cause: cause},
		&message.InitialContextSetupFailure{AMFUENGAPID: amfUE, RANUENGAPID: ranUE, Cause: cause,
			PDUSessionResourceFailedToSetupListCxtFail: &ie.PDUSessionResourceFailedToSetupListCxtFail{
				List: []ie.PDUSessionResourceFailedToSetupItemCxtFail{{PDUSessionID: one, PDUSessionResourceSetupUnsuccessfulTransfer: transfer}},
			}},
		&message.PDUSessionResourceSetupResponse{AMFUENGAPID: amfUE, RANUENGAPID: ranUE, PDUSessionResourceSetupListSURes: &ie.PDUSessionResourceSetupListSURes{
			List: []ie.PDUSessionResourceSetupItemSURes{{PDUSessionID: one, PDUSessionResourceSetupResponseTransfer: transfer}},
		}},
		&message.HandoverRequired{
			AMFUENGAPID: amfUE, RANUENGAPID: ranUE, HandoverType: &ie.HandoverType{}, Cause: cause,
			TargetID:                           &ie.TargetID{Choice: &ie.TargetRANNodeID{GlobalRANNodeID: gnbID, SelectedTAI: tai}},
			PDUSessionResourceListHORqd:        &ie.PDUSessionResourceListHORqd{List: []ie.PDUSessionResourceItemHORqd{{PDUSessionID: one, HandoverRequiredTransfer: transfer}}},
			SourceToTargetTransparentContainer: &ie.SourceToTargetTransparentContainer{Value: []byte{1}},
		},
		&message.PathSwitchRequest{
			RANUENGAPID: ranUE, SourceAMFUENGAPID: amfUE, UserLocationInformation: here, UESecurityCapabilities: newRig().u.securityCapabilities(),
			PDUSessionResourceToBeSwitchedDLList: &ie.PDUSessionResourceToBeSwitchedDLList{
				List: []ie.PDUSessionResourceToBeSwitchedDLItem{{PDUSessionID: one, PathSwitchRequestTransfer: transfer}},
			},
		},
	} {
		seeds = append(seeds, must(m.MarshalBinary()))
	}
	return seeds
}

func takeNGAP(t *testing.T, pdu []byte) { newRig().take(t, pdu) }

func damage(t *testing.T, seeds [][]byte, take func(*testing.T, []byte)) {
	random, rounds := rand.New(rand.NewPCG(1, 2)), 200
	if testenv.IsFull() {
		rounds = 5000
	}
	for _, seed := range seeds {
		for range rounds {
			take(t, recorded.Damage(random, seed))
		}
	}
}

func fuzz(f *testing.F, seeds [][]byte, take func(*testing.T, []byte)) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(fuzztest.Bounded(take))
}

func TestDamagedNAS(t *testing.T)  { damage(t, nasSeeds(), takeNASEachWay) }
func TestDamagedNGAP(t *testing.T) { damage(t, ngapSeeds(), takeNGAP) }
func FuzzNAS(f *testing.F)         { fuzz(f, nasSeeds(), takeNASEachWay) }
func FuzzNGAP(f *testing.F)        { fuzz(f, ngapSeeds(), takeNGAP) }

// A context can lose its keys while it still has its link, as when the link ends at the last step of authentication.
func TestAContextWithoutKeysTakesNoNAS(t *testing.T) {
	r := newRig()
	r.u.keys = keys{}
	if answers := r.take(t, uplink(nasSeeds()[3])); len(answers) != 0 {
		t.Errorf("a plain deregistration is answered with %v", answers)
	}
}

// A UE refuses a Security mode command that does not repeat its capability octet for octet (TS 24.501 5.4.2.3).
func TestCapabilitiesAreReplayedAsTheyCame(t *testing.T) {
	bare := must(nas.Encode(&nasmsg.RegReq{RegType5GS: &nasie.RegType5GS{Value: nasie.RegType_InitialReg}, Ngksi: &nasie.NASKeySetId{}, MobileId5GS: guti}))
	for _, capability := range [][]byte{{2, 0xff, 0xff}, {4, 0xf1, 0x72, 0xff, 0x7f}, {8, 0xf0, 0x70, 0xf0, 0x70, 0, 0, 0, 0}} {
		r := newRig()
		request := must(decode(slices.Concat(bare, []byte{0x2e}, capability))).(*nasmsg.RegReq)
		r.u.capability = request.UESecCapability
		_, _ = r.u.secure(request, false) // nobody answers
		if len(r.sent) == 0 || !bytes.Contains(r.sent[0], capability) {
			t.Errorf("%x is replayed in %x %s", capability, r.sent, &r.log)
		}
	}
}
