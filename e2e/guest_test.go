package e2e

import (
	"io/fs"
	"runtime"
	"strings"
	"testing"

	"pq5g/internal/document"
	"pq5g/internal/testenv"
	"pq5g/topologies"
)

func newGuestUser(t *testing.T) *user {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("the guest runtime needs an amd64 host")
	}
	return newUser(t)
}

func TestGuestRunsTheDefaultExperiment(t *testing.T) {
	u := newGuestUser(t)
	args, ues := []string{"run", "qore-ipsec", "--runtime", "guest"}, 100
	if !testenv.IsFull() { // the same steps, with less of each
		args, ues = append(args, "--set=ues.count=5", u.experiment("kind: tunnels", "kind: call", "kind: validate", "{kind: bench, count: 3}")), 5
	}
	u.pq5g(0, args...)
	r := u.latest()
	r.want("passed", "call=passed", "wire=passed")
	r.whole()
	r.validates(postures()["qore-ipsec"])
	r.attests("Ed448-Dilithium3", 3)
	r.findsNothingMalformed()
	r.findsNoCleartext()
	r.findsTheKernelsStates("gnb", "amf", "smf", "upf")
	r.finds("", "n3.pcap", "gtp", "gtp.message", map[string]int{"0xff": 6 * ues})
	r.finds("", "transit.pcap", "esp && udp", "frame.number", nil) // kernel-libipsec would put ESP in UDP

	m := parse[manifest](t, r.text("manifest.json"))
	if b := m.Backends; b.SCTP != "kernel" || b.ESP != "xfrm" || b.Wire != "ebpf" || b.Shaper != "netem" || !m.SoftwareEmulation {
		t.Errorf("the manifest has %+v", m)
	}
	page := r.text("report.html")
	if contains(t, page, "emulated in software"); strings.Contains(page, "(ms)") {
		t.Error("the report has a table of emulated times")
	}
}

func TestGuestKernelPaths(t *testing.T) {
	testenv.Full(t)
	u := newGuestUser(t)
	u.pq5g(0, append([]string{"up", "qore-ipsec", "--runtime=guest", "--set=ues.count=2"}, shapedN2()...)...)
	r := u.latest()

	u.measuresN2()
	u.callsWithoutAlarmOnXFRM()
	contains(t, u.passesInGuest("sctp.test"), "--- PASS: TestAKernelsBadChecksumsAreDiagnosed")
	u.meetsTheKernel()
	contains(t, u.passesInGuest("fabric.test"), "--- PASS: TestLoss/netem", "--- PASS: TestSCTPCrossesWithItsChecksums/user")
	u.measuresTheChecksumTable()
	u.noticesTamperingWithXFRM()

	contains(t, u.pq5g(0, "exec", "gnb", "--", "ip", "xfrm", "state").stdout.String(), "rfc4106(gcm(aes))")
	u.killTunnels()
	// On XFRM not even a stray route lets it out.
	u.pq5g(0, "exec", "gnb", "--", "ip", "route", "add", "10.3.0.2", "via", "10.0.1.1")
	u.pings(1, "upf.n3")
	u.pq5g(0, "down")
	r.findsNoCleartext()
}

// findsTheKernelsStates checks that each end of each tunnel was held against XFRM.
func (r result) findsTheKernelsStates(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		contains(r.t, kernelState(parse[document.Tunnels](r.t, r.text("raw/tunnels/"+node+".json"))), "pass: ", "2 states and 3 policies match")
	}
}

func TestGuestRunsEveryTopology(t *testing.T) {
	testenv.Full(t)
	files, err := fs.Glob(topologies.Files, "*.yaml")
	check(t, err)
	for _, file := range files {
		topology := strings.TrimSuffix(file, ".yaml")
		if strings.HasSuffix(topology, "-real") { // their cores are published images
			continue
		}
		t.Run(topology, func(t *testing.T) {
			r := newGuestUser(t).runsInGuest(topology)
			if topology != "free5gc" {
				r.findsTheKernelsStates("gnb", "amf", "smf", "upf")
			}
			if topology == "oran-e2" {
				r.findsTheKernelsStates("ric")
				r.findsE2()
			}
		})
	}
}

func (u *user) runsInGuest(topology string, flags ...string) result {
	u.t.Helper()
	u.pq5g(0, append([]string{"run", topology, "--runtime=guest", "--set=ues.count=10",
		u.experiment("kind: tunnels", "kind: call", "kind: validate", "{kind: bench, count: 5}")}, flags...)...)
	r := u.latest()
	r.validates(postures()[topology])
	r.findsNothingMalformed()
	return r
}

func TestGuestMatrix(t *testing.T) {
	testenv.Full(t)
	for topology, set := range map[string]string{"free5gc": "backends.wire=socket", "pq-strict": "backends.esp=libipsec", "qore-ipsec": "transport.mtu=1280"} {
		t.Run(topology, func(t *testing.T) { newGuestUser(t).runsInGuest(topology, "--set", set) })
	}
}

func TestGuestRunsEveryProcedure(t *testing.T) {
	testenv.Full(t)
	u := newGuestUser(t)
	u.pq5g(0, "run", "qore-ipsec", "--runtime=guest", "--experiment=procedures", "--set=ues.count=3", twoSlices)
	u.latest().findsEveryProcedure(3)
}
