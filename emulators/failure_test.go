package emulators

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"pq5g/emulators/internal/nstest"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

type (
	network   = nodeconfig.Network
	gnbConfig = nodeconfig.GNB
)

func wantFailure(t *testing.T, u document.UE, leg, cause string) {
	t.Helper()
	if u.FailedLeg != leg || !strings.Contains(u.Error, cause) {
		t.Errorf("%s failed in %q with %q; want %q with %q", u.SUPI, u.FailedLeg, u.Error, leg, cause)
	}
}

func TestRejects(t *testing.T) {
	l := newLab(t, 2).start()
	for _, c := range []struct {
		name         string
		change       func(*network, *gnbConfig)
		class        fault.Class
		leg, cause   string
		role, reason string
		othersPass   bool
	}{
		{
			"unknown subscriber", func(_ *network, g *gnbConfig) { g.Subscribers[0].SUPI = "imsi-001019999999999" },
			fault.Failed, "authentication", "registration rejected with 5GMM cause #7", "udr", "unknown subscriber imsi-001019999999999", true,
		}, {
			"wrong key", func(_ *network, g *gnbConfig) { g.Subscribers[0].K = strings.Repeat("0", 32) },
			fault.Failed, "authentication", "authentication rejected, after the UE refused the challenge with 5GMM cause #20", "amf", "refused the challenge with 5GMM cause #20", true,
		}, {
			"foreign subscriber", func(_ *network, g *gnbConfig) { g.Subscribers[0].SUPI = "imsi-999700000000001" },
			fault.Failed, "authentication", "5GMM cause #11", "amf", "home is PLMN 999/70", true,
		}, {
			"wrong home network key", func(_ *network, g *gnbConfig) { g.SUCI.PublicKey = strings.Repeat("42", 32) },
			fault.Failed, "authentication", "5GMM cause #3", "udm", "its tag does not verify", false,
		}, {
			"wrong DNN", func(n *network, _ *gnbConfig) { n.DNN = "ims" },
			fault.Failed, "pdu-session", "5GMM cause #91", "amf", "the DNN ims is not subscribed", false,
		}, {
			"packet over the MTU", func(_ *network, g *gnbConfig) { g.PacketSize++ },
			fault.Failed, "round-trip", "1401 bytes exceeds the session's MTU of 1400", "amf", "deregistered", false,
		}, {
			"MNC 001 for 01", func(n *network, _ *gnbConfig) { n.MNC = "001" },
			fault.CouldNotRun, "ng-setup", "unknown-PLMN", "amf", "offers [PLMN 001/001", false,
		}, {
			"wrong TAC", func(n *network, _ *gnbConfig) { n.TAC = "000002" },
			fault.CouldNotRun, "ng-setup", "unknown-PLMN", "amf", "TAC 000002", false,
		}, {
			"no SD", func(n *network, _ *gnbConfig) { n.SD = "" },
			fault.CouldNotRun, "ng-setup", "slice-not-supported", "amf", "SST 1 without SD", false,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			doc, err := l.call(c.change)
			if fault.Of(err) != c.class || (doc.NGSetupMS == nil) != (c.class == fault.CouldNotRun) || (doc.Error != "") != (c.class == fault.CouldNotRun) {
				t.Fatalf("got %+v and %v", doc, err)
			}
			wantFailure(t, doc.UEs[0], c.leg, c.cause)
			if passed := doc.UEs[1].FailedLeg == ""; passed != c.othersPass {
				t.Errorf("the other UE: %+v", doc.UEs[1])
			}
			l.logs[c.role].await(t, 1, c.reason)
		})
	}
	l.succeed()
}

func TestAFunctionThatDisagrees(t *testing.T) {
	for _, c := range []struct {
		role               string
		change             func(*nodeconfig.Node)
		leg, cause, reason string
	}{
		{"nssf", func(n *nodeconfig.Node) { n.Network.SST = 2 }, "pdu-session", "5GMM cause #90", "SNSSAI_NOT_SUPPORTED"},
		{"ausf", func(n *nodeconfig.Node) { n.Network.MCC = "999" }, "authentication", "5GMM cause #73", "SERVING_NETWORK_NOT_AUTHORIZED"},
		{"udr", func(n *nodeconfig.Node) { n.Network.MCC = "999" }, "context-setup", "5GMM cause #7 ", "PLMN_NOT_FOUND"},
	} {
		t.Run(c.role, func(t *testing.T) {
			l := newLab(t, 1)
			c.change(l.nodes[c.role])
			doc, _ := l.start().call(nil)
			wantFailure(t, doc.UEs[0], c.leg, c.cause)
			l.logs[c.role].await(t, 1, c.reason)
		})
	}
}

