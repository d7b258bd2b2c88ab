package sbi

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"pq5g/internal/pki"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/evidence"
	"pq5g/validator/internal/survey"
)

// Target is one function to examine.
type Target struct {
	// Address is as the user wrote it.
	Address string
	// Kind is the NF type by the target's Kubernetes Service, if it has one.
	Kind   string
	Client *client.Client
	// TLS is nil if no handshake worked.
	TLS *evidence.TLS
	// Timeout is the limit for all the work on the target. A sixth of it is the limit for a request.
	Timeout time.Duration
	// Function and NRF say whether the rules of each group are to be applied.
	Function, NRF bool
}

func (t Target) distrust() string {
	const withheld = "it gets no good token and no write, since "
	switch {
	case t.TLS == nil && !inClear(t.Address):
		return withheld + "it has no TLS; write its address with http:// to allow them"
	case t.TLS != nil && t.TLS.Summary.Chain.Trusted != nil && !*t.TLS.Summary.Chain.Trusted:
		return withheld + "its certificate does not verify; leave --ca out to allow them"
	}
	return ""
}

type collector struct {
	*Setup
	target Target
	e      *Evidence
	op     operation
	// main is the best way to the target. distrust is why no good token and no write may go that way, or "".
	main     *session
	distrust string
	// nrf is the target if that is an NRF, else the user's, else nil.
	nrf *registry
}

// Collect gathers the evidence. It is nil for a target that has no TLS and does not answer in clear either.
func (s *Setup) Collect(ctx context.Context, t Target) *Evidence {
	c := &collector{Setup: s, target: t, e: &Evidence{TLS: t.TLS}, distrust: t.distrust()}
	c.identify()
	if !t.Function && c.e.Kind != "" && c.e.Kind != kindNRF {
		return c.e
	}
	// The probes that may stall come first, each alone: a server may serve one connection at a time.
	c.tryProtocols(ctx)
	if c.main == nil {
		return nil
	}
	defer c.main.close()
	first := c.main.do(ctx, c.op.request)
	if t.TLS != nil && c.main.protocol == http2 {
		c.e.HTTP2 = first
	}
	if c.e.Kind == "" && isSearchResult(first) {
		c.e.Kind, c.e.KindFrom, c.op = kindNRF, "its answer", operationOf(kindNRF, c.consumerKind)
	}
	c.findNRF()
	if c.nrf != nil {
		defer c.nrf.close()
	}
	if c.e.Identified = first; t.Function {
		c.examineFunction(ctx, first)
	}
	if t.NRF && c.e.Kind == kindNRF {
		c.e.NRF = c.nrf.examine(ctx)
	}
	return c.e
}

// identify finds the NF type.
func (c *collector) identify() {
	var certified, names []string
	if c.e.TLS != nil {
		certified, _ = pki.NFTypes(c.e.TLS.Leaf())
		names = c.e.TLS.Leaf().DNSNames
	}
	named, isNRF := kindInNames(c.target.Client.Name()), c.isUsersNRF()
	switch e := c.e; {
	case c.kind != "":
		e.Kind, e.KindFrom = c.kind, "--nf-type"
	case isNRF:
		e.Kind, e.KindFrom = kindNRF, "--nrf"
	case slices.Contains(Kinds(), c.target.Kind):
		e.Kind, e.KindFrom = c.target.Kind, "its Service"
	case slices.Contains(certified, named):
		e.Kind, e.KindFrom = named, "its certificate"
	case len(certified) > 0:
		e.Kind, e.KindFrom = certified[max(0, slices.Index(certified, kindNRF))], "its certificate"
	case named != "":
		e.Kind, e.KindFrom = named, "its name"
	default:
		e.Kind, e.KindFrom = kindInNames(names...), "the names in its certificate"
	}
	c.op = operationOf(c.e.Kind, c.consumerKind)
}

func (c *collector) isUsersNRF() bool {
	target := c.target.Client.Target
	return c.Setup.nrf != nil && c.Setup.nrf.Port == target.Port && strings.EqualFold(c.Setup.nrf.Host, target.Host)
}

func (c *collector) session(to *client.Client, offer *client.Offer, protocol string) *session {
	// The NF type comes first (TS 29.500 5.2.2.2).
	return &session{client: to, offer: offer, protocol: protocol, agent: c.consumerKind + "-pq5g", limit: c.target.Timeout / 6}
}

