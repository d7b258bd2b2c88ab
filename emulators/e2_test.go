package emulators

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"pq5g/emulators/internal/e2test"
	"pq5g/emulators/internal/nstest"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

func newE2Lab(t testing.TB, ues int, app nodeconfig.XApp) *lab {
	l, listen := newLab(t, ues), netip.MustParseAddrPort("127.0.5.2:36421")
	l.nodes["ric"].RIC = &nodeconfig.RIC{Listen: listen, XApp: app}
	l.nodes["gnb"].E2 = &nodeconfig.E2{Local: netip.MustParseAddr("127.0.5.1"), RIC: listen, TimeoutSeconds: 60}
	return l
}

func measured(doc *document.E2, name string) (sum, peak float64) {
	for _, n := range doc.Nodes {
		for _, m := range n.Measurements {
			if m.Name == name {
				sum, peak = sum+m.Sum, peak+m.Max
			}
		}
	}
	return sum, peak
}

func TestE2ClosesEveryLoopBesideACall(t *testing.T) {
	l := newE2Lab(t, 4, nodeconfig.XApp{PeriodMS: 20, Control: true}).start()
	l.up("ric")
	l.nodes["gnb"].E2.Indications = 5
	l.nodes["gnb"].GNB.PacketSize = 1250 // 10 kbit
	save := nstest.Capture(t)
	agent := l.succeed().E2
	ric := l.stops["ric"]().E2

	n, nodes := agent.Indications, len(agent.Nodes)
	want := document.E2Counts{Setups: nodes, Subscriptions: nodes, Indications: n, Controls: n, Acknowledgements: n}
	for _, side := range []*document.E2{agent, ric} {
		if side.E2Counts != want || len(side.Loops) != n || n < 5*nodes {
			t.Errorf("%s: %+v with %d loops, want %+v", side.Side, side.E2Counts, len(side.Loops), want)
		}
		if slices.ContainsFunc(side.Loops, func(l document.E2Loop) bool { return l.MS <= 0 || l.AtMS <= 0 }) || side.Nodes[0].SubscriptionMS == nil {
			t.Errorf("%s lacks a time: %+v", side.Side, side)
		}
	}
	for _, node := range agent.Nodes {
		i := slices.IndexFunc(ric.Nodes, func(other document.E2Node) bool { return other.Node == node.Node })
		if i < 0 || !reflect.DeepEqual(node.Measurements, ric.Nodes[i].Measurements) {
			t.Errorf("%s sent %+v, and the xApp saw %+v", node.Node, node.Measurements, ric.Nodes)
		}
	}
	for _, name := range []string{"DRB.PdcpSduVolumeUL", "DRB.PdcpSduVolumeDL"} {
		if sum, _ := measured(ric, name); sum != 4*2*10 {
			t.Errorf("%s adds up to %v kbit, for 4 UEs with 2 packets of 10", name, sum)
		}
	}

	seen := map[string]int{}
	for _, line := range e2test.Dissect(t, save()) {
		seen[line]++
	}
	for _, message := range []string{"RICindication", "RICcontrolRequest", "RICcontrolAcknowledge"} {
		if seen[message] == 0 {
			t.Errorf("tshark sees no %s: %v", message, seen)
		}
	}
}

func TestE2SurvivesARestartOfTheRIC(t *testing.T) {
	l := newE2Lab(t, 1, nodeconfig.XApp{PeriodMS: 10, Measurements: []string{"RRC.ConnMax"}}).start()
	l.up("ric")
	l.nodes["gnb"].GNB.Procedures = []nodeconfig.Procedure{nodeconfig.Hold}
	log := newJournal()
	ctx, release := context.WithCancel(t.Context())
	var call document.Call
	var err error
	var calling sync.WaitGroup
	defer calling.Wait()
	defer release()
	calling.Go(func() { call, err = Call(ctx, l.nodes["gnb"], log.options()) })
	log.await(t, 1, "holding")
	first := l.stops["ric"]()
	l.up("ric")
	log.await(t, 2, "the RIC has subscribed")
	release()
	if calling.Wait(); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(first.Served, document.Served{Operation: "RIC Subscription Delete", Caller: "xApp", OK: 1}) {
		t.Errorf("the first RIC served %+v", first.Served)
	}
	n := call.E2.Indications
	if want := (document.E2Counts{Setups: 2, Subscriptions: 2, Indications: n, Unanswered: n}); call.E2.E2Counts != want {
		t.Errorf("got %+v, want %+v", call.E2.E2Counts, want)
	}
	if second := l.stops["ric"]().E2; second.Subscriptions != 1 || first.E2.Indications+second.Indications != n {
		t.Errorf("of %d indications the RICs got %d and %d", n, first.E2.Indications, second.Indications)
	}
}

