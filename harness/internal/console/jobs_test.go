package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/document"
	"pq5g/internal/testenv"
)

func (c client) start(kind, format string, args ...any) Job {
	c.t.Helper()
	if _, err := os.Stat(c.console.Program); err != nil {
		testenv.Missing(c.t, "bin/pq5g: run make test")
	}
	return decoded[Job](c.call("POST", "/jobs/"+kind, fmt.Sprintf(format, args...)))
}

func (c client) ends(job Job, status JobStatus) Job {
	c.t.Helper()
	if job = decoded[Job](c.call("GET", "/jobs/"+job.ID+"?wait=600", "")); job.Status != status {
		c.t.Fatalf("%v: got %s, want %s\n%s", job.Command, job.Status, status, strings.Join(job.Log, "\n"))
	}
	return job
}

func result[T any](c client, job Job) T {
	c.t.Helper()
	return decoded[T](c.call("GET", "/jobs/"+job.ID+"/result", ""))
}

// server starts the reference server, and learns its address from its events.
func (c client) server(body string) Job {
	c.t.Helper()
	job := c.start("server", "%s", body)
	c.follow("/jobs/"+job.ID+"/events", func(event string, data []byte) bool {
		return event != "job" || json.Unmarshal(data, &job) == nil && job.Address == ""
	})
	if !strings.HasPrefix(job.Address, "127.0.0.1:") {
		c.t.Fatalf("the server is not on the loopback: %+v", job)
	}
	return job
}

func TestToolsAgainstTheReferenceServer(t *testing.T) {
	dir := t.TempDir()
	s := serveFolder(t, dir)
	server := s.server(`{"groups": ["x25519mlkem768"], "signatures": ["ecdsa_p256"]}`)

	gated := s.ends(s.start("validate", `{"targets": [%q], "profile": "generic", "min_level": "full-pq"}`, server.Address), Failed)
	if target := result[document.Validation](s, gated).Targets[0]; *target.Level != document.HybridPQ || *gated.ExitCode != 1 {
		t.Errorf("level %s, exit code %d", *target.Level, *gated.ExitCode)
	}
	bench := s.ends(s.start("bench", `{"target": %q, "count": 7, "groups": ["X25519MLKEM768"]}`, server.Address), Passed)
	if r := result[document.Bench](s, bench).Results; len(r) != 1 || r[0].OK != 7 {
		t.Errorf("bench: %+v", r)
	}
	probe := s.ends(s.start("probe", `{"target": %q, "rate": 200}`, server.Address), Passed)
	if p := result[document.Probe](s, probe); len(p.Cases) < 10 || !*p.Survived {
		t.Errorf("probe: %+v", p)
	}

	// A CA that did not sign the server's certificate shows that the text reached the tool.
	ca := filepath.Join(t.TempDir(), "ca.pem")
	other := exec.Command(s.console.Program, "emulate", "tls-server", "--listen", "127.0.0.1:0", "--write-ca", ca)
	ready, err := other.StderrPipe()
	if err := errors.Join(err, other.Start()); err != nil {
		t.Fatal(err)
	}
	_, _ = ready.Read(make([]byte, 1))
	_, _ = other.Process.Kill(), other.Wait()
	pem, err := os.ReadFile(ca)
	if err != nil {
		t.Fatal(err)
	}
	untrusted := s.ends(s.start("handshake", `{"target": %q, "ca": %q}`, server.Address, pem), Failed)
	if strings.Contains(fmt.Sprint(untrusted), "BEGIN") {
		t.Errorf("the job keeps the PEM text: %+v", untrusted)
	}
	s.ends(s.start("handshake", `{"target": %q}`, server.Address), Passed)

	s.call("GET", "/jobs/"+server.ID+"/result", "").refused(409, "still running")
	s.call("POST", "/jobs/"+server.ID+"/cancel", "")
	s.ends(server, Cancelled)
	if _, err := net.Dial("tcp", server.Address); err == nil {
		t.Error("the server outlived its job")
	}
	unreachable := s.ends(s.start("validate", `{"targets": [%q]}`, server.Address), Errored)
	var log []string
	s.follow("/jobs/"+unreachable.ID+"/events", func(event string, data []byte) bool {
		if event == "log" {
			log = append(log, string(data))
		}
		return true
	})
	if *unreachable.ExitCode != 3 || len(log) == 0 || len(log) != len(unreachable.Log) {
		t.Errorf("exit code %d, events %q, log %q", *unreachable.ExitCode, log, unreachable.Log)
	}

	before := decoded[Jobs](s.call("GET", "/jobs", ""))
	s.stop()
	s = serveFolder(t, dir)
	if after := decoded[Jobs](s.call("GET", "/jobs", "")); len(after.Jobs) != 7 || fmt.Sprint(ids(after)) != fmt.Sprint(ids(before)) {
		t.Errorf("after a restart: %v, want %v", ids(after), ids(before))
	}
	if got := result[document.Validation](s, s.ends(gated, Failed)); got.Targets[0].Address != server.Address {
		t.Errorf("after a restart: %+v", got)
	}
}

func ids(list Jobs) (all []string) {
	for _, j := range list.Jobs {
		all = append(all, j.ID+" "+string(j.Status))
	}
	return all
}

