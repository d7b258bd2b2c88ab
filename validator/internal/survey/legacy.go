package survey

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/internal/pki"
	"pq5g/internal/tls13"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/evidence"
	"pq5g/validator/internal/hello"
)

// tryLegacy reads, through crypto/tls, a server with which no TLS 1.3 handshake worked. The hello offers TLS 1.3 as
// well, so a server that chooses an earlier version has shown that it has no post-quantum group.
func (s *Survey) tryLegacy(ctx context.Context) (client.Attempt, error) {
	if s.noServer != nil {
		return client.Attempt{}, s.noServer
	}
	a := s.handshake(ctx, client.Offer{Legacy: true})
	switch version := a.Legacy.Version; {
	case version == 0 && len(s.Inconclusive) == 0:
		if flight, ok := s.tryAnySuite(ctx); ok {
			return flight, nil
		}
		return a, fmt.Errorf("%w; with earlier versions offered too: %w", s.WhyNone(), a.Err)
	case version == 0 || version >= tls.VersionTLS13:
		return a, s.WhyNone()
	case !a.Accepted():
		return a, fmt.Errorf("%s: %w", tls.VersionName(version), a.Err)
	}
	s.Inconclusive = nil
	return a, nil
}

// tryAnySuite reads the first flight of a server that has no suite in common with crypto/tls. One that signals a
// higher version has TLS 1.3 with algorithms that we lack, and so an unknown level.
func (s *Survey) tryAnySuite(ctx context.Context) (client.Attempt, bool) {
	h, start := legacyHello(tls.VersionTLS12), clock.Now()
	reply, err := s.client.Greet(ctx, h)
	chain := parseChain(reply)
	if err != nil || chain == nil || reply.SignalsDowngrade && reply.Version == tls.VersionTLS12 {
		return client.Attempt{}, false
	}
	trace := &tls13.Trace{Chain: chain, CertificateRequested: reply.CertificateRequested, Total: clock.Since(start)}
	s.pace.measure(trace.Total)
	s.control = func(ctx context.Context) bool {
		_, err := s.client.Greet(ctx, h)
		return err == nil
	}
	return client.Attempt{Trace: trace, Legacy: &client.Legacy{Reply: reply}, Err: errNoSuite}, true
}

var errNoSuite = errors.New("pq5g cannot complete a handshake in any of the server's suites")

func parseChain(r hello.Reply) (chain []*x509.Certificate) {
	for _, der := range r.Certificates {
		c, err := pki.ParseCertificate(der)
		if err != nil {
			return nil
		}
		chain = append(chain, c)
	}
	return chain
}

// legacyHello offers all that a version has.
func legacyHello(version uint16) hello.Hello {
	h := hello.Hello{Versions: []uint16{version}, Suites: hello.LegacySuites(), Signatures: hello.LegacySchemes(), Deflate: true}
	for _, g := range hello.Groups() {
		if g.Legacy {
			h.Groups = append(h.Groups, g.ID)
		}
	}
	return h
}

// greet asks whether the server answers a hello in its highest version. An alert after the ServerHello is a refusal,
// whose reply tells what the server had chosen.
func (s *Survey) greet(ctx context.Context, h hello.Hello) (reply hello.Reply, result evidence.Answer) {
	result = s.ask(ctx, func(ctx context.Context) evidence.Answer {
		var err error
		reply, err = s.client.Greet(ctx, h)
		if _, alerted := errors.AsType[tls13.PeerAlert](err); reply.Version == 0 || alerted {
			a := answer(false, err)
			if reply.Version != 0 {
				a.Is = evidence.Refused
			}
			return a
		}
		if chain := parseChain(reply); chain != nil {
			s.seen.chain(chain)
		}
		s.seen.flight(reply)
		if reply.Version != h.Versions[0] {
			return evidence.Answer{Is: evidence.Refused, Why: "the server chose the version " + hello.VersionName(reply.Version)}
		}
		return evidence.Answer{Is: evidence.Accepted}
	})
	// These would keep the whole flight alive.
	reply.Certificates, reply.Share = nil, slices.Clone(reply.Share)
	return reply, result
}

func (k *collector) findLegacy(ctx context.Context) {
	versions := evidence.LegacyVersions()
	lists := make([]evidence.List[hello.Reply], len(versions))
	var tasks []func()
	for i, version := range versions {
		tasks = append(tasks, func() { lists[i] = k.legacySuites(ctx, version) })
	}
	together(tasks...)
	k.Legacy.Versions = map[uint16]evidence.List[hello.Reply]{}
	for i, version := range versions {
		k.Legacy.Versions[version] = lists[i]
	}
	flights := k.Legacy.Flights().Items
	together(func() { k.legacyGroups(ctx, flights) }, func() { k.legacySchemes(ctx, flights) })
	if !k.IsTLS13() {
		k.legacyPreference(ctx)
	}
}

