package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

func outFlag(cmd *cobra.Command, o *harness.Options) {
	cmd.Flags().StringVar(&o.Out, "out", "results", "the `folder` in which the dated result directory is made")
}

func planFlags(cmd *cobra.Command, o *harness.Options) {
	cmd.Flags().Uint64Var(&o.Seed, "seed", 1, "derives subscribers and instance IDs")
	cmd.Flags().StringArrayVar(&o.Set, "set", nil, "override a value of the topology, as `key=value` (repeatable)")
}

// labFlags adds the flags that run and up share. The function that it returns gives the options, once they are parsed.
func labFlags(cmd *cobra.Command) func(topology string) harness.Options {
	var o harness.Options
	runtime := cmd.Flags().String("runtime", "", "netns, guest, compose or kind (default: the topology's)")
	outFlag(cmd, &o)
	planFlags(cmd, &o)
	return func(topology string) harness.Options {
		if *runtime != "" {
			o.Set = append(o.Set, "runtime="+*runtime)
		}
		o.Topology, o.Progress = topology, cmd.ErrOrStderr()
		return o
	}
}

// size is the value of --size.
type size string

const sizeFull size = "full"

func (s *size) String() string { return string(*s) }
func (s *size) Type() string   { return "quick|full" }

func (s *size) Set(text string) error {
	if *s = size(text); *s != "quick" && *s != sizeFull {
		return errors.New("want quick or full")
	}
	return nil
}

func sizeFlag(cmd *cobra.Command) *size {
	s := size("quick")
	cmd.Flags().Var(&s, "size", "full takes an experiment's full_repeats and full_count")
	return &s
}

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
		job, err := harness.Load(o)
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

func printOutcome(w io.Writer, o *harness.Outcome) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSTEP\tSTATUS\tRESULT")
	passedRuns := 0
	for _, s := range o.Steps {
		if s.Kind == "run" && s.Directory != "" && len(s.Findings) == 0 {
			passedRuns++
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Status, plaintext.Line(s.Result))
		for _, detail := range s.Details {
			fmt.Fprintf(table, "\t\t  %s\n", strings.Join(fold(plaintext.Line(detail), 90), "\n\t\t    "))
		}
	}
	if passedRuns > 0 {
		fmt.Fprintf(table, "%d runs\tpassed\t\n", passedRuns)
	}
	fmt.Fprintf(table, "\n%s in %.1f s. Report: %s\n", o.Status, o.Seconds, cmp.Or(o.Report, "none"))
	return table.Flush()
}

// fold breaks a list after its commas, into lines of about width.
func fold(list string, width int) []string {
	lines := []string{""}
	for item := range strings.SplitAfterSeq(list, ", ") {
		if last := &lines[len(lines)-1]; *last == "" || len(*last)+len(item) <= width {
			*last += item
		} else {
			*last = strings.TrimSpace(*last)
			lines = append(lines, item)
		}
	}
	return lines
}

func printCore(table io.Writer, p *harness.Plan) {
	core := p.Topology.Core
	for _, line := range p.Remarks(p.Topology.Backends) {
		fmt.Fprintln(table, line)
	}
	if core.Real() {
		fmt.Fprintln(table, "\nFUNCTION\tSBI\tNAME\tIMAGE")
		for _, f := range p.Functions {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Role, f.Listen, f.Names[0], cmp.Or(core.Image(f.Role), "none: it is external"))
		}
		return
	}
	fmt.Fprintf(table, "SBI: %s; %s; mutual TLS %t\n", strings.Join(core.Groups, ", "), core.Signature, core.Posture().MutualTLS)
	for _, f := range p.Functions {
		if own := core.Function(f.Role); !slices.Equal(own.Groups, core.Groups) || !slices.Equal(own.ClientGroups, core.Groups) {
			fmt.Fprintf(table, "  but %s accepts %s, and offers %s\n", f.Role, strings.Join(own.Groups, ", "), strings.Join(own.ClientGroups, ", "))
		}
	}
}

func printPlan(w io.Writer, p *harness.Plan) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	t := p.Topology
	fmt.Fprintf(table, "%s on %s, seed %d: %d UEs with an MTU of %d\n", t.Name, t.Runtime, p.Seed, t.UEs.Count, p.UEMTU)
	printCore(table, p)

	fmt.Fprintln(table, "\nLINK\tFROM\tTO\tMTU\tPROTECTION\tPATH")
	for _, l := range p.Links {
		protection := "none"
		if l.IPsec {
			protection = fmt.Sprintf("IKE %s; ESP %s; PPK %t", l.Proposal, l.ESP, l.PPK)
		}
		if l.Bypass {
			protection = "bypassed: " + protection
		}
		fmt.Fprintf(table, "%s\t%s %s\t%s %s\t%d\t%s\t%s\n", l.Name, l.Initiator.Node, l.Initiator.Address, l.Responder.Node, l.Responder.Address, l.MTU, protection,
			cmp.Or(l.Describe(), "plain"))
	}
	fmt.Fprintln(table, "\nNODE\tINTERFACE\tADDRESS\tWIRED TO\tMTU")
	for _, wire := range p.Network.Wires {
		near := wire.Ends[0]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\n", near.Node, near.Interface, near.Address, wire.Ends[1].Node, wire.MTU)
	}
	fmt.Fprintln(table, "\nNODE\tCOMMAND")
	for _, process := range p.Processes() {
		fmt.Fprintf(table, "%s\t%s\n", process.Node, process.Line())
	}
	fmt.Fprintf(table, "\n--format json adds the %d configuration files and %d certificate requests.\n", len(p.Files), len(p.Certificates))
	return table.Flush()
}