func TestLimitOfJobsWithoutADisk(t *testing.T) {
	dir := t.TempDir()
	s := serveFolder(t, dir)
	s.console.folder.readOnly = errors.New("read-only file system")
	var servers []Job
	for range maxJobs {
		servers = append(servers, s.server(""))
	}
	s.call("POST", "/jobs/server", "").refused(429, "limit")
	s.call("POST", "/jobs/"+servers[0].ID+"/cancel", "")
	s.ends(servers[0], Cancelled)
	job := s.ends(s.start("handshake", `{"target": %q}`, servers[1].Address), Passed)
	if h := result[document.Handshakes](s, job); !h.Handshakes[0].Client.Finished {
		t.Errorf("%+v", h)
	}
	s.stop()
	if _, err := net.Dial("tcp", servers[1].Address); err == nil {
		t.Error("a server outlived the console")
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it wrote %v", left)
	}
}

func TestNoFieldBecomesAFlagAPathOrACommand(t *testing.T) {
	s := serve(t)
	for _, c := range []struct{ kind, body, want string }{
		{"run", `{"topology": "./lab.yaml"}`, "topology: unknown"},
		{"run", `{"topology": "--from=x"}`, "topology: unknown"},
		{"run", `{"experiment": "/tmp/mine.yaml"}`, "experiment: unknown"},
		{"run", `{"experiment": "paper-validation"}`, "experiment: unknown"},
		{"run", `{"experiment": {"steps": [{"kind": "command"}]}}`, "experiment cannot be the JSON object"},
		{"run", `{"steps": []}`, `unknown field "steps"`},
		{"run", `{"repeats": 21}`, "repeats: want 1 to 20"},
		{"up", `{"set": {"core.kind": "external"}}`, `does not allow the key "core.kind"`},
		{"up", `{"set": {"core": "x"}}`, "does not allow the key"},
		{"up", `{"set": {"name": "x"}}`, "does not allow the key"},
		{"up", `{"set": {"core.profile": "qore\nkind: images"}}`, "want letters"},
		{"up", `{"set": {"links.n2.esp": "{a: b}"}}`, "want letters"},
		{"up", `{"set": {"core.signature": "../key"}}`, "want letters"},
		{"up", `{"set": {"ues.count": "0"}}`, "want 1 to 10000"},
		{"up", `{"runtime": "--help"}`, "runtime: unknown"},
		{"step", `{"lab": "x", "kind": "command"}`, "kind: unknown"},
		{"step", `{"lab": "x", "kind": "probe", "target": "localhost:1"}`, "target: unknown"},
		{"validate", `{}`, "targets: want 1 to 64"},
		{"validate", `{"targets": ["--out=x:1"]}`, "want host:port"},
		{"validate", `{"targets": ["localhost:1\n"]}`, "want host:port"},
		{"validate", `{"targets": ["file:///x"]}`, "want host:port"},
		{"validate", `{"targets": ["localhost:1"], "ca": "ca.pem"}`, "not its name"},
		{"validate", `{"targets": ["localhost:1"], "server_name": "-x"}`, "server_name: want"},
		{"validate", `{"targets": ["localhost:1"], "min_grade": "Z"}`, "min_grade: unknown"},
		{"validate", `{"targets": ["localhost:1"]} {}`, "more after it"},
		{"validate", `[`, "one JSON object"},
		{"validate", `{"targets": ["localhost:1"], "namespace": "core"}`, "either these or a namespace"},
		{"discover", `{"namespace": "--all"}`, "is not a namespace"},
		{"discover", `{}`, "is not a namespace"},
		{"discover", `{"namespace": "core", "kubeconfig": "x"}`, "unknown field"},
		{"run", `{"topology": "free5gc-real"}`, "topology: unknown"},
		{"probe", `{"target": ""}`, "want host:port"},
		{"bench", `{"target": "localhost:1", "count": -1}`, "count: want 1 to 2000"},
		{"bench", `{"target": "localhost:1", "groups": ["--csv=x"]}`, "groups: unknown"},
		{"server", `{"signatures": ["all"]}`, "signatures: unknown"},
	} {
		s.call("POST", "/jobs/"+c.kind, c.body).refused(400, c.want)
	}
	s.call("POST", "/jobs/validate", `{"ca": "`+strings.Repeat("x", maxBody)+`"}`).refused(413, "at most")
	s.call("POST", "/jobs/down", `{"lab": "--all"}`).refused(404, "no lab")
	s.call("GET", "/namespaces", "").refused(409, "KUBECONFIG")
	s.call("GET", "/jobs/..%2Fx", "").refused(404, "no job")
	if jobs := decoded[Jobs](s.call("GET", "/jobs", "")); len(jobs.Jobs) > 0 {
		t.Errorf("started %v", jobs)
	}
}

// Each fault must get as far as the refusal of a console that cannot start labs.
func TestEveryFaultFitsEveryTopology(t *testing.T) {
	s := serve(t)
	catalog := decoded[Catalog](s.call("GET", "/catalog", ""))
	if !slices.Contains(names(catalog.Topologies), "qore-ipsec") || !slices.Contains(names(catalog.Experiments), "default") {
		t.Fatalf("%+v", catalog)
	}
	for _, topology := range catalog.Topologies {
		for _, f := range catalog.Faults {
			body, _ := json.Marshal(UpRequest{Topology: topology.Name, Set: f.Set})
			s.call("POST", "/jobs/up", string(body)).refused(409, "labs cannot be started: this is a test")
		}
	}
}
