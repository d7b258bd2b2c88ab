package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/fleet"
	"pq5g/internal/plaintext"
	"pq5g/internal/release"
)

// shardFlags spread a command's load over the pods of a Job.
type shardFlags struct {
	cmd   *cobra.Command
	count int
	fleet.Options
}

func newShardFlags(cmd *cobra.Command) *shardFlags {
	s, flags := &shardFlags{cmd: cmd}, cmd.Flags()
	flags.IntVar(&s.count, "shards", 0, "deal --count and --rate to `N` pods of a Kubernetes Job, and merge their samples")
	flags.StringVar(&s.Image, "image", "", "with --shards: the pods' `image`, which has this pq5g (default: $PQ5G_IMAGE, or pq5g:local)")
	flags.StringVar(&s.Namespace, "namespace", "", "with --shards: the Job's `namespace` (default: the context's)")
	clusterFlags(cmd, &s.Kubeconfig, &s.Context)
	flags.StringVar(&s.CPU, "shard-cpu", "", "with --shards: the `CPUs` that each pod requests, as 2 or 500m")
	flags.StringToStringVar(&s.NodeSelector, "node-selector", nil, "with --shards: only nodes with this `LABEL=VALUE`")
	flags.DurationVar(&s.StartTimeout, "start-timeout", 5*time.Minute, "with --shards: limit for all pods to start")
	return s
}

func (*shardFlags) names() []string {
	return []string{"shards", "image", "namespace", "kubeconfig", "context", "shard-cpu", "node-selector", "start-timeout"}
}

// wanted reports whether the command is to run in shards.
func (s *shardFlags) wanted() (bool, error) {
	changed := s.cmd.Flags().Changed
	switch i := slices.IndexFunc(s.names(), changed); {
	case i < 0:
		return false, nil
	case !changed("shards"):
		return false, fault.BadInputf("--%s needs --shards", s.names()[i])
	case s.count < 1 || s.count > fleet.MaxShards:
		return false, fault.BadInputf("--shards is %d: want 1 to %d", s.count, fleet.MaxShards)
	case s.StartTimeout <= 0:
		return false, fault.BadInputf("--start-timeout must be above zero")
	}
	s.Image, s.Progress = cmp.Or(s.Image, os.Getenv(release.ImageVariable), release.Image), s.cmd.ErrOrStderr()
	return true, refuseBlankFlags(s.cmd, s.names()...)
}

// tasks deals a count and a rate, which may be 0. Each task repeats the flags that were given, but for those in own.
func (s *shardFlags) tasks(command []string, count int, rate float64, own ...string) []fleet.Task {
	common := []string{"--format=json"}
	own = slices.Concat(own, s.names(), []string{"format", "count", "rate"})
	s.cmd.Flags().Visit(func(f *pflag.Flag) {
		for _, value := range valuesOf(f) {
			if !slices.Contains(own, f.Name) {
				common = append(common, "--"+f.Name+"="+value)
			}
		}
	})
	tasks := make([]fleet.Task, s.count)
	for i := range tasks {
		t := &tasks[i]
		t.Count, _ = fleet.Share(count, s.count, i)
		t.Args, t.Files = slices.Concat(command, common, []string{fmt.Sprint("--count=", t.Count)}), map[string][]byte{}
		if rate > 0 {
			t.Args = append(t.Args, "--rate="+strconv.FormatFloat(rate*float64(t.Count)/float64(count), 'g', -1, 64))
			t.Delay = time.Duration(float64(i) / rate * float64(time.Second))
		}
	}
	return tasks
}

// printFleet says what the figures above it rest on.
func printFleet(w io.Writer, f *document.Fleet, what string) {
	if f == nil {
		return
	}
	nodes := map[string]bool{}
	for _, s := range f.Shards {
		nodes[s.Node] = true
	}
	fmt.Fprintf(w, "\nShards: %d. Nodes: %d. A rate spans from the first shard's start to the last one's end.\n", len(f.Shards), len(nodes))
	const littleOverlap = 0.5
	if len(f.Stages) > 0 {
		least := slices.MinFunc(f.Stages, func(a, b document.Stage) int { return cmp.Compare(a.Overlap, b.Overlap) })
		if least.Overlap < littleOverlap {
			fmt.Fprintf(w, "All were at work for only %.0f%% of %s, so its load was mostly that of fewer.\n", 100*least.Overlap, plaintext.Line(least.Name))
		}
	}
	for _, s := range f.Shards {
		if s.Lost {
			fmt.Fprintf(w, "Shard %d was lost: its %d %s are in no figure.\n", s.Index, s.Count, what)
		}
	}
}

// gateKey finds a shard's gate in a command's context.
type gateKey struct{}

// gateOf is nil unless the command runs in a shard.
func gateOf(cmd *cobra.Command) fleet.Gate {
	gate, _ := cmd.Context().Value(gateKey{}).(fleet.Gate)
	return gate
}

func newShardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "shard", Short: "Be a pod of --shards", Hidden: true, Args: cobra.NoArgs}
	patience := cmd.Flags().Duration("patience", time.Minute, "how long to wait for a task")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return fleet.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), *patience, func(ctx context.Context, args []string, gate fleet.Gate) ([]byte, error) {
			var out bytes.Buffer
			root := newRootCommand()
			root.SetArgs(args)
			root.SetOut(&out)
			err := root.ExecuteContext(context.WithValue(ctx, gateKey{}, gate))
			return out.Bytes(), err
		})
	}
	return cmd
}
