//go:build linux

package fabric

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/sctpsum"
)

// sctpSocket is bound to an end's address.
func sctpSocket(t *testing.T, nodes [2]*Node, end int) (*os.File, *unix.SockaddrInet4) {
	var fd int
	err := nodes[end].Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, unix.IPPROTO_SCTP)
		return err
	})
	if err != nil {
		t.Skipf("needs a kernel with SCTP: %v", err)
	}
	file := os.NewFile(uintptr(fd), "sctp")
	t.Cleanup(func() { _ = file.Close() })
	addr := &unix.SockaddrInet4{Addr: address(end).Addr().As4(), Port: int(address(end).Port())}
	must(t, unix.Bind(fd, addr))
	return file, addr
}

// The kernel leaves SCTP's checksum and segmentation to a device that offers them. A shaped wire must not.
func TestSCTPCrossesWithItsChecksums(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		nodes := pair(t, backend, blueprint.Shape{DelayMS: 1})
		listening, addr := sctpSocket(t, nodes, 1)
		client, _ := sctpSocket(t, nodes, 0)
		must(t, unix.Listen(int(listening.Fd()), 1))
		listener, err := net.FileListener(listening)
		must(t, err)
		defer listener.Close()
		must(t, unix.Connect(int(client.Fd()), addr))
		server, err := listener.Accept()
		must(t, err)
		defer server.Close()
		sent := bytes.Repeat([]byte("NGAP"), 15000)
		_, err = client.Write(sent)
		must(t, errors.Join(err, server.SetDeadline(time.Now().Add(time.Minute))))
		got := make([]byte, len(sent))
		_, err = io.ReadFull(server, got)
		must(t, err)
		must(t, nodes[1].Do(func() error {
			bad, err := sctpsum.KernelErrors()
			if bad != 0 || !bytes.Equal(got, sent) {
				t.Errorf("%d bad checksums; intact: %t", bad, bytes.Equal(got, sent))
			}
			return err
		}))
	})
}
