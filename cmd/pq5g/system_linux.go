package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"pq5g/internal/fault"
)

// linuxOnly marks a command that other systems refuse.
func linuxOnly(cmd *cobra.Command) *cobra.Command { return cmd }

// terminalSize returns the rows and columns of w, which must be a terminal.
func terminalSize(w io.Writer) (rows, columns int, err error) {
	if file, ok := w.(*os.File); ok {
		if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err == nil && size.Row > 0 && size.Col > 0 {
			return int(size.Row), int(size.Col), nil
		} else if err == nil {
			return 24, 80, nil // a serial line does not know
		}
	}
	return 0, 0, fault.BadInputf("--live needs a terminal on standard output")
}
