package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/emulators"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/subscribers"
)

// gnbFlags are laid over the configuration file, or over defaults where there is none.
type gnbFlags struct {
	set *pflag.FlagSet

	config, amf, n2, n3, echo, ric string
	upf, upfN3, n4, pool           string
	subscribers, tac, dnn          string
	keys                           subscribers.Keys
	suci                           nodeconfig.SUCI
	slices, procedures, skip       []string
	count, mncDigits, gnbs         int
	concurrency, packets, size     int
	id                             uint32
	rate, timerScale               float64
	hold                           time.Duration
	tun, namespaces, allowLoss     bool

	// elsewhere says that the call runs on another host, whose names and routes this one does not know.
	elsewhere bool
}

func newGNBCommand() *cobra.Command {
	var procedures []string
	for _, p := range nodeconfig.Procedures() {
		procedures = append(procedures, string(p))
	}
	cmd := &cobra.Command{
		Use:   "gnb {--amf ADDRESS --subscribers SUPI|FILE | --upf ADDRESS --pool PREFIX | --config FILE}",
		Short: "Take UEs through calls against any core, or test a UPF alone",
		Long: "Run a gNB with its UEs, print each leg's times and the failures by cause, and end. Flags override --config.\n" +
			"It exits with 1 if a UE failed, and with 3 if there was no NG Setup or PFCP association.\n\n" +
			"The procedures are " + strings.Join(procedures[:8], ", ") + ",\n" + strings.Join(procedures[8:], ", ") + ".",
		Example: "  pq5g emulate gnb --amf 10.100.200.18 --subscribers imsi-208930000000001 --count 100 --k @k.txt --opc @opc.txt\n" +
			"  pq5g emulate gnb --amf 10.100.200.18 --subscribers sims.csv --slice 1:010203 --tun\n" +
			"  pq5g emulate gnb --upf 10.100.200.8 --pool 10.60.0.0/16 --echo 192.0.2.1",
		Args: cobra.NoArgs,
	}
	f := &gnbFlags{set: cmd.Flags()}
	f.declare()
	backend, output, shards := sctpFlag(cmd), formatFlag(cmd), newShardFlags(cmd)
	cmd.MarkFlagsOneRequired("amf", "upf", "config")
	cmd.MarkFlagsMutuallyExclusive("opc", "op")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := emulatorOptions(cmd, *backend)
		if err != nil {
			return err
		}
		if sharded, err := shards.wanted(); err != nil {
			return err
		} else if sharded {
			call, err := f.callInShards(cmd.Context(), shards, *backend)
			if call == nil {
				return err
			}
			return errors.Join(err, emit(cmd, *output, *call, printCall))
		}
		options.Gate = gateOf(cmd)
		node, err := f.node(cmd.Context())
		if err != nil {
			return err
		}
		call, err := emulators.Call(cmd.Context(), node, options)
		if fault.Of(err) == fault.BadInput {
			return f.blame(err)
		}
		return errors.Join(err, emit(cmd, *output, call, printCall))
	}
	return cmd
}