func TestFullPoolRejectsAndRecovers(t *testing.T) {
	l := newLab(t, 3)
	l.nodes["smf"].SMF.Pool, l.nodes["gnb"].GNB.Concurrency = netip.MustParsePrefix("10.60.0.0/30"), 1
	l.start()
	for range 2 {
		doc, _ := l.call(nil)
		wantFailure(t, doc.UEs[1], "", "")
		wantFailure(t, doc.UEs[2], "pdu-session", "5GSM cause #26")
		if names := legNames(doc.UEs[2]); names[len(names)-1] != "deregistration" {
			t.Errorf("the UE without a session stayed registered: %v", names)
		}
	}
}

func TestAFunctionThatEndsAndReturns(t *testing.T) {
	l := newLab(t, 1).start()
	l.succeed()
	l.stops["pcf"]()
	doc, _ := l.call(nil)
	wantFailure(t, doc.UEs[0], "context-setup", "5GMM cause #111")
	l.logs["amf"].await(t, 1, "the PCF at "+l.nodes["pcf"].SBI.Listen.String())

	l.nodes["pcf"].SBI.Listen = netip.AddrPortFrom(l.nodes["pcf"].SBI.Listen.Addr(), 8001)
	l.up("pcf")
	l.succeed()

	// A UDR that restarts unnoticed has also gone back to its first sequence number, which a new USIM accepts.
	l.stops["udr"]()
	l.up("udr")
	l.succeed()
}

func TestFunctionsWaitForTheirPeers(t *testing.T) {
	l := newLab(t, 1)
	nstest.AddAddress(t, l.nodes["dn"].DN.Echo.Addr())
	for _, role := range functions()[1:] {
		l.launch(role)
	}
	l.up("nrf", "dn")
	l.logs["amf"].await(t, 1, "msg=ready")
	if text, _ := l.logs["smf"].read(); strings.Contains(text, "msg=ready") {
		t.Error("the SMF is ready without a UPF")
	}
	l.up("upf")
	for _, role := range functions() {
		l.logs[role].await(t, 1, "msg=ready")
	}
	l.succeed()
}

func TestStopsWithoutPeers(t *testing.T) {
	l := newLab(t, 1)
	for _, role := range functions()[1:] {
		l.launch(role)
		if doc := l.stops[role](); doc.Schema != document.FunctionSchema || doc.Role != role || doc.Served == nil {
			t.Errorf("got %+v", doc)
		}
	}
}

// callUntilTraffic runs the gNB, and acts once when its first UE has sent its packets.
func (l *lab) callUntilTraffic(ctx context.Context, act func()) (document.Call, error) {
	log, once := newJournal(), sync.OnceFunc(act)
	log.onLine = func(line string) {
		if strings.Contains(line, "packets returned") {
			once()
		}
	}
	l.nodes["gnb"].GNB.Concurrency = 1
	return Call(ctx, l.nodes["gnb"], log.options())
}

func TestInterruptKeepsResultsAndFreesTheCore(t *testing.T) {
	l := newLab(t, 3)
	l.nodes["amf"].AMF.Timers = &nodeconfig.AMFTimers{MobileReachable: 0.01, ImplicitDeregistration: 0.01}
	l.start()
	ctx, interrupt := context.WithCancel(t.Context())
	doc, err := l.callUntilTraffic(ctx, func() {
		interrupt()
		l.logs["amf"].await(t, 1, "association ended")
	})
	if fault.Of(err) != fault.Failed || doc.Error != "interrupted" || len(doc.UEs[0].Legs) != 6 || len(doc.UEs[2].Legs) != 5 {
		t.Fatalf("got %+v and %v", doc, err)
	}
	wantFailure(t, doc.UEs[0], "deregistration", "interrupted")
	wantFailure(t, doc.UEs[2], "round-trip", "interrupted")
	l.logs["smf"].await(t, 3, "session released")
	l.logs["amf"].await(t, 3, "the implicit deregistration timer expired")
	l.succeed()
}

func TestLostAssociationEndsTheRun(t *testing.T) {
	l := newLab(t, 3).start()
	doc, err := l.callUntilTraffic(t.Context(), func() {
		l.logs["amf"].await(t, 3, "session established")
		l.stops["amf"]()
	})
	if fault.Of(err) != fault.Failed || !strings.Contains(doc.Error, "the association was lost") {
		t.Fatalf("got %+v and %v", doc, err)
	}
	// The SMF still holds the sessions, which those of a new AMF replace.
	l.up("amf")
	l.succeed()
	l.logs["smf"].await(t, 3, "session replaced")
}

