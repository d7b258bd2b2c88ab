// Package bench measures TLS 1.3 handshakes, for one pair of group and signature at a time.
package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"runtime"
	"slices"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/headroom"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/survey"
)

// warmUps fill both ends' caches before a pair is first measured.
const warmUps = 3

// Plan is what to measure.
type Plan struct {
	Client *client.Client
	// Groups is empty for each that the server accepts, and Signatures for the server's choice.
	Groups     []*algo.Group
	Signatures []*algo.Signature
	// Baseline is the group with which the others are compared, or nil.
	Baseline *algo.Group
	// Count is for each pair in each repeat. With a Rate, Workers only bounds the handshakes that are open.
	Count, Workers, Repeats int
	Rate                    float64
	Seed                    uint64
	Shuffle                 bool
	// Get is fetched over each connection unless it is nil, and with Again a second time.
	Get       *url.URL
	Again     bool
	Processes []Process
	// Timeout bounds each connection, and discovery as a whole.
	Timeout time.Duration
	// Gate, if set, is passed before each repeat of a pair.
	Gate func(ctx context.Context, stage string) (done func())

	blocking bool
}

// pair is a cell of the matrix, with what has been measured of it.
type pair struct {
	group *algo.Group
	// signatures has one, or none for the server's choice.
	signatures []*algo.Signature
	slots      []slot
	repeats    int
	took, cpu  time.Duration
	usage      []document.Usage
	usageErr   error
}

func (p Plan) pairs(groups []*algo.Group) (all []*pair) {
	for _, group := range groups {
		if len(p.Signatures) == 0 {
			all = append(all, &pair{group: group})
		}
		for one := range slices.Chunk(p.Signatures, 1) {
			all = append(all, &pair{group: group, signatures: one})
		}
	}
	return all
}

// Run adds to doc what it measured, even if it then fails.
func (p Plan) Run(ctx context.Context, doc *document.Bench) error {
	p.blocking = p.Workers == 1 && runtime.GOMAXPROCS(0) > 1
	groups := p.Groups
	var incomplete error
	if len(groups) == 0 {
		if groups, incomplete = p.discover(ctx, doc); len(groups) == 0 {
			return incomplete
		}
		if p.Baseline != nil && !slices.Contains(groups, p.Baseline) {
			return errors.Join(fault.Wrap(fault.Failed, fmt.Errorf("the server was not seen to accept the baseline %s", p.Baseline)), incomplete)
		}
	}
	pairs := p.pairs(groups)
	if err := p.measureAll(ctx, pairs, doc); err != nil {
		return err
	}
	pairs = slices.DeleteFunc(pairs, func(c *pair) bool { return c.repeats == 0 })
	// A matrix has holes wherever a server has no such certificate.
	mayRefuse := len(p.Signatures) > 1 && slices.ContainsFunc(pairs, func(c *pair) bool { return !c.refused() })
	var failures []error
	for _, c := range pairs {
		result := p.summarise(c, pairs)
		if doc.Results = append(doc.Results, result); !result.Refused || !mayRefuse {
			failures = append(failures, p.failure(c, result), c.usageErr)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if incomplete != nil {
		return errors.Join(append(failures, incomplete)...)
	}
	return fault.Wrap(fault.Failed, errors.Join(failures...))
}

// measureAll takes every pair once in each repeat, so that a drift of the host falls on all alike. It fails only if there
// is no server to measure.
func (p Plan) measureAll(ctx context.Context, pairs []*pair, doc *document.Bench) error {
	if len(p.Processes) == 0 && p.Count > 1 {
		defer headroom.Reserve()()
	}
	order, random := slices.Clone(pairs), rand.New(rand.NewPCG(p.Seed, 0))
	answered := len(p.Groups) == 0
	for range p.Repeats {
		if p.Shuffle {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		for _, c := range order {
			for i := 0; i < warmUps && c.repeats == 0 && ctx.Err() == nil; i++ {
				a, _ := p.handshake(ctx, c)
				if a.SentHello() {
					doc.Setup = append(doc.Setup, a.Connection)
				}
				if !answered && (a.FoundNoServer() || a.LacksTLS13()) {
					return a.Err
				}
				answered = true
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // Run reports it, beside what was measured
			}
			p.measure(ctx, c, doc)
		}
	}
	return nil
}

// discover may return groups with an error, if there may be more.
func (p Plan) discover(ctx context.Context, doc *document.Bench) ([]*algo.Group, error) {
	ctx, cancel := client.WithTimeout(ctx, p.Timeout)
	defer cancel()
	s := survey.Groups(ctx, p.Client, p.Signatures)
	doc.Setup = append(doc.Setup, s.Connections...)
	var groups []*algo.Group
	for _, a := range s.Accepted {
		groups = append(groups, a.Trace.Group)
	}
	switch {
	case len(groups) == 0:
		return nil, s.WhyNone()
	case len(s.Inconclusive) > 0:
		d := s.Inconclusive[0]
		return groups, fmt.Errorf("cannot tell whether the server also accepts %s: %w; name the groups with --group", d.Group, d.Err)
	}
	return groups, nil
}
