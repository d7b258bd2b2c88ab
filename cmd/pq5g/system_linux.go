package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"pq5g/internal/fault"
	"pq5g/internal/usage"
)

// linuxOnly marks a command that other systems refuse.
func linuxOnly(cmd *cobra.Command) *cobra.Command { return cmd }

// tellUsage makes the process print what it holds at each SIGUSR1, for as long as it lives.
func tellUsage() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGUSR1)
	go func() {
		for range asked {
			fmt.Fprintln(os.Stderr, usage.Self())
		}
	}()
}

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
