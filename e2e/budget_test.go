package e2e

import (
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"
)

var proportionalSize = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

// familyMemory is the summed PSS of a process and its descendants, which counts a shared page once.
func familyMemory(pid int) (megabytes float64) {
	total := 0
	for _, member := range family(pid) {
		if m := proportionalSize.FindStringSubmatch(procText("%d/smaps_rollup", member)); m != nil {
			kB, _ := strconv.Atoi(m[1])
			total += kB
		}
	}
	return float64(total) * 1024 / 1e6
}

// peakMemory samples that until done.
func peakMemory(pid int, done <-chan struct{}) (megabytes float64) {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		megabytes = max(megabytes, familyMemory(pid))
		select {
		case <-done:
			return megabytes
		case <-ticker.C:
		}
	}
}

// BenchmarkDefaultExperiment reports the worst of its runs, timed from outside, beside each budget.
func BenchmarkDefaultExperiment(b *testing.B) {
	for _, topology := range []string{"qore-ipsec", "pq-strict", "oran-e2", "free5gc"} {
		b.Run(topology, func(b *testing.B) {
			u := newUser(b)
			var ready, whole, memory float64
			for b.Loop() {
				began, done := time.Now(), make(chan struct{})
				j := start(b, u.command("run", topology))
				var sampler sync.WaitGroup
				sampler.Go(func() { memory = max(memory, peakMemory(j.cmd.Process.Pid, done)) })
				j.await("tunnels: ") // the first step after the lab is up
				ready = max(ready, time.Since(began).Seconds())
				j.exits(0)
				whole = max(whole, time.Since(began).Seconds())
				close(done)
				sampler.Wait()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ready, "s-ready(budget:5)")
			b.ReportMetric(whole, "s-run(budget:60)")
			b.ReportMetric(memory, "MB(budget:500)")
		})
	}
}
