package main

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"pq5g/internal/document"
	"pq5g/validator"
)

func newValidateCommand() *cobra.Command {
	var options validator.ValidateOptions
	cmd := &cobra.Command{
		Use:   "validate [TARGET...]",
		Short: "Check and grade TLS endpoints for post-quantum readiness and 3GPP conformance",
		Long: `List what each target accepts, and report its level (classical, hybrid-pq or
full-pq), its grade (A+ to F), whether it meets 3GPP, and what to change.
TARGET is host:port, [v6]:port or a URL. With --namespace the targets are the
network functions of a Kubernetes namespace, and each pod behind them.

Exits with 1 if a target is below --min-level or --min-grade,
and with 3 if one could not be judged.`,
		Example: `  pq5g validate --ca ca.pem --min-level hybrid-pq nrf.example:8000 https://[fd00::2]:8000
  pq5g validate --targets core.csv --out report.html --out core.cdx.json
  pq5g validate --namespace free5gc --port-forward --min-level hybrid-pq`,
	}
	tlsClientFlags(cmd, &options.ClientOptions, "limit for all the work on one target; unless given, it grows for a slow one")
	cmd.Flags().StringVar(&options.CRL, "crl", "", "check the chain against the revocation lists in this `file`; needs --ca")
	cmd.Flags().StringArrayVar(&options.MTCRoots, "mtc-root", nil, "trust this subtree for Merkle Tree Certificates, as `LOG:START:END:HASH`; may be repeated")
	cmd.Flags().StringVar((*string)(&options.MinLevel), "min-level", "", "fail a target below this `level`: classical, hybrid-pq or full-pq")
	cmd.Flags().StringVar((*string)(&options.MinGrade), "min-grade", "", "fail a target below this `grade`: A+, A, B, C, D or F")
	probeSuiteFlags(cmd, &options.Probe)
	cmd.Flags().StringVar((*string)(&options.Profile), "profile", string(document.SBI), "`name` of what the targets are: sbi, or generic for no 3GPP checks")
	cmd.Flags().StringSliceVar(&options.Suites, "suites", nil, "run only these `suites`: tls, 5g, pq, nrf, hardening, probe (default: all of the profile but probe)")
	cmd.Flags().StringSliceVar(&options.SkipSuites, "skip-suites", nil, "do not run these `suites`")
	sbiNames := sbiFlags(cmd, &options.SBI)
	var view validationView
	cmd.Flags().BoolVarP(&view.verbose, "verbose", "v", false, "list every check, and every target's details")
	output, withListed := validationOutputFlags(cmd, view.print), targetsFlag(cmd)
	var where validator.DiscoverOptions
	discoveryNames := discoveryFlags(cmd, &where, "validate what pq5g discover finds in this Kubernetes `namespace`")
	cmd.Args = func(cmd *cobra.Command, targets []string) error {
		return checkTargetSource(cmd, targets, discoveryNames)
	}
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if err := refuseEmptyFlags(cmd, append(sbiNames, "min-level", "min-grade", "suites", "crl", "ca")...); err != nil {
			return err
		}
		if err := output.prepare(cmd); err != nil {
			return err
		}
		targets, err := withListed(targets)
		if err != nil {
			return err
		}
		options.Stretch = !cmd.Flag("timeout").Changed
		// The findings are kept until the end, and by default the heap grows to twice their size.
		if many := 200; len(targets) >= many && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(60)
		}
		var doc *document.Validation
		if where.Namespace == "" {
			doc, err = validator.Validate(cmd.Context(), targets, options)
		} else {
			if !options.Stretch {
				where.Timeout = options.Timeout / 3
			}
			doc, err = validator.ValidateNamespace(cmd.Context(), where, options)
		}
		if doc == nil {
			return err
		}
		if doc.Discovery != nil {
			warnOfGaps(cmd, doc.Discovery)
		}
		return errors.Join(output.emit(cmd, doc), err)
	}
	return cmd
}
