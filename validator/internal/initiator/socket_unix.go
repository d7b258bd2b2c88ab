//go:build unix

package initiator

import (
	"errors"
	"net"
	"syscall"
)

const errTooLong = syscall.EMSGSIZE

// hearICMP has nothing to do: a connected socket does.
func hearICMP(*net.UDPConn) error { return nil }

func portClosed(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
