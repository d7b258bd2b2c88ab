package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// blockingSlice is the longest that a system call blocks, and so how late a deadline, Close or a context takes effect.
const blockingSlice = 20 * time.Millisecond

// blockingConn is a TCP connection that waits in the kernel, on its caller's thread. A process whose only goroutine waits
// in Go's poller goes idle at each round trip, and waking its scheduler costs as much as a key exchange.
type blockingConn struct {
	local, remote               net.Addr
	readDeadline, writeDeadline atomic.Pointer[time.Time]

	mu sync.RWMutex // held for reading during each system call, so that the descriptor is not reused under one
	fd int          // -1 once closed
}

func dialBlocking(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	c := &blockingConn{remote: net.TCPAddrFromAddrPort(address), fd: -1}
	if err := c.connect(ctx, address); err != nil {
		c.Close()
		return nil, c.describe("dial", err)
	}
	return c, nil
}

func (c *blockingConn) connect(ctx context.Context, address netip.AddrPort) error {
	family, peer := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if ip := address.Addr().Unmap(); ip.Is4() {
		family, peer = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(address.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	c.fd = fd
	slice := unix.NsecToTimeval(blockingSlice.Nanoseconds())
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &slice),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &slice),
	); err != nil {
		return os.NewSyscallError("setsockopt", err)
	}
	// Linux lets connect be called again, to go on waiting for the same attempt.
	for err = unix.EINPROGRESS; unfinished(err); err = unix.Connect(fd, peer) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if err != nil {
		return os.NewSyscallError("connect", err)
	}
	own, err := unix.Getsockname(fd)
	switch own := own.(type) {
	case *unix.SockaddrInet4:
		c.local = &net.TCPAddr{IP: own.Addr[:], Port: own.Port}
	case *unix.SockaddrInet6:
		c.local = &net.TCPAddr{IP: own.Addr[:], Port: own.Port}
	}
	return os.NewSyscallError("getsockname", err)
}

// unfinished reports whether a call only ran out of its slice, or was interrupted.
func unfinished(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) || errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY)
}

func (c *blockingConn) describe(operation string, err error) error {
	return &net.OpError{Op: operation, Net: "tcp", Source: c.local, Addr: c.remote, Err: err}
}

// transfer repeats a read or a write until it moves something or fails.
func (c *blockingConn) transfer(name string, call func(int, []byte) (int, error), p []byte, deadline *atomic.Pointer[time.Time]) (int, error) {
	for {
		if t := deadline.Load(); t != nil && !t.IsZero() && time.Until(*t) <= 0 {
			return 0, c.describe(name, os.ErrDeadlineExceeded)
		}
		c.mu.RLock()
		if c.fd < 0 {
			c.mu.RUnlock()
			return 0, c.describe(name, net.ErrClosed)
		}
		n, err := call(c.fd, p)
		c.mu.RUnlock()
		if err == nil {
			return n, nil
		}
		if !unfinished(err) {
			return 0, c.describe(name, os.NewSyscallError(name, err))
		}
	}
}

func (c *blockingConn) Read(p []byte) (int, error) {
	n, err := c.transfer("read", unix.Read, p, &c.readDeadline)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *blockingConn) Write(p []byte) (done int, err error) {
	for n := 0; done < len(p) && err == nil; done += n {
		n, err = c.transfer("write", unix.Write, p[done:], &c.writeDeadline)
	}
	return done, err
}

func (c *blockingConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	fd := c.fd
	if c.fd = -1; fd < 0 {
		return c.describe("close", net.ErrClosed)
	}
	return os.NewSyscallError("close", unix.Close(fd))
}

func (c *blockingConn) LocalAddr() net.Addr  { return c.local }
func (c *blockingConn) RemoteAddr() net.Addr { return c.remote }

func (c *blockingConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *blockingConn) SetReadDeadline(t time.Time) error {
	c.readDeadline.Store(&t)
	return nil
}

func (c *blockingConn) SetWriteDeadline(t time.Time) error {
	c.writeDeadline.Store(&t)
	return nil
}
