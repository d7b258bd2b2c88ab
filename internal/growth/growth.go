// Package growth lets a benchmark compare what a command costs at two sizes.
package growth

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pq5g/internal/stats"
)

// Cost is what one run took. CPU is user and system time, with that of the descendants that were waited for.
type Cost struct {
	Wall, CPU time.Duration
	Megabytes float64 // at the peak
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// Resident is the most megabytes that a process has had resident, or 0 once it has ended.
// The figure that wait4 gives would not do, since a process inherits it from whoever started it.
func Resident(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if m := highWater.FindSubmatch(status); m != nil {
		kB, _ := strconv.ParseFloat(string(m[1]), 64) // it is digits
		return kB * 1024 / 1e6
	}
	return 0
}

// Run runs a command of one process, which must succeed.
func Run(t testing.TB, cmd *exec.Cmd) Cost {
	t.Helper()
	return RunSampling(t, cmd, 5*time.Millisecond, Resident)
}

// RunSampling is Run with another measure of memory, which is taken once in each period.
func RunSampling(t testing.TB, cmd *exec.Cmd, period time.Duration, megabytes func(pid int) float64) (c Cost) {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	began := time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		err := cmd.Wait()
		c.Wall = time.Since(began)
		ended <- err
	}()
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			c.Megabytes = max(c.Megabytes, megabytes(cmd.Process.Pid))
		case err := <-ended:
			if err != nil {
				t.Fatalf("%.200s: %v\n%s", strings.Join(cmd.Args[1:], " "), err, &complaints)
			}
			c.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return c
		}
	}
}

// Compare runs a size and ten times that size in turn, and reports the medians of the pairs' ratios.
func Compare(b *testing.B, size int, run func(size int) Cost) {
	var wall, cpu, memory []float64
	for b.Loop() {
		small, large := run(size), run(10*size)
		b.Logf("%d: %s; %d: %s", size, small, 10*size, large)
		wall, cpu = append(wall, large.Wall.Seconds()/small.Wall.Seconds()), append(cpu, large.CPU.Seconds()/small.CPU.Seconds())
		memory = append(memory, large.Megabytes/small.Megabytes)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(*stats.Summarise(wall).Median, "times-wall(target:10)")
	b.ReportMetric(*stats.Summarise(cpu).Median, "times-CPU(target:10)")
	b.ReportMetric(*stats.Summarise(memory).Median, "times-memory(target:10)")
}

func (c Cost) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU, %.0f MB", c.Wall.Seconds(), c.CPU.Seconds(), c.Megabytes)
}
