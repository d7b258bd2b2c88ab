//go:build unix

package host

import (
	"os"
	"syscall"
)

// freeBytes is 0 where no further file can be made.
func freeBytes(dir string) (free uint64, known bool) {
	var disk syscall.Statfs_t
	known = syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0
	switch {
	case disk.Files > 0 && disk.Ffree == 0:
		return 0, known
	case os.Geteuid() == 0:
		return disk.Bfree * uint64(disk.Bsize), known
	}
	return disk.Bavail * uint64(disk.Bsize), known
}
