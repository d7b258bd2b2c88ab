package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pq5g/internal/document"
	"pq5g/internal/kubetest"
	"pq5g/internal/tlstest"
)

const (
	simK   = "5122250214c33e723a5dd523fc145fc0"
	simOPc = "981d464c7c52eb6e5036234984ad0bcf"
	sims   = "supi,k,opc\n" + "imsi-001010000000071," + simK + "," + simOPc + "\n" + "imsi-001010000000072," + simK + "," + simOPc + "\n"
)

// campus is a private stand-in for the host, and a neighbour on its Ethernet. pq5g runs in the former.
type campus struct {
	*user
	host, neighbour *site
}

func newCampus(t *testing.T) *campus {
	c := &campus{newUser(t), newSite(t), newSite(t)}
	c.host.run("ip link set lo up; ip link add lan type veth peer name lan netns " + c.neighbour.netns + "; ip addr add 192.0.2.1/24 dev lan; ip link set lan up")
	c.neighbour.run("ip link set lo up; ip addr add 192.0.2.2/24 dev lan; ip link set lan up")
	c.write("sims.csv", sims)
	return c
}

func (c *campus) write(name, text string) {
	c.t.Helper()
	check(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

// at prepares pq5g to run in a site's network, with the site's file "hosts" if it has one.
func (c *campus) at(s *site, args ...string) *exec.Cmd {
	const script = `[ ! -e "$0" ] || mount --bind "$0" /etc/hosts; exec "$@"`
	cmd := s.command(append([]string{"sh", "-ec", script, filepath.Join(s.dir, "hosts"), c.binary}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr.Pdeathsig = c.dir, c.env, syscall.SIGTERM
	return cmd
}

func (c *campus) pq5g(code int, args ...string) *job {
	c.t.Helper()
	return start(c.t, c.at(c.host, args...)).exits(code)
}

const hostState = "ip -o link | cut -d: -f2; ip -4 route show table all; ip -4 neigh show nud permanent"

// startCore runs the emulators at the neighbour, as a core that the lab knows nothing of. It returns the scanner's files.
func (c *campus) startCore(t *testing.T) tlstest.Credentials {
	scanner := tlstest.NewCredentials(t, "ML-DSA-65")
	own := map[string]string{
		"amf": "amf: {n2: 192.0.2.10:38412, ciphering: NEA2, integrity: NIA2}",
		"smf": "smf: {n4: 192.0.2.11, upf_n4: 192.0.2.10, upf_n3: 192.0.2.10, pool: 10.70.0.0/16, ue_mtu: 1400}",
		"upf": "upf: {n3: 192.0.2.10, n4: 192.0.2.10, pool: 10.70.0.0/16, ue_mtu: 1400}",
		"udm": "udm: {key_id: 1, private_key: " + simK + simOPc + "}",
		"dn":  "dn: {echo: 198.51.100.7:7}",
	}
	c.neighbour.run("ip addr add 198.51.100.7/32 dev lo; ip addr add 192.0.2.10/24 dev lan; ip addr add 192.0.2.11/24 dev lan")
	roles := []string{"nrf", "udr", "udm", "ausf", "pcf", "nssf", "smf", "amf", "upf", "dn"}
	c.neighbour.write("hosts", "192.0.2.11 "+strings.Join(roles, ".test ")+".test\n")
	var jobs []*job
	for i, role := range roles {
		config := "schema: pq5g.node/v1\nnetwork: {mcc: '001', mnc: '01', tac: '000001', sst: 1, dnn: internet}\n" + own[role] + "\n"
		if role != "upf" && role != "dn" {
			request := tlstest.LeafRequest("ML-DSA-65")
			request.DNSNames = []string{role + ".test"}
			leaf := tlstest.IssueRequest(t, request, scanner.Root)
			config += fmt.Sprintf("sbi: {instance_id: 00000000-0000-4000-8000-00000000000%d, fqdn: %s.test, listen: '192.0.2.11:800%[1]d', nrf: 'https://nrf.test:8000',\n"+
				"  tls: {stack: pq5g, groups: [X25519MLKEM768], mutual: true, certificate: %[3]q, key: %q, ca: %q}}\n", i, role, leaf.Cert, leaf.Key, scanner.CA)
		}
		c.write(role+".yaml", config)
		args := []string{"emulate", role, "--config", role + ".yaml"}
		if role == "udr" {
			args = append(args, "--subscribers", "sims.csv")
		}
		j := start(t, c.at(c.neighbour, args...))
		t.Cleanup(func() { _, _ = j.cmd.Process.Kill(), j.cmd.Wait() })
		jobs = append(jobs, j)
	}
	for _, j := range jobs {
		j.await("msg=ready")
		go func() { _, _ = j.progress.WriteTo(new(bytes.Buffer)) }() // or a full pipe would stop it
	}
	return scanner
}

// holdsNoSecret looks for each text in every file of the result, and for the bytes of those that are hex.
func (r result) holdsNoSecret(secrets ...string) {
	r.t.Helper()
	check(r.t, filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for _, secret := range secrets {
			raw, notHex := hex.DecodeString(secret)
			if bytes.Contains(bytes.ToLower(data), bytes.ToLower([]byte(secret))) || notHex == nil && bytes.Contains(data, raw) {
				r.t.Errorf("%s has the secret %s", path, secret)
			}
		}
		return err
	}))
}

type uplinkManifest struct {
	Core   string
	Uplink struct {
		Parent string
		Peers  []string
	}
}

func TestAnExternalCore(t *testing.T) {
	c := newCampus(t)
	scanner := c.startCore(t)
	c.write("lab.yaml", fmt.Sprintf(`schema: pq5g.topology/v1
core:
  kind: external
  amf: 192.0.2.10
  upf: 192.0.2.10
  echo: 198.51.100.7
  endpoints:
    - {name: nrf, address: "192.0.2.11:8000", server_name: nrf.test}
    - {name: udm, address: "192.0.2.11:8002", server_name: udm.test}
  ca: %q
  cert: %q
  key: %q
ues: {subscribers: sims.csv}
uplink: {interface: lan, address: 192.0.2.200}
`, scanner.CA, scanner.Cert, scanner.Key))
	before := c.host.run(hostState)
	key, err := os.ReadFile(scanner.Key)
	check(t, err)
	secrets := []string{simK, simOPc, strings.Split(string(key), "\n")[1]}

	c.pq5g(0, "run", "lab.yaml", c.experiment("kind: tunnels", "kind: call", "{kind: validate, min_grade: D}", "{kind: bench, count: 5}"))
	r := c.latest()
	r.want("passed", "tunnels=passed", "call=passed", "validate=passed", "bench=passed", "functions=skipped", "wire=passed")
	contains(t, r.text("summary.json"), "2 of 2 UEs registered, 2 sessions, 6 of 6 packets of 1356 bytes back", "2 full-pq (X25519MLKEM768, ML-DSA-65)", "0 in clear")
	if m := parse[uplinkManifest](t, r.text("manifest.json")); m.Core != "real" || m.Uplink.Parent != "lan" || !slices.Equal(m.Uplink.Peers, []string{"192.0.2.10", "192.0.2.11"}) {
		t.Errorf("the manifest has %+v", m)
	}
	if report := r.text("report.html"); strings.Contains(report, "by construction") || !strings.Contains(report, "beyond the uplink, N2 and N3 were in clear") {
		t.Error("the report does not say what the run is evidence of")
	}
	if log := r.text("logs/validate.scanner.log"); strings.Contains(log, "--nrf-write") {
		t.Errorf("someone else's NRF may be written to:\n%s", log)
	}
	r.holdsNoSecret(secrets...)
	if again := c.pq5g(0, "run", "--from", r.dir, "--dry-run", "--format", "json").stdout.String(); slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(again, s) }) {
		t.Error("the plan has a secret")
	}

	// The next night the core is behind a router, and its certificates are from another CA.
	c.neighbour.run("ip route add 203.0.113.0/24 dev lan")
	c.pq5g(1, "run", "lab.yaml", c.experiment("kind: call", "kind: validate"), "--set", "links.n2.ipsec=false", "--set", "links.n3.ipsec=false",
		"--set", "uplink={via: 192.0.2.2, address: 203.0.113.8}", "--set", "core.ca="+tlstest.NewCredentials(t, "ML-DSA-65").CA)
	contains(t, c.latest().want("failed", "call=passed", "validate=failed", "wire=passed").Reason, "udm: its certificate does not verify")
	contains(t, c.pq5g(1, "compare", r.dir, c.latest().dir).stdout.String(), "validate/status")
	eventually(t, "the host to be as it was", func() bool { return c.host.run(hostState) == before })
}

