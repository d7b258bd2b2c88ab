package results

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"

	"pq5g/harness/internal/host"
)

// pointLatest cannot rename over a link to a folder here. Where links need a privilege, as they do outside Developer
// Mode, it leaves none, which is better than one to an older run.
func pointLatest(link, target string, _ host.User) error {
	if old, err := os.Lstat(link); err == nil && old.Mode()&fs.ModeSymlink != 0 {
		if err := os.Remove(link); err != nil {
			return err
		}
	}
	if err := os.Symlink(target, link); !errors.Is(err, windows.ERROR_PRIVILEGE_NOT_HELD) {
		return err
	}
	return nil
}
