package plan

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/nodeconfig"
)

// pathOf lists the wires between a link's ends.
func pathOf(p *Plan, l Link) (wires []blueprint.Wire) {
	for _, w := range p.Network.Wires {
		if a := w.Ends[0].Address.Addr(); a == l.Initiator.Transport || a == l.Responder.Transport {
			wires = append(wires, w)
		}
	}
	return wires
}

func TestAShapeLiesOnItsOwnLinkAlone(t *testing.T) {
	for _, shaped := range spec.LinkNames() {
		p := planOf(t, "oran-e2", 1, "links."+shaped+".delay_ms=7", "gateway.enabled=true")
		for _, l := range p.Links {
			got, want := 0.0, 0.0
			if l.Name == shaped {
				want = 7
			}
			wires := pathOf(p, l)
			for _, w := range wires {
				got += w.Shape.DelayMS
			}
			if len(wires) != 2 || got != want {
				t.Errorf("with %s shaped, %s has %d wires and %g ms", shaped, l.Name, len(wires), got)
			}
		}
	}
}

func TestNoPacketIsLargerThanItsPath(t *testing.T) {
	for set, want := range map[string]map[string]int{
		"links.n3.path_mtu=1280":                      {"n2": 1218, "n3": 1218, "n4": 1218}, // the gNB's daemon has N2 too, and the UPF's N4
		"links.n2.path_mtu=1300":                      {"n2": 1238, "n3": 1238, "n4": 1400},
		"links.n4.path_mtu=1280 links.n4.ipsec=false": {"n2": 1400, "n3": 1400, "n4": 1280},
	} {
		p, got := planOf(t, "qore-ipsec", 1, strings.Fields(set)...), map[string]int{}
		for _, l := range p.Links {
			got[l.Name] = l.MTU
		}
		if !maps.Equal(got, want) || p.UEMTU != want["n3"]-44 {
			t.Errorf("%s: got %v and %d for UEs, want %v", set, got, p.UEMTU, want)
		}
	}
}

func TestTheGatewayGetsTheChosenCure(t *testing.T) {
	for cure, want := range map[string][2]bool{"auto": {false, true}, "none": {}, "checksum-fill": {true, false}, "offload-off": {false, true}} {
		p := planOf(t, "qore-ipsec", 1, "gateway.enabled=true", "gateway.checksum="+cure)
		got := [2]bool{
			slices.ContainsFunc(p.Network.Nodes, func(n blueprint.Node) bool { return n.ChecksumFill && n.Name == gateway }),
			slices.ContainsFunc(p.Network.Wires, func(w blueprint.Wire) bool { return w.Ends[0].NoSCTPOffload && w.Ends[0].Node == "amf" }),
		}
		if got != want {
			t.Errorf("%s: got the rule and the offload off %v, want %v", cure, got, want)
		}
	}
}

func TestAStepsOwnKeysBecomeFlags(t *testing.T) {
	p := planOf(t, "qore-ipsec", 1, "ues.rate=5")
	step := spec.Step{Kind: spec.Call, GNBs: 2, Script: spec.Script{
		HoldSeconds: 0.5, Procedures: []nodeconfig.Procedure{nodeconfig.Register, nodeconfig.AwaitRestart, nodeconfig.AwaitDeregistration},
	}}
	if got := p.Commands(step)[0].Line(); !strings.HasSuffix(got, "json --procedures register,await-restart,await-deregistration --gnbs 2 --hold 0.5s") {
		t.Errorf("got %s", got)
	}
	if cues := p.Cues(step); len(cues) != 2 || cues[0].Restart.Name != "amf" || !strings.Contains(fmt.Sprint(cues[1].Run), "withdraw") {
		t.Errorf("got %+v", cues)
	}
}

func TestThePoolGrowsOnlyWhereItMust(t *testing.T) {
	const eight = "network.slices=[{sst: 2}, {sst: 3}, {sst: 4}, {sst: 5}, {sst: 6}, {sst: 7}, {sst: 8}]"
	for count, want := range map[string]string{"8125": "10.60.0.0/16", "8126": "10.60.0.0/14"} {
		p := planOf(t, "qore-ipsec", 1, "ues.count="+count, eight)
		pools := []netip.Prefix{p.nodes["smf"].SMF.Pool, p.nodes["upf"].UPF.Pool}
		for _, n := range p.Network.Nodes {
			if n.Name == "dn" {
				pools = append(pools, n.Routes[0].To)
			}
		}
		if got := fmt.Sprint(pools); got != fmt.Sprint([]string{want, want, want}) {
			t.Errorf("%s UEs: the SMF, the UPF and the data network have %s", count, got)
		}
	}
}
