package sbi

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestDirectIsAnOrdinaryConnection(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connect := func() (near net.Conn, far *net.TCPConn) {
		near, dialErr := net.Dial("tcp", listener.Addr().String())
		far, err := listener.AcceptTCP()
		if err := errors.Join(dialErr, err); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { near.Close(); far.Close() })
		return direct(near), far
	}

	near, far := connect()
	sent := make([]byte, 16<<20) // more than the sockets hold
	_, _ = rand.Read(sent)
	var writer errgroup.Group
	writer.Go(func() error {
		_, err := near.Write(sent)
		return errors.Join(err, near.Close())
	})
	if got, err := io.ReadAll(direct(far)); errors.Join(err, writer.Wait()) != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes: %v, %v", len(got), len(sent), err, writer.Wait())
	}

	near, far = connect()
	_ = near.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := near.Read(sent); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("reading past the deadline: %v", err)
	}
	_ = errors.Join(near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close())
	if _, err := near.Read(sent); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("reading after a reset: %v", err)
	}
	if _, err := near.Write(sent); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("writing after it: %v", err)
	}
}