// tryProtocols finds what else the port speaks, and chooses the main session.
func (c *collector) tryProtocols(ctx context.Context) {
	e, to, probe := c.e, c.target.Client, c.op.request
	probe.statusOnly = true
	for i, protocol := range []string{http2, http1} {
		e.Clear[i] = c.session(to, nil, protocol).once(ctx, probe)
		if e.TLS == nil && e.Clear[i].speaks() && c.main == nil {
			c.main = c.session(to, nil, protocol)
		}
	}
	if e.TLS == nil {
		return
	}
	for _, alpn := range [][]string{{http1}, {}} {
		offer := e.TLS.Offer
		offer.ALPN = alpn
		r := c.session(to, &offer, http1).once(ctx, probe)
		if e.HTTP1 = append(e.HTTP1, r); !r.Declined {
			break
		}
	}
	c.main = c.session(to, &e.TLS.Offer, http2)
	if e.TLS.ALPN != http2 { // it may merely prefer HTTP/1.1
		if e.HTTP2 = c.main.once(ctx, probe); e.HTTP2.Status == 0 {
			c.main.protocol = http1
			if last := e.HTTP1[len(e.HTTP1)-1]; last.Status == 0 {
				c.main.stuck = last.error()
			}
		}
	}
}

func (c *collector) findNRF() {
	switch {
	case c.e.Kind == kindNRF:
		c.nrf = &registry{Setup: c.Setup, session: c.main, distrust: c.distrust}
	case c.Setup.nrf != nil:
		own := c.target.Client
		to := &client.Client{Target: *c.Setup.nrf, Identity: own.Identity, Roots: own.Roots, Subtrees: own.Subtrees, Log: own.Log}
		c.nrf = &registry{Setup: c.Setup, session: c.session(to, nil, http2)}
		if !c.clearNRF {
			c.nrf.prepare = func(ctx context.Context) {
				c.nrf.offer = c.offerFor(ctx, to)
				c.nrf.distrust = c.nrf.verify(ctx)
			}
		}
	}
}

// offerFor finds a handshake that the user's NRF completes. That is most likely the target's.
func (c *collector) offerFor(ctx context.Context, nrf *client.Client) *client.Offer {
	ctx, cancel := client.WithTimeout(ctx, c.target.Timeout/3)
	defer cancel()
	if tls := c.e.TLS; tls != nil && tls.Group != nil {
		offer := client.Offer{Group: tls.Group}
		if a := nrf.Handshake(ctx, offer); a.Accepted() || a.FoundNoServer() {
			return &offer
		}
	}
	if accepted := survey.Groups(ctx, nrf, nil).Accepted; len(accepted) > 0 {
		return &client.Offer{Group: accepted[0].Trace.Group}
	}
	return &client.Offer{Legacy: true}
}

func (c *collector) examineFunction(ctx context.Context, first Reply) {
	e, token := c.e, ""
	if c.op.service != "" {
		if token = c.tryTokens(ctx, first); token != "" {
			e.Identified = *e.OAuth2.Control
		}
	}
	path := "/" + strings.ToLower(rand.Text())
	if c.op.service != "" {
		path = strings.Join(strings.SplitN(c.op.path, "/", 4)[:3], "/") + path + path + path
	}
	e.NoSuchPath = c.main.do(ctx, get(path).with(token))
	if e.TLS == nil {
		return
	}
	if id := pki.InstanceID(e.TLS.Leaf()); id != "" && c.nrf != nil && e.Kind != kindNRF {
		if e.Profile = c.nrf.ask(ctx, management, get(profilePath(id))); e.Profile.denied() && c.nrf.distrust != "" {
			e.Profile = Reply{Asked: e.Profile.Asked, Err: c.nrf.distrust}
		}
	}
	// What TLS lets in, HTTP may still turn away.
	as := func(offer client.Offer) Reply {
		c.main.close()
		return c.session(c.target.Client, &offer, c.main.protocol).once(ctx, c.op.with(token))
	}
	if m := e.TLS.Mutual; m.Requested && c.main.stuck == nil {
		offer := e.TLS.Offer
		if offer.Anonymous = true; m.Anonymous.Is != evidence.Refused {
			e.Anonymous = as(offer)
		}
		if offer.Anonymous, offer.Identity = false, m.Stranger; m.Untrusted.Is != evidence.Refused && m.Stranger != nil {
			e.Stranger = as(offer)
		}
		// A limit on the rate turns clients away too.
		if e.Anonymous.turnedAway() || e.Stranger.turnedAway() {
			e.Again = as(e.TLS.Offer)
		}
	}
}
