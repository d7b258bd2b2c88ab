package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pq5g/internal/fault"
	"pq5g/validator"
)

// targetsFlag adds --targets. The function that it returns gives the arguments and then the targets of each file.
func targetsFlag(cmd *cobra.Command) func(args []string) ([]string, error) {
	files := cmd.Flags().StringArray("targets", nil, "read targets from this `file`, a plain list or CSV; - is standard input")
	return func(targets []string) ([]string, error) {
		for _, file := range *files {
			more, err := readTargets(cmd, file)
			if err != nil {
				return nil, err
			}
			targets = append(targets, more...)
		}
		return targets, nil
	}
}

// checkTargetSource wants either targets or a namespace.
func checkTargetSource(cmd *cobra.Command, targets, discoveryFlags []string) error {
	changed := cmd.Flags().Changed
	listed, discovery := len(targets) > 0 || changed("targets"), slices.IndexFunc(discoveryFlags, changed)
	switch {
	case listed && changed("namespace"):
		return errors.New("give either targets or --namespace")
	case discovery >= 0 && !changed("namespace"):
		return fmt.Errorf("--%s needs --namespace", discoveryFlags[discovery])
	case !listed && discovery < 0:
		return errors.New("name a target, or a file of them with --targets, or a Kubernetes --namespace")
	}
	return refuseBlankFlags(cmd, discoveryFlags...)
}

func readTargets(cmd *cobra.Command, file string) ([]string, error) {
	if file == "-" {
		// A read from a terminal cannot be interrupted, so it is left behind if the user gives up.
		var targets []string
		done := make(chan error, 1)
		go func() {
			var err error
			targets, err = validator.ReadTargets("standard input", cmd.InOrStdin())
			done <- err
		}()
		select {
		case err := <-done:
			return targets, err
		case <-cmd.Context().Done():
			return nil, cmd.Context().Err()
		}
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, fault.BadInputf("--targets: %w", err)
	}
	defer f.Close()
	return validator.ReadTargets(file, f)
}
