// Package dirlock lets one process at a time work in a folder. A lock leaves no file, and ends with its process.
package dirlock

import (
	"errors"
	"fmt"
	"io"
)

// ErrHeld says that another has the lock.
var ErrHeld = errors.New("another process has it")

// Try locks a folder until Close, or fails with ErrHeld.
func Try(path string) (io.Closer, error) { return take(path, false) }

// Wait locks a folder until Close, once it is free.
func Wait(path string) (io.Closer, error) { return take(path, true) }

func take(path string, wait bool) (io.Closer, error) {
	held, err := lock(path, wait)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return held, nil
}
