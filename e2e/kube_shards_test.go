package e2e

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"pq5g/internal/document"
	"pq5g/internal/kubetest"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/pki"
	"pq5g/internal/stats"
	"pq5g/internal/subscribers"
	"pq5g/internal/tlstest"
)

const (
	testK   = "465b5ce8b199b49faa5f0a2ee238a6bc"
	testOPc = "cd63cb71954a9f4e48a5994e37a02baf"
)

// launcher runs pq5g on the host, from where only the API server can be reached.
func launcher(t *testing.T, c *kubetest.Cluster, namespace, command string, more ...string) *job {
	args := append(strings.Fields(command), "--kubeconfig", c.Kubeconfig, "--namespace", namespace, "--image", binaryImage)
	return start(t, exec.CommandContext(t.Context(), built(t, "pq5g"), append(args, more...)...))
}

// serveOnNode starts pq5g in the node's network, until the test ends.
func serveOnNode(t *testing.T, c *kubetest.Cluster, args ...string) (log string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer file.Close()
	cmd := c.Command(t.Context(), built(t, "pq5g"), args...)
	cmd.Stderr = file
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return file.Name()
}

func awaitReady(t *testing.T, logs ...string) {
	for _, log := range logs {
		eventually(t, log+" to say ready", func() bool {
			text, err := os.ReadFile(log)
			if check(t, err); strings.HasPrefix(string(text), "pq5g: ") {
				t.Fatalf("%s", text)
			}
			return strings.Contains(string(text), "msg=ready")
		})
	}
}

func noJobsLeft(t *testing.T, c *kubetest.Cluster, namespace string) {
	t.Helper()
	if jobs, err := c.Client.Jobs(namespace).List(t.Context(), ""); err != nil || len(jobs) > 0 {
		t.Errorf("%d Jobs are left: %v", len(jobs), err)
	}
}

func testShardsThatCannotStart(t *testing.T, c *kubetest.Cluster) {
	namespace := newNamespace(t, c, "idle")
	const gnb = "emulate gnb --amf amf.invalid --subscribers imsi-001010000000001 --k " + testK + " --opc " + testOPc
	for _, m := range []struct {
		code          int
		command, want string
	}{
		{3, "bench 10.96.9.9:443 --shards 2 --start-timeout 1ms", "only 0 of 2 shards started within 1ms, so no load was sent"},
		{3, gnb + " --count 2 --shards 2 --start-timeout 1ms", "only 0 of 2 shards"},
		{2, "bench 10.96.9.9:443", "needs --shards"},
		{2, "bench 10.96.9.9:443 --shards 0", "want 1 to 256"},
		{2, "bench 10.96.9.9:443 --shards 3 --count 2", "one for each shard"},
		{2, "bench 10.96.9.9:443 --shards 2 --group nonsense", "nonsense"},
		{2, "bench 10.96.9.9:443 --shards 2 --process a=self", "--process"},
		{2, "bench 10.96.9.9:443 --shards 2 --shard-cpu lots", "--shard-cpu"},
		{2, gnb + " --count 2 --shards 3", "only 2 subscribers"},
		{2, gnb + " --count 2 --shards 2 --gnb-id 4294967295", "32 bits"},
		{2, gnb + " --shards 1 --tun", "--tun does not go with --shards"},
		{2, gnb + " --shards 1 --procedures session", "--procedures"},
	} {
		contains(t, launcher(t, c, namespace, m.command).exits(m.code).stderr.String(), m.want)
	}
	noJobsLeft(t, c, namespace)
}

