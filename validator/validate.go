package validator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pki"
	"pq5g/validator/internal/checks"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/grade"
	"pq5g/validator/internal/sbi"
	"pq5g/validator/internal/survey"
)

const (
	concurrentTargets = 32
	// A whole examination makes a server sign fewer than stretchFactor times.
	stretchFactor = 100
	maxStretch    = 10 * time.Minute
)

// ValidateOptions configures Validate. Timeout bounds all the work on one target.
type ValidateOptions struct {
	ClientOptions
	// CRL is a file of revocation lists, and needs CA.
	CRL string
	// Stretch raises Timeout for a target whose first handshake shows it to be slow.
	Stretch bool
	// MinLevel and MinGrade, if set, fail a target that is below them.
	MinLevel document.Level
	MinGrade document.Grade
	Probe    ProbeSuiteOptions
	// Profile is document.SBI if empty.
	Profile document.Profile
	// Suites is empty for all that apply to the profile. SkipSuites takes some away.
	Suites, SkipSuites []string
	SBI                SBIOptions
}

// Validate finds the level and the grade of each target. The document is nil only for bad input: beside any other
// error it holds what was found.
func Validate(ctx context.Context, targets []string, o ValidateOptions) (*document.Validation, error) {
	v, err := o.prepare()
	if err != nil {
		return nil, err
	}
	var subjects []subject
	for _, text := range targets {
		target, err := client.ParseTarget(text)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, subject{address: text, client: v.newClient(target)})
	}
	return v.run(ctx, subjects)
}

// validation is ValidateOptions, checked and with its files read.
type validation struct {
	ValidateOptions
	on, off   []string // suites
	newClient func(client.Target) *client.Client
	crls      []*pki.CRL
	sbi       *sbi.Setup
}

// subject is one target.
type subject struct {
	address string // as the user wrote it
	client  *client.Client
	// kind and place are set for what was discovered in a cluster.
	kind  string
	place *document.Place
}

func (o ValidateOptions) prepare() (v *validation, err error) {
	o.Profile, o.MinGrade = cmp.Or(o.Profile, document.SBI), document.Grade(strings.ToUpper(string(o.MinGrade)))
	if err := o.check(); err != nil {
		return nil, err
	}
	v = &validation{ValidateOptions: o}
	if v.on, v.off, err = o.chooseSuites(); err != nil {
		return nil, err
	}
	if err := o.Probe.check(v.on); err != nil {
		return nil, err
	}
	if v.newClient, err = o.clientMaker(); err != nil {
		return nil, err
	}
	if o.CRL != "" {
		if v.crls, err = pki.LoadCRLs(o.CRL); err != nil {
			return nil, err
		}
	}
	v.sbi, err = o.setUpSBI(v.on, v.newClient(client.Target{}).Identity)
	return v, err
}

func (v *validation) probes() bool { return slices.Contains(v.on, suiteProbe) }

func (v *validation) run(ctx context.Context, subjects []subject) (*document.Validation, error) {
	unseen := slices.DeleteFunc(catalogue(), func(c document.Check) bool { return !slices.Contains(v.off, c.Group) })
	doc := &document.Validation{
		Schema: document.ValidationSchema, Started: time.Now().UTC().Truncate(time.Second), Profile: v.Profile, Suites: v.on,
		Targets: make([]document.Target, len(subjects)),
	}
	leftovers, clients := make([]error, len(subjects)), make([]*client.Client, len(subjects))
	var group errgroup.Group
	group.SetLimit(concurrentTargets)
	for i, s := range subjects {
		clients[i] = s.client
		group.Go(func() error {
			x := &examination{options: v.ValidateOptions, suites: v.on, client: s.client, crls: v.crls, address: s.address, kind: s.kind, sbi: v.sbi}
			t := x.run(ctx, unseen)
			t.Address, t.Kubernetes, t.NFType = s.address, s.place, cmp.Or(t.NFType, s.kind)
			if doc.Targets[i] = t; x.leftover != nil {
				leftovers[i] = fault.Wrap(fault.CouldNotRun, fmt.Errorf("%s: %w", t.Name(), x.leftover))
			}
			return context.Cause(ctx)
		})
	}
	err := group.Wait()
	if err == nil {
		err = v.probeTargets(ctx, doc, clients, unseen)
	}
	if err != nil {
		return doc, errors.Join(err, errors.Join(leftovers...))
	}
	return doc, errors.Join(errors.Join(leftovers...), v.gate(doc.Targets))
}

func (o ValidateOptions) check() error {
	switch {
	case o.MinLevel != "" && !slices.Contains(document.Levels(), o.MinLevel):
		return fault.BadInputf("unknown level %q; the levels are %s", o.MinLevel, document.Levels())
	case o.MinGrade != "" && !slices.Contains(document.Grades(), o.MinGrade):
		return fault.BadInputf("unknown grade %q; the grades are %s", o.MinGrade, document.Grades())
	case o.CRL != "" && o.CA == "":
		return fault.BadInputf("--crl needs --ca, against which to verify it")
	case o.Profile != document.SBI && o.Profile != document.Generic:
		return fault.BadInputf("unknown profile %q; the profiles are %s and %s", o.Profile, document.SBI, document.Generic)
	}
	return nil
}

// run gives the finding on the target, less its Address. unseen describes the checks that are switched off.
func (x *examination) run(ctx context.Context, unseen []document.Check) document.Target {
	ctx, extend, cancel := client.WithBudget(ctx, x.options.Timeout)
	defer cancel()
	x.client.Log = &client.Log{}
	o := survey.Options{Patience: x.options.Timeout / 10, Splits: x.runs(document.GroupTLS), BadKeys: x.runs(document.GroupHardening)}
	var stretched atomic.Int64
	if x.options.Stretch {
		o.OnHandshake = func(took time.Duration) {
			limit := min(stretchFactor*took, maxStretch).Round(time.Second)
			stretched.CompareAndSwap(0, int64(limit))
			extend(limit)
		}
	}
	t, tls := survey.Collect(ctx, x.client, o)
	x.tls = tls
	t.Checks = append(t.Checks, x.sbiChecks(ctx, &t, max(x.options.Timeout, time.Duration(stretched.Load())), unseen)...)
	if tls != nil {
		tls.Profile, tls.CRLs = x.options.Profile, x.crls
		t.Checks = append(slices.DeleteFunc(checks.Apply(tls), func(c document.Check) bool { return !x.runs(c.Group) }), t.Checks...)
		grade.Apply(&t, unseen)
		if x.options.Profile == document.SBI {
			t.Conformance = grade.Conformance(t.Checks, unseen)
		}
	}
	t.Connections, x.client.Log = x.client.Log.Connections(), nil
	return t
}

// gate lets a target that could not be judged outweigh one that is too low.
func (o ValidateOptions) gate(targets []document.Target) error {
	class := fault.Failed
	var errs []error
	for _, t := range targets {
		switch {
		case t.Level == nil:
			class = fault.CouldNotRun
			errs = append(errs, fmt.Errorf("%s: %s", t.Name(), t.Error))
		case t.Level.Below(o.MinLevel):
			errs = append(errs, fmt.Errorf("%s is %s, below %s", t.Name(), *t.Level, o.MinLevel))
		case o.MinGrade != "" && t.Grade.Below(o.MinGrade):
			errs = append(errs, fmt.Errorf("%s has the grade %s, below %s: %s", t.Name(), *t.Grade, o.MinGrade, t.Trail[0].Reason))
		}
	}
	return fault.Wrap(class, errors.Join(errs...))
}
