package console

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pq5g/harness/internal/spec"
	"pq5g/internal/testenv"
)

const testToken = "0123456789abcdef0123"

// client talks to a console of its own, on the loopback.
type client struct {
	t       testing.TB
	console *console
	url     string
	headers map[string]string
	stop    func()
}

func serve(t testing.TB) client { return serveFolder(t, t.TempDir()) }

// serveFolder starts a console that cannot start labs. The tests in e2e have one that can.
func serveFolder(t testing.TB, results string) client {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(results, "none")) // so that no test asks a cluster
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	c, err := newConsole(Options{
		Results: results, AllowHosts: []string{"Console.example:443"}, Program: filepath.Join(testenv.Repository(t), "bin", "pq5g"),
		Check: func(topology, _ string, set []string) error {
			file, err := spec.ReadTopology(topology)
			if err == nil {
				_, err = file.Topology(set...)
			}
			return err
		},
	}, testToken, true)
	if err != nil {
		t.Fatal(err)
	}
	c.noLabs = "this is a test"
	server := httptest.NewServer(c.handler())
	stop := sync.OnceFunc(func() {
		server.CloseClientConnections()
		server.Close()
		c.close()
	})
	t.Cleanup(stop)
	return client{t, c, server.URL, map[string]string{}, stop}.as(testToken)
}

func (c client) with(header, value string) client {
	c.headers = maps.Clone(c.headers)
	c.headers[header] = value
	return c
}

func (c client) as(token string) client { return c.with("Authorization", "Bearer "+token) }

func (c client) open(method, path, body string) *http.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	for name, value := range c.headers {
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

type answer struct {
	t      testing.TB
	asked  string
	status int
	header http.Header
	body   []byte
}

func (c client) fetch(method, path, body string) answer {
	c.t.Helper()
	response := c.open(method, path, body)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer{c.t, method + " " + path + " " + body[:min(len(body), 200)], response.StatusCode, response.Header, data}
}

// call asks the API, and holds the answer against openapi.json.
func (c client) call(method, path, body string) answer {
	c.t.Helper()
	a := c.fetch(method, apiRoot+path, body)
	doc, err := openAPI()
	if err == nil {
		err = doc.check(method, path, a)
	}
	if err != nil {
		c.t.Errorf("%s: %v", a.asked, err)
	}
	return a
}

func (a answer) refused(status int, saying string) {
	a.t.Helper()
	var p Problem
	if err := json.Unmarshal(a.body, &p); err != nil || a.status != status || !strings.Contains(p.Error, saying) {
		a.t.Errorf("%s: got %d %.300s, want %d and %q", a.asked, a.status, a.body, status, saying)
	}
}

func decoded[T any](a answer) (doc T) {
	a.t.Helper()
	if err := json.Unmarshal(a.body, &doc); err != nil || a.status >= 300 {
		a.t.Fatalf("%s: %d %.500s (%v)", a.asked, a.status, a.body, err)
	}
	return doc
}

// follow passes each event to more, until that reports false or the stream ends.
func (c client) follow(path string, more func(event string, data []byte) bool) {
	c.t.Helper()
	response := c.open("GET", apiRoot+path, "")
	defer response.Body.Close()
	if got := response.Header.Get("Content-Type"); got != eventsMedia {
		c.t.Fatalf("%s: %s, %s", path, response.Status, got)
	}
	var event string
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if name, ok := strings.CutPrefix(line, "event: "); ok {
			event = strings.TrimSpace(name)
		}
		if data, ok := strings.CutPrefix(line, "data: "); err != nil || ok && !more(event, []byte(data)) {
			return
		}
	}
}

func TestHostsAndOrigins(t *testing.T) {
	s := serve(t)
	for host, want := range map[string]int{
		"localhost:1": 200, "LOCALHOST.": 200, "[::1]:8080": 200, "console.example": 200, "console.example:8443": 200,
		"192.0.2.1": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403,
	} {
		for _, path := range []string{"/", apiRoot + "/info"} {
			if got := s.with("Host", host).fetch("GET", path, "").status; got != want {
				t.Errorf("Host %s, %s: got %d, want %d", host, path, got, want)
			}
		}
	}
	for origin, want := range map[string]int{s.url: 200, "null": 403, "http://127.0.0.1:1": 403, s.url + ".other.example": 403} {
		if got := s.with("Origin", origin).call("GET", "/info", "").status; got != want {
			t.Errorf("Origin %s: got %d, want %d", origin, got, want)
		}
	}
	if a := s.as("").with("Host", "192.0.2.1").fetch("GET", "/healthz", ""); a.status != 200 || string(a.body) != "ok\n" {
		t.Errorf("/healthz: %d %q", a.status, a.body)
	}
	s.console.guard.onLoopback = false
	s.with("Host", "other.example").call("GET", "/info", "").refused(403, "--allow-host")
	if info := decoded[Info](s.as(s.console.guard.viewer).with("Host", "192.0.2.1:30080").call("GET", "/info", "")); info.Role != Viewer || info.NoLabs == "" {
		t.Errorf("a viewer, by address: %+v", info)
	}
}

func TestBadOptions(t *testing.T) {
	dir := t.TempDir()
	short := filepath.Join(dir, "short")
	if err := os.WriteFile(short, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Options){
		"16 to 512":    func(o *Options) { o.TokenFile = short },
		"--token-file": func(o *Options) { o.TokenFile = filepath.Join(dir, "none") },
		"--listen":     func(o *Options) { o.Listen = "8080" },
		"is no folder": func(o *Options) { o.Results = short },
		"--allow-host": func(o *Options) { o.AllowHosts = []string{"http://console.example"} },
	} {
		o := Options{Listen: "127.0.0.1:0", Results: dir, Out: io.Discard, Log: io.Discard}
		change(&o)
		if err := Serve(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAClassLeavesStreamsForItsTeacher(t *testing.T) {
	teacher := serve(t)
	fill := func(c client, streams int, refusal string) {
		for i := range streams {
			response := c.open("GET", apiRoot+"/events", "")
			t.Cleanup(func() { response.Body.Close() })
			if response.StatusCode != http.StatusOK {
				t.Fatalf("stream %d: %s", i+1, response.Status)
			}
		}
		c.call("GET", "/events", "").refused(http.StatusTooManyRequests, refusal)
	}
	fill(teacher.as(teacher.console.guard.viewer), maxStreams-operatorStreams, "190 streams are open, which is the limit for those who watch")
	fill(teacher, operatorStreams, "200 streams are open")
}
