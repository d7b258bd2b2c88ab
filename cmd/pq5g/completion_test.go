package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryFlagCompletionHasItsFlag(t *testing.T) {
	unused := flagCompletions()
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			for _, key := range flagKeys(cmd, f) {
				delete(unused, key)
			}
		})
	})
	for key := range unused {
		t.Errorf("there is no %s", key)
	}
}