func TestBadConfiguration(t *testing.T) {
	type node = nodeconfig.Node
	for _, c := range []struct {
		role, want string
		change     func(*node)
	}{
		{"gnb", `network.mnc is "1"`, func(n *node) { n.Network.MNC = "1" }},
		{"gnb", "network.dnn", func(n *node) { n.Network.DNN = "a..b" }},
		{"gnb", `"gnb" is missing`, func(n *node) { n.GNB = nil }},
		{"gnb", "gnb.n3", func(n *node) { n.GNB.N3 = netip.Addr{} }},
		{"gnb", "gnb.amf", func(n *node) { n.GNB.AMF = netip.MustParseAddrPort("[::1]:38412") }},
		{"gnb", "gnb.concurrency is 0", func(n *node) { n.GNB.Concurrency = 0 }},
		{"gnb", "gnb.packets is -1", func(n *node) { n.GNB.Packets = -1 }},
		{"gnb", "gnb.packet_size is 27", func(n *node) { n.GNB.PacketSize = 27 }},
		{"gnb", "gnb.echo", func(n *node) { n.GNB.Echo = netip.AddrPort{} }},
		{"gnb", "gnb.subscribers is empty", func(n *node) { n.GNB.Subscribers = nil }},
		{"gnb", "gnb.subscribers[1]: imsi-001010000000001 is listed twice", func(n *node) { n.GNB.Subscribers[1] = n.GNB.Subscribers[0] }},
		{"gnb", "gnb.subscribers[0]: SUPI", func(n *node) { n.GNB.Subscribers[0].SUPI = "imsi-00101" }},
		{"gnb", "gnb.suci.scheme", func(n *node) { n.GNB.SUCI.Scheme = "profile-c" }},
		{"gnb", "gnb.suci.public_key", func(n *node) { n.GNB.SUCI.PublicKey = "" }},
		{"gnb", "gnb.suci.public_key", func(n *node) { n.GNB.SUCI.PublicKey = strings.Repeat("0", 64) }},
		{"nrf", `"sbi" is missing`, func(n *node) { n.SBI = nil }},
		{"nrf", "network.sst is 0", func(n *node) { n.Network.SST = 0 }},
		{"nrf", "sbi.instance_id", func(n *node) { n.SBI.InstanceID = "nrf" }},
		{"nrf", "sbi.fqdn", func(n *node) { n.SBI.FQDN = "nrf:8000" }},
		{"nrf", "sbi.listen", func(n *node) { n.SBI.Listen = netip.AddrPort{} }},
		{"nrf", "nrf.heartbeat_seconds is -1", func(n *node) { n.NRF = &nodeconfig.NRF{HeartbeatSeconds: -1} }},
		{"nrf", "nrf.token_seconds is 1", func(n *node) { n.NRF = &nodeconfig.NRF{TokenSeconds: 1} }},
		{"nrf", "sbi.oauth2: key is missing", func(n *node) { n.SBI.OAuth2 = &nodeconfig.OAuth2{Certificate: n.SBI.TLS.CA} }},
		{"pcf", "sbi.oauth2: certificate is missing", func(n *node) { n.SBI.OAuth2 = &nodeconfig.OAuth2{} }},
		{"pcf", "sbi.nrf", func(n *node) { n.SBI.NRF = "http://nrf.test:8000" }},
		{"pcf", "sbi.tls", func(n *node) { n.SBI.TLS.Key += ".absent" }},
		{"amf", `"amf" is missing`, func(n *node) { n.AMF = nil }},
		{"amf", `amf.integrity is "NIA0"`, func(n *node) { n.AMF.Integrity = "NIA0" }},
		{"amf", "amf.n2", func(n *node) { n.AMF.N2 = netip.MustParseAddrPort("0.0.0.0:38412") }},
		{"amf", "amf.tacs[1]: want 6 hex digits", func(n *node) { n.AMF.TACs = []string{"000002", "3"} }},
		{"amf", "amf.timer_seconds.t3560 is -1", func(n *node) { n.AMF.Timers = &nodeconfig.AMFTimers{T3560: -1} }},
		{"amf", "amf.timer_seconds.t3512 is 63", func(n *node) { n.AMF.Timers = &nodeconfig.AMFTimers{T3512: 63} }},
		{"udm", "udm.keys[0]: scheme", func(n *node) { n.UDM.Keys = []nodeconfig.HomeKey{{Scheme: "null"}} }},
		{"udr", "udr.subscribers[0]: sqn", func(n *node) { n.UDR.Subscribers[0].SQN = "1" }},
		{"smf", "smf.pool", func(n *node) { n.SMF.Pool = netip.MustParsePrefix("10.60.0.1/16") }},
		{"smf", "smf.ue_mtu is 0", func(n *node) { n.SMF.UEMTU = 0 }},
		{"udm", "udm.private_key", func(n *node) { n.UDM.PrivateKey = "00" }},
		{"udr", "udr.subscribers[0]: opc", func(n *node) { n.UDR.Subscribers[0].OPc = "" }},
		{"upf", `"upf" is missing`, func(n *node) { n.UPF = nil }},
	} {
		n := newLab(t, 2).nodes[c.role]
		c.change(n)
		stopped, stop := context.WithCancel(t.Context()) // so that a node which does start ends at once
		stop()
		var err error
		if c.role == RoleGNB {
			_, err = Call(stopped, n, newJournal().options())
		} else {
			_, err = Serve(stopped, c.role, n, newJournal().options())
		}
		if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want bad input with %s", c.role, err, c.want)
		}
	}
}
