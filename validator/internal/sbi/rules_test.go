package sbi

import (
	"context"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/pki"
	"pq5g/internal/tlstest"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/evidence"
	"pq5g/validator/internal/rule"
)

const patience = 3 * time.Minute

// handshakes gathers what these rules need of TLS, without a whole survey.
func handshakes(ctx context.Context, c *client.Client, legacy bool) *evidence.TLS {
	e := &evidence.TLS{Offer: client.Offer{Group: algo.GroupByID(0x001D), Legacy: legacy}, Name: c.Name()}
	a := c.Handshake(ctx, e.Offer)
	e.Group, e.Chain, e.ALPN, e.Mutual.Requested = a.Trace.Group, a.Trace.Chain, a.Trace.ALPN, a.Trace.CertificateRequested
	e.Summary.TLSVersion = map[bool]string{false: "1.3", true: "1.2"}[legacy]
	e.Mutual.Stranger = newCore().identity(kindAF, scannerID)
	for answer, identity := range map[*evidence.Answer]*pki.Identity{&e.Mutual.Anonymous: nil, &e.Mutual.Untrusted: e.Mutual.Stranger} {
		offer := e.Offer
		offer.Identity, offer.Anonymous, offer.VerdictWait = identity, identity == nil, patience
		if a := c.Handshake(ctx, offer); a.ClientAccepted != nil {
			answer.Is = map[bool]evidence.State{true: evidence.Accepted, false: evidence.Refused}[*a.ClientAccepted]
			answer.Why = a.Connection.Error
		}
	}
	return e
}

// scan is how a test examines a core.
type scan struct {
	Options
	noKey, noNRF, noCertificate, untrusted bool
	identity                               *pki.Identity
	roots                                  []*x509.Certificate
}

func (c *core) examine(ctx context.Context, t *testing.T, kind string, s scan) *Evidence {
	address := c.serve(t, kindNRF, nrfID)
	if !s.noNRF {
		s.NRF = address
	}
	if kind != kindNRF {
		address = c.serve(t, kind, udmID)
	}
	if s.identity == nil && !s.noCertificate {
		s.identity = (&core{ca: c.ca}).identity(kindAF, scannerID)
	}
	setup := must(NewSetup(s.Options, s.identity))
	if !s.noKey {
		setup.key = c.key
	}
	to := &client.Client{Target: must(client.ParseTarget(address)), ServerName: strings.ToLower(kind) + ".core.test", Identity: s.identity, Roots: s.roots}
	tls := handshakes(t.Context(), to, c.has("TLS 1.2"))
	tls.Summary.Chain.Trusted = new(!s.untrusted)
	return setup.Collect(ctx, Target{Address: address, Client: to, TLS: tls, Timeout: patience, Function: true, NRF: true})
}

// judged has the checks by verdict, but for those that pass.
func judged(e *Evidence) (ids map[document.Verdict][]string, details string) {
	ids = map[document.Verdict][]string{}
	for _, c := range rule.Apply("", slices.Concat(FunctionRules(), NRFRules()), e) {
		if c.Verdict != document.Pass && c.Actual != "it is no NRF" {
			ids[c.Verdict] = append(ids[c.Verdict], c.ID)
			details += "\n" + c.ID + ": " + string(c.Verdict) + ": " + c.Actual
		}
	}
	return ids, details
}

func expect(t *testing.T, e *Evidence, verdict document.Verdict, want string) {
	t.Helper()
	if ids, details := judged(e); strings.Join(ids[verdict], " ") != want {
		t.Errorf("want %s for %q, and got:%s", verdict, want, details)
	}
}

func writing() scan { return scan{Options: Options{NRFWrite: true}} }

// This is every rule's passing fixture.
func TestASoundCorePasses(t *testing.T) {
	for kind, want := range map[string]string{"UDM": "", kindNRF: "\n5g_nf_registered: skip: an NRF need not register"} {
		if _, details := judged(newCore().examine(t.Context(), t, kind, writing())); details != want {
			t.Errorf("%s:%s", kind, details)
		}
	}
}

