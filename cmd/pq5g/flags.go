package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/harness"
	"pq5g/internal/fault"
	"pq5g/validator"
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

func tlsClientFlags(cmd *cobra.Command, o *validator.ClientOptions, timeoutUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&o.CA, "ca", "", "verify the server's chain and name against the certificates in this PEM `file`")
	flags.StringVar(&o.Cert, "cert", "", "PEM `file` with a client certificate and any intermediates")
	flags.StringVar(&o.Key, "key", "", "PEM `file` with the key of --cert")
	flags.StringVar(&o.ServerName, "server-name", "", "`name` for SNI and verification (default: the target's host)")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Second, timeoutUsage)
	codePointFlag(cmd, &o.CodePoints)
}

// refuseEmptyFlags keeps an unset shell variable from turning a check off, and a zero from meaning the default.
func refuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flag(name); f.Changed && f.Value.String() == f.DefValue {
			return fault.BadInputf("--%s cannot be %q", name, strings.Trim(f.DefValue, "[]")) // an empty list prints as []
		}
	}
	return nil
}

func clusterFlags(cmd *cobra.Command, kubeconfig, context *string) {
	cmd.Flags().StringVar(kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or this pod's account)")
	cmd.Flags().StringVar(context, "context", "", "the kubeconfig's context of this `name` (default: the current one)")
}

// refuseBlankFlags keeps an unset shell variable from meaning another cluster or namespace.
func refuseBlankFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flag(name); f.Changed && f.Value.String() == "" {
			return fault.BadInputf("--%s cannot be \"\"", name)
		}
	}
	return nil
}

func requireFlag(cmd *cobra.Command, name string) {
	if err := cmd.MarkFlagRequired(name); err != nil {
		panic(err)
	}
}

// valuesOf gives each value of a flag that may be repeated, and else its one.
func valuesOf(f *pflag.Flag) []string {
	if several, ok := f.Value.(pflag.SliceValue); ok {
		return several.GetSlice()
	}
	return []string{f.Value.String()}
}
