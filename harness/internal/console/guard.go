package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base32"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"pq5g/internal/fault"
)

// Role is what a token allows.
type Role string

// The roles.
const (
	anyone   Role = ""
	Viewer   Role = "viewer"
	Operator Role = "operator"
)

// guard decides who gets in. Tokens travel in a header and never in a cookie, which every port of a host would get.
type guard struct {
	operator, viewer string
	// secret signs the addresses of runs' files. It lasts as long as the process.
	secret     string
	hosts      []string
	onLoopback bool
}

var (
	validToken = matcher(`^[A-Za-z0-9._~+/=-]{16,512}$`)
	validHost  = matcher(`^[a-z0-9_]([a-z0-9_.-]{0,252})$`)
)

func readToken(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, 4096))
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if !validToken(token) {
		return "", fmt.Errorf("%s should hold one token of 16 to 512 letters, digits and ._~+/=-", file)
	}
	return token, nil
}

func newGuard(token string, allowHosts []string, onLoopback bool) (*guard, error) {
	g := &guard{operator: token, viewer: derive(token, "viewer"), secret: rand.Text(), hosts: []string{"localhost"}, onLoopback: onLoopback}
	for _, given := range allowHosts {
		name := hostName(given)
		if _, err := netip.ParseAddr(name); err != nil && !validHost(name) || strings.Contains(given, "/") {
			return nil, fault.BadInputf("--allow-host: want a host's name, such as console.example, not %q", given)
		}
		g.hosts = append(g.hosts, name)
	}
	return g, nil
}

func derive(secret, purpose string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// hostName drops any port, and an IPv6 address's brackets.
func hostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// checkSite refuses a name that is not ours, which is how DNS rebinding shows, and what another site's page sends.
func (g *guard) checkSite(r *http.Request) error {
	name := hostName(r.Host)
	address, err := netip.ParseAddr(name)
	if isOurs := slices.Contains(g.hosts, name) || err == nil && (address.IsLoopback() || !g.onLoopback); !isOurs {
		return refuse(http.StatusForbidden, "the console does not answer to the host name %q; if that is its name, start it with --allow-host", name)
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
			return refuse(http.StatusForbidden, "requests from the origin %q are refused", origin)
		}
	}
	return nil
}

func (g *guard) role(r *http.Request) Role {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
	case same(token, g.operator):
		return Operator
	case same(token, g.viewer):
		return Viewer
	}
	return anyone
}

func (g *guard) checkRole(r *http.Request, needed Role) error {
	switch role := g.role(r); {
	case needed == anyone:
	case role == anyone:
		return refuse(http.StatusUnauthorized, "this needs the token that pq5g serve printed, as the header Authorization: Bearer TOKEN")
	case needed == Operator && role != Operator:
		return refuse(http.StatusForbidden, "this token may only watch")
	}
	return nil
}

// fileKey stands in a token's place for one run's files, since an image or a link cannot carry a header.
func (g *guard) fileKey(run string) string { return derive(g.secret, run) }
