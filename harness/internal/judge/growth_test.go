package judge

import (
	"strings"
	"testing"

	"pq5g/harness/internal/results"
	"pq5g/internal/usage"
)

func TestGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		samples int
		at      func(i int64) usage.Usage
		status  results.Status
		finding string
	}{
		"a cache that fills": {24, func(i int64) usage.Usage { return usage.Usage{Heap: 1e6 * min(i+1, 6)} }, results.Passed, ""},
		"requests in flight": {24, func(i int64) usage.Usage { return usage.Usage{Goroutines: 9 + i%3*i} }, results.Passed, ""},
		"garbage":            {24, func(i int64) usage.Usage { return usage.Usage{Heap: 1e6, Resident: i * 1e6} }, results.Passed, ""},
		"heap":               {24, func(i int64) usage.Usage { return usage.Usage{Heap: 1e6 + i*25e3} }, results.Failed, "amf grew from 1150 to 1450 kB"},
		"a program in C":     {24, func(i int64) usage.Usage { return usage.Usage{Resident: i * 1e6} }, results.Failed, "kB of memory"},
		"goroutines":         {24, func(i int64) usage.Usage { return usage.Usage{Goroutines: i} }, results.Failed, "6 to 18 goroutines"},
		"descriptors":        {24, func(i int64) usage.Usage { return usage.Usage{Descriptors: i} }, results.Failed, "6 to 18 descriptors"},
		"an early end":       {20, func(int64) usage.Usage { return usage.Usage{} }, results.Inconclusive, "too few samples"},
		"no samples":         {0, nil, results.Inconclusive, "too few samples"},
	} {
		held := results.Usage{Seconds: 24}
		for i := range c.samples {
			held.Samples = append(held.Samples, results.Sample{Process: "amf", Seconds: float64(i), Usage: c.at(int64(i))})
		}
		if v := Growth(held); v.Status != c.status || !strings.Contains(strings.Join(v.Findings, "\n"), c.finding) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}
