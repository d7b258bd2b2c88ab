//go:build linux

package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/internal/fault"
)

// Every command's context has ended, so one that takes a number sends nothing all the same.
func TestEveryCountHasItsLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	const key = "000102030405060708090a0b0c0d0e0f"
	arguments := map[string][]string{
		"run": {"qore-ipsec --dry-run"}, "paper": {""}, "bench": {"127.0.0.1:1"}, "probe": {"127.0.0.1:1"}, "ike": {"127.0.0.1"},
		"validate": {"127.0.0.1:1 --suites probe"}, "tunnels": {"--socket absent --establish n2"}, "pki root": {"a"},
		"emulate gnb": {
			"--amf 127.0.0.1 --echo 127.0.0.1 --subscribers 001010000000001 --k " + key + " --opc " + key,
			"--upf 127.0.0.1 --echo 127.0.0.1 --pool 10.60.0.0/16",
		},
	}
	// These cost nothing however large they are, or are checked as those of pki root.
	others := []string{"watch --log-files", "compare --threshold", "pki intermediate --days", "pki leaf --days"}
	absurd := map[string][]string{"int": {"2000000000", "-1"}, "float64": {"2e9", "-1", "NaN", "Inf"}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "pq5g ")
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if absurd[flag.Value.Type()] == nil || slices.Contains(others, name+" --"+flag.Name) {
				return
			}
			if arguments[name] == nil {
				t.Errorf("say here how to run %s, for its flag --%s", name, flag.Name)
			}
			for _, words := range arguments[name] {
				for _, value := range absurd[flag.Value.Type()] {
					root := newRootCommand()
					root.SetArgs(strings.Fields(name + " " + words + " --" + flag.Name + "=" + value))
					root.SetOut(io.Discard)
					root.SetErr(io.Discard)
					if err := root.ExecuteContext(ended); fault.Of(err) != fault.BadInput {
						t.Errorf("%s --%s=%s: %v", name, flag.Name, value, err)
					}
				}
			}
		})
		for _, inner := range cmd.Commands() {
			visit(inner)
		}
	}
	visit(newRootCommand())
}