func testBenchInShards(t *testing.T, c *kubetest.Cluster) {
	kubectl := kubectlIn(t, c, newNamespace(t, c, "bench"))
	kubectl(0, "label", "namespace", "bench", "pod-security.kubernetes.io/enforce=restricted")
	id := tlstest.NewCredentials(t, "ML-DSA-65")
	const target = kubetest.NodeIP + ":4433"
	awaitReady(t, serveOnNode(t, c, "emulate", "tls-server", "--listen", target, "--cert", id.Cert, "--key", id.Key, "--client-ca", id.CA, "--quiet"))
	bench := func(flags string) *job {
		return launcher(t, c, "bench", "bench "+target+" --shards 3 "+flags, "--ca", id.CA, "--cert", id.Cert, "--key", id.Key, "--server-name", tlstest.Name)
	}

	doc := parse[document.Bench](t, bench("--format json --group X25519MLKEM768,X25519 --baseline X25519 --count 100 --repeats 2 --rate 200").exits(0).stdout.String())
	same(t, "the number of results and stages", []int{len(doc.Results), len(doc.Fleet.Stages)}, []int{2, 4})
	for _, r := range doc.Results {
		var times []float64
		byPod, want := map[string]int{}, map[string]int{}
		for _, h := range r.Samples {
			times = append(times, h.HandshakeMS)
			byPod[netip.MustParseAddrPort(h.Client).Addr().String()]++
		}
		for i, count := range []int{34, 33, 33} {
			want[doc.Fleet.Shards[i].Address] = 2 * count
		}
		same(t, "the handshakes of each pod", byPod, want)
		same(t, "the statistics", r.HandshakeMS, stats.Describe(times))
		if r.OK != 200 || r.PerSecond <= 0 || r.PerSecond > 200 || doc.Rate != 200 || len(r.RepeatMediansMS) != 2 {
			t.Errorf("%s: %d ok, %g of %g a second, medians %v", r.Group, r.OK, r.PerSecond, doc.Rate, r.RepeatMediansMS)
		}
	}

	j := bench("--group X25519 --signature ML-DSA-65 --count 150 --rate 15")
	j.await("all shards begin X25519 with ML-DSA-65")
	kubectl(0, "delete", "pods", "--wait=false", "--selector=batch.kubernetes.io/job-completion-index=1")
	j.exits(3)
	contains(t, strings.Join(strings.Fields(j.stdout.String()), " "), "X25519 ML-DSA-65 100 0 ", "Shard 1 was lost: its 50 handshakes")
	contains(t, j.stderr.String(), "shard 1 (pq5g-load-", "its pod was deleted")

	j = bench("--format json --group X25519 --count 30000 --rate 100")
	j.await("all shards begin")
	check(t, j.cmd.Process.Signal(os.Interrupt))
	doc = parse[document.Bench](t, j.exits(3).stdout.String())
	if len(doc.Results) != 1 || doc.Results[0].OK >= 30000 || strings.Contains(j.stderr.String(), "lost") {
		t.Errorf("after an interrupt: %d results\n%s", len(doc.Results), &j.stderr)
	}

	contains(t, launcher(t, c, "bench", "bench "+target+" --shards 1", "--image", "localhost/pause:1").exits(3).stderr.String(), "did not start", "pq5g")
	contains(t, launcher(t, c, "bench", "emulate gnb --amf "+kubetest.NodeIP+" --shards 1 --subscribers imsi-001010000000001 --k "+testK+" --opc "+testOPc).
		exits(3).stderr.String(), "violates PodSecurity")
	noJobsLeft(t, c, "bench")

	j = bench("--group X25519 --count 30000 --rate 30")
	j.await("all shards begin")
	check(t, j.cmd.Process.Kill())
	j.exits(-1)
	eventually(t, "the load to end with its launcher", func() bool {
		jobs, err := c.Client.Jobs("bench").List(t.Context(), "")
		return err == nil && len(jobs) == 1 && jobs[0].Status.Failed == 3
	})
}

