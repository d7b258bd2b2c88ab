package validator

import (
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pki"
	"pq5g/validator/internal/checks"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/evidence"
	"pq5g/validator/internal/sbi"
)

// catalogue describes every check on a TLS endpoint, in the order of docs/checks.md.
func catalogue() []document.Check {
	return slices.Concat(checks.Describe(), describeSBI())
}

// examination is the work on one target.
type examination struct {
	options ValidateOptions
	// suites are those to run.
	suites []string
	// client lists in the document each connection of its Handshake and Open.
	client *client.Client
	crls   []*pki.CRL
	tls    *evidence.TLS

	// address is as the user wrote it.
	address string
	// kind is the NF type by the target's Service, if it has one.
	kind string
	sbi  *sbi.Setup
	// leftover is what could not be removed from an NRF.
	leftover error
}

func (x *examination) runs(suite string) bool { return slices.Contains(x.suites, suite) }

// chooseSuites gives the suites to run, and those that apply to the profile but are switched off.
func (o ValidateOptions) chooseSuites() (on, off []string, err error) {
	all := []string{document.GroupTLS, document.Group5G, document.GroupPQ, document.GroupNRF, document.GroupHardening, suiteProbe}
	named := func(names []string, suite string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), suite) })
	}
	for _, name := range slices.Concat(o.Suites, o.SkipSuites) {
		if !named(all, strings.TrimSpace(name)) {
			return nil, nil, fault.BadInputf("unknown suite %q; the suites are %s", name, strings.Join(all, ", "))
		}
	}
	for _, suite := range all {
		applies := o.Profile == document.SBI || suite != document.Group5G && suite != document.GroupNRF
		switch {
		case !applies && named(o.Suites, suite):
			return nil, nil, fault.BadInputf("the suite %s does not apply to the profile %s", suite, o.Profile)
		case !applies:
		case suite == suiteProbe:
			if (o.Probe.On || named(o.Suites, suite)) && !named(o.SkipSuites, suite) {
				on = append(on, suite)
			}
		case named(o.SkipSuites, suite) || len(o.Suites) > 0 && !named(o.Suites, suite):
			off = append(off, suite)
		default:
			on = append(on, suite)
		}
	}
	if len(on) == 0 {
		return nil, nil, fault.BadInputf("every suite is switched off")
	}
	return on, off, nil
}
