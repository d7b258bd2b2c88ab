package host

import (
	"errors"
	"fmt"
	"syscall"
)

// Full reports whether the disk that holds dir has next to no room.
func Full(dir string) bool {
	free, known := freeBytes(dir)
	return known && free < 256<<10
}

// IsFull reports whether a write failed for want of room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// ErrNoRoom ends the text of NoRoom's errors, and matches them.
var ErrNoRoom = errors.New("is full")

// NoRoom is how a full disk is reported, in place of the many errors that it causes.
func NoRoom(dir string) error { return fmt.Errorf("the disk that holds %s %w", dir, ErrNoRoom) }