func TestSomeoneElsesGNB(t *testing.T) {
	c := newCampus(t)
	c.host.run("echo 1 >/proc/sys/net/ipv4/ip_forward")
	c.neighbour.run("ip addr add 192.0.2.3/24 dev lan; ip route add 203.0.113.0/24 via 192.0.2.1")
	before := c.host.run(hostState)
	c.write("lab.yaml", "schema: pq5g.topology/v1\ncore: {profile: qore}\nues: {subscribers: sims.csv}\nuplink: {address: 203.0.113.8, gnb: 192.0.2.2}\n")
	contains(t, c.pq5g(3, "up", "lab.yaml", "--set", "uplink={address: 192.0.1.255, gnb: 192.0.2.3}").stderr.String(), "the host has 192.0.2.1 itself")
	c.pq5g(0, "up", "lab.yaml")

	gnb := start(t, c.at(c.neighbour, "emulate", "gnb", "--amf", "203.0.113.9", "--subscribers", "sims.csv", "--slice", "1", "--echo", "10.6.0.2", "--format", "json"))
	call := parse[document.Call](t, gnb.exits(0).stdout.String())
	if len(call.UEs) != 2 || call.UEs[1].PacketsReturned == 0 {
		t.Errorf("the call: %+v", call)
	}
	// Only the named gNB is heard, and only it can be reached.
	c.neighbour.run("ping -c1 -W30 -I 192.0.2.2 203.0.113.9; if ping -c1 -W0.3 -I 192.0.2.3 203.0.113.8; then exit 1; fi")
	contains(t, c.pq5g(2, "exec", "uplink", "--", "ping", "-c1", "192.0.2.3").stderr.String(), "unreachable")
	c.pq5g(0, "down")

	r := c.latest()
	r.want("passed", "tunnels=passed", "wire=passed")
	if m := parse[uplinkManifest](t, r.text("manifest.json")); m.Core != "emulated" || !slices.Equal(m.Uplink.Peers, []string{"192.0.2.2"}) {
		t.Errorf("the manifest has %+v", m)
	}
	if transit := parse[document.WatchSummary](t, r.text("raw/wire/transit.json")).Packets; transit.ESP < uint64(4*call.UEs[1].PacketsReturned) || transit.SCTP+transit.GTPU > 0 {
		t.Errorf("the call did not cross the tunnels: %+v", transit)
	}
	if slices.Contains(parse[manifest](t, r.text("manifest.json")).KeyLogs, "pcap/wireshark/tls.keylog") {
		t.Error("with the TLS secrets, the capture of the SBI gives away the subscribers' keys")
	}
	r.holdsNoSecret(simK, simOPc)
	eventually(t, "the host to be as it was", func() bool { return c.host.run(hostState) == before })

	c.pq5g(0, "up", "lab.yaml", "--set", "ues.count=100") // more than the file has, which is nothing to another's gNB
	if c.host.run(hostState) == before {
		t.Error("the uplink does not show on the host")
	}
	owner := parse[struct {
		Labs []struct {
			PID int `json:"owner_pid"`
		}
	}](t, c.pq5g(0, "status", "--format", "json").stdout.String()).Labs[0].PID
	check(t, syscall.Kill(owner, syscall.SIGKILL))
	eventually(t, "the host to be as it was after a kill", func() bool { return c.host.run(hostState) == before })
}

