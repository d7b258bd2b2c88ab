package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"pq5g/internal/kubetest"
)

// testConsoleInCluster has the console in the cluster's network, and the browser outside, behind a proxy as at an ingress.
func testConsoleInCluster(t *testing.T, c *kubetest.Cluster) {
	cmd := c.Command(context.Background(), built(t, "pq5g"))
	cmd.Dir = t.TempDir()
	s := startConsole(t, cmd)
	inside, err := url.Parse(s.url)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(inside)
	proxy.Transport = &http.Transport{DialContext: c.Dial}
	ingress := httptest.NewServer(proxy)
	t.Cleanup(ingress.Close)

	b := newBrowser(t)
	b.visit(ingress.URL + "/#token=" + s.auth)
	b.click("#nav a", "Kubernetes")
	b.sees(".card button.small", "core")
	b.enter("[name=via]", "direct")
	b.click(".card button.small", "core")
	b.sees("h2", "core: 5 network functions among 6 Services")
	b.sees(".service .pod", "8000 · HTTP/2 in clear")
	b.look("kubernetes")
	b.click("button", "Validate them")
	b.click(".targets button", "udm-1")
	b.sees(".verdict", "Classical")
	b.look("namespace")
}
