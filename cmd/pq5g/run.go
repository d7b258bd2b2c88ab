package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run {TOPO | --experiment EXP | --from DIR | --resume DIR}",
		Short: "Start a lab, run an experiment, write the report and remove the lab",
		Example: "  pq5g run qore-ipsec\n  pq5g run my-lab.yaml --set ues.count=500 --runtime guest\n" +
			"  pq5g run --experiment my-sweep.yaml\n  pq5g run --resume results/latest",
		Args: cobra.MaximumNArgs(1),
	}
	options, f := labFlags(cmd), formatFlag(cmd)
	flags := cmd.Flags()
	experiment := flags.String("experiment", "default", "a shipped name or a path")
	repeats := flags.Int("repeats", 0, "run each condition so many times, each in a fresh lab (default: the experiment's)")
	from := flags.String("from", "", "repeat the run or study in this result `directory`")
	resume := flags.String("resume", "", "make the remaining runs of the study in this `directory`")
	size := sizeFlag(cmd)
	dryRun := flags.Bool("dry-run", false, "print the plan and start nothing")
	for _, other := range []string{"experiment", "set", "seed", "runtime", "size"} {
		cmd.MarkFlagsMutuallyExclusive("from", "resume", other)
	}
	cmd.MarkFlagsMutuallyExclusive("resume", "repeats")
	cmd.MarkFlagsMutuallyExclusive("resume", "out")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd, "repeats", "from", "resume"); err != nil {
			return err
		}
		o := options(strings.Join(args, ""))
		o.Experiment, o.Repeats, o.From, o.Resume = *experiment, *repeats, *from+*resume, *resume != ""
		o.Full = *size == sizeFull
		switch {
		case o.From != "" && len(args) > 0:
			return fault.BadInputf("%s has its own topology, so leave %s out", o.From, args[0])
		case o.From == "" && o.Topology == "" && (len(args) > 0 || !flags.Changed("experiment")):
			return fault.BadInputf("name a topology or an --experiment; pq5g list shows those that are shipped")
		}
		job, err := harness.LoadContext(cmd.Context(), o)
		if err != nil {
			return err
		}
		if *dryRun {
			if runs := job.Runs(); len(runs) > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "A study of %d runs. This is the plan of its first condition.\n", len(runs))
			}
			return emit(cmd, *f, job.Plan(), printPlan)
		}
		return runLabs(cmd, *f, job)
	}
	return cmd
}

// labJob is a run, a study or the papers.
type labJob interface {
	BecomeRoot(progress io.Writer) error
	Run(context.Context) (*harness.Outcome, error)
}

func runLabs(cmd *cobra.Command, f format, job labJob) error {
	if err := job.BecomeRoot(cmd.ErrOrStderr()); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // a reader that leaves, as tee does on Ctrl-C, must not cost the results
	outcome, err := job.Run(cmd.Context())
	if outcome == nil {
		return err
	}
	return errors.Join(err, emit(cmd, f, outcome, printOutcome))
}
