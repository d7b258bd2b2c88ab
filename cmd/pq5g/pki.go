// RFC 5280 4.1.2.2 forbids a negative serial number, and asks that a certificate with one be read all the same.
//go:debug x509negativeserial=1

package main

import (
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/pkitool"
	"pq5g/internal/plaintext"
	"pq5g/internal/suggest"
)

func newPKICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pki",
		Short: "Issue, verify and inspect keys, certificates, CRLs and OCSP responses",
		Example: `  pq5g pki root root --algorithm ML-DSA-87
  pq5g pki leaf nrf.example --ca root.crt
  pq5g pki verify nrf.example.crt --ca root.crt --name nrf.example`,
	}
	cmd.AddCommand(newPKIRootCommand(), newPKIIntermediateCommand(), newPKILeafCommand(), newPKICRLCommand(), newPKIOCSPCommand(),
		newPKIKeyCommand(), newPKIConvertCommand(), newPKIVerifyCommand(), newPKIInspectCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var verbs []string
		for _, verb := range cmd.Commands() {
			verbs = append(verbs, verb.Name())
		}
		return fault.Wrap(fault.BadInput, suggest.Unknown("verb", args[0], verbs))
	}
	return cmd
}

// pkiVerb gives cmd --format, and prints the document if there is one, whatever the error.
func pkiVerb[Doc any](cmd *cobra.Command, text func(io.Writer, *Doc) error, call func(args []string) (*Doc, error)) *cobra.Command {
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		// Neither a signature nor the read of a pipe heeds a context, and there is nothing to clean up.
		signal.Reset()
		// An unset shell variable must not turn a check off, or choose a default.
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			values := valuesOf(flag)
			if len(values) == 0 || slices.Contains(values, "") {
				err = fault.BadInputf("--%s is empty", flag.Name)
			}
		})
		if err != nil {
			return err
		}
		doc, err := call(args)
		if doc == nil {
			return err
		}
		return errors.Join(err, emit(cmd, *f, doc, text))
	}
	return cmd
}

// writingVerb is a pkiVerb that writes files.
func writingVerb(cmd *cobra.Command, call func(args []string) (*document.PKIObjects, error)) *cobra.Command {
	return pkiVerb(cmd, printWritten, func(args []string) (*document.PKIObjects, error) {
		doc, err := call(args)
		if err != nil {
			return nil, err
		}
		for _, warning := range doc.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "pq5g: warning:", plaintext.Line(warning))
		}
		return doc, nil
	})
}

func newPKIInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE...",
		Short: "Explain the certificates, keys, requests, CRLs and OCSP responses in PEM or DER files",
		Args:  cobra.MinimumNArgs(1),
	}
	return pkiVerb(cmd, printObjects, pkitool.Inspect)
}

func newPKIVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE --ca FILE",
		Short:   "Verify a certificate, through any issuers in its file",
		Example: "  pq5g pki verify amf.crt --ca root.crt --name amf.example --purpose serverAuth --crl core.crl",
		Args:    cobra.ExactArgs(1),
	}
	var q pkitool.Question
	flags := cmd.Flags()
	flags.StringArrayVar(&q.CAs, "ca", nil, "trust the certificates in this `file`; may be repeated")
	flags.StringArrayVar(&q.Untrusted, "untrusted", nil, "a `file` of more intermediates; may be repeated")
	flags.StringArrayVar(&q.CRLs, "crl", nil, "a `file` of CRLs; may be repeated")
	flags.StringVar(&q.OCSP, "ocsp", "", "a `file` with an OCSP response for the certificate")
	flags.BoolVar(&q.RequireRevocation, "require-revocation", false, "want the status of every certificate below the root")
	flags.StringVar(&q.Name, "name", "", "a DNS `name` or an address that the certificate must be for")
	flags.StringSliceVar(&q.Purposes, "purpose", nil, "`purposes` that it must serve: "+purposeHelp)
	flags.StringVar(&q.Key, "key", "", "a `file` with the private key that it must certify")
	flags.StringSliceVar(&q.NFTypes, "nf-type", nil, "network function `types` that it must have")
	flags.StringVar(&q.InstanceID, "instance-id", "", "the `UUID` that it must have")
	profileFlag(cmd, &q.Profile3GPP)
	now := atFlag(cmd, "verify as of this `time`")
	requireFlag(cmd, "ca")
	return pkiVerb(cmd, printVerification, func(args []string) (*document.PKIVerification, error) {
		q.Certificate = args[0]
		return pkitool.Verify(q, *now)
	})
}

const purposeHelp = "serverAuth, clientAuth, OCSPSigning, jwt, httpContentEncrypt, oauthAccessTokenSigning"

// parsedFlag is a flag whose text a function takes. It may be repeated.
type parsedFlag struct {
	text  string
	parse func(string) error
}

func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Type() string   { return "string" }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}

func profileFlag(cmd *cobra.Command, is3GPP *bool) {
	cmd.Flags().Var(&parsedFlag{parse: func(name string) error {
		if *is3GPP = strings.EqualFold(name, "3gpp"); !*is3GPP {
			return errors.New("want 3gpp")
		}
		return nil
	}}, "profile", "`3gpp` holds the certificate to the profile of TS 33.310 for network functions")
}

func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Var(&parsedFlag{parse: func(text string) error {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if parsed, err := time.Parse(layout, text); err == nil && parsed.Year() >= 1950 {
				*t = parsed
				return nil
			}
		}
		return errors.New("want a time from 1950 on, such as 2027-01-31 or 2027-01-31T12:00:00Z")
	}}, name, usage)
}

func atFlag(cmd *cobra.Command, usage string) *time.Time {
	now := time.Now()
	timeFlag(cmd, &now, "at", usage+", such as 2027-01-31 or 2027-01-31T12:00:00Z (default now)")
	return &now
}
