//go:build unix

package host

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Detached keeps the terminal's signals from a child.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Terminate asks a process to end, and reports whether this system has a way to. One that has just ended needs no telling.
func Terminate(pid int) bool {
	_, _ = syscall.Kill(pid, syscall.SIGTERM), syscall.Kill(pid, syscall.SIGCONT) // a suspended one must be woken to hear it
	return true
}

// LetGoOfTerminal ends this process's input and output.
func LetGoOfTerminal() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	for fd := range 3 {
		err = errors.Join(err, unix.Dup2(int(null.Fd()), fd))
	}
	return err
}
