package roottree

import (
	"bufio"
	"context"
	_ "embed" // the prelude
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

//go:embed prelude.sh
var prelude string

// runRecipe runs build.sh in namespaces of its own, so that no mount or process outlives it, however it ends.
func runRecipe(ctx context.Context, work, logPath string, progress io.Writer) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, "sh", "-c", prelude, "prelude.sh")
	if mirror := os.Getenv("PQ5G_MIRROR"); mirror != "" {
		cmd.Args = append(cmd.Args, mirror)
	}
	cmd.Dir = work
	cmd.Env = append(os.Environ(), "TMPDIR="+filepath.Join(work, "tmp"), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := showSteps(io.TeeReader(out, log), progress); err != nil {
		_ = cmd.Process.Kill() // it would wait for ever for its output to be read
		_ = cmd.Wait()
		return err
	}
	return cmd.Wait()
}

func showSteps(output io.Reader, progress io.Writer) error {
	start, shown := time.Now(), time.Now()
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text, isStep := strings.CutPrefix(strings.TrimSpace(line), "step: ")
		if !isStep {
			if time.Since(shown) < 15*time.Second {
				continue
			}
			text = fmt.Sprintf("  %.70s", text)
		}
		shown = time.Now()
		fmt.Fprintf(progress, "%5.0fs  %s\n", time.Since(start).Seconds(), text)
	}
}
