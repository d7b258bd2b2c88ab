// Package compare finds what changed between two results. It is pure.
package compare

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
	"pq5g/internal/stats"
)

// Schema marks a Comparison.
const Schema = "pq5g.compare/v1"

// Comparison is the output of pq5g compare.
type Comparison struct {
	Schema     string `json:"schema"`
	Old        Side   `json:"old"`
	New        Side   `json:"new"`
	Regression bool   `json:"regression"`
	// Warnings say why the two may not be comparable, and what was not compared.
	Warnings         []string `json:"warnings"`
	ThresholdPercent float64  `json:"threshold_percent"`
	// Facts and Timings count what was compared.
	Facts   int      `json:"facts"`
	Timings int      `json:"timings"`
	Changes []Change `json:"changes"`
}

// Side is one of the two results.
type Side struct {
	Directory string    `json:"directory"`
	Started   time.Time `json:"started"`
	Commit    string    `json:"commit"`
}

// Direction is how a change is judged.
type Direction string

// The directions.
const (
	Worse   Direction = "regression"
	Better  Direction = "improvement"
	Neutral Direction = "change"
)

// Change is of a fact or of a timing.
type Change struct {
	Condition string    `json:"condition,omitempty"`
	ID        string    `json:"id"`
	Direction Direction `json:"direction"`
	// Old and New are empty where that side has no such fact.
	Old    string  `json:"old"`
	New    string  `json:"new"`
	Timing *Timing `json:"timing,omitempty"`
}

// Timing compares the geometric means of the runs' medians. For a rate, slower means that each operation takes longer.
type Timing struct {
	Old           float64        `json:"old"`
	New           float64        `json:"new"`
	SlowerPercent float64        `json:"slower_percent"`
	Interval      stats.Interval `json:"interval"` // of SlowerPercent
}

const (
	// minRuns is the least from which the noise between repeats can be told.
	minRuns = 3
	// falseAlarms is the chance that noise alone takes any timing of a comparison outside its interval.
	falseAlarms = 0.05
)

// timed is a metric that both sides have.
type timed struct {
	condition     string
	before, after observe.Pooled
}

// Of fills in all but the directories.
func Of(before, after *observe.Set, thresholdPercent float64) *Comparison {
	c := &Comparison{
		Schema: Schema, Old: Side{Started: before.Started, Commit: before.Commit}, New: Side{Started: after.Started, Commit: after.Commit},
		Warnings: []string{}, ThresholdPercent: thresholdPercent, Changes: []Change{},
	}
	c.warnOfSettings(before, after)
	c.facts("", overall(before), overall(after))
	var timings []timed
	for _, old := range before.Conditions {
		i := slices.IndexFunc(after.Conditions, func(other observe.Condition) bool { return other.Name() == old.Name() })
		if i < 0 {
			c.Changes = append(c.Changes, Change{Condition: old.Name(), ID: "condition", Direction: Worse, Old: "run"})
			continue
		}
		c.facts(old.Name(), old.Facts(), after.Conditions[i].Facts())
		timings = append(timings, c.pairs(old, after.Conditions[i])...)
	}
	for _, added := range after.Conditions {
		if !slices.ContainsFunc(before.Conditions, func(other observe.Condition) bool { return other.Name() == added.Name() }) {
			c.Changes = append(c.Changes, Change{Condition: added.Name(), ID: "condition", Direction: Neutral, New: "run"})
		}
	}
	c.timings(timings)
	order := []Direction{Worse, Neutral, Better}
	slices.SortStableFunc(c.Changes, func(a, b Change) int { return slices.Index(order, a.Direction) - slices.Index(order, b.Direction) })
	c.Regression = len(c.Changes) > 0 && c.Changes[0].Direction == Worse
	return c
}

func overall(s *observe.Set) []observe.Fact {
	status := observe.Fact{ID: "status", Value: string(s.Summary.Status)}
	if s.Summary.Status == results.Passed {
		status.Rank = 1
	}
	return []observe.Fact{status}
}

func (c *Comparison) warnf(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *Comparison) warnOfSettings(before, after *observe.Set) {
	host := func(s *observe.Set) string {
		return fmt.Sprintf("%d × %s, %s", s.Host.CPUs, s.Host.CPU, s.Host.Kernel)
	}
	backends := func(s *observe.Set) string {
		return fmt.Sprintf("%s with SCTP %s, ESP %s and wire %s", s.Runtime, s.Backends.SCTP, s.Backends.ESP, s.Backends.Wire)
	}
	if host(before) != host(after) {
		c.warnf("the hosts differ: %s, and then %s", host(before), host(after))
	}
	if a, b := before.Backends.Shaper, after.Backends.Shaper; backends(before) != backends(after) {
		c.warnf("the back ends differ: %s, and then %s", backends(before), backends(after))
	} else if a != b && a != "" && b != "" {
		c.warnf("the back ends differ: the shaper %s, and then %s", a, b)
	}
	if before.Experiment != nil && after.Experiment != nil && !reflect.DeepEqual(before.Experiment.Steps, after.Experiment.Steps) {
		c.warnf("the experiments have other steps")
	}
	if !reflect.DeepEqual(before.Topology, after.Topology) {
		c.warnf("the topologies differ")
	}
	for i, s := range []*observe.Set{before, after} {
		side := []string{"old", "new"}[i]
		if s.Summary.Status != results.Passed {
			c.warnf("the %s result's status is %s", side, s.Summary.Status)
		}
		for _, flaw := range s.Unreadable {
			c.warnf("left out of the %s result: %s", side, flaw)
		}
	}
}

