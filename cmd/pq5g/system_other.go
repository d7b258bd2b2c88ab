//go:build !linux

package main

import (
	"io"

	"github.com/spf13/cobra"

	"pq5g/internal/fault"
)

// linuxOnly makes a command refuse before it reads or prints anything. Its subcommands stay as they are.
func linuxOnly(cmd *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return fault.NeedsLinux(cmd.CommandPath()) }
	return cmd
}

func tellUsage() {}

func terminalSize(io.Writer) (rows, columns int, err error) { return 0, 0, fault.NeedsLinux("--live") }
