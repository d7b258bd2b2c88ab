package emulators

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"pq5g/emulators/internal/nstest"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// Sessions must work when the UPF starts late. A UPF that restarts is late again.
func TestSessionsWithAUPFThatStartsLate(t *testing.T) {
	l := newLab(t, 2)
	nstest.AddAddress(t, l.nodes["dn"].DN.Echo.Addr())
	l.launch("smf")
	l.up("nrf", "amf", "ausf", "udm", "udr", "pcf", "nssf", "dn")
	l.logs["smf"].await(t, 1, "waiting for the UPF")
	if text, _ := l.logs["smf"].read(); strings.Contains(text, "msg=ready") {
		t.Error("the SMF is ready without a UPF")
	}
	l.up("upf")
	l.logs["smf"].await(t, 1, "msg=ready")
	l.succeed()

	l.stops["upf"]()
	l.up("upf")
	l.succeed()
	l.logs["smf"].await(t, 2, "PFCP association set up")
}

func TestAFailedCallIsLogged(t *testing.T) {
	l := newLab(t, 1)
	l.nodes["nssf"].Network.SST = 2
	if _, err := l.start().call(nil); err == nil {
		t.Error("the call succeeded")
	}
	l.logs["amf"].await(t, 1, `msg="call failed" function=NSSF operation="GET /nnssf-nsselection/v2/network-slice-information" status=403`)
}

func TestNoSMFServesTheDNN(t *testing.T) {
	l := newLab(t, 1)
	l.nodes["smf"].Network.DNN = "ims"
	doc, _ := l.start().call(nil)
	wantFailure(t, doc.UEs[0], document.LegSession, "5GMM cause #9")
	l.logs["amf"].await(t, 1, "none has registered nsmf-pdusession over https for the DNN internet")
}

func TestBadSessionConfiguration(t *testing.T) {
	rates := func(up string) func(*nodeconfig.Node) {
		return func(n *nodeconfig.Node) {
			n.PCF = &nodeconfig.PCF{SessionAMBR: &nodeconfig.BitRates{Uplink: up, Downlink: "1 Gbps"}}
		}
	}
	for want, change := range map[string]func(*nodeconfig.Node){
		"smf.dns":                                func(n *nodeconfig.Node) { n.SMF.DNS = netip.IPv6Loopback() },
		"smf.heartbeat_seconds is -1":            func(n *nodeconfig.Node) { n.SMF.HeartbeatSeconds = -1 },
		`pcf.session_ambr: "1Gbps" is no`:        rates("1Gbps"),
		"pcf.session_ambr: want at least 1 Kbps": rates("0 bps"),
	} {
		role, _, _ := strings.Cut(want, ".")
		n := newLab(t, 1).nodes[role]
		change(n)
		stopped, stop := context.WithCancel(t.Context())
		stop()
		if _, err := Serve(stopped, role, n, newJournal().options()); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input with %s", err, want)
		}
	}
}
