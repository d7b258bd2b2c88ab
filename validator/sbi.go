package validator

import (
	"context"
	"slices"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pki"
	"pq5g/validator/internal/grade"
	"pq5g/validator/internal/rule"
	"pq5g/validator/internal/sbi"
)

// SBIOptions configures the suites 5g and nrf.
type SBIOptions = sbi.Options

func describeSBI() []document.Check {
	return slices.Concat(rule.Describe(document.Group5G, sbi.FunctionRules()), rule.Describe(document.GroupNRF, sbi.NRFRules()))
}

// setUpSBI refuses options that no suite would read.
func (o ValidateOptions) setUpSBI(suites []string, identity *pki.Identity) (*sbi.Setup, error) {
	nrf := slices.Contains(suites, document.GroupNRF)
	switch {
	case o.SBI.NRFWrite && !nrf:
		return nil, fault.BadInputf("--nrf-write needs the suite nrf, under the profile %s", document.SBI)
	case o.SBI != SBIOptions{} && o.Profile != document.SBI:
		return nil, fault.BadInputf("--nrf, --nf-type, and the flags for consumers and tokens need the profile %s", document.SBI)
	}
	return sbi.NewSetup(o.SBI, identity)
}

// sbiChecks judges the suites 5g and nrf. timeout is the target's, as far as it has been stretched.
//
// It adds to the evidence of TLS what HTTP does about client certificates.
// A target without TLS gets these checks too if it serves in clear, with its conformance, but no level and no grade.
func (x *examination) sbiChecks(ctx context.Context, t *document.Target, timeout time.Duration, unseen []document.Check) []document.Check {
	function, nrf := x.runs(document.Group5G), x.runs(document.GroupNRF)
	if !function && !nrf || x.tls == nil && ctx.Err() != nil {
		return nil
	}
	e := x.sbi.Collect(ctx, sbi.Target{Address: x.address, Kind: x.kind, Client: x.client, TLS: x.tls, Timeout: timeout, Function: function, NRF: nrf})
	if e == nil {
		return nil
	}
	var checks []document.Check
	if function {
		checks = rule.Apply(document.Group5G, sbi.FunctionRules(), e)
	}
	if nrf {
		checks = append(checks, rule.Apply(document.GroupNRF, sbi.NRFRules(), e)...)
	}
	if x.tls == nil {
		t.Error, t.Conformance = "it serves "+e.InClear()+" in clear: "+t.Error, grade.Conformance(checks, unseen)
	} else {
		x.tls.Mutual = e.Mutual()
		t.MutualTLS = x.tls.Mutual.Describe()
	}
	t.NFType, x.leftover = e.Kind, e.Leftover()
	return checks
}