// facts takes a good fact that has gone for a regression, so that a check cannot pass by not running.
func (c *Comparison) facts(condition string, before, after []observe.Fact) {
	now := map[string]observe.Fact{}
	for _, f := range after {
		now[f.ID] = f
	}
	for _, old := range before {
		f, kept := now[old.ID]
		delete(now, old.ID)
		if c.Facts++; f.Value == old.Value {
			continue
		}
		change := Change{Condition: condition, ID: old.ID, Direction: Neutral, Old: old.Value, New: f.Value}
		if f.Rank < old.Rank {
			change.Direction = Worse
		} else if kept && f.Rank > old.Rank {
			change.Direction = Better
		}
		c.Changes = append(c.Changes, change)
	}
	for _, f := range after {
		if _, added := now[f.ID]; added {
			c.Changes = append(c.Changes, Change{Condition: condition, ID: f.ID, Direction: Neutral, New: f.Value})
		}
	}
}

func (c *Comparison) pairs(before, after observe.Condition) (all []timed) {
	old, now := before.Metrics(), after.Metrics()
	var gone []string
	for _, m := range old {
		if other := observe.Counterpart(m.Key, old, now); other != nil && m.Timed() {
			all = append(all, timed{before.Name(), m, *other})
		} else if m.Timed() {
			gone = append(gone, m.String())
		}
	}
	if len(gone) > 0 {
		c.warnf("the new result lacks %d timings, such as %s", len(gone), strings.TrimSpace(before.Name()+" "+gone[0]))
	}
	return all
}

// timings shares the chance of a false alarm among all metrics (Bonferroni), and works on logarithms, since noise grows
// with the time measured.
func (c *Comparison) timings(all []timed) {
	unknown := func(p observe.Pooled) bool { return len(p.Medians) < minRuns || slices.Min(p.Medians) <= 0 }
	judged := slices.DeleteFunc(slices.Clone(all), func(t timed) bool { return unknown(t.before) || unknown(t.after) })
	if c.Timings = len(judged); len(judged) < len(all) {
		c.warnf("%d timings were not compared, since their noise is unknown: run both sides with --repeats %d or more", len(all)-len(judged), minRuns)
	}
	percent := func(logRatio float64) float64 { return 100 * math.Expm1(logRatio) }
	c.warnOfDrift(judged)
	doubtful := 0
	for _, t := range judged {
		before, after := logarithms(t.before.Medians), logarithms(t.after.Medians)
		timing := &Timing{Old: math.Exp(stats.Mean(before).Value), New: math.Exp(stats.Mean(after).Value)}
		if t.before.IsRate() {
			before, after = after, before
		}
		e := stats.Welch(after, before, falseAlarms/float64(len(judged)))
		if math.Abs(e.Value) <= math.Log1p(c.ThresholdPercent/100) {
			continue
		}
		if e.CI.Low <= 0 && e.CI.High >= 0 {
			doubtful++
			continue
		}
		timing.SlowerPercent, timing.Interval = percent(e.Value), stats.Interval{Low: percent(e.CI.Low), High: percent(e.CI.High)}
		change := Change{t.condition, t.after.String(), Better, fmt.Sprintf("%.4g", timing.Old), fmt.Sprintf("%.4g", timing.New), timing}
		if e.Value > 0 {
			change.Direction = Worse
		}
		c.Changes = append(c.Changes, change)
	}
	if doubtful > 0 {
		c.warnf("%d timings moved by more than the threshold, but not by more than their noise: more repeats would tell", doubtful)
	}
}

// warnOfDrift takes the client's key generation, in which the core has no part, as a measure of the host's speed.
func (c *Comparison) warnOfDrift(judged []timed) {
	const notable = 0.1
	var moves []float64
	for _, t := range judged {
		if t.before.Name == "keygen_us" && t.before.Subject == t.after.Subject {
			moves = append(moves, stats.Mean(logarithms(t.after.Medians)).Value-stats.Mean(logarithms(t.before.Medians)).Value)
		}
	}
	if len(moves) == 0 {
		return
	}
	if move := stats.Mean(moves).Value; math.Abs(move) > math.Log1p(notable) {
		c.warnf("pq5g's own time to generate keys moved by %+.0f%%: the host's speed or pq5g has changed, and other timings may have moved with it", 100*math.Expm1(move))
	}
}

func logarithms(values []float64) (logs []float64) {
	for _, v := range values {
		logs = append(logs, math.Log(v))
	}
	return logs
}
