package main

import (
	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export TOPO",
		Short: "Print a Compose file or Kubernetes objects that start a lab without pq5g on the host",
		Example: "  pq5g export qore-ipsec >compose.yaml && docker compose up --wait\n" +
			"  pq5g export qore-ipsec --to kubernetes --image registry.example/pq5g:1 | kubectl apply -f -",
		Args: cobra.ExactArgs(1),
	}
	var o harness.Options
	flags := cmd.Flags()
	to := flags.String("to", "compose", "compose or kubernetes")
	image := flags.String("image", "", "pq5g's image (default: $PQ5G_IMAGE, or that of pq5g setup --runtime compose)")
	flags.StringVar(&o.Experiment, "experiment", "", "run this experiment and end (default: the lab stays up)")
	planFlags(cmd, &o)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd, "image", "experiment"); err != nil {
			return err
		}
		runtime, ok := map[string]string{"compose": "compose", "kubernetes": "kind"}[*to]
		if !ok {
			return fault.BadInputf("--to: %w", suggest.Unknown("value", *to, []string{"compose", "kubernetes"}))
		}
		o.Topology, o.Set = args[0], append(o.Set, "runtime="+runtime)
		job, err := harness.LoadContext(cmd.Context(), o)
		if err != nil {
			return err
		}
		file, err := job.Export(cmd.Context(), *image, o.Experiment != "")
		if err == nil {
			_, err = cmd.OutOrStdout().Write(file)
		}
		return err
	}
	return cmd
}
