package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"pq5g/internal/document"
	"pq5g/internal/plaintext"
	"pq5g/internal/stats"
	"pq5g/validator"
)

func newBenchCommand() *cobra.Command {
	var options validator.BenchOptions
	var csvPath string
	cmd := &cobra.Command{
		Use:   "bench TARGET",
		Short: "Measure TLS 1.3 handshakes with an endpoint",
		Long: `Measure full TLS 1.3 handshakes, for each group with each signature. TARGET is
host:port, [v6]:port or a URL.

A handshake is timed from when TCP is connected, before the key share is generated,
until the client's Finished is written. With --ca that includes verifying the chain.

Exits with 1 if any handshake failed, and with 3 if the target could not be measured.`,
		Example: "  pq5g bench --group X25519MLKEM768,X25519 --baseline X25519 --mode sequential --repeats 10 nrf.example:8000\n" +
			"  pq5g bench --signature ML-DSA-65,ECDSA-P256 --rate 500 --count 5000 --csv handshakes.csv nrf.example:8000",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Groups, "group", nil, "measure the group of this `name`; may be repeated (default: each that the server accepts)")
	flags.StringSliceVar(&options.Signatures, "signature", nil, "offer only the signature of this `name`; may be repeated, for a matrix (default: all at once, post-quantum first)")
	flags.StringVar(&options.Baseline, "baseline", "", "compare the other groups with the one of this `name`")
	flags.StringVar((*string)(&options.Mode), "mode", string(validator.Pool), "single, sequential, parallel, pool or rate")
	flags.Float64Var(&options.Rate, "rate", 0, "begin `N` handshakes a second, however many are open; implies the mode rate")
	flags.IntVar(&options.Count, "count", 0, "handshakes for each pair in each repeat (default 200)")
	flags.IntVar(&options.Repeats, "repeats", 0, "measure all pairs so many times, in shuffled order (default 1)")
	flags.Uint64Var(&options.Seed, "seed", 1, "of that order; given, it shuffles a single repeat too")
	flags.StringVar(&options.Get, "get", "", "fetch this `path` over each connection, with HTTP/1.1")
	flags.BoolVar(&options.Again, "again", false, "and then once more, over the same connection")
	flags.StringArrayVar(&options.Processes, "process", nil, "measure the CPU time, memory and retransmissions of `NAME=PID` (repeatable)")
	flags.StringVar(&csvPath, "csv", "", "also write a row for each handshake to this `file`")
	flags.IntVar(&options.Workers, "workers", 0, "handshakes at once in the mode pool (default: twice the CPUs)")
	tlsClientFlags(cmd, &options.ClientOptions, "limit for each connection, and for discovering the groups")
	output, shards := formatFlag(cmd), newShardFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd, "ca", "group", "signature", "count", "workers", "rate", "repeats", "baseline", "csv", "get"); err != nil {
			return err
		}
		if flags.Changed("rate") && !flags.Changed("mode") {
			options.Mode = "rate"
		}
		options.Shuffle, options.Gate = flags.Changed("seed"), gateOf(cmd)
		sharded, err := shards.wanted()
		if err != nil {
			return err
		}
		saveCSV, err := openLate("--csv", csvPath)
		if err != nil {
			return err
		}
		var doc *document.Bench
		if sharded {
			doc, err = benchInShards(cmd.Context(), shards, args[0], options)
		} else {
			doc, err = validator.Bench(cmd.Context(), args[0], options)
		}
		if doc == nil {
			return errors.Join(err, saveCSV(nil))
		}
		for _, r := range doc.Results {
			if r.GeneratorLimit != "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s with %s: %s, so it may be the limit and not the server\n", r.Group, r.Signature, r.GeneratorLimit)
			}
		}
		var rows func(io.Writer) error
		if len(doc.Results) > 0 {
			rows = func(w io.Writer) error { return validator.WriteHandshakes(w, doc) }
		}
		return errors.Join(emit(cmd, *output, doc, printBench), saveCSV(rows), err)
	}
	return cmd
}

func printBench(w io.Writer, doc *document.Bench) error {
	figure := func(ms *float64) string {
		if ms == nil {
			return "-"
		}
		return fmt.Sprintf("%.3f", *ms)
	}
	interval := func(i *stats.Interval) string {
		if i == nil {
			return "-"
		}
		return fmt.Sprintf("%.3f to %.3f", i.Low, i.High)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if doc.Rate > 0 {
		fmt.Fprintln(table, "Times count from each handshake's scheduled start.")
	}
	fmt.Fprintln(table, "GROUP\tSIGNATURE\tOK\tFAILED\tPER SECOND\tMEDIAN MS\tP95 MS\tP99 MS\tMEDIAN'S 95% CI")
	for _, r := range doc.Results {
		failed, ms := fmt.Sprint(r.Failed), r.HandshakeMS
		if r.Refused {
			failed = "refused"
		}
		if doc.Rate > 0 {
			ms = r.ResponseMS
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%.0f\t%s\t%s\t%s\t%s\n", r.Group, cmp.Or(r.Signature, "-"), r.OK, failed, r.PerSecond,
			figure(ms.Median), figure(ms.P95), figure(ms.P99), interval(ms.MedianCI))
	}
	header := "\nGROUP\tSIGNATURE\tMEDIAN MS: TCP\tLAST BYTE\tREUSED\n"
	for _, r := range doc.Results {
		if r.LastByteMS.N > 0 {
			fmt.Fprintf(table, "%s%s\t%s\t%s\t%s\t%s\n", header, r.Group, r.Signature, figure(r.ConnectMS.Median), figure(r.LastByteMS.Median), figure(r.ReusedMS.Median))
			header = ""
		}
	}
	header = "\nGROUP\tSIGNATURE\tPROCESS\tCPU MS EACH\tRESIDENT MB\tRETRANSMISSIONS\n"
	for _, r := range doc.Results {
		for _, u := range r.Usage {
			fmt.Fprintf(table, "%s%s\t%s\t%s\t%.3f\t%.1f\t%d\n", header, r.Group, r.Signature, plaintext.Line(u.Process),
				u.CPUMS/float64(len(r.Samples)), float64(u.ResidentBytes)/1e6, u.Retransmissions)
			header = ""
		}
	}
	header = "\nGROUP\tSIGNATURE\tBASELINE\tHANDSHAKE, MEDIAN MS MORE\t95% CI\n"
	for _, r := range doc.Results {
		if d := r.DifferenceMS; d != nil {
			fmt.Fprintf(table, "%s%s\t%s\t%s\t%+.3f\t%s\n", header, r.Group, r.Signature, r.Baseline, d.Estimate, interval(d.CI))
			header = ""
		}
	}
	printFleet(table, doc.Fleet, "handshakes of each pair and repeat")
	return table.Flush()
}
