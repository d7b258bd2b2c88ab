package study

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/suggest"
)

// judge is inconclusive where a condition lacks the figure, so that a misspelt name cannot pass.
func judge(e spec.Expectation, set *observe.Set) results.Verdict {
	var failures, doubts []string
	for _, c := range set.Conditions {
		if !c.Has(e.Where) {
			continue
		}
		check := checkMetric
		if e.Fact != "" {
			check = checkFact
		}
		place := strings.TrimPrefix(c.Name()+": ", ": ")
		failed, doubt := check(e, c)
		for _, text := range failed {
			failures = append(failures, place+text)
		}
		if doubt != nil {
			doubts = append(doubts, place+doubt.Error())
		}
	}
	v := results.Verdict{Status: results.Passed, Result: describe(e), Findings: append(failures, doubts...)}
	if len(failures) > 0 {
		v.Status = results.Failed
	} else if len(doubts) > 0 {
		v.Status = results.Inconclusive
	}
	return v
}

func describe(e spec.Expectation) string {
	claims := []string{e.Is}
	if e.Fact == "" {
		claims = nil
	}
	if e.Above != nil {
		claims = append(claims, fmt.Sprint("above ", *e.Above))
	}
	if e.Below != nil {
		claims = append(claims, fmt.Sprint("below ", *e.Below))
	}
	text := cmp.Or(e.Fact, "the "+e.Statistic+" of "+e.Metric) + " is " + strings.Join(claims, " and ")
	if len(e.Where) > 0 {
		text += ", where " + strings.Join(e.Where, " ")
	}
	return text
}

func checkFact(e spec.Expectation, c observe.Condition) (failures []string, doubt error) {
	if len(c.Runs) == 0 {
		return nil, fmt.Errorf("no run gave %s", e.Fact)
	}
	for _, run := range c.Runs {
		var known []string
		for _, f := range run.Facts {
			if known = append(known, f.ID); f.ID == e.Fact && !strings.EqualFold(f.Value, e.Is) {
				failures = append(failures, fmt.Sprintf("%s is %s in repeat %d", f.ID, f.Value, run.Repeat))
			}
		}
		if !slices.Contains(known, e.Fact) {
			doubt = fmt.Errorf("repeat %d: %.300s", run.Repeat, suggest.Unknown("fact", e.Fact, known).Error())
		}
	}
	return failures, doubt
}

func checkMetric(e spec.Expectation, c observe.Condition) (failures []string, doubt error) {
	var known []string
	found := false
	for _, m := range c.Metrics() {
		if known = append(known, m.String()); !m.Is(e.Metric) {
			continue
		}
		found = true
		d := m.Describe()
		switch got := map[string]*float64{
			"min": d.Min, "mean": d.Mean, "median": d.Median, "p75": d.P75, "p90": d.P90, "p95": d.P95, "p99": d.P99, "max": d.Max,
		}[e.Statistic]; {
		case got == nil && m.Thinned:
			doubt = fmt.Errorf("the samples of %s were thinned, so its %s is unknown: make the call shorter", m.Key, e.Statistic)
		case got == nil:
			doubt = fmt.Errorf("%s has %d samples, too few for its %s", m.Key, d.N, e.Statistic)
		case e.Below != nil && *got >= *e.Below, e.Above != nil && *got <= *e.Above:
			failures = append(failures, fmt.Sprintf("the %s of %s is %.6g", e.Statistic, m.Key, *got))
		case m.Failed > 0:
			doubt = fmt.Errorf("%s leaves out %d that failed", m.Key, m.Failed)
		}
	}
	if !found {
		doubt = suggest.Unknown("metric", e.Metric, known)
	}
	return failures, doubt
}
