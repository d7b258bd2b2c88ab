package observe

import (
	"slices"

	"pq5g/harness/internal/spec"
	"pq5g/internal/stats"
)

// Pooled is a metric over all runs of a condition.
type Pooled struct {
	Metric
	// Medians has that of each run with a sample. Runs are independent, as the samples within one are not.
	Medians []float64
}

// Metrics pools the runs.
func (c Condition) Metrics() []Pooled {
	t, medians := table{index: map[Key]int{}}, map[Key][]float64{}
	for _, run := range c.Runs {
		for _, m := range run.Metrics {
			if t.add(m.Key, m.Failed, m.Samples...); len(m.Samples) > 0 {
				medians[m.Key] = append(medians[m.Key], *stats.Summarise(m.Samples).Median)
			}
			t.markThinned(m.Key, m.Thinned)
		}
	}
	var all []Pooled
	for _, m := range t.metrics {
		all = append(all, Pooled{m, medians[m.Key]})
	}
	return all
}

// Counterpart finds own's metric in others: that of the same subject, or else the only one if own's is alone too.
// So a core of one group is compared with a core of another.
func Counterpart(k Key, own, others []Pooled) *Pooled {
	alike := func(all []Pooled) []Pooled {
		return slices.DeleteFunc(slices.Clone(all), func(p Pooled) bool { return p.Step != k.Step || p.Name != k.Name })
	}
	if i := slices.IndexFunc(others, func(p Pooled) bool { return p.Key == k }); i >= 0 {
		return &others[i]
	} else if theirs := alike(others); !slices.Contains(spec.LinkNames(), k.Subject) && len(theirs) == 1 && len(alike(own)) == 1 {
		return &theirs[0]
	}
	return nil
}