func (f *gnbFlags) declare() {
	s := f.set
	s.SortFlags = false
	s.StringVar(&f.amf, "amf", "", "the AMF's `HOST[:PORT]` on N2 (port 38412)")
	s.StringVar(&f.subscribers, "subscribers", "", "the first `SUPI` of a range, or a CSV or YAML file")
	s.IntVar(&f.count, "count", 0, "the number `N` of UEs (1 of a range, all of a file)")
	s.StringVar(&f.keys.K, "k", "", "every subscriber's K: `HEX`, or @FILE to keep it out of process lists")
	s.StringVar(&f.keys.OPc, "opc", "", "every subscriber's OPc: `HEX` or @FILE")
	s.StringVar(&f.keys.OP, "op", "", "the operator's OP, instead of OPc: `HEX` or @FILE")
	s.StringVar(&f.keys.SQN, "sqn", "", "the last sequence number that the USIMs accepted, in 12 `HEX` digits")
	s.IntVar(&f.mncDigits, "mnc-digits", 2, "the PLMN is the first SUPI's, with an MNC of `N` digits")
	s.StringVar(&f.tac, "tac", "1", "the tracking area `CODE`: decimal, or hex as 0x1a or in six digits")
	s.StringSliceVar(&f.slices, "slice", []string{"1:010203"}, "`SST[:SD][/DNN]`; each UE opens a session on every one given")
	s.StringVar(&f.dnn, "dnn", "internet", "the data network's `NAME`")
	s.StringVar(&f.suci.Scheme, "suci", "null", "the `SCHEME` that conceals SUPIs: null, profile-a or profile-b")
	s.StringVar(&f.suci.PublicKey, "suci-key", "", "the home network's public key, in `HEX`")
	s.Uint8Var(&f.suci.KeyID, "suci-key-id", 1, "that key's `ID`")
	s.StringSliceVar(&f.procedures, "procedures", []string{"register", "session", "traffic", "deregister"}, "the `LIST` that every UE goes through")
	s.IntVar(&f.concurrency, "concurrency", 10, "at most `N` UEs are in a procedure at once")
	s.Float64Var(&f.rate, "rate", 0, "`N` UEs start each procedure in a second, however many are still in it")
	s.DurationVar(&f.hold, "hold", 0, "keep the sessions for this `TIME`, as 30s")
	s.BoolVar(&f.tun, "tun", false, "give each session a TUN device, and keep it until interrupted or for --hold")
	s.BoolVar(&f.namespaces, "tun-namespaces", false, "as --tun, with each device in a network namespace of its own")
	s.StringVar(&f.echo, "echo", "", "a UDP echo service's `HOST[:PORT]` in the data network (port 7); without it no packet is sent")
	s.IntVar(&f.packets, "packets", 5, "each UE sends `N` packets to it")
	s.IntVar(&f.size, "packet-size", 128, "of so many `BYTES`, with the IP header")
	s.BoolVar(&f.allowLoss, "allow-loss", false, "a UE fails only if none of its packets returns")
	s.Float64Var(&f.timerScale, "timer-scale", 2, "multiply every timeout by `N`; 1 gives those of TS 24.501")
	s.IntVar(&f.gnbs, "gnbs", 1, "the number `N` of gNBs; a handover needs 2")
	s.Uint32Var(&f.id, "gnb-id", 1, "the first gNB's `ID`")
	s.StringVar(&f.n2, "n2", "", "this host's `ADDRESS` on N2 (that of the route to the AMF)")
	s.StringVar(&f.n3, "n3", "", "this host's `ADDRESS` on N3 (the same)")
	s.StringVar(&f.ric, "ric", "", "report over E2 to the near-RT RIC at `HOST[:PORT]` (port 36421)")
	s.StringVar(&f.upf, "upf", "", "take the SMF's place, and test the UPF at this `HOST` on N4")
	s.StringVar(&f.pool, "pool", "", "with --upf: the `PREFIX` of UEs' addresses that the UPF routes")
	s.StringVar(&f.upfN3, "upf-n3", "", "with --upf: its `HOST` on N3, if that is another")
	s.StringVar(&f.n4, "n4", "", "with --upf: this host's `ADDRESS` on N4 (that of the route to the UPF)")
	s.StringSliceVar(&f.skip, "skip", nil, "with --upf: a `LIST` of what it lacks, of buffering and end_marker")
	s.StringVar(&f.config, "config", "", "the node's configuration `FILE`")
}

// applies reports whether a flag's value counts: if it was given, or if there is no file to have a value.
func (f *gnbFlags) applies(flag string) bool { return f.config == "" || f.set.Changed(flag) }

func override[T any](f *gnbFlags, flag string, into *T, value T) {
	if f.applies(flag) {
		*into = value
	}
}

// refuse reports the first of the flags that was given.
func (f *gnbFlags) refuse(reason string, flags ...string) error {
	if i := slices.IndexFunc(flags, f.set.Changed); i >= 0 {
		return fault.BadInputf("--%s %s", flags[i], reason)
	}
	return nil
}

func (f *gnbFlags) node(ctx context.Context) (node *nodeconfig.Node, err error) {
	// A UPF never learns the PLMN, and a call takes it from the subscribers.
	node = &nodeconfig.Node{Schema: nodeconfig.Schema, Network: nodeconfig.Network{MCC: "001", MNC: "01"}}
	if f.config != "" {
		if node, err = nodeconfig.Load(f.config); err != nil {
			return nil, err
		}
	}
	if f.set.Changed("count") && f.count < 1 {
		return nil, fault.BadInputf("--count is %d: want at least 1", f.count)
	}
	if err := f.network(&node.Network); err != nil {
		return nil, err
	}
	switch {
	case f.set.Changed("upf") && node.N4Test == nil:
		node.GNB, node.E2, node.N4Test = nil, nil, new(nodeconfig.N4Test)
	case f.set.Changed("amf") && node.GNB == nil:
		node.N4Test, node.GNB = nil, &nodeconfig.GNB{Concurrency: f.concurrency, SUCI: nodeconfig.SUCI{Scheme: f.suci.Scheme}}
	}
	switch {
	case node.N4Test != nil:
		err = f.n4Test(ctx, node.N4Test)
	case node.GNB != nil:
		err = f.call(ctx, node)
	}
	return node, err
}

// blame names in an error of the configuration the flag that gave the value, or else the file.
func (f *gnbFlags) blame(err error) error {
	renamed := map[string]string{
		"gnb.count": "gnbs", "gnb.id": "gnb-id", "gnb.hold_seconds": "hold", "gnb.suci.scheme": "suci", "gnb.suci.public_key": "suci-key",
		"gnb.suci.key_id": "suci-key-id", "network.sst": "slice", "network.sd": "slice", "network.slices": "slice",
	}
	text := err.Error()
	if end := strings.IndexAny(text, " :["); end > 0 {
		_, flag, _ := strings.Cut(strings.ReplaceAll(text[:end], "_", "-"), ".")
		if other, ok := renamed[text[:end]]; ok {
			flag = other
		}
		if f.set.Lookup(flag) != nil && f.applies(flag) {
			return fault.BadInputf("--%s%s", flag, text[end:])
		}
	}
	if f.config == "" {
		return err
	}
	return fmt.Errorf("%s: %w", f.config, err)
}
