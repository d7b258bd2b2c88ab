package emulators

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pq5g/emulators/internal/gnb"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/nstest"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// procedureLab has two gNBs and two slices. Its gNB goes through the named procedures.
func procedureLab(t testing.TB, ues int, names string) *lab {
	l := newLab(t, ues)
	for _, node := range l.nodes {
		node.Network.Slices = []nodeconfig.Slice{{SST: 2, DNN: "ims"}}
	}
	c := l.nodes["gnb"].GNB
	c.Count, c.Packets = 2, 1
	for name := range strings.FieldsSeq(names) {
		c.Procedures = append(c.Procedures, nodeconfig.Procedure(name))
	}
	return l
}

// running is a gNB in the background.
type running struct {
	*gnb.GNB
	*journal
	interrupt func()
	result    func() document.Call // which must be a success
}

func (l *lab) background() running {
	ctx, cancel := context.WithCancel(l.t.Context())
	log, done := newJournal(), make(chan struct{})
	g := must(gnb.New(*l.nodes["gnb"].GNB, must(ident.ParseNetwork(l.nodes["gnb"].Network)), slog.New(slog.NewTextHandler(log, nil))))
	var doc document.Call
	var err error
	go func() {
		defer close(done)
		doc, err = g.Run(ctx, "auto")
	}()
	l.t.Cleanup(func() { <-done })
	return running{g, log, cancel, func() document.Call {
		l.t.Helper()
		if <-done; err != nil {
			text, _ := log.read()
			l.t.Fatalf("%v\n%s", err, text)
		}
		return doc
	}}
}

const initialLegs = "authentication security-mode context-setup registration pdu-session pdu-session "

func wantLegs(t *testing.T, doc document.Call, want string) {
	t.Helper()
	for _, u := range doc.UEs {
		if got := strings.Join(legNames(u), " "); got != want || slices.ContainsFunc(u.Legs, func(l document.Leg) bool { return l.MS < 0 }) {
			t.Errorf("%s:\n got %v\nwant %s", u.SUPI, u.Legs, want)
		}
	}
}

func TestEveryProcedure(t *testing.T) {
	const ues = 4
	l := procedureLab(t, ues, `register session traffic xn-handover traffic n2-handover traffic idle service-request traffic idle paging
		xn-handover guti-register traffic reset service-request n2-handover traffic release-session idle service-request session
		switch-off guti-register session idle deregister`)
	l.nodes["amf"].AMF.Ciphering = "NEA0"
	l.nodes["udm"].UDM.Keys = []nodeconfig.HomeKey{{ID: 2, Scheme: "profile-b", PrivateKey: "f1ab1074477ebcc7f554ea1c5fc368b1616730155e0041ac447d6301975fecda"}}
	l.nodes["gnb"].GNB.SUCI = nodeconfig.SUCI{Scheme: "profile-b", KeyID: 2, PublicKey: "0272da71976234ce833a6907425867b82e074d44ef907dfb4b3e21c1c2256ebcd1"}
	l.nodes["gnb"].GNB.Subscribers[0].SQN = "fedcba987640"
	l.start()
	save := nstest.Capture(t)
	doc := l.background().result()
	pcap := save()

	const trips = " round-trip round-trip "
	wantLegs(t, doc, initialLegs+trips[1:]+"xn-handover"+trips+"n2-handover"+trips+"idle service-request"+trips+
		"idle paging xn-handover guti-registration"+trips+"ng-reset service-request n2-handover"+trips+
		"session-release session-release idle service-request pdu-session pdu-session switch-off guti-registration pdu-session pdu-session idle deregistration")
	got := []int{doc.GNBs, doc.EndMarkers, doc.Pagings, doc.UEs[0].Resynchronisations, doc.UEs[1].Resynchronisations, int(doc.UEs[1].GNB), doc.Phases[1].Sessions}
	if want := []int{2, ues * 2 * 4, ues, 1, 0, 2, 2 * ues}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if faults := []int{doc.StaleKeys, doc.EarlyPackets, doc.PagedPacketsLost, doc.PagingRetries, doc.WrongPPID, doc.WrongStream, doc.ErrorIndications, doc.Reconnections}; slices.Max(faults) != 0 {
		t.Errorf("the core's faults are %v", faults)
	}
	if s := doc.UEs[0].Sessions; len(s) != 2 || s[0].SD != "010203" || s[1].DNN != "ims" || s[0].Address == s[1].Address {
		t.Errorf("the sessions are %+v", s)
	}

	wantStrictSCTP(t, pcap)
	kinds := dissect(t, pcap, "ngap", []string{"ngap.procedureCode", "nas-5gs.mm.message_type", "nas-5gs.sm.message_type", "nr-rrc.sourcePhysCellId", "nas-5gs.mm.suci.scheme_id", "_ws.expert.message"})
	for field, values := range kinds {
		kinds[field] = strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(values))), " ")
	}
	if diff := cmp.Diff(map[string]string{
		// Handover notification, preparation and allocation; context setup; initial message; reset; setup; paging; path switch;
		// session release and setup; downlink NAS; context release and its request; uplink NAS.
		"ngap.procedureCode":        "11 12 13 14 15 20 21 24 25 28 29 4 41 42 46",
		"nas-5gs.mm.message_type":   "0x41 0x42 0x43 0x45 0x46 0x4c 0x4e 0x54 0x55 0x56 0x57 0x59 0x5d 0x5e 0x67 0x68",
		"nas-5gs.sm.message_type":   "0xc1 0xc2 0xd1 0xd3 0xd4",
		"nr-rrc.sourcePhysCellId":   "0 1",
		"nas-5gs.mm.suci.scheme_id": "2",
		"_ws.expert.message":        "",
	}, kinds); diff != "" {
		t.Errorf("N2 (-want +got):\n%s", diff)
	}
}

