package plan

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/spec"
)

func planOf(t *testing.T, topology string, seed uint64, set ...string) *Plan {
	t.Helper()
	loaded, err := spec.LoadTopology(topology, set...)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(*loaded, seed)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTheSeedDecidesEverything(t *testing.T) {
	first, other := planOf(t, "qore-ipsec", 1), planOf(t, "qore-ipsec", 2)
	if !reflect.DeepEqual(first, planOf(t, "qore-ipsec", 1)) {
		t.Error("one seed gave two plans")
	}
	if first.subscribers()[0].K == other.subscribers()[0].K || first.Functions[0].InstanceID == other.Functions[0].InstanceID {
		t.Error("another seed gave the same keys or instances")
	}
	if more := planOf(t, "qore-ipsec", 1, "ues.count=200"); !slices.Equal(more.subscribers()[:100], first.subscribers()) {
		t.Error("more UEs changed the first ones")
	}
}

func TestSUPIsHaveFifteenDigits(t *testing.T) {
	for mnc, want := range map[string]string{"01": "imsi-001010000000100", "001": "imsi-001001000000100"} {
		if got := planOf(t, "qore-ipsec", 1, "network.mnc="+mnc).subscribers()[99].SUPI; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestUEMTU(t *testing.T) {
	for set, want := range map[string]int{
		"transport.mtu=1500":   1400 - 44,
		"transport.mtu=9000":   1400 - 44,
		"transport.mtu=1280":   1218 - 44,
		"transport.mtu=1283":   1218 - 44,
		"links.n3.ipsec=false": 1500 - 44,
	} {
		if got := planOf(t, "qore-ipsec", 1, set).UEMTU; got != want {
			t.Errorf("%s: got %d, want %d", set, got, want)
		}
	}
}

func TestOnlyLinksWithoutIPsecAreRouted(t *testing.T) {
	p := planOf(t, "qore-ipsec", 1, "links.n3.ipsec=false")
	routed := func(a netip.Addr) bool {
		for _, n := range p.Network.Nodes {
			for _, r := range n.Routes {
				if r.To.Contains(a) {
					return true
				}
			}
		}
		return false
	}
	for _, l := range p.Links {
		if routed(l.Initiator.Address) == l.IPsec || routed(l.Responder.Address) == l.IPsec {
			t.Errorf("%s: IPsec is %t, and so is having a route", l.Name, l.IPsec)
		}
	}
	if routed(netip.MustParseAddr("192.0.2.1")) {
		t.Error("the lab has a route to the outside")
	}
}

func TestQORECertificatesAreAsThePaperFoundThem(t *testing.T) {
	p := planOf(t, "qore-ipsec", 1)
	c := p.Certificates[slices.IndexFunc(p.Certificates, func(c Certificate) bool { return c.Path == "udm/sbi" })]
	if got := strings.Join(c.DNSNames, " "); got != "udm.localdomain udm coran-udm-service" || c.Signature != "Ed448-Dilithium3" || c.URIs != nil {
		t.Errorf("got %+v", c)
	}
}

func TestOnlyTimeLimitsAreStretched(t *testing.T) {
	probe := planOf(t, "pq-strict", 1).Commands(spec.Step{Kind: spec.Probe, Target: "udm"})[0]
	got := probe.Stretched(EmulatedLimit).Line()
	if want := strings.NewReplacer("--wait 10s", "--wait 100s", "--timeout 60s", "--timeout 600s").Replace(probe.Line()); got != want || got == probe.Line() {
		t.Errorf("got %s from %s", got, probe.Line())
	}
}
