//go:build unix

package dirlock

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func lock(path string, wait bool) (io.Closer, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	if err = unix.Flock(int(folder.Fd()), how); err == nil {
		return folder, nil
	}
	folder.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrHeld
	}
	return nil, err
}
