//go:build linux

package checksum

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/internal/ports"
)

const (
	// patience bounds each call on a socket. A handshake gives up sooner, after nine tries in about three seconds.
	patience = 15 * time.Second
	rtoMS    = "300"
)

// associate opens an association, and sends a message each way.
func (p path) associate(in enter) error {
	var listener, dialer int
	if err := in(server, func() (err error) { listener, err = open(p.listen, ports.NGAP); return err }); err != nil {
		return err
	}
	defer unix.Close(listener)
	if err := in(client, func() (err error) { dialer, err = open(p.from, 0); return err }); err != nil {
		return err
	}
	defer unix.Close(dialer)
	if err := unix.Listen(listener, 1); err != nil {
		return os.NewSyscallError("listen", err)
	}
	err := unix.Connect(dialer, &unix.SockaddrInet4{Addr: p.to.As4(), Port: ports.NGAP})
	if errors.Is(err, unix.EINTR) { // the handshake goes on, and accept waits for it
		err = nil
	}
	var accepted int
	if err == nil {
		accepted, err = again(func() (int, error) { fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC); return fd, err })
	}
	if err != nil {
		return fmt.Errorf("no association: %w", silence(err))
	}
	defer unix.Close(accepted)
	if err := carry(dialer, accepted); err != nil {
		return fmt.Errorf("no data to the server: %w", silence(err))
	}
	if err := carry(accepted, dialer); err != nil {
		return fmt.Errorf("no data to the client: %w", silence(err))
	}
	return nil
}

// open returns a blocking socket in the calling thread's network namespace, whose timers it shortens.
func open(addr netip.Addr, port int) (int, error) {
	for _, name := range []string{"rto_min", "rto_initial", "rto_max"} {
		if err := os.WriteFile("/proc/sys/net/sctp/"+name, []byte(rtoMS), 0); err != nil {
			return 0, err
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, unix.IPPROTO_SCTP)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	timeout := unix.NsecToTimeval(int64(patience))
	err = errors.Join(
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout),
		os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrInet4{Addr: addr.As4(), Port: port})),
	)
	if err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// carry sends a message that fits one packet, as most of NGAP's do.
func carry(from, to int) error {
	sent, got := bytes.Repeat([]byte("NGAP"), 64), make([]byte, 1024)
	if _, err := again(func() (int, error) { return unix.Write(from, sent) }); err != nil {
		return err
	}
	n, err := again(func() (int, error) { return unix.Read(to, got) })
	if err == nil && !bytes.Equal(got[:n], sent) {
		return errors.New("another message arrived than was sent")
	}
	return err
}

func again(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// silence words the error of a call that ran out of patience.
func silence(err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINPROGRESS) {
		return unix.ETIMEDOUT
	}
	return err
}
