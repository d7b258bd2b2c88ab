package initiator

import (
	"errors"
	"net"
	"unsafe"

	"golang.org/x/sys/windows"
)

const errTooLong = windows.WSAEMSGSIZE

// hearICMP turns on again the report of a closed port, which Go turns off. Without it the gateway would seem silent.
func hearICMP(conn *net.UDPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(socket uintptr) {
		on, returned := uint32(1), uint32(0)
		err = windows.WSAIoctl(windows.Handle(socket), windows.SIO_UDP_CONNRESET, (*byte)(unsafe.Pointer(&on)), uint32(unsafe.Sizeof(on)), nil, 0, &returned, nil, 0)
	})
	return errors.Join(controlErr, err)
}

// portClosed knows the names that Windows has for it, in a call that fails at once and in one that fails later.
func portClosed(err error) bool {
	return errors.Is(err, windows.WSAECONNRESET) || errors.Is(err, windows.WSAECONNREFUSED) ||
		errors.Is(err, windows.ERROR_PORT_UNREACHABLE) || errors.Is(err, windows.ERROR_CONNECTION_REFUSED)
}
