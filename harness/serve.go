package harness

import (
	"context"
	"io"
	"os"

	"pq5g/harness/internal/console"
	"pq5g/internal/document"
)

// ServeOptions says where the console listens, and whom it lets in.
type ServeOptions struct {
	Listen     string
	Results    string
	TokenFile  string   // if empty, a fresh token is printed
	AllowHosts []string // names besides localhost
	Algorithms document.Algorithms
	// Out gets the links, and Log the warnings.
	Out, Log io.Writer
}

// Serve runs the web console and its API until ctx ends. The calling program must be pq5g, which it runs for each job.
func Serve(ctx context.Context, o ServeOptions) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	kubeconfig := callersKubeconfig()
	if _, err := os.Stat(kubeconfig); err == nil { // sudo gives another home
		_ = os.Setenv("KUBECONFIG", kubeconfig)
	}
	return console.Serve(ctx, console.Options{
		Listen: o.Listen, Results: o.Results, TokenFile: o.TokenFile, AllowHosts: o.AllowHosts, Algorithms: o.Algorithms, Out: o.Out, Log: o.Log,
		Program: program,
		Check: func(topology, experiment string, set []string) error {
			_, err := Load(Options{Topology: topology, Experiment: experiment, Set: set})
			return err
		},
	})
}
