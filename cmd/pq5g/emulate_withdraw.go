package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/emulators"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/plaintext"
)

func newWithdrawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "withdraw --config FILE (SUPI... | --all)",
		Short: "Have the emulated core deregister UEs",
		Long: "Withdraw subscriptions: the UDM notifies the AMF, which deregisters each UE and first pages one that is idle.\n" +
			"FILE configures a function of the running core other than the NRF, whose certificate and tokens are used.\n" +
			"The subscribers may register again, unless --bar is given.\n\n" +
			"It exits with 1 if a subscriber is unknown or not registered, and with 3 if the core cannot be reached.",
		Example: "  pq5g emulate withdraw --config udm/node.json imsi-001010000000001",
	}
	var w emulators.Withdrawal
	path := cmd.Flags().String("config", "", "the configuration `FILE` of a function")
	requireFlag(cmd, "config")
	cmd.Flags().BoolVar(&w.All, "all", false, "all that are registered; with --bar or --restore, all subscribers")
	cmd.Flags().BoolVar(&w.Reregister, "reregister", false, "tell the UEs to register again")
	cmd.Flags().BoolVar(&w.Bar, "bar", false, "refuse the subscribers until --restore, or until the UDR restarts")
	cmd.Flags().BoolVar(&w.Restore, "restore", false, "undo --bar, and deregister nobody")
	cmd.MarkFlagsMutuallyExclusive("reregister", "bar", "restore")
	output := formatFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if w.All == (len(args) > 0) {
			return errors.New("want either SUPIs or --all")
		}
		seen := map[string]bool{}
		for _, supi := range args {
			if err := emulators.CheckSUPI(supi); err != nil {
				return err
			}
			if seen[supi] {
				return fmt.Errorf("%s is named twice", supi)
			}
			seen[supi] = true
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := nodeconfig.Load(*path)
		if err != nil {
			return err
		}
		w.SUPIs = args
		doc, err := emulators.Withdraw(cmd.Context(), node, w, emulators.Options{Log: slog.New(slog.DiscardHandler)})
		if fault.Of(err) == fault.BadInput {
			return fmt.Errorf("%s: %w", *path, err)
		} else if doc.Schema == "" {
			return err
		}
		return errors.Join(err, emit(cmd, *output, doc, printWithdrawal))
	}
	return cmd
}

func printWithdrawal(out io.Writer, doc document.Withdrawal) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(doc.Subscribers) == 0 {
		fmt.Fprintln(w, "no subscriber is registered")
	}
	for _, s := range doc.Subscribers {
		outcome := "not registered"
		switch {
		case s.Error != "":
			outcome = "failed: " + plaintext.Line(s.Error)
		case s.Restored:
			outcome = "restored"
		case s.Notified:
			outcome = "its AMF is notified"
		}
		if s.Barred {
			outcome = "barred; " + outcome
		}
		fmt.Fprintf(w, "%s\t%s\n", plaintext.Line(s.SUPI), outcome)
	}
	return w.Flush()
}
