//go:build linux

package fabric

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/testenv"
)

// These measure real wires, on each back end that the kernel has. The guest runs them too, for netem.
// They hold on a loaded machine: a frame may be late, but never early, out of order or lost without cause.

func TestMain(m *testing.M) {
	runtime.LockOSThread() // so that no node is given the main thread
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	testenv.Root(t)
	for _, backend := range []string{Netem, User} {
		t.Run(backend, func(t *testing.T) {
			if _, err := ResolveShaper(backend); err != nil {
				t.Skip(err)
			}
			test(t, backend)
		})
	}
}

func address(end int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(1 + end)}), 9)
}

func pair(t testing.TB, backend string, s blueprint.Shape) [2]*Node {
	t.Helper()
	w := blueprint.Wire{MTU: 1500, Shape: s}
	for i, name := range []string{"a", "b"} {
		w.Ends[i] = blueprint.End{Node: name, Interface: "wire", Address: netip.PrefixFrom(address(i).Addr(), 24)}
	}
	f, err := Build(blueprint.Network{Nodes: []blueprint.Node{{Name: "a"}, {Name: "b"}}, Wires: []blueprint.Wire{w}, Shaper: backend}, Hooks{})
	must(t, err)
	t.Cleanup(f.Close)
	return [2]*Node{f.nodes["a"], f.nodes["b"]}
}

// ends are a UDP socket at each end of a wire.
type ends [2]*net.UDPConn

func sockets(t testing.TB, backend string, s blueprint.Shape) (e ends) {
	t.Helper()
	for i, n := range pair(t, backend, s) {
		must(t, n.Do(func() (err error) { e[i], err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address(i))); return err }))
		t.Cleanup(func() { _ = e[i].Close() })
		raw, err := e[i].SyscallConn()
		must(t, err)
		must(t, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20) }))
		must(t, errors.Join(err, e[i].SetDeadline(time.Now().Add(2*time.Minute))))
	}
	return e
}

const (
	headers = 14 + 20 + 8
	last    = math.MaxUint32
)

// send sends a frame of that size, with a number.
func (e ends) send(t testing.TB, from, number, size int) {
	data := make([]byte, size-headers)
	binary.BigEndian.PutUint32(data, uint32(number))
	if _, err := e[from].WriteToUDPAddrPort(data, address(1-from)); err != nil {
		t.Error(err)
	}
}

func (e ends) receive(t testing.TB, from int) int {
	t.Helper()
	var data [4]byte
	_, err := e[1-from].Read(data[:])
	must(t, err)
	return int(binary.BigEndian.Uint32(data[:]))
}

// cross returns how long one frame takes.
func (e ends) cross(t testing.TB, from, size int) time.Duration {
	start := time.Now()
	e.send(t, from, 0, size)
	e.receive(t, from)
	return time.Since(start)
}

// onOneCPU keeps a goroutine, for good, on the first CPU that it may use. A veth hands a frame to the backlog of whichever CPU
// took it from netem, so the frames of two CPUs can pass each other.
func onOneCPU(t testing.TB) {
	runtime.LockOSThread()
	var allowed, first unix.CPUSet
	err := unix.SchedGetaffinity(0, &allowed)
	for cpu := 0; err == nil && first.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			first.Set(cpu)
		}
	}
	if err := errors.Join(err, unix.SchedSetaffinity(0, &first)); err != nil {
		t.Error(err)
	}
}

// burst sends frames at once, and returns the numbers of those that arrive. A marker, repeated until it arrives, ends them.
func (e ends) burst(t *testing.T, from, count int) (arrived []int) {
	onOneCPU(t)
	for i := range count {
		e.send(t, from, i, 100)
	}
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		onOneCPU(t)
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				e.send(t, from, last, 100)
			}
		}
	}()
	defer func() { close(done); <-stopped }()
	for n := e.receive(t, from); n != last; n = e.receive(t, from) {
		arrived = append(arrived, n)
	}
	return arrived
}

func TestDelay(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		e := sockets(t, backend, blueprint.Shape{DelayMS: 20})
		for i := range 10 {
			if took := e.cross(t, i%2, 100); took < 20*time.Millisecond {
				t.Errorf("a frame took %v", took)
			}
		}
	})
}

