package e2e

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pq5g/internal/testenv"
)

// served is a running pq5g serve, with the links that it printed.
type served struct {
	t                      testing.TB
	link, watch, url, auth string
	stop                   func()
}

func startConsole(t testing.TB, cmd *exec.Cmd) served {
	t.Helper()
	var stderr strings.Builder
	cmd.Args, cmd.Stderr = append(cmd.Args, "serve", "--listen", "127.0.0.1:0"), &stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err, cmd.Start())
	s := served{t: t, stop: sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if err := cmd.Wait(); err != nil {
			t.Errorf("pq5g serve: %v\n%s", err, &stderr)
		}
	})}
	t.Cleanup(s.stop)
	lines := bufio.NewScanner(stdout)
	for _, link := range []*string{&s.link, &s.watch} {
		if !lines.Scan() {
			t.Fatal("pq5g serve printed no link")
		}
		_, rest, _ := strings.Cut(lines.Text(), ":")
		*link = strings.TrimSpace(rest)
	}
	s.url, s.auth, _ = strings.Cut(s.link, "#token=")
	return s
}

func (s served) ask(method, path, body string, status int) string {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+"api/v1"+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.auth)
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if check(s.t, err); response.StatusCode != status {
		s.t.Fatalf("%s %s: got %s, want %d\n%s", method, path, response.Status, status, data)
	}
	return string(data)
}

func (b tab) marks(link, protection string) {
	b.t.Helper()
	b.sees(`.map [data-key="`+link+`"].`+protection, "")
}

// TestConsoleLab is a newcomer's first minutes, with a class watching.
func TestConsoleLab(t *testing.T) {
	u := newUser(t)
	s := startConsole(t, u.command())
	b := newBrowser(t)
	b.visit(s.url)
	b.sees("h1", "needs a token")
	b.visit(s.link)
	b.sees(".map .node.quiet", "AMF")
	if address := evaluate[string](b, `() => location.href`); strings.Contains(address, s.auth) {
		t.Errorf("the token stays in the address: %s", address)
	}
	b.look("start")

	b.click(".guide button", "Start")
	b.marks("n2 gnb amf", "hybrid-pq")
	b.marks("sbi amf nrf", "full-pq")
	if b.count(`.map [data-key="sbi amf ausf"]`) > 0 {
		t.Error("a link is drawn before anything has crossed it")
	}
	b.click(".guide button", "Register")
	b.sees(".outcome", "3 of 3 packets came back")
	b.marks("sbi amf ausf", "full-pq")
	b.sees(".caption", "Registration request")
	b.click(".guide button", "Grade")
	b.sees(".map .grade", "A+")
	b.click(".chart .row", "PDU session establishment accept")
	b.sees(".message", "10.60.0.1")
	b.look("registered")
	b.lookAt("messages", ".tabbed")

	class := b.another(t)
	class.visit(s.watch)
	class.marks("n2 gnb amf", "hybrid-pq")
	if class.sees("#watching", ""); class.count(".guide button:enabled") > 0 {
		t.Error("a viewer has buttons")
	}

	b.click(".faults button", "falls back")
	b.marks("n2 gnb amf", "classical")
	b.sees(".why", "offered X25519 + ML-KEM-768 (optional), and the AMF chose X25519")
	b.sees(".caption", "Registration request")
	class.marks("n2 gnb amf", "classical")
	b.look("fallback")

	b.click(".faults button", "bypassed")
	b.sees(".why", "6 packets between the ends of this GTP-U link crossed the transit network in clear")
	b.marks("n3 gnb upf", "cleartext")
	b.marks("n2 gnb amf", "hybrid-pq")
	b.look("bypass")

	b.click(".tabs button", "Wire probes")
	b.sees("tbody tr", "gNBUPFPQ X25519 + ML-KEM-768")
	b.lookAt("probes", ".tabbed")

	labs := 4
	if testenv.IsFull() {
		labs++
		b.click(".faults button", "classical function")
		b.marks("sbi udm udr", "classical")
		b.marks("sbi amf udm", "full-pq")
		b.look("function")
	}

	b.click(".faults button", "No proposal")
	b.sees(".why", "refused with NO_PROPOSAL_CHOSEN")
	b.sees(".guide", "did not come up")
	b.look("refused")
	if left := u.status().Labs; len(left) > 0 {
		t.Errorf("labs are left: %+v", left)
	}

	b.click("#nav a", "Experiments")
	b.enter("[name=set]", "ues.count=4")
	b.look("experiment")
	b.click("button", "Run")
	b.sees("h1 .status", "passed")
	b.click(`.map [data-key="udm"]`, "")
	b.look("run")
	b.click(".why button", "Why grade A")
	b.sees(".verdict", "udm.localdomain")
	b.sees(".finding", "Fix: ")
	b.lookAt("functions", ".tabbed")
	b.click(".tabs button", "Plots")
	await[bool](b, `() => [...document.querySelectorAll('.plots img')].filter(i => (i.scrollIntoView(), i.naturalWidth > 0)).map(Boolean)`)
	b.lookAt("plots", ".tabbed")
	report := await[string](b, `() => [...document.querySelectorAll('a.button[href$="report.html"]')].map(a => a.href)`)[0]
	class.visit(report)
	class.sees("#sequence", "PDU session establishment accept")
	class.click("#sequence summary", "Authentication request")
	class.lookAt("report", "#sequence")

	// A restart loses nothing.
	s.stop()
	b.sees(".offline", "")
	s = startConsole(t, u.command())
	b.visit(s.link)
	b.click("#nav a", "Runs")
	b.sees(".pager", fmt.Sprint(" of ", labs+1))
	b.look("runs")
	b.enter("[type=search]", "strict")
	b.sees(".pager", fmt.Sprint(" of ", labs))
	b.click("tbody tr:last-child input", "")
	b.click("tbody tr:nth-last-child(2) input", "")
	b.click("#compare", "")
	b.sees("tbody .status", "regression")
	b.look("compare")
}

