package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"pq5g/harness"
	"pq5g/internal/plaintext"
)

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
