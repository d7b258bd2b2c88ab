package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/emulators"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

func newEmulateCommand() *cobra.Command {
	roles := strings.Join(emulators.Roles(), ", ")
	cmd := &cobra.Command{
		Use:   "emulate ROLE --config FILE",
		Short: "Run a gNB with its UEs, one function of the core, or the reference TLS server",
		Long: "Run one node. ROLE is one of " + roles + ".\n\n" +
			"The gNB has flags of its own, and needs no file: see pq5g emulate gnb --help. The other roles log \"ready\",\n" +
			"serve until they are interrupted, and then print what they served.",
		ValidArgs: emulators.Roles(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(emulators.Roles(), args[0]) {
				return fmt.Errorf("got %q: want one role of %s or tls-server", strings.Join(args, " "), roles)
			}
			return nil
		},
	}
	load := nodeFlags(cmd)
	backend, output := sctpFlag(cmd), formatFlag(cmd)
	cmd.AddCommand(linuxOnly(newGNBCommand()))
	cmd.AddCommand(newTLSServerCommand())
	cmd.AddCommand(newWithdrawCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := emulatorOptions(cmd, *backend)
		if err != nil {
			return err
		}
		node, err := load(args[0])
		if err != nil {
			return err
		}
		function, err := emulators.Serve(cmd.Context(), args[0], node, options)
		if fault.Of(err) == fault.BadInput {
			return fmt.Errorf("%s: %w", cmd.Flag("config").Value, err)
		}
		return errors.Join(err, emit(cmd, *output, function, printFunction))
	}
	return cmd
}

func sctpFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("sctp", "auto", "the SCTP `BACKEND`: auto, kernel or user")
}

func emulatorOptions(cmd *cobra.Command, backend string) (emulators.Options, error) {
	if !slices.Contains([]string{"auto", "kernel", "user"}, backend) {
		return emulators.Options{}, fault.BadInputf("--sctp is %q: want auto, kernel or user", backend)
	}
	return emulators.Options{SCTP: backend, Log: logger(cmd)}, nil
}

func printFunction(out io.Writer, f document.Function) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "OPERATION\tCALLER\tOK\tFAILED")
	for _, s := range f.Served {
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\n", s.Operation, s.Caller, s.OK, s.Failed)
	}
	printE2(w, f.E2)
	return w.Flush()
}