func TestEachFaultFailsItsRuleAndNoOther(t *testing.T) {
	fixtures := []struct{ kind, fault, fails string }{
		{"UDM", "no certificate asked", "5g_mutual_auth"},
		{"UDM", "certificate optional", "5g_mutual_auth"},
		{"UDM", "any certificate", "5g_client_cert_verified"},
		{"UDM", "certificates checked in HTTP", ""},
		{"UDM", "TLS 1.2", "5g_tls13_required"},
		{"UDM", "no HTTP/2", "5g_http2_mandatory 5g_no_http1"},
		{"UDM", "HTTP/1.1", "5g_no_http1"},
		{"UDM", "HTTP/1.1 without ALPN", "5g_no_http1"},
		{"UDM", "cleartext too", "5g_no_cleartext"},
		{"UDM", "plain errors", "5g_problem_details"},
		{"UDM", "no URN", "5g_nf_identity_san"},
		{"UDM", "another name", "5g_nf_identity_san 5g_nf_registered"},
		{"UDM", "short name", "5g_cert_san_fqdn"},
		{"UDM", "no NF types", "5g_nf_type"},
		{"UDM", "no CRL", "5g_cert_profile"},
		{"UDM", "ten years", "5g_cert_profile"},
		{"UDM", "registered elsewhere", "5g_nf_registered"},
		{"UDM", "no OAuth2", "5g_oauth2_required"},
		{"UDM", "any signature", "5g_oauth2_signature"},
		{"UDM", "alg none", "5g_oauth2_signature"},
		{"UDM", "any audience", "5g_oauth2_audience"},
		{"UDM", "any scope", "5g_oauth2_scope"},
		{"UDM", "any expiry", "5g_oauth2_expiry"},
		{"UDM", "no challenge", "5g_oauth2_errors"},
		{"UDM", "401 for scope", "5g_oauth2_errors"},
		{"NRF", "no OAuth2", ""},
		{"NRF", "no discovery", "nrf_reachable"},
		{"NRF", "cleartext too", "5g_no_cleartext nrf_tls_required"},
		{"NRF", "null for none", "nrf_search_result"},
		{"NRF", "no filter", "nrf_discovery_filter"},
		{"NRF", "finds the suspended", "nrf_discovery_filter"},
		{"NRF", "any query", "nrf_discovery_bad_query"},
		{"NRF", "no nfType", "nrf_nfprofile_nftype"},
		{"NRF", "numeric MNC", "nrf_nfprofile_schema"},
		{"NRF", "no versions", "nrf_nfservice_schema"},
		{"NRF", "service in clear", "nrf_services_https"},
		{"NRF", "200 for the unknown", "nrf_profile_retrieval"},
		{"NRF", "no issuer", "nrf_token_claims"},
		{"NRF", "classical tokens", "nrf_token_pq"},
		{"NRF", "tokens for anyone", "nrf_token_client"},
		{"NRF", "no Location", "nrf_register"},
		{"NRF", "500 after storing", "nrf_register"},
		{"NRF", "no timer", "nrf_heartbeat"},
		{"NRF", "no PATCH", "nrf_heartbeat"},
		{"NRF", "any profile", "nrf_register_invalid"},
		{"NRF", "any instance", "nrf_register_identity"},
		{"NRF", "never deletes", "nrf_deregister"},
	}
	var covered []string
	for _, f := range fixtures {
		covered = append(covered, strings.Fields(f.fails)...)
		t.Run(f.kind+" "+f.fault, func(t *testing.T) {
			c := newCore(f.fault)
			e := c.examine(t.Context(), t, f.kind, writing())
			expect(t, e, document.Fail, f.fails)
			if left := len(c.profiles) > 1; left != (f.fault == "never deletes") || left != (e.Leftover() != nil) {
				t.Errorf("the NRF has %v, and the evidence says %v", c.profiles, e.Leftover())
			}
		})
	}
	for _, r := range slices.Concat(FunctionRules(), NRFRules()) {
		if !slices.Contains(covered, r.ID) || r.Citation == "" || r.Expected == "" || r.Fix == "" || r.Severity == "" {
			t.Errorf("%s lacks a failing fixture or a field", r.ID)
		}
	}
}

