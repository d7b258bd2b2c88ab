package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

func newLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lab",
		Short:   "Classroom exercises: a lab with a fault to find and repair, without root",
		Example: "  pq5g lab start registration --seed 7\n  pq5g lab check\n  pq5g down",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newLabListCommand(), newLabStartCommand(), newLabCapturesCommand(), newLabRestartCommand(), newLabCheckCommand(), newLabAnswerCommand())
	return cmd
}

func newLabListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the exercises", Args: cobra.NoArgs}
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return emit(cmd, *f, harness.ListExercises(), func(w io.Writer, list harness.Exercises) error {
			table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
			for _, e := range list.Exercises {
				fmt.Fprintf(table, "%s\t%s\n", e.Name, e.Description)
			}
			return table.Flush()
		})
	}
	return cmd
}

// exerciseCommand takes an exercise's name and a seed, which is the user's ID so that it differs within a class.
func exerciseCommand(use, short string, seed *uint64) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	for _, e := range harness.ListExercises().Exercises {
		cmd.ValidArgs = append(cmd.ValidArgs, e.Name)
	}
	cmd.Flags().Uint64Var(seed, "seed", 0, "chooses the fault (default: your user ID)")
	*seed = uint64(max(0, os.Getuid()))
	return cmd
}

func newLabStartCommand() *cobra.Command {
	var o harness.Options
	cmd := exerciseCommand("start NAME", "Start an exercise's lab, which stays up until pq5g down", &o.Seed)
	f := formatFlag(cmd)
	runtime := cmd.Flags().String("runtime", "", "netns, for an exercise that runs in the guest unless told")
	outFlag(cmd, &o)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var task string
		o.Progress = cmd.ErrOrStderr()
		return hold(cmd, *f, func() (job *harness.Job, err error) {
			job, task, err = harness.LoadExercise(args[0], *runtime, o)
			return job, err
		}, func(w io.Writer, s harness.Status) error {
			_, err := fmt.Fprintf(w, "%s is up, with the seed %d.\n%s\nThe nodes' files are in %s/. When you have repaired it, run pq5g lab check, and then pq5g down.\n",
				s.Labs[0].Name, o.Seed, task, harness.ExerciseFiles)
			return err
		})
	}
	return cmd
}

// onExercise gives a command --lab, and runs it on that lab.
func onExercise(cmd *cobra.Command, run func(l harness.Lab, args []string) error) *cobra.Command {
	name := labNameFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		l, err := harness.FindLab(*name)
		if err != nil {
			return err
		}
		return run(l, args)
	}
	return cmd
}

func newLabCapturesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "captures", Short: "Bring the captures and their keys up to date, for Wireshark", Args: cobra.NoArgs}
	return onExercise(cmd, func(l harness.Lab, _ []string) error {
		if err := harness.JoinCaptures(cmd.Context(), l); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "The captures so far are in %s/pcap, which the nodes see as /results/pcap.\n", l.Results)
		return err
	})
}

func newLabRestartCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restart PROCESS", Short: "Start a function again, so that it reads its files anew", Args: cobra.ExactArgs(1)}
	return onExercise(cmd, func(l harness.Lab, args []string) error { return harness.RestartProcess(cmd.Context(), l, args[0]) })
}

func newLabCheckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Judge the repair in the running lab, and write a file to hand in", Args: cobra.NoArgs}
	f := formatFlag(cmd)
	out := cmd.Flags().String("write", "", "the `file` to hand in (default: NAME-SEED.json)")
	return onExercise(cmd, func(l harness.Lab, _ []string) error {
		handIn, err := harness.CheckRepair(cmd.Context(), l)
		if err != nil {
			return err
		}
		if *out == "" {
			*out = fmt.Sprintf("%s-%d.json", handIn.Exercise, handIn.Seed)
		}
		save, err := openLate("--write", *out)
		if err == nil {
			err = save(func(w io.Writer) error { return document.WriteJSON(w, handIn) })
		}
		if err == nil {
			err = emit(cmd, *f, handIn, func(w io.Writer, h *harness.HandIn) error { return printHandIn(w, h, *out) })
		}
		if err == nil && !handIn.Repaired {
			return fault.Failedf("the lab is not repaired yet")
		}
		return err
	})
}

func printHandIn(w io.Writer, h *harness.HandIn, file string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range h.Criteria {
		fmt.Fprintf(table, "%s\t%s\n", c.Status, c.Name)
	}
	if h.Repaired {
		fmt.Fprintf(table, "Repaired. %s\nHand in %s.\n", h.Fault, plaintext.Line(file))
	}
	return table.Flush()
}

func newLabAnswerCommand() *cobra.Command {
	var seed uint64
	cmd := exerciseCommand("answer NAME", "For instructors: say which fault a seed plants, and how to repair it", &seed)
	f := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := harness.AnswerOf(args[0], seed)
		if err != nil {
			return err
		}
		return emit(cmd, *f, answer, func(w io.Writer, a harness.Answer) error {
			_, err := fmt.Fprintf(w, "%s\n  %s\n", a.Fault, strings.Join(a.Repair, "\n  "))
			return err
		})
	}
	return cmd
}