// The hold ends long before the first indication is due.
func TestTheLastIndicationCoversTheTrafficAfterAnInterruptedHold(t *testing.T) {
	l := newE2Lab(t, 1, nodeconfig.XApp{PeriodMS: 1500}).start()
	l.up("ric")
	c := l.nodes["gnb"].GNB
	c.PacketSize, c.Procedures = 1250, []nodeconfig.Procedure{nodeconfig.Register, nodeconfig.Session, nodeconfig.Hold, nodeconfig.Traffic}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	log := newJournal()
	log.onLine = func(line string) {
		if strings.Contains(line, "holding") {
			interrupt()
		}
	}
	call, err := Call(ctx, l.nodes["gnb"], log.options())
	if sum, _ := measured(call.E2, "DRB.PdcpSduVolumeUL"); err != nil || sum != 20 {
		t.Errorf("got %v, and %v kbit for 2 packets of 10", err, sum)
	}
}

func TestEachGNBReportsItsOwnUEsAndSessions(t *testing.T) {
	l := newE2Lab(t, 3, nodeconfig.XApp{PeriodMS: 20})
	for _, node := range l.nodes {
		node.Network.Slices = []nodeconfig.Slice{{SST: 2}}
	}
	l.start().up("ric")
	c := l.nodes["gnb"].GNB
	c.Count, c.Procedures = 2, []nodeconfig.Procedure{nodeconfig.Register, nodeconfig.Session, nodeconfig.Hold}
	c.HoldSeconds = 1.5
	for i, node := range l.succeed().E2.Nodes {
		one := &document.E2{Nodes: []document.E2Node{node}}
		_, ues := measured(one, "RRC.ConnMax")
		if _, sessions := measured(one, "SM.MaxPDUSessionSetupReq"); ues != float64(2-i) || sessions != 2*ues {
			t.Errorf("%s reports %v UEs with %v sessions", node.Node, ues, sessions)
		}
	}
}

func TestNoUEStartsWithoutTheRIC(t *testing.T) {
	l := newE2Lab(t, 1, nodeconfig.XApp{})
	l.nodes["gnb"].E2.TimeoutSeconds = 1
	call, err := l.call(nil)
	const want = "gnb-001-01-1 has no E2 Setup with the RIC at 127.0.5.2:36421"
	if fault.Of(err) != fault.CouldNotRun || !strings.Contains(call.Error, want) || len(call.UEs) != 0 || call.E2.Nodes[0].SetupMS != nil {
		t.Errorf("got %+v, %v", call, err)
	}
}

func TestBadE2Configuration(t *testing.T) {
	for want, change := range map[string]func(*nodeconfig.E2, *nodeconfig.RIC){
		"e2.local needs":                   func(e *nodeconfig.E2, _ *nodeconfig.RIC) { e.Local = netip.Addr{} },
		"e2.ric needs":                     func(e *nodeconfig.E2, _ *nodeconfig.RIC) { e.RIC = netip.AddrPort{} },
		"address family":                   func(e *nodeconfig.E2, _ *nodeconfig.RIC) { e.Local = netip.IPv6Loopback() },
		"e2.indications":                   func(e *nodeconfig.E2, _ *nodeconfig.RIC) { e.Indications = -1 },
		"e2.timeout_seconds":               func(e *nodeconfig.E2, _ *nodeconfig.RIC) { e.TimeoutSeconds = -1 },
		"ric.listen":                       func(_ *nodeconfig.E2, r *nodeconfig.RIC) { r.Listen = netip.AddrPort{} },
		"ric.xapp.period_ms":               func(_ *nodeconfig.E2, r *nodeconfig.RIC) { r.XApp.PeriodMS = -1 },
		"ric.xapp.measurements[0] is":      func(_ *nodeconfig.E2, r *nodeconfig.RIC) { r.XApp.Measurements = []string{"a\nb"} },
		"ric.xapp.measurements[1] repeats": func(_ *nodeconfig.E2, r *nodeconfig.RIC) { r.XApp.Measurements = []string{"a", "a"} },
	} {
		l := newE2Lab(t, 1, nodeconfig.XApp{})
		change(l.nodes["gnb"].E2, l.nodes["ric"].RIC)
		var err error
		if strings.HasPrefix(want, "ric.") {
			_, err = Serve(t.Context(), "ric", l.nodes["ric"], newJournal().options())
		} else {
			_, err = l.call(nil)
		}
		if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input with %q", err, want)
		}
	}
}
