package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/results"
)

// fewestSamples is what a quarter needs for its least to tell of what stays, and not of what passes through.
const fewestSamples = 3

type resource struct {
	unit  string
	slack int64
	of    func(results.Sample) int64
}

func resources() []resource {
	return []resource{
		{"kB of memory", 256, func(s results.Sample) int64 { return cmp.Or(s.Heap, s.Resident) / 1000 }},
		{"goroutines", 10, func(s results.Sample) int64 { return s.Goroutines }}, // on a busy host no sample is without UEs in a procedure
		{"descriptors", 2, func(s results.Sample) int64 { return s.Descriptors }},
	}
}

// Growth compares the least that each process held in the last quarter of the time with its least in the second.
// The first quarter is left to caches and pools that fill.
func Growth(u results.Usage) results.Verdict {
	var (
		v     verdict
		names []string
	)
	quarters := map[string]map[int][]results.Sample{}
	for _, s := range u.Samples {
		if quarters[s.Process] == nil {
			names, quarters[s.Process] = append(names, s.Process), map[int][]results.Sample{}
		}
		quarter := int(4 * s.Seconds / u.Seconds)
		quarters[s.Process][quarter] = append(quarters[s.Process][quarter], s)
	}
	tooFew := func(name string) bool { return min(len(quarters[name][1]), len(quarters[name][3])) < fewestSamples }
	if names == nil || slices.ContainsFunc(names, tooFew) {
		v.doubtf("there are too few samples to tell growth: raise hold_seconds")
		return v.result("growth is unknown")
	}
	var greatest []string
	for _, r := range resources() {
		most, who := int64(0), ""
		for _, name := range names {
			least := func(quarter int) int64 {
				return r.of(slices.MinFunc(quarters[name][quarter], func(a, b results.Sample) int { return cmp.Compare(r.of(a), r.of(b)) }))
			}
			early, late := least(1), least(3)
			if late-early > r.slack {
				v.failf("%s grew from %d to %d %s", name, early, late, r.unit)
			}
			if late-early > most {
				most, who = late-early, " ("+name+")"
			}
		}
		greatest = append(greatest, fmt.Sprintf("%d %s%s", most, r.unit, who))
	}
	return v.result("the most that any of %d processes grew: %s", len(names), strings.Join(greatest, ", "))
}
