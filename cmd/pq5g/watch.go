package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"pq5g/bpf"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

type watchFlags struct {
	bpf.WatchOptions
	summary, connections string
	codePoints           []string
	logMiB               uint16
	gate, live           bool
	format               *format
}

func newWatchCommand() *cobra.Command {
	var o watchFlags
	cmd := &cobra.Command{
		Use:   "watch (--interface NAME ... | --pcap FILE | --pid PID ... | --cgroup DIR)",
		Short: "Show which key exchange each TLS connection and IKE SA agrees on, from the wire",
		Long: `Watch prints one line for each TLS connection and IKEv2 SA, counts packets, raises alerts and gives a verdict.
It runs until it is interrupted or the file ends. TLS 1.3 encrypts certificates and signatures: they are read with a
key log, and else the signature's class is inferred from sizes.`,
		Example: `  sudo pq5g watch --interface eth0 --protected eth0 --live
  pq5g watch --pcap sbi.pcap --keylog keys.log --gate`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Interfaces, "interface", nil, "watch the interface of this `name`; can be repeated")
	flags.BoolVar(&o.Inbound, "inbound", false, "watch only what arrives on the interfaces")
	flags.StringVar(&o.Source, "source", bpf.SourceAuto, "where live packets come from: `auto|ebpf|socket`")
	flags.StringVar(&o.File, "pcap", "", "read this pcap or pcapng `file`, or standard input for -")
	flags.StringVar(&o.summary, "summary", "", "at the end, write the counts, panels, alerts and verdict to this `file` as JSON")
	flags.StringVar(&o.KeyLog, "keylog", "", "read certificates and signatures with the secrets in this SSLKEYLOGFILE `file`")
	flags.BoolVar(&o.Signatures, "signatures", false, "on interfaces too, follow handshakes past the hellos and infer the signature's class")
	flags.StringSliceVar(&o.SBIPorts, "sbi-port", bpf.SBIPorts(), "count these TCP `ports` and ranges as the SBI")
	flags.StringArrayVar(&o.Protected, "protected", nil, "alert on N2, N3, N4 or E2 outside ESP on the watched interface of this `name`, or on all; can be repeated")
	flags.StringSliceVar(&o.Scanners, "scanner", nil, "alert on a server that is post-quantum for this `address` or prefix, and classical for a peer")
	flags.StringSliceVar(&o.Names, "name", nil, "show an address under a name, as `ADDRESS=NAME`; can be repeated")
	flags.BoolVar(&o.gate, "gate", false, "exit with 1 if the verdict is fail, and with 3 if it is inconclusive")
	flags.BoolVar(&o.XDP, "xdp", false, "also count what arrives with an XDP program")
	flags.Func("cgroup", "read MSS, cwnd, RTT and retransmissions of the TCP sockets of the cgroup in this `folder` (repeatable)", func(folder string) error {
		if o.Cgroup == "" {
			o.Cgroup = folder
		} else {
			o.MoreCgroups = append(o.MoreCgroups, folder)
		}
		return nil
	})
	flags.StringVar(&o.connections, "connections", "", "write each of those sockets to this `file`, as a line of JSON")
	flags.IntSliceVar(&o.Processes, "pid", nil, "time the calls into libcrypto and strongSwan's ML-KEM of this `process`, or count its groups if it is in Go; can be repeated")
	flags.StringVar(&o.Log.Dir, "log", "", "keep a rolling, hash-chained log in this `folder`")
	flags.Uint16Var(&o.logMiB, "log-size", 64, "begin a new file of the log at this many `MiB`")
	flags.IntVar(&o.Log.Files, "log-files", 16, "keep this `number` of the log's files, or all for 0")
	flags.StringVar(&o.Metrics, "metrics", "", "serve Prometheus metrics on this `port` of 127.0.0.1, or at ADDRESS:PORT")
	flags.BoolVar(&o.live, "live", false, "redraw a summary in the terminal each second, in place of the list of sessions")
	codePointFlag(cmd, &o.codePoints)
	o.format = formatFlag(cmd)
	cmd.MarkFlagsOneRequired("interface", "pcap", "pid", "cgroup")
	for _, live := range []string{"interface", "inbound", "source", "live", "xdp", "cgroup", "pid"} {
		cmd.MarkFlagsMutuallyExclusive("pcap", live)
	}
	cmd.AddCommand(newWatchVerifyCommand())
	return cmd
}