func (k *collector) legacySuites(ctx context.Context, version uint16) (flights evidence.List[hello.Reply]) {
	h := legacyHello(version)
	doubt := eliminate(h.Suites, func(left []uint16) (uint16, evidence.Answer) {
		h.Suites = left
		reply, a := k.greet(ctx, h)
		switch {
		case a.Is == evidence.Accepted && !slices.Contains(left, reply.Suite):
			return 0, evidence.Answer{Why: fmt.Sprintf("the server chose %s, which was not offered", hello.Suite(reply.Suite))}
		case a.Is == evidence.Accepted:
			flights.Items = append(flights.Items, reply)
		case a.Is == evidence.Refused && reply.Version == version:
			a.Is = evidence.Accepted // it chose a suite that it cannot serve, and may serve another
		}
		return reply.Suite, a
	}).Doubt
	if doubt != "" {
		flights.Doubt = fmt.Sprintf("version %s: %s", hello.VersionName(version), doubt)
	}
	return flights
}

// narrowed offers, in the highest version that has any, the accepted suites whose flights fit.
func narrowed(flights []hello.Reply, fits func(hello.Reply) bool) (h hello.Hello, ok bool) {
	for _, r := range flights {
		if !fits(r) {
			continue
		}
		if !ok {
			h, ok = legacyHello(r.Version), true
			h.Suites = nil
		}
		if r.Version == h.Versions[0] {
			h.Suites = append(h.Suites, r.Suite)
		}
	}
	return h, ok
}

func (k *collector) legacyGroups(ctx context.Context, flights []hello.Reply) {
	h, ok := narrowed(flights, func(r hello.Reply) bool { return r.Group != 0 })
	if !ok {
		return
	}
	ids := eliminate(h.Groups, func(left []uint16) (uint16, evidence.Answer) {
		h.Groups = left
		reply, a := k.greet(ctx, h)
		return reply.Group, a
	})
	k.Legacy.Groups = convert(ids, hello.GroupByID)
}

func (k *collector) legacySchemes(ctx context.Context, flights []hello.Reply) {
	h, ok := narrowed(flights, func(r hello.Reply) bool { return r.Scheme != 0 })
	if !ok {
		return
	}
	// A server wants its certificate's signature listed, and may sign with a scheme that is not: that counts too.
	var unasked uint16
	ids := eliminate(h.Signatures, func(left []uint16) (uint16, evidence.Answer) {
		h.Signatures = left
		reply, a := k.greet(ctx, h)
		if a.Is == evidence.Accepted && !slices.Contains(left, reply.Scheme) {
			unasked = reply.Scheme
		}
		return reply.Scheme, a
	})
	if unasked != 0 && !slices.Contains(ids.Items, unasked) {
		ids.Items = append(ids.Items, unasked)
	}
	k.Legacy.Schemes = convert(ids, func(id uint16) hello.Scheme { return hello.Scheme(id) })
}

func convert[From, To any](list evidence.List[From], to func(From) To) evidence.List[To] {
	out := evidence.List[To]{Doubt: list.Doubt}
	for _, item := range list.Items {
		out.Items = append(out.Items, to(item))
	}
	return out
}

// legacyPreference also tells whether two shares could be compared.
func (k *collector) legacyPreference(ctx context.Context) {
	flights := k.Legacy.Flights()
	k.Repeat.Why = cmp.Or(flights.Doubt, "only one key share was seen")
	if len(flights.Items) == 0 {
		return
	}
	first := flights.Items[0]
	h := legacyHello(first.Version)
	h.Suites, h.Groups, h.Signatures = reversed(h.Suites), reversed(h.Groups), reversed(h.Signatures)
	if other, a := k.greet(ctx, h); a.Is == evidence.Accepted {
		k.preferred = &document.Preferred{Cipher: &document.Preference{Name: hello.Suite(first.Suite).String(), Reversed: hello.Suite(other.Suite).String()}}
		if first.Group != 0 && other.Group != 0 {
			k.preferred.Group = &document.Preference{Name: hello.GroupByID(first.Group).Name, Reversed: hello.GroupByID(other.Group).Name}
		}
		if first.Scheme != 0 && other.Scheme != 0 {
			k.preferred.Signature = &document.Preference{Name: hello.Scheme(first.Scheme).String(), Reversed: hello.Scheme(other.Scheme).String()}
		}
	}
	switch shares := k.seen.countShares(); {
	case shares > 1:
		k.Repeat = evidence.Answer{Is: evidence.Accepted}
	case shares == 0 && flights.Doubt == "":
		k.Repeat = evidence.Answer{Is: evidence.Refused, Why: "the server has no ephemeral key exchange"}
	}
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}
