//go:build linux

package fabric

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/testenv"
)

// BenchmarkLateness reports how much longer than its delay a frame takes, from the call that sends it to the kernel's
// stamp on its arrival.
func BenchmarkLateness(b *testing.B) {
	testenv.Root(b)
	e := sockets(b, "auto", blueprint.Shape{DelayMS: 5})
	raw, err := e[1].SyscallConn()
	must(b, err)
	must(b, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) }))
	must(b, err)
	var late []time.Duration
	for control := make([]byte, 64); b.Loop(); {
		sent := time.Now()
		e.send(b, 0, 0, 100)
		_, _, _, _, err := e[1].ReadMsgUDP(make([]byte, 100), control)
		var stamp unix.Timespec
		_, stampErr := binary.Decode(control[unix.CmsgLen(0):], binary.NativeEndian, &stamp)
		must(b, errors.Join(err, stampErr))
		late = append(late, time.Unix(stamp.Unix()).Sub(sent)-5*time.Millisecond)
	}
	slices.Sort(late)
	b.ReportMetric(float64(late[len(late)/2].Microseconds()), "median-µs")
	b.ReportMetric(float64(late[len(late)*99/100].Microseconds()), "p99-µs")
}

// BenchmarkStream reports what one TCP stream gets through a wire.
func BenchmarkStream(b *testing.B) {
	testenv.Root(b)
	for name, shape := range map[string]blueprint.Shape{"100Mbit": {DelayMS: 1, RateMbit: 100}, "unlimited": {DelayMS: 1}} {
		b.Run(name, func(b *testing.B) {
			client, server := stream(b, pair(b, "auto", shape))
			block := make([]byte, 1<<20)
			go func() {
				for err := error(nil); err == nil; {
					_, err = client.Write(block)
				}
			}()
			for b.Loop() {
				_, err := io.CopyN(io.Discard, server, int64(len(block)))
				must(b, err)
			}
			b.ReportMetric(float64(8*b.N*len(block))/1e6/b.Elapsed().Seconds(), "Mbit/s")
		})
	}
}

func stream(t testing.TB, nodes [2]*Node) (client, server net.Conn) {
	var listener net.Listener
	must(t, nodes[1].Do(func() (err error) { listener, err = net.Listen("tcp4", address(1).String()); return err }))
	defer listener.Close()
	must(t, nodes[0].Do(func() (err error) { client, err = net.Dial("tcp4", address(1).String()); return err }))
	server, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}