func TestARefusalNeedsAControl(t *testing.T) {
	const all = "5g_oauth2_required 5g_oauth2_signature 5g_oauth2_audience 5g_oauth2_scope 5g_oauth2_expiry 5g_oauth2_errors"
	for name, c := range map[string]struct {
		faults             []string
		scan               scan
		fails, unconcluded string
	}{
		"no source of tokens":        {nil, scan{noKey: true, noNRF: true}, "", all},
		"a UDM that refuses all":     {[]string{"refuses all"}, scan{noNRF: true}, "", all},
		"the key alone":              {nil, scan{noNRF: true}, "", ""},
		"the NRF alone":              {nil, scan{noKey: true}, "", "5g_oauth2_expiry"},
		"the NRF alone, lax UDM":     {[]string{"any audience", "any scope"}, scan{noKey: true}, "5g_oauth2_audience 5g_oauth2_scope", "5g_oauth2_expiry"},
		"a forgery needs no control": {[]string{"any signature"}, scan{noKey: true, noNRF: true}, "5g_oauth2_signature", strings.Replace(all, " 5g_oauth2_signature", "", 1)},
		"no certificate is good":     {[]string{"refuses every certificate"}, scan{noNRF: true}, "", "5g_client_cert_verified 5g_http2_mandatory 5g_no_http1 5g_problem_details " + all},
		"no client certificate":      {nil, scan{noCertificate: true, noNRF: true}, "", "5g_http2_mandatory 5g_no_http1 5g_problem_details " + all},
	} {
		t.Run(name, func(t *testing.T) {
			e := newCore(c.faults...).examine(t.Context(), t, "UDM", c.scan)
			expect(t, e, document.Fail, c.fails)
			if ids, _ := judged(e); !strings.Contains(c.unconcluded, "problem") && slices.Contains(ids[document.Inconclusive], "5g_problem_details") {
				c.unconcluded = "5g_problem_details " + c.unconcluded // without a token it gets 401
			}
			expect(t, e, document.Inconclusive, c.unconcluded)
		})
	}
}

func TestALimitOnTheRateSettlesNothing(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
		c := newCore("certificate optional")
		c.limit = status
		expect(t, c.examine(t.Context(), t, "UDM", scan{}), document.Inconclusive, "5g_mutual_auth")
	}
	ids, details := judged(newCore("too busy for UPFs").examine(t.Context(), t, kindNRF, scan{}))
	if !slices.Contains(ids[document.Inconclusive], "nrf_search_result") {
		t.Error(details)
	}
}

func TestAServerThatDropsEveryConnectionMayStillServeInClear(t *testing.T) {
	to := &client.Client{Target: must(client.ParseTarget(tlstest.Serve(t, func(context.Context, net.Conn) {})))}
	tls := &evidence.TLS{Offer: client.Offer{Group: algo.GroupByID(0x001D)}, Chain: newCore().identity("UDM", udmID).Chain}
	e := must(NewSetup(Options{}, nil)).Collect(t.Context(), Target{Client: to, TLS: tls, Timeout: patience, Function: true})
	if o := judgeCleartext(e); o.Verdict != document.Inconclusive {
		t.Errorf("%s: %s", o.Verdict, o.Actual)
	}
}

func TestOnlyTheFlagWrites(t *testing.T) {
	c := newCore()
	e := c.examine(t.Context(), t, kindNRF, scan{})
	expect(t, e, document.Skip, "5g_nf_registered nrf_register nrf_heartbeat nrf_register_invalid nrf_register_identity nrf_deregister")
	c.examine(t.Context(), t, "UDM", writing()) // an NRF that is no target is not written to
	for _, r := range c.requests {
		if !strings.HasPrefix(r, "GET ") && r != "POST /oauth2/token" {
			t.Errorf("it sent %s", r)
		}
	}
}

func TestAnNRFThatTurnsTheClientAwayIsNotWrittenTo(t *testing.T) {
	s := writing()
	s.noCertificate = true
	e := newCore().examine(t.Context(), t, kindNRF, s)
	if expect(t, e, document.Fail, ""); e.NRF.Writes.Register.Asked != "" || e.Leftover() != nil {
		t.Errorf("%+v", e.NRF.Writes)
	}
}

func TestAnUntrustedServerGetsNoTokenAndNoWrite(t *testing.T) {
	c, s := newCore(), writing()
	s.untrusted = true
	c.onRequest = func(r *http.Request) {
		if _, err := c.key.Verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); err == nil || r.Method == http.MethodPut {
			t.Errorf("it got %s %s, with a token that gives %v", r.Method, r.URL, err)
		}
	}
	e := c.examine(t.Context(), t, kindNRF, s)
	expect(t, e, document.Fail, "")
	if _, details := judged(e); !strings.Contains(details, "nrf_register: inconclusive: no profile was registered: it gets no good token") {
		t.Error(details)
	}
}