func TestJitter(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		e := sockets(t, backend, blueprint.Shape{DelayMS: 20, JitterMS: 18, Seed: 1})
		var took []time.Duration
		for i := range 40 {
			took = append(took, e.cross(t, i%2, 100))
		}
		if low, high := slices.Min(took), slices.Max(took); low < 2*time.Millisecond || high < 30*time.Millisecond || high-low < 10*time.Millisecond {
			t.Errorf("frames took from %v to %v", low, high)
		}
		if arrived := e.burst(t, 0, 500); len(arrived) != 500 || !slices.IsSorted(arrived) {
			t.Errorf("of 500 in order, these arrived: %v", arrived)
		}
	})
}

func TestLoss(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		run := func(seed uint64, from int) []int {
			arrived := sockets(t, backend, blueprint.Shape{LossPercent: 20, Seed: seed}).burst(t, from, 900)
			if n := len(arrived); n < 720-60 || n > 720+60 { // five standard deviations
				t.Errorf("%d of 900 arrived", n)
			}
			return arrived
		}
		first := run(1, 0)
		if slices.Equal(first, run(2, 0)) || slices.Equal(first, run(1, 1)) {
			t.Error("another seed or direction lost the same frames")
		}
		if (backend == User || netemTakesASeed(t)) && !slices.Equal(first, run(1, 0)) {
			t.Error("the same seed lost other frames")
		}
	})
}

func netemTakesASeed(t *testing.T) bool {
	var name unix.Utsname
	must(t, unix.Uname(&name))
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	must(t, err)
	return major > 6 || major == 6 && minor >= 6
}

func TestRate(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		e := sockets(t, backend, blueprint.Shape{RateMbit: 4})
		for from := range 2 {
			start := time.Now()
			for i := range 100 {
				e.send(t, from, i, 1000)
			}
			for i := range 100 {
				if n, at := e.receive(t, from), time.Since(start); n != i || at < time.Duration(i+1)*2*time.Millisecond {
					t.Fatalf("arrival %d is frame %d, after %v", i, n, at)
				}
			}
		}
	})
}

func TestQueue(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		arrived := sockets(t, backend, blueprint.Shape{DelayMS: 1000, QueuePackets: 5}).burst(t, 0, 40)
		if len(arrived) < 5 || arrived[4] != 4 || len(arrived) > 10 { // a stall of a second lets five more in
			t.Errorf("these arrived: %v", arrived)
		}
	})
}

// TCP hands its device bursts without checksums. They must arrive whole, and be counted frame by frame.
func TestTCPIsShapedAfterSegmentation(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		nodes := pair(t, backend, blueprint.Shape{DelayMS: 1, RateMbit: 20, LossPercent: 0.5, Seed: 1})
		client, server := stream(t, nodes)
		sent := make([]byte, 500_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		start, wrote := time.Now(), make(chan error)
		go func() { _, err := client.Write(sent); wrote <- errors.Join(err, client.Close()) }()
		got, err := io.ReadAll(server)
		must(t, errors.Join(err, <-wrote))
		if took := time.Since(start); !bytes.Equal(got, sent) || took < 200*time.Millisecond {
			t.Errorf("%d bytes arrived in %v", len(got), took)
		}
		must(t, nodes[1].Do(func() error {
			link, err := netlink.LinkByName("wire")
			if err == nil && link.Attrs().Statistics.RxPackets < uint64(len(sent)/1460) {
				t.Errorf("they came in only %d frames", link.Attrs().Statistics.RxPackets)
			}
			return err
		}))
	})
}

func TestAPlainWireIsAVethPair(t *testing.T) {
	testenv.Root(t)
	must(t, pair(t, Netem, blueprint.Shape{Seed: 1})[0].Do(func() error {
		link, err := netlink.LinkByName("wire")
		if err == nil && link.Type() != "veth" {
			t.Errorf("it is a %s", link.Type())
		}
		return err
	}))
}

func TestBadShapesAreRefused(t *testing.T) {
	for _, c := range []struct {
		shape blueprint.Shape
		cause string
	}{
		{blueprint.Shape{DelayMS: -1}, "delay"}, {blueprint.Shape{DelayMS: math.NaN()}, "delay"},
		{blueprint.Shape{DelayMS: 1, JitterMS: 2}, "jitter"}, {blueprint.Shape{LossPercent: 101}, "loss"},
		{blueprint.Shape{RateMbit: 1e-9}, "rate"}, {blueprint.Shape{QueuePackets: -1}, "queue"},
	} {
		if err := c.shape.Check(); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v: %v", c.shape, err)
		}
	}
	if _, err := ResolveShaper("netm"); err == nil || !strings.Contains(err.Error(), `"netem"`) {
		t.Errorf("got %v", err)
	}
}
