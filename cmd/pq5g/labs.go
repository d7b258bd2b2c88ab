package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

func labNameFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("lab", "", "the lab's `name`, if several are up")
}

// labFlag adds --lab. The function that it returns becomes root, and finds the lab.
func labFlag(cmd *cobra.Command) func() (harness.Lab, error) {
	name := labNameFlag(cmd)
	return func() (harness.Lab, error) {
		if err := harness.BecomeRootForLab(*name, cmd.ErrOrStderr()); err != nil {
			return harness.Lab{}, err
		}
		return harness.FindLab(*name)
	}
}

func allLabs(cmd *cobra.Command) (harness.Status, error) {
	if err := harness.BecomeRootForLabs(cmd.ErrOrStderr()); err != nil {
		return harness.Status{}, err
	}
	return harness.Labs()
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "List your labs and their processes", Args: cobra.NoArgs}
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := allLabs(cmd)
		if err != nil {
			return err
		}
		return emit(cmd, *f, status, printStatus)
	}
	return cmd
}

func printStatus(w io.Writer, s harness.Status) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(s.Labs) == 0 {
		fmt.Fprintln(table, "no lab is up")
	}
	for _, l := range s.Labs {
		fmt.Fprintf(table, "%s: %s (%s runtime), results in %s\n", l.Name, l.State, l.Runtime, l.Results)
		for _, p := range l.Processes {
			fmt.Fprintf(table, "  %s\tnode %s\tpid %d\t%s\n", p.Name, p.Node, p.PID, cmp.Or(p.Ended, "running"))
		}
	}
	return table.Flush()
}

func newExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec NODE -- COMMAND...",
		Short:   "Run a command in a node, and exit with its code",
		Example: "  pq5g exec gnb -- ping -c1 amf.n2",
		Args:    cobra.MinimumNArgs(2),
	}
	find := labFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lab, err := find()
		if err != nil {
			return err
		}
		code, err := harness.Exec(cmd.Context(), lab, args[0], args[1:], cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		if code != 0 {
			return exitCode(code)
		}
		return err
	}
	return cmd
}

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs PROCESS", Short: "Print the log of a lab's process, such as amf or gnb-charon", Args: cobra.ExactArgs(1)}
	find := labFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lab, err := find()
		if err != nil {
			return err
		}
		return harness.Logs(lab, args[0], cmd.OutOrStdout())
	}
	return cmd
}

func newDownCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "End a lab, or clear what a killed one left", Args: cobra.NoArgs}
	find := labFlag(cmd)
	all := cmd.Flags().Bool("all", false, "all of your labs, runs under way included")
	cmd.MarkFlagsMutuallyExclusive("all", "lab")
	down := func(l harness.Lab) error {
		summary, err := harness.Down(cmd.Context(), l)
		if err != nil {
			return fault.Wrap(fault.CouldNotRun, fmt.Errorf("%s: %w", l.Name, err))
		}
		text := l.Name + " is down, and its results are gone"
		if summary != nil && l.Exercise != "" { // whose verdict is that of its fault
			text = fmt.Sprintf("%s is down. Results: %s", l.Name, l.Results)
		} else if summary != nil {
			text = fmt.Sprintf("%s is down: %s. Results: %s\n%s", l.Name, summary.Status, l.Results, summary.Reason)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), plaintext.Lines(strings.TrimSpace(text)))
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*all {
			lab, err := find()
			if err != nil {
				return err
			}
			return down(lab)
		}
		status, err := allLabs(cmd)
		for _, l := range status.Labs {
			err = errors.Join(err, down(l))
		}
		if err != nil {
			return err
		}
		return harness.BecomeRootForLabs(cmd.ErrOrStderr()) // for those that were started with root, if these were not
	}
	return cmd
}
