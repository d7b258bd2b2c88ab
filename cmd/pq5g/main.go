// Command pq5g is a reproducible post-quantum 5G lab.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
	"pq5g/internal/release"
)

func main() {
	tellUsage()
	os.Exit(run(os.Args[1:]))
}

// exitCode passes on the code of a child that has said what went wrong itself.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func run(args []string) int {
	stoppers := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		stoppers = append(stoppers, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stoppers...)
	defer stop()

	root := newRootCommand()
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		parsed = true
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if !parsed {
		err = fault.BadInputf("%w\nsee %s --help", err, cmd.CommandPath())
	}
	fmt.Fprintln(os.Stderr, "pq5g:", plaintext.Lines(err.Error()))
	return int(fault.Of(err))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "pq5g",
		Short:         "A reproducible post-quantum 5G lab",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the version, the commit and the version of Go")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Experiments:", newRunCommand(), newPaperCommand(), newListCommand(), newReportCommand(), newVerifyCommand(), newCompareCommand(), newExportCommand(), newServeCommand())
	group("A lab by hand:", newUpCommand(), newStatusCommand(), newExecCommand(), newLogsCommand(), newDownCommand(), newLabCommand())
	group("Tools, in a lab or alone:",
		newValidateCommand(), newDiscoverCommand(), newProbeCommand(), newBenchCommand(), newHandshakeCommand(),
		newAlgorithmsCommand(), newPKICommand(), newWatchCommand(), linuxOnly(newCaptureCommand()), newIKECommand(), linuxOnly(newTunnelsCommand()), linuxOnly(newEmulateCommand()), newProvisionCommand())
	group("This host:", newDoctorCommand(), newSelftestCommand(), linuxOnly(newSCTPChecksumCommand()), newSetupCommand(), newAgentCommand(), newShardCommand())
	root.SetCompletionCommandGroupID("This host:")
	addCompletion(root)
	return root
}

func version() string {
	return fmt.Sprintf("%s (commit %s, %s %s/%s)", release.Version, harness.Commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