// testCoreInANamespace has crypto/tls for functions, and the cluster's private network for a host.
func testCoreInANamespace(t *testing.T, c *kubetest.Cluster) {
	u, leaf := newUser(t), tlstest.NewCredentials(t, "ECDSA-P256")
	check(t, c.Create(t.Context(), `---
{apiVersion: v1, kind: Service, metadata: {namespace: `+newNamespace(t, c, "nightly")+`, name: coran-x, labels: {nf: udm}},
 spec: {clusterIP: 10.96.7.1, ports: [{name: http, port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: nightly, name: ausf}, spec: {clusterIP: None, ports: [{port: 8000}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {namespace: nightly, name: ausf}, subsets: [{addresses: [{ip: 10.244.7.1}], ports: [{port: 8000}]}]}`))
	serveIn(t, c, "10.96.7.1:80", leaf, false, tls.X25519MLKEM768)
	serveIn(t, c, "10.244.7.1:8000", leaf, false, tls.X25519)
	check(t, os.WriteFile(filepath.Join(u.dir, "lab.yaml"), []byte(
		"schema: pq5g.topology/v1\ncore: {kind: external, kubernetes: {namespace: nightly}}\nuplink: {address: 203.0.113.8}\n"), 0o600))
	run := func(code int, args ...string) *job {
		cmd := c.Command(t.Context(), u.binary, append([]string{"run", "lab.yaml"}, args...)...)
		cmd.Dir, cmd.Env = u.dir, append(cmd.Env, "PQ5G_STATE="+u.state, "PATH="+os.Getenv("PATH"))
		return start(t, cmd).exits(code)
	}
	contains(t, run(2, u.experiment("{kind: bench, target: nrf}")).stderr.String(), "has no function named nrf")
	run(0, u.experiment("kind: validate", "{kind: bench, count: 3}"))
	r := u.latest()
	contains(t, r.text("summary.json"), "1 classical (X25519, ECDSA-P256)", "1 hybrid-pq (X25519MLKEM768, ECDSA-P256)", "no chain was verified")
	contains(t, r.text("raw/validate/scanner.json"), "coran-x.nightly.svc.cluster.local:80")
	if m := parse[uplinkManifest](t, r.text("manifest.json")); !slices.Equal(m.Uplink.Peers, []string{"10.96.7.1", "10.244.7.1"}) {
		t.Errorf("the manifest has %+v", m)
	}
}
