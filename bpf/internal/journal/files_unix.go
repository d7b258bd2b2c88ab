//go:build unix

package journal

import (
	"os"
	"syscall"
)

const appendFlags = os.O_APPEND | syscall.O_NOFOLLOW

func syncFolder(dir *os.File) error { return dir.Sync() }