// coreOnNode runs the emulated core in the node's network, with N2 and N3 at the node's address.
func coreOnNode(t *testing.T, c *kubetest.Cluster, people []nodeconfig.Subscriber) {
	node, pool := netip.MustParseAddr(kubetest.NodeIP), netip.MustParsePrefix("10.60.0.0/16")
	loopback := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(n)}) }
	root := tlstest.NewCredentials(t, "ML-DSA-65").Root
	var logs []string
	for i, role := range []string{"nrf", "amf", "smf", "ausf", "udm", "udr", "pcf", "nssf", "upf", "dn"} {
		config := nodeconfig.Node{Schema: nodeconfig.Schema, Network: nodeconfig.Network{MCC: "001", MNC: "01", TAC: "000001", SST: 1, SD: "010203", DNN: "internet"}}
		address, instance := loopback(i+1), uuid.NewString()
		id := tlstest.IssueRequest(t, pki.Request{
			CommonName: role, Signature: "ML-DSA-65", DNSNames: []string{role + ".test"}, IPs: []netip.Addr{address},
			ClientAuth: true, ServerAuth: true, InstanceID: instance, NFTypes: []string{strings.ToUpper(role)},
		}, root)
		config.SBI = &nodeconfig.SBI{
			InstanceID: instance, FQDN: role + ".test", Listen: netip.AddrPortFrom(address, 8000), NRF: fmt.Sprintf("https://%s:8000", loopback(1)),
			TLS: nodeconfig.TLS{Stack: "pq5g", Groups: []string{"X25519MLKEM768"}, Mutual: true, CA: id.CA, Certificate: id.Cert, Key: id.Key},
		}
		switch role {
		case "amf":
			config.AMF = &nodeconfig.AMF{N2: netip.AddrPortFrom(node, 38412), Ciphering: "NEA2", Integrity: "NIA2"}
		case "smf":
			config.SMF = &nodeconfig.SMF{N4: address, UPFN4: loopback(100), UPFN3: node, Pool: pool, UEMTU: 1400}
		case "udm":
			config.UDM = &nodeconfig.UDM{KeyID: 1, PrivateKey: strings.Repeat("01", 32)}
		case "udr":
			config.UDR = &nodeconfig.UDR{Subscribers: people}
		case "upf":
			config.SBI, config.UPF = nil, &nodeconfig.UPF{N3: node, N4: loopback(100), Pool: pool, UEMTU: 1400}
		case "dn":
			inCluster(t, c, 0, "ip", "address", "add", "192.0.2.1/32", "dev", "lo")
			config.SBI, config.DN = nil, &nodeconfig.DN{Echo: netip.MustParseAddrPort("192.0.2.1:7")}
		}
		text, err := json.Marshal(config)
		path := filepath.Join(t.TempDir(), role+".json")
		check(t, err, os.WriteFile(path, text, 0o600))
		logs = append(logs, serveOnNode(t, c, "emulate", role, "--config", path))
	}
	awaitReady(t, logs...)
}

func testCallInShards(t *testing.T, c *kubetest.Cluster) {
	kubectl := kubectlIn(t, c, newNamespace(t, c, "ran"))
	const first = "imsi-001010000000001"
	people, err := subscribers.Range(first, 100, subscribers.Keys{K: testK, OPc: testOPc})
	check(t, err)
	coreOnNode(t, c, people)
	call := func(flags string) *job {
		return launcher(t, c, "ran", "emulate gnb --amf "+kubetest.NodeIP+" --subscribers "+first+" --k "+testK+" --opc "+testOPc+" --shards 3 "+flags)
	}

	j := call("--count 100 --gnbs 2 --echo 192.0.2.1 --procedures register,session,xn-handover,traffic,hold,deregister --format json")
	j.await("all shards begin hold")
	if stored := kubectl(0, "get", "jobs,pods,secrets,configmaps", "-o", "yaml").stdout.String() +
		kubectl(0, "logs", "--selector=pq5g/load", "--tail=-1").stdout.String(); strings.Contains(stored, testK) || !strings.Contains(stored, "phase ended") {
		t.Errorf("the cluster has K, or no log:\n%.3000s", stored)
	}
	eventually(t, "all to hold", func() bool {
		return strings.Count(kubectl(0, "logs", "--selector=pq5g/load", "--tail=-1").stdout.String(), "msg=holding") == 3
	})
	check(t, j.cmd.Process.Signal(os.Interrupt)) // which ends only the hold
	doc := parse[document.Call](t, j.exits(0).stdout.String())
	gnbs, addresses := map[uint32]bool{}, map[string]bool{}
	for i, u := range doc.UEs {
		if gnbs[u.GNB], addresses[u.Address] = true, true; u.SUPI != people[i].SUPI || u.FailedLeg != "" || u.PacketsReturned != 5 {
			t.Errorf("UE %d: %+v", i, u)
		}
	}
	same(t, "the numbers of gNBs, addresses, phases and sessions held", []int{len(gnbs), len(addresses), len(doc.Phases), doc.Phases[4].Sessions}, []int{6, 100, 6, 100})

	j = call("--count 102 --rate 200").exits(1)
	contains(t, j.stdout.String(), "100 of 102 UEs completed", "5gmm-7", "200 UEs a second were offered")
	contains(t, j.stderr.String(), "shard 2: 2 of 34 UEs failed")
	noJobsLeft(t, c, "ran")
}
