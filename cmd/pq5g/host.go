package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/document"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Say what this host can do, and how to fix the rest", Args: cobra.NoArgs}
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found := harness.Doctor()
		if err := emit(cmd, *f, found, printDoctor); err != nil || found.Ready {
			return err
		}
		return errors.New("this host cannot run a lab until what is missing is fixed")
	}
	return cmd
}

func printDoctor(w io.Writer, d document.Doctor) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range d.Findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Name, f.Status, f.Detail)
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", f.Fix)
		}
	}
	return table.Flush()
}

func newSetupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "setup", Short: "Install and build what a lab needs; a first run does this by itself", Args: cobra.NoArgs}
	runtime := cmd.Flags().String("runtime", "netns", "netns; guest, to add QEMU and its kernel; or compose or kind, for the image")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return harness.Setup(cmd.Context(), *runtime, cmd.ErrOrStderr())
	}
	return cmd
}

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the shipped topologies, experiments and runtimes", Args: cobra.NoArgs}
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		list, err := harness.List()
		if err != nil {
			return err
		}
		return emit(cmd, *f, list, printList)
	}
	return cmd
}

func printList(w io.Writer, l document.List) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	section := func(title string, entries []document.Shipped) {
		fmt.Fprintln(table, title)
		for _, e := range entries {
			fmt.Fprintf(table, "  %s\t%s\n", e.Name, e.Description)
		}
	}
	section("Topologies:", l.Topologies)
	section("Experiments:", l.Experiments)
	fmt.Fprintln(table, "Runtimes:", strings.Join(l.Runtimes, ", "))
	return table.Flush()
}

func newAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent", Hidden: true, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return harness.AgentContext(cmd.Context(), args, cmd.OutOrStdout())
		},
	}
}
