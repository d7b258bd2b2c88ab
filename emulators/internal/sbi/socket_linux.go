//go:build !race

package sbi

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket reads and writes without telling Go's scheduler, which need not know, since the descriptor never blocks.
// An ordinary call wakes the runtime's monitor thread, and that costs a function which was idle an eighth of a request.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

func direct(c net.Conn) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &socket{c, raw}
		}
	}
	return c
}

func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			return int(n), 0
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func (s *socket) Read(p []byte) (n int, err error) {
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) bool {
		n, errno = transfer(unix.SYS_READ, fd, p)
		return errno != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, &net.OpError{Op: "read", Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError("read", errno)}
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return n, nil
}

// Write leaves it to the ordinary way to wait for room, and to name a failure.
func (s *socket) Write(p []byte) (n int, err error) {
	if s.raw.Write(func(fd uintptr) bool {
		n, _ = transfer(unix.SYS_WRITE, fd, p)
		return true
	}) == nil && n == len(p) {
		return n, nil
	}
	more, err := s.Conn.Write(p[n:])
	return n + more, err
}