type consoleJob struct {
	ID, Status, Lab, Run string
	Log                  []string
}

func (s served) start(kind, body string) consoleJob {
	s.t.Helper()
	return parse[consoleJob](s.t, s.ask("POST", "/jobs/"+kind, body, http.StatusAccepted))
}

func (s served) ends(j consoleJob, status string) consoleJob {
	s.t.Helper()
	if j = parse[consoleJob](s.t, s.ask("GET", "/jobs/"+j.ID+"?wait=300", "", http.StatusOK)); j.Status != status {
		s.t.Fatalf("got %s, want %s:\n%s", j.Status, status, strings.Join(j.Log, "\n"))
	}
	return j
}

// TestConsoleCancelsAndLimitsLabs has no root, so its labs are in user namespaces.
func TestConsoleCancelsAndLimitsLabs(t *testing.T) {
	u := newClass(t).student(61901)
	s := startConsole(t, u.command())
	held := s.ends(s.start("up", `{"topology": "free5gc"}`), "passed")
	run := s.start("run", `{"set": {"ues.count": "10000", "ues.concurrency": "1"}}`)
	contains(t, s.ask("POST", "/jobs/up", "", http.StatusTooManyRequests), "2 labs")
	for !strings.Contains(strings.Join(run.Log, "\n"), "call:") && run.Status == "running" {
		run = parse[consoleJob](t, s.ask("GET", "/jobs/"+run.ID+"?wait=1", "", http.StatusOK))
	}
	contains(t, s.ask("GET", "/runs/"+run.Run, "", http.StatusOK), `"status": "running"`)
	contains(t, s.ask("POST", "/jobs/step", `{"kind": "call", "lab": "`+run.Lab+`"}`, http.StatusConflict), "busy with an experiment")
	s.ask("POST", "/jobs/"+run.ID+"/cancel", "", http.StatusOK)
	s.ends(run, "cancelled")
	u.pq5g(0, "verify", "results/"+run.Run)
	contains(t, s.ask("GET", "/runs?limit=1", "", http.StatusOK), `"status": "interrupted"`)

	// A study is followed live, and counts as one lab.
	study := s.start("run", `{"repeats": 2, "set": {"ues.count": "10000", "ues.concurrency": "1"}}`)
	for study.Run == "" && study.Status == "running" {
		study = parse[consoleJob](t, s.ask("GET", "/jobs/"+study.ID+"?wait=1", "", http.StatusOK))
	}
	contains(t, s.ask("GET", "/runs/latest", "", http.StatusOK), `"status": "running"`, `"id": "`+study.Run+`"`)
	contains(t, s.ask("GET", "/labs", "", http.StatusOK), `"busy": true`, `"busy": false`)
	s.ask("POST", "/jobs/"+study.ID+"/cancel", "", http.StatusOK)
	s.ends(study, "cancelled")

	// A lab outlives its console, and the next one finds it.
	s.stop()
	s = startConsole(t, u.command())
	for _, kind := range []string{"call", "bench"} {
		s.ends(s.start("step", `{"count": 2, "kind": "`+kind+`", "lab": "`+held.Lab+`"}`), "passed")
	}
	s.ends(s.start("down", `{"lab": "`+held.Lab+`"}`), "passed")
	seen := map[string]int{}
	for _, l := range parse[struct {
		Links []struct {
			Interface, Protection string
			Suspect               bool
		}
	}](t, s.ask("GET", "/runs/"+held.Run+"/wire", "", http.StatusOK)).Links {
		if seen[strings.TrimRight(l.Interface, "234")+" "+l.Protection]++; l.Suspect {
			t.Errorf("a lab that never offered more has the suspect link %+v", l)
		}
	}
	if seen["n cleartext"] != 3 || seen["sbi classical"] < 10 || len(seen) != 2 {
		t.Errorf("free5gc's links: %v", seen)
	}
}