func TestUEsComeBackAfterTheAMFRestarts(t *testing.T) {
	l := procedureLab(t, 4, "register session await-restart traffic idle hold paging traffic deregister").start()
	g := l.background()
	for i, line := range []string{"awaiting restart", "holding"} {
		g.await(t, 1, line)
		l.stops["amf"]()
		l.up("amf")
		g.await(t, 2*(i+1), "msg=recovered")
	}
	g.interrupt()
	doc := g.result()
	wantLegs(t, doc, initialLegs+"recovery round-trip round-trip idle recovery paging round-trip round-trip deregistration")
	if held := doc.Phases[5]; doc.Reconnections != 4 || held.Procedure != "hold" || held.Registered != 4 || held.Sessions != 8 {
		t.Errorf("%d reconnections, and %+v", doc.Reconnections, held)
	}
}

func TestAControllerHandsHeldUEsOver(t *testing.T) {
	l := procedureLab(t, 4, "register session traffic hold traffic deregister")
	l.nodes["gnb"].GNB.ID, l.nodes["gnb"].GNB.Rate = 7, 200
	g := l.start().background()
	<-g.Ready()
	g.await(t, 1, "holding")
	if moved, err := g.HandOver(t.Context(), 7, 8, g.Connected(7)[0].SUPI, "imsi-0"); moved != 1 || err == nil {
		t.Errorf("moved %d of one known and one unknown UE, with %v", moved, err)
	}
	if moved, err := g.HandOver(t.Context(), 8, 7); moved != 3 || err != nil {
		t.Errorf("moved %d, with %v", moved, err)
	}
	traffic := gnb.Counters{ID: 8, UplinkPackets: 4, DownlinkPackets: 4, UplinkBytes: 4 * 1400, DownlinkBytes: 4 * 1400}
	want := []gnb.Counters{traffic, traffic}
	want[0].ID, want[0].UEs, want[0].Sessions = 7, 4, 8
	if diff := cmp.Diff(want, []gnb.Counters{g.Counters(7), g.Counters(8)}); diff != "" {
		t.Errorf("counters (-want +got):\n%s", diff)
	}
	g.interrupt()
	for _, u := range g.result().UEs {
		if registration := u.Legs[3]; registration.ServiceMS <= 0 || registration.MS <= registration.ServiceMS || u.Legs[1].ServiceMS != 0 || u.PacketsReturned != 4 {
			t.Errorf("got %+v", u)
		}
	}
	if _, err := g.HandOver(t.Context(), 7, 8); err == nil {
		t.Error("handed over after the run")
	}
}

