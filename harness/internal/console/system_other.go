//go:build !linux

package console

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
)

// adopt has a cancelled child end in order. Windows has no signal for that, so there it is killed.
func adopt(cmd *exec.Cmd) error {
	if runtime.GOOS != "windows" {
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	} else if len(cmd.ExtraFiles) > 0 {
		return errors.New("on Windows a job cannot be given ca, cert or key: use the command line")
	}
	return nil
}

func whyNoLabs(*folder) string { return "the runtime netns needs Linux" }

func parentOf(int) int { return 0 }