// check finds what is wrong with the flags alone, before anything is attached or written.
func (o *watchFlags) check(cmd *cobra.Command) error {
	if o.Log.Dir == "" && (cmd.Flags().Changed("log-size") || cmd.Flags().Changed("log-files")) {
		return fault.BadInputf("--log-size and --log-files need --log")
	}
	if o.connections != "" && o.Cgroup == "" {
		return fault.BadInputf("--connections needs --cgroup")
	}
	if o.live {
		if *o.format != formatText {
			return fault.BadInputf("--live shows text; for JSON beside it, use --log or --summary")
		}
		if _, _, err := terminalSize(cmd.OutOrStdout()); err != nil {
			return err
		}
	}
	return errors.Join(checkDistinct("--summary", o.summary, "--pcap", o.File), checkDistinct("--summary", o.summary, "--keylog", o.KeyLog),
		checkDistinct("--connections", o.connections, "--keylog", o.KeyLog))
}

func (o *watchFlags) run(cmd *cobra.Command) error {
	if o.File == "-" {
		o.File = "/dev/stdin"
	}
	if err := o.check(cmd); err != nil {
		return err
	}
	o.Log.FileSize = int64(o.logMiB) << 20
	watcher, err := bpf.Watch(o.WatchOptions)
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := watcher.OverrideCodePoints(o.codePoints); err != nil {
		return err
	}
	save := func(document.WatchSummary) error { return nil }
	if o.summary != "" {
		file, err := os.Create(o.summary)
		if err != nil {
			return fault.BadInputf("--summary: %w", err)
		}
		defer file.Close()
		save = func(s document.WatchSummary) error { return errors.Join(document.WriteJSON(file, s), file.Close()) }
	}
	if o.connections != "" {
		if err := checkDistinct("--connections", o.connections, "--summary", o.summary); err != nil {
			return err
		}
		lines, err := os.Create(o.connections)
		if err != nil {
			return fault.BadInputf("--connections: %w", err)
		}
		defer lines.Close()
		watcher.OnConnection(func(c document.TCPConnection) error { return json.NewEncoder(lines).Encode(c) })
	}
	for _, what := range watcher.Unavailable() {
		logger(cmd).Warn("unavailable", "what", what)
	}
	if address := watcher.MetricsAddress(); address != "" {
		logger(cmd).Info("serving metrics", "url", "http://"+address+"/metrics")
	}
	if o.File == "" {
		logger(cmd).Info("ready", "source", watcher.Source())
	}

	var counted document.WatchSummary
	if o.live {
		counted, err = watchLive(cmd.Context(), cmd.OutOrStdout(), watcher)
	} else {
		watcher.OnAlert(alertPrinter(cmd, *o.format))
		counted, err = watcher.Run(cmd.Context(), sessionPrinter(cmd.OutOrStdout(), *o.format))
	}
	if nothingRead := err != nil && counted.Packets == (document.Packets{}) && o.File != ""; *o.format == formatText && !nothingRead {
		printWatchSummary(cmd.OutOrStdout(), counted)
	}
	if counted.Lost > 0 {
		logger(cmd).Warn("packets were lost, so sessions may be missing or undecided", "lost", counted.Lost)
	}
	if err := errors.Join(err, save(counted)); err != nil || !o.gate {
		return err
	}
	return gateWatch(counted)
}

func gateWatch(s document.WatchSummary) error {
	switch s.Verdict {
	case document.Pass:
		return nil
	case document.Fail:
		return fault.Failedf("the verdict is fail: %s", s.Reason)
	}
	return fmt.Errorf("the verdict is inconclusive: %s", s.Reason)
}

// checkDistinct keeps an output from overwriting another file of the command.
func checkDistinct(outputFlag, output, flag, input string) error {
	in, inErr := os.Stat(input)
	out, outErr := os.Stat(output)
	if inErr == nil && outErr == nil && os.SameFile(in, out) {
		return fault.BadInputf("%s and %s name the same file, %s", outputFlag, flag, input)
	}
	return nil
}