func (l *lab) withdrawAll(again bool) {
	l.t.Helper()
	if _, err := Withdraw(l.t.Context(), l.nodes["amf"], Withdrawal{All: true, Reregister: again}, newJournal().options()); err != nil {
		l.t.Fatal(err)
	}
}

// The UEs are idle, so the network has to page them first.
func TestTheNetworkDeregistersUEs(t *testing.T) {
	l := procedureLab(t, 2, "register session idle hold service-request traffic await-deregistration guti-register deregister").start()
	g := l.background()
	g.await(t, 1, "holding")
	l.withdrawAll(true)
	g.await(t, 2*4, "session established")
	g.interrupt()
	g.await(t, 1, "awaiting deregistration")
	l.withdrawAll(false)
	doc := g.result()
	wantLegs(t, doc, initialLegs+"idle service-request round-trip round-trip network-deregistration guti-registration deregistration")
	if doc.Pagings != 2 || doc.Phases[3].Sessions != 4 {
		t.Errorf("%d pagings, and %+v", doc.Pagings, doc.Phases[3])
	}
}

func TestAHoldShowsWhatWasLost(t *testing.T) {
	l := procedureLab(t, 2, "register session hold deregister").start()
	g := l.background()
	g.await(t, 1, "holding")
	l.withdrawAll(false)
	g.await(t, 2, "deregistered by the network")
	g.interrupt()
	if phases := g.result().Phases; phases[1].Sessions != 4 || phases[2].Sessions != 0 || phases[2].Registered != 0 ||
		phases[3].OK+phases[3].Failed != 0 {
		t.Errorf("got %+v", phases)
	}
}

func TestSessionsThatAreGoneDoNotCountAsReleased(t *testing.T) {
	l := procedureLab(t, 1, "register session hold guti-register release-session").start()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	log, done := newJournal(), make(chan document.Call, 1)
	go func() {
		doc, _ := Call(ctx, l.nodes["gnb"], log.options())
		done <- doc
	}()
	log.await(t, 1, "holding")
	l.withdrawAll(false)
	log.await(t, 1, "deregistered by the network")
	interrupt()
	wantFailure(t, (<-done).UEs[0], "session-release", "has released 2 of the UE's 2 sessions")
}

func TestAProgramWakesAnIdleUE(t *testing.T) {
	l := procedureLab(t, 1, "register session idle hold deregister")
	l.nodes["gnb"].GNB.TUN = true
	g := l.start().background()
	g.await(t, 1, "holding")
	own := must(must(net.InterfaceByName("pq5gue1")).Addrs())[0].(*net.IPNet).IP
	conn := must(net.DialUDP("udp4", &net.UDPAddr{IP: own}, &net.UDPAddr{IP: net.IPv4(198, 51, 100, 1), Port: 9}))
	defer conn.Close()
	must(conn.Write([]byte("wake up")))
	g.await(t, 1, "service resumed")
	g.interrupt()
	if s := g.result().UEs[0].Sessions[1]; s.Device != "pq5gue1" || s.Address != own.String() || g.Counters(1).UplinkBytes != 28+7 {
		t.Errorf("got %+v and %+v", s, g.Counters(1))
	}
	if _, err := net.InterfaceByName("pq5gue1"); err == nil {
		t.Error("the device has outlived its session")
	}
}

func TestChurnKeepsNoLegs(t *testing.T) {
	l := procedureLab(t, 4, "register session churn traffic deregister")
	l.nodes["gnb"].GNB.HoldSeconds, l.nodes["gnb"].GNB.Rate = 0.5, 100
	l.start()
	doc := l.background().result()
	if doc.Returns == 0 || doc.Phases[2].Sessions != 8 {
		t.Errorf("%d returns, and then %+v", doc.Returns, doc.Phases[2])
	}
	for _, u := range doc.UEs {
		if len(u.Legs) != 9 || u.PacketsReturned <= 2 {
			t.Errorf("%d legs and %d packets: %+v", len(u.Legs), u.PacketsReturned, u)
		}
	}
}