func TestAnNRFThatIsNoTargetGetsTokensOnlyIfItVerifies(t *testing.T) {
	c := newCore()
	expect(t, c.examine(t.Context(), t, "UDM", scan{roots: c.ca.Chain}), document.Inconclusive, "")
	c = newCore()
	c.onRequest = func(r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/nnrf-") && r.Header.Get("Authorization") != "" {
			t.Errorf("it got a token with %s", r.URL)
		}
	}
	e := c.examine(t.Context(), t, "UDM", scan{roots: newCore().ca.Chain})
	if expect(t, e, document.Inconclusive, "5g_nf_registered"); !strings.Contains(e.Profile.Err, "--ca") {
		t.Error(e.Profile)
	}
}

// free5GC's answers 400 to a request for one.
func TestAnNRFWithoutTokensIsSettled(t *testing.T) {
	expect(t, newCore("no OAuth2", "400 for tokens").examine(t.Context(), t, kindNRF, writing()), document.Inconclusive, "")
}

func TestARealFunctionsProfileIsLeftAlone(t *testing.T) {
	for _, kind := range []string{"UDM", kindAF} {
		c, s := newCore(), writing()
		before := maps.Clone(c.profiles)
		s.identity = c.identity(kind, udmID)
		expect(t, c.examine(t.Context(), t, kindNRF, s), document.Inconclusive, "nrf_register nrf_heartbeat nrf_register_invalid nrf_register_identity nrf_deregister")
		if !maps.Equal(c.profiles, before) {
			t.Errorf("as %s the NRF was left with %v", kind, c.profiles)
		}
	}
}

func TestAnInterruptAtAnyWriteLeavesNothing(t *testing.T) {
	for _, faults := range [][]string{{"any profile"}, {"any profile", "any instance"}} {
		for at := 1; ; at++ {
			c, seen := newCore(faults...), 0
			ctx, interrupt := context.WithCancel(t.Context())
			c.onRequest = func(r *http.Request) {
				c.mu.Lock()
				defer c.mu.Unlock()
				if r.Method == http.MethodPut || len(c.profiles) > 1 {
					if seen++; seen == at {
						interrupt()
					}
				}
			}
			e := c.examine(ctx, t, kindNRF, writing())
			interrupt()
			c.mu.Lock()
			if ids, details := judged(e); len(c.profiles) != 1 || e.Leftover() != nil || slices.Contains(ids[document.Fail], "nrf_register") {
				t.Errorf("interrupted at request %d, it left %v:%s", at, c.profiles, details)
			}
			done := seen < at
			c.mu.Unlock()
			if done {
				break
			}
		}
	}
}

func TestKindInNames(t *testing.T) {
	for names, want := range map[string]string{
		"udm.localdomain udm coran-udm-service": "UDM", "nrf-nnrf": "NRF", "smf2.amf.example": "SMF",
		"amf.test smf.test": "", "camfrog.example": "", "10.0.0.1": "",
	} {
		if got := kindInNames(strings.Fields(names)...); got != want {
			t.Errorf("%s: got %q", names, got)
		}
	}
}

// Whatever an NRF answers, no rule panics, and a peer's text reaches no terminal as control characters.
func FuzzAnswers(f *testing.F) {
	c := newCore()
	_, found := c.discover("UDM")
	f.Add(200, found)
	f.Add(200, `{"nfInstances":[null,7,{"nfType":"\u001b[2J","nfServices":[{"serviceName":"\n"}],"nfServiceList":{"a":1}}],"access_token":"e30.e30.AA"}`)
	f.Add(401, `{"error":{"cause":"\r"}}`)
	tls := &evidence.TLS{Chain: c.identity("UDM", udmID).Chain}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, status int, body string) {
		r := Reply{Asked: "GET /", Status: status, Body: []byte(body)}
		e := &Evidence{
			TLS: tls, Kind: "UDM", NoSuchPath: r, Profile: r, OAuth2: OAuth2{Control: &r, None: r, Forged: []Reply{r}},
			NRF: &NRF{Searches: []Search{{"UDM", r}}, KnownID: udmID, Known: r, Token: r, Writes: &Writes{Register: r, Stored: r, Found: r}},
		}
		for _, c := range rule.Apply("", slices.Concat(FunctionRules(), NRFRules()), e) {
			if c.Verdict == "" || len(c.Actual) > 8<<10 || strings.ContainsFunc(c.Actual, func(r rune) bool { return r < ' ' }) {
				t.Errorf("%s: %s: %q", c.ID, c.Verdict, c.Actual)
			}
		}
	}))
}
