package main

import (
	"strings"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
)

func newPaperCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "paper [TOPO]",
		Short: "Run the experiments of the three papers, and report each table beside ours",
		Long: `Run paper-validation, paper-handshakes, ue-to-ue, e2-ipsec and pq-cost, each on TOPO or
else on its own topology, and write one report.`,
		Args: cobra.MaximumNArgs(1),
	}
	options, f, size := labFlags(cmd), formatFlag(cmd), sizeFlag(cmd)
	repeats := cmd.Flags().Int("repeats", 0, "run each condition so many times (default: each experiment's)")
	resume := cmd.Flags().String("resume", "", "make the remaining runs of the result in this `directory`")
	for _, other := range []string{"set", "seed", "runtime", "size", "repeats", "out"} {
		cmd.MarkFlagsMutuallyExclusive("resume", other)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd, "repeats", "resume"); err != nil {
			return err
		}
		o := options(strings.Join(args, ""))
		if o.Full, o.Repeats, o.From, o.Resume = *size == sizeFull, *repeats, *resume, *resume != ""; o.Resume && len(args) > 0 {
			return fault.BadInputf("%s has its own topology, so leave %s out", o.From, args[0])
		}
		paper, err := harness.LoadPaperContext(cmd.Context(), o)
		if err != nil {
			return err
		}
		return runLabs(cmd, *f, paper)
	}
	return cmd
}
