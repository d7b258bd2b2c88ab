// Package probe sends a TLS server inputs that it must refuse, and odd ones that it must take, and judges its answers
// by RFC 8446.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/validator/internal/client"
)

// Options bounds a run.
type Options struct {
	// Rate is the most connections that are opened in a second.
	Rate float64
	// Timeout bounds a good handshake, and Wait the answer to an input.
	Timeout, Wait time.Duration
	// VerifyChain ends the run before any case unless the server's chain is trusted.
	VerifyChain bool
}

// Case is an experiment on a server, and what it must show.
type Case struct {
	ID string
	// Name is the case's in Table 17 of "PQC Validator".
	Name     string
	Group    string
	Severity document.Severity
	Citation string
	CVE      string
	Expected string
	Fix      string
	// anyVersion is set if the case applies to a server that lacks TLS 1.3.
	anyVersion bool
	run        func(context.Context, *target) finding
}

func (c Case) result(f finding) document.ProbeCase {
	r := document.ProbeCase{Name: c.Name, CVE: c.CVE, Check: document.Check{
		ID: c.ID, Verdict: f.verdict, Severity: cmp.Or(f.severity, c.Severity), Citation: c.Citation, Group: c.Group,
		Expected: c.Expected, Actual: f.seen,
	}}
	if f.verdict == document.Fail {
		r.Fix = c.Fix
	}
	if f.verdict == document.Fail && f.severity == document.Notice {
		r.Fix = "Ask the maker of the TLS library to send the alert that the clause names. The input was refused, so nothing is exposed."
	}
	return r
}

// NotRun is the result of a case that the server never got.
func (c Case) NotRun(why string) document.ProbeCase {
	return c.result(found(document.Inconclusive, "not run: %s", why))
}

// Run runs cases. The document lacks its Address, and beside an error it holds what was found until then.
func Run(ctx context.Context, c *client.Client, o Options, cases []Case) (*document.Probe, error) {
	r, err := start(ctx, c, o)
	for i := 0; err == nil && i < len(cases); i++ {
		err = r.add(ctx, cases[i])
	}
	return r.finish(ctx, err)
}

// run is a series of cases with a good handshake before the first and after each.
type run struct {
	*target
	results []document.ProbeCase
	// last is the place in results of the latest case that reached the server, or -1.
	last int
	// down is why the server no longer gives a good handshake.
	down error
}

func start(ctx context.Context, c *client.Client, o Options) (*run, error) {
	r := &run{target: &target{Options: o, client: c}, results: []document.ProbeCase{}, last: -1}
	return r, r.meet(ctx)
}

func (r *run) add(ctx context.Context, c Case) error {
	f := r.judge(ctx, c)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	r.results = append(r.results, c.result(f))
	return nil
}

const notRun = "not run: the server had stopped answering"

func (r *run) judge(ctx context.Context, c Case) finding {
	switch {
	case r.down != nil:
		return found(document.Inconclusive, notRun)
	case len(r.groups) == 0 && !c.anyVersion:
		return found(document.Skip, "the server gave no TLS 1.3 handshake")
	}
	before := r.connections
	f := c.run(ctx, r.target)
	if r.connections == before && f.verdict == document.Skip {
		return f
	}
	reached := r.connections > before
	outage := r.control(ctx)
	if outage != nil && !r.recovers(ctx) {
		r.down = outage
	}
	switch {
	case !reached && r.down != nil:
		r.blameLast(ctx)
		return found(document.Inconclusive, notRun)
	case !reached:
		return f
	}
	r.last = len(r.results)
	switch {
	case outage == nil:
		return f
	case r.down != nil:
		return stopped(f.seen, outage)
	}
	return r.repeat(ctx, c, outage)
}

// recovers gives the server some time to come back, as it does under a supervisor.
func (r *run) recovers(ctx context.Context) bool {
	const tries = 3
	for range tries {
		if clock.Pause(ctx, r.Wait/2) == nil && r.control(ctx) == nil {
			return true
		}
	}
	return false
}

// repeat tells an outage that a case causes from one that merely followed it.
func (r *run) repeat(ctx context.Context, c Case, first error) finding {
	f := c.run(ctx, r.target)
	second := r.control(ctx)
	switch {
	case second == nil && f.verdict == document.Fail:
		return f
	case second == nil:
		return found(document.Inconclusive, "%s; the next good handshake failed once (%v), but not when the case was repeated", f.seen, first)
	case !r.recovers(ctx):
		r.down = second
	}
	return finding{document.Fail, fmt.Sprintf("%s; both times that the case ran, the next good handshake failed: %v", f.seen, second), document.Critical}
}

func stopped(seen string, why error) finding {
	return finding{document.Fail, fmt.Sprintf("%s; then the server stopped answering, having crashed, hung or barred us: %v", seen, why), document.Critical}
}

// blameLast is for a server that outlived a case by one good handshake, and went down before it got anything else.
func (r *run) blameLast(ctx context.Context) {
	if r.last >= 0 && ctx.Err() == nil {
		result := &r.results[r.last]
		f := stopped(result.Actual, r.down)
		result.Verdict, result.Severity, result.Actual = f.verdict, f.severity, f.seen
		result.Fix = "Find in the server's log why it stopped."
	}
}

// conclude makes the last good handshake.
func (r *run) conclude(ctx context.Context) error {
	if r.down == nil {
		if err := r.control(ctx); err != nil && !r.recovers(ctx) {
			r.down = err
			r.blameLast(ctx)
		}
	}
	return context.Cause(ctx)
}

func (r *run) finish(ctx context.Context, err error) (*document.Probe, error) {
	if err == nil {
		err = r.conclude(ctx)
	}
	doc := &document.Probe{Schema: document.ProbeSchema, Groups: []string{}, Connections: r.connections, Cases: r.results}
	for _, g := range r.groups {
		doc.Groups = append(doc.Groups, g.Name)
	}
	if err != nil {
		doc.Error = err.Error()
	} else {
		doc.Survived = new(r.down == nil)
	}
	return doc, err
}
