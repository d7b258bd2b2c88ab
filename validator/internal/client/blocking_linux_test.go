package client

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/nettest"
	"golang.org/x/sys/unix"
)

func listenOn(t *testing.T, address string) (*net.TCPListener, netip.AddrPort) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).AddrPort()
}

func TestBlockingConnIsAConn(t *testing.T) {
	listener, address := listenOn(t, "127.0.0.1:0")
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		if near, err = dialBlocking(t.Context(), address); err == nil {
			far, err = listener.Accept()
		}
		return near, far, func() { near.Close(); far.Close() }, err
	})
}

func TestBlockingDialReadsAsGos(t *testing.T) {
	addresses := []string{"127.0.0.1:0"}
	if nettest.SupportsIPv6() {
		addresses = append(addresses, "[::1]:0")
	}
	for _, text := range addresses {
		listener, address := listenOn(t, text)
		near, err := dialBlocking(t.Context(), address)
		if err != nil {
			t.Fatal(err)
		}
		far, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if near.LocalAddr().String() != far.RemoteAddr().String() || near.RemoteAddr().String() != far.LocalAddr().String() {
			t.Errorf("%s to %s is seen as %s to %s", near.LocalAddr(), near.RemoteAddr(), far.RemoteAddr(), far.LocalAddr())
		}
		if err := errors.Join(near.Close(), far.Close(), listener.Close()); err != nil {
			t.Fatal(err)
		}
		_, got := dialBlocking(t.Context(), address)
		if _, want := dialPolled(t.Context(), address); !errors.Is(got, unix.ECONNREFUSED) || got.Error() != want.Error() {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// A listener whose queue is full drops a SYN, and takes its repetition a second later if there is room by then.
func TestBlockingDialOutlastsItsSlice(t *testing.T) {
	listener, address := listenOn(t, "127.0.0.1:0")
	raw, err := listener.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	if controlErr := raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), 0) }); controlErr != nil || err != nil {
		t.Fatal(controlErr, err)
	}
	first, err := dialBlocking(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	late := make(chan error)
	go func() {
		conn, err := dialBlocking(t.Context(), address)
		if err == nil {
			err = conn.Close()
		}
		late <- err
	}()
	short, cancel := context.WithTimeout(t.Context(), 5*blockingSlice)
	defer cancel()
	if _, err := dialBlocking(short, address); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	if far, err := listener.Accept(); err == nil {
		far.Close()
	}
	if err := <-late; err != nil {
		t.Error(err)
	}
}
