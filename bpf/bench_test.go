package bpf

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vishvananda/netns"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/document"
	"pq5g/internal/growth"
	"pq5g/internal/stats"
	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

// manyConnections makes handshakes, each followed by so many records of 4 kB.
func manyConnections(b *testing.B, count, records int) [][]wiretest.Flight {
	client, server := wiretest.Configs(b, nil, nil)
	data := bytes.Repeat(append([]byte{23, 3, 3, 0x10, 0}, make([]byte, 0x1000)...), records)
	all := make([][]wiretest.Flight, count)
	for i := range all {
		all[i] = append(wiretest.Handshake(client, server), wiretest.Flight{FromServer: true, Data: data})
	}
	return all
}

// lineCount is a writer.
type lineCount int

func (n *lineCount) Write(p []byte) (int, error) {
	*n += lineCount(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// BenchmarkTenTimesCapture has bin/pq5g read 10,000 connections of 9 kB each, and ten times as many that repeat their bytes.
func BenchmarkTenTimesCapture(b *testing.B) {
	const usual = 10000
	few := manyConnections(b, usual, 1)
	paths := map[int]string{usual: writeConnections(b, few), 10 * usual: writeConnections(b, slices.Repeat(few, 10))}
	growth.Compare(b, usual, func(connections int) growth.Cost {
		var sessions lineCount
		cmd := exec.Command(filepath.Join(testenv.Repository(b), "bin", "pq5g"), "watch", "--pcap", paths[connections], "--format", "json")
		cmd.Stdout = &sessions
		cost := growth.Run(b, cmd)
		if int(sessions) != connections {
			b.Fatalf("%d sessions of %d", sessions, connections)
		}
		return cost
	})
}

// BenchmarkLargeCapture reads 10,000 connections of 25 kB each into JSON, beside tshark extracting the hellos' fields.
func BenchmarkLargeCapture(b *testing.B) {
	const connections = 10000
	path := writeConnections(b, manyConnections(b, connections, 5))
	args := []string{"-n", "-r", path, "-d", "tcp.port==8000,tls", "-Y", "tls.handshake.type == 1 || tls.handshake.type == 2", "-T", "fields"}
	for _, field := range []string{
		"frame.time_epoch", "ip.src", "ip.dst", "tcp.srcport", "tcp.dstport", "tls.handshake.random", "tls.handshake.length", "tls.handshake.ciphersuite",
		"tls.handshake.extensions_server_name", "tls.handshake.extensions_supported_group", "tls.handshake.sig_hash_alg",
		"tls.handshake.extensions.supported_version", "tls.handshake.extensions_key_share_group", "tls.handshake.extensions_key_share_key_exchange_length",
	} {
		args = append(args, "-e", field)
	}

	var ours, theirs time.Duration
	for b.Loop() {
		began := time.Now()
		w, err := WatchFile(path)
		must(b, err)
		out := json.NewEncoder(io.Discard)
		summary, err := w.Run(b.Context(), func(s document.Session) error { return out.Encode(s) })
		must(b, err, w.Close())
		ours += time.Since(began)

		began = time.Now()
		lines, err := testenv.Command(b, "tshark", args...).Output()
		must(b, err)
		theirs += time.Since(began)
		if hellos := bytes.Count(lines, []byte("\n")); summary.Sessions != connections || summary.Lost != 0 || hellos != 2*connections {
			b.Fatalf("%d sessions with %d lost, and tshark has %d hellos", summary.Sessions, summary.Lost, hellos)
		}
	}
	b.ReportMetric(ours.Seconds()/float64(b.N), "pq5g-s")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "tshark-s")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times-faster(budget:10)")
}

// round is what a number of handshakes took.
type round struct {
	Rate float64       // a second
	CPU  time.Duration // of both ends and the watch, with the kernel's part
}

func cpuTime(b *testing.B) time.Duration {
	var now unix.Timespec
	must(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// handshake makes hybrid handshakes over the loopback interface as fast as it can.
func handshake(b *testing.B, handshakes int) round {
	client, server := wiretest.Configs(b, nil, nil)
	address := tlstest.Serve(b, func(_ context.Context, conn net.Conn) {
		if secured := tls.Server(conn, server); secured.Handshake() == nil {
			_ = conn.(*net.TCPConn).SetLinger(0) // a reset frees the ports at once
		}
	})
	var begun atomic.Int64
	var workers errgroup.Group
	began, used := time.Now(), cpuTime(b)
	for range 8 {
		workers.Go(func() error {
			for begun.Add(1) <= int64(handshakes) {
				conn, err := tls.Dial("tcp", address, client)
				if err != nil {
					return err
				}
				if _, err := conn.Read([]byte{0}); err == nil { // until the server is done
					return errors.New("the server sent data")
				}
				conn.NetConn().Close()
			}
			return nil
		})
	}
	must(b, workers.Wait())
	return round{float64(handshakes) / time.Since(began).Seconds(), cpuTime(b) - used}
}

// load is another process that makes handshakes on request. The watch competes with it for the same cores.
type load struct {
	*child
	*namespace
	handshakes int
}

// eachSetOfProbes runs a benchmark on a load of so many handshakes a request.
func eachSetOfProbes(b *testing.B, handshakes int, benchmark func(*testing.B, load, WatchOptions)) {
	if isChild() {
		serveParent(b, func() round { return handshake(b, handshakes) })
		return
	}
	cgroup := newCgroup(b)
	c := startChild(b, cgroup, "-test.run=^$", "-test.bench=^"+b.Name()+"$", "-test.benchtime=1x")
	handle, err := netns.GetFromPid(c.Process.Pid)
	must(b, err)
	defer handle.Close()
	l := load{c, &namespace{handle: handle}, handshakes}
	for _, probes := range []struct {
		name string
		WatchOptions
	}{
		{"tc", WatchOptions{Source: sourceEBPF}},
		{"socket", WatchOptions{Source: sourceSocket}},
		{"all", WatchOptions{Source: sourceEBPF, Signatures: true, XDP: true, Cgroup: cgroup.Name(), Processes: []int{c.Process.Pid}}},
	} {
		probes.Interfaces = []string{"lo"}
		b.Run(probes.name, func(b *testing.B) { benchmark(b, l, probes.WatchOptions) })
	}
}

func (l load) unwatched(b *testing.B) (r round) {
	l.ask(b, &r)
	return r
}

// watched writes each session as JSON, and fails on any handshake that a probe has missed.
func (l load) watched(b *testing.B, o WatchOptions) (r round) {
	w := l.attach(b, o)
	runtime.GC() // of what loading has left
	used := cpuTime(b)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var s document.WatchSummary
	var running errgroup.Group
	running.Go(func() (err error) {
		out := json.NewEncoder(io.Discard)
		s, err = w.Run(ctx, func(s document.Session) error { return out.Encode(s) })
		return err
	})
	l.ask(b, &r)
	stop()
	must(b, running.Wait())
	r.CPU += cpuTime(b) - used
	must(b, w.Close())

	counts := []int{s.Sessions, s.Outcomes.PostQuantum}
	for _, t := range s.TCP {
		counts = append(counts, t.Connections)
	}
	for _, h := range s.GoHandshakes {
		counts = append(counts, h.Handshakes)
	}
	for _, count := range counts {
		if count != l.handshakes || s.Lost != 0 || s.Unavailable != nil || o.Cgroup != "" && len(counts) != 6 {
			b.Fatalf("counts %d of %d, %d lost, unavailable %q", counts, l.handshakes, s.Lost, s.Unavailable)
		}
	}
	return r
}

// BenchmarkNoneMissed watches 10,000 handshakes at full rate.
func BenchmarkNoneMissed(b *testing.B) {
	eachSetOfProbes(b, 10000, func(b *testing.B, l load, o WatchOptions) {
		var rates []float64
		for b.Loop() {
			rates = append(rates, l.watched(b, o).Rate)
		}
		b.ReportMetric(*stats.Summarise(rates).Median, "handshakes/s")
	})
}

// BenchmarkProbeCost makes a pair of short rounds each time, with the probes off and on, and swaps their order.
// It reports the median of the pairs' loss of throughput, and its 95% confidence interval from their ranks.
// The CPU time says the same with less noise on a busy machine.
func BenchmarkProbeCost(b *testing.B) {
	eachSetOfProbes(b, 2000, func(b *testing.B, l load, o WatchOptions) {
		var rates, losses, costs []float64
		l.unwatched(b) // to warm up
		for b.Loop() {
			var off, on round
			if len(rates)%2 == 0 {
				off, on = l.unwatched(b), l.watched(b, o)
			} else {
				on, off = l.watched(b, o), l.unwatched(b)
			}
			rates, losses = append(rates, off.Rate), append(losses, 100*(1-on.Rate/off.Rate))
			costs = append(costs, 100*(on.CPU.Seconds()/off.CPU.Seconds()-1))
		}
		slices.Sort(losses)
		n := float64(len(losses))
		rank := max(0, int(n/2-0.98*math.Sqrt(n))-1)
		b.ReportMetric(*stats.Summarise(rates).Median, "off-handshakes/s")
		b.ReportMetric(*stats.Summarise(losses).Median, "%-less(budget:5)")
		b.ReportMetric(losses[rank], "%-less-low")
		b.ReportMetric(losses[len(losses)-1-rank], "%-less-high")
		b.ReportMetric(*stats.Summarise(costs).Median, "%-more-CPU")
	})
}
