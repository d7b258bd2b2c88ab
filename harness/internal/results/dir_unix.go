//go:build unix

package results

import (
	"syscall"

	"pq5g/harness/internal/host"
)

func pointLatest(link, target string, owner host.User) error {
	if err := host.Repoint(link, target); err != nil {
		return err
	}
	return owner.Give(link)
}

func freeBytes(dir string) (free uint64, known bool) {
	var disk syscall.Statfs_t
	known = syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0
	return disk.Bfree * uint64(disk.Bsize), known
}