const markup = `<img src=x onerror=alert(1)>`

// serveMarkup is a server of crypto/tls whose names are markup.
func serveMarkup(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: markup}, DNSNames: []string{markup}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// TestConsoleWithoutPrivilege is the console as a pod has it: no root, and nowhere to write.
func TestConsoleWithoutPrivilege(t *testing.T) {
	class := newClass(t)
	cmd := class.student(61902).command()
	cmd.Dir, cmd.Env = class.dir, []string{"TMPDIR=" + class.dir, "HOME=" + class.dir}
	s := startConsole(t, cmd)
	b := newBrowser(t)
	b.visit(s.link)
	if b.sees(".notice", "Labs cannot be started here: the results folder"); b.count(".guide button:enabled") > 0 {
		t.Error("it offers to start a lab")
	}
	b.look("no-labs")

	b.click("#nav a", "Handshakes")
	b.click("button", "Shake hands")
	b.sees(".handshake.classical", "X25519 with ECDSA-P256")
	b.sees(".handshake.full-pq", "key share 1,216 of")
	b.sees(".handshake.full-pq", "signature 3,309 of")
	bars := evaluate[[][2]float64](b, `() => [...document.querySelectorAll('.bytes')].map(e => [+e.dataset.bytes, e.getBoundingClientRect().width])`)
	for _, bar := range bars {
		if widest := bars[len(bars)-4]; math.Abs(bar[1]-bar[0]*widest[1]/widest[0]) > 1.5 {
			t.Errorf("%v bytes are %v pixels, and %v are %v", bar[0], bar[1], widest[0], widest[1])
		}
	}
	b.look("handshakes")

	b.click("#nav a", "Validator")
	b.click("button", "Start a server")
	b.sees(".server", "127.0.0.1:")
	b.look("validator")
	b.click(".tabs button", "Benchmark")
	b.enter("[name=count]", "5")
	b.click("button", "Measure")
	b.sees("tbody tr", "X25519MLKEM768")
	b.look("bench")
	b.click("#nav a", "Validator")
	b.click(".server button", "Stop")
	b.enter("[name=targets]", "--out=x")
	b.click("button.primary", "Validate")
	b.sees("#toast", "want host:port")
	b.enter("[name=targets]", serveMarkup(t))
	b.click("button.primary", "Validate")
	b.sees(".verdict", "Hybrid PQ")
	if b.sees(".facts", markup); b.count("main img") > 0 {
		t.Error("a certificate's name became an element")
	}
	b.look("validation")
	b.click("#nav a", "Jobs")
	b.sees(".notice", "only until a restart")
	b.sees("tbody .status", "cancelled")
	b.look("jobs")
}
