package host

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// Detached keeps the console's signals from a child.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// Terminate reports that Windows cannot ask a process to end.
func Terminate(int) bool { return false }

// LetGoOfTerminal ends this process's input and output.
func LetGoOfTerminal() error {
	return errors.Join(os.Stdin.Close(), os.Stdout.Close(), os.Stderr.Close())
}
