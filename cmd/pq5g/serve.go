package main

import (
	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/algo"
)

func newServeCommand() *cobra.Command {
	var o harness.ServeOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the web console and its REST API",
		Long: `Serve a page from which to start labs, validate endpoints and read past runs, and
the same as an API under /api/v1. It prints two links: one that can do all that,
and one that can only watch. Without root, labs run in user namespaces.`,
		Example: "  sudo pq5g serve\n  pq5g serve --listen :8080 --token-file token --allow-host console.example",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:8080", "`ADDRESS:PORT` to listen on; port 0 takes a free one")
	flags.StringVar(&o.Results, "results", "results", "the `folder` of result directories")
	flags.StringVar(&o.TokenFile, "token-file", "", "read the token from this `file` (default: make one, and print it)")
	flags.StringArrayVar(&o.AllowHosts, "allow-host", nil, "also answer to this host `name`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmptyFlags(cmd, "token-file"); err != nil {
			return err
		}
		o.Algorithms, o.Out, o.Log = describeAlgorithms(algo.Table{}), cmd.OutOrStdout(), cmd.ErrOrStderr()
		return harness.Serve(cmd.Context(), o)
	}
	return cmd
}
