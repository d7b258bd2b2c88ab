// Package observe reduces result directories to what can be compared between runs: facts and metrics.
package observe

import (
	"errors"
	"fmt"
	"slices"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// Set is a study, or a single run as a study of one.
type Set struct {
	*results.Manifest
	Summary    *results.Summary
	Conditions []Condition
	// Unreadable names what is left out, and why.
	Unreadable []string
}

// Condition has the runs that ended, without warm-ups.
type Condition struct {
	spec.Condition
	Runs []Run
}

// Run is one lab's life.
type Run struct {
	// Directory is the run's in a study.
	Directory string
	Repeat    int
	Status    results.Status
	Facts     []Fact
	Metrics   []Metric
	// Limits say where the load's generator, and not the server, may have set a figure.
	Limits []Limit
}

// Limit is a warning of pq5g bench.
type Limit struct{ Step, Pair, Why string }

func limits(m *results.Measured) (all []Limit) {
	add := func(step string, doc *document.Bench) {
		for _, r := range doc.Results {
			if r.GeneratorLimit != "" {
				all = append(all, Limit{step, Pair(r.Group, r.Signature), r.GeneratorLimit})
			}
		}
	}
	for _, from := range m.Benches {
		add(from.Step, from.Doc)
	}
	for _, from := range m.References {
		add(from.Step, from.Client)
	}
	return all
}

// Read fails only if the directory's own manifest or summary cannot be read.
func Read(dir results.Dir) (*Set, error) {
	manifest, summary, err := dir.Documents()
	if err != nil {
		return nil, err
	}
	return ReadWith(dir, manifest, summary)
}

// ReadWith is Read for a directory whose documents are at hand.
func ReadWith(dir results.Dir, manifest *results.Manifest, summary *results.Summary) (*Set, error) {
	if manifest.Paper != nil {
		return nil, fault.BadInputf("it holds several studies: name one of those in its raw/")
	}
	set := &Set{Manifest: manifest, Summary: summary}
	if manifest.Study == nil {
		m := dir.Measured(summary.Steps...)
		run := Run{"", 1, summary.Status, facts(manifest, summary, m), Metrics(m, manifest.SoftwareEmulation), limits(m)}
		set.Conditions, set.Unreadable = []Condition{{Runs: []Run{run}}}, m.Unreadable
		return set, nil
	}
	if err := manifest.Study.Check(manifest, summary); err != nil {
		return nil, err
	}
	for _, c := range manifest.Study.Conditions {
		set.Conditions = append(set.Conditions, Condition{Condition: c.Condition})
	}
	for i, point := range manifest.Study.Order {
		if where := summary.Steps[i].Directory; where != "" && point.Repeat > 0 {
			if err := set.add(dir, where, point); err != nil {
				set.Unreadable = append(set.Unreadable, fmt.Sprintf("%s: %v", where, err))
			}
		}
	}
	return set, nil
}

func (s *Set) add(study results.Dir, where string, point results.Point) error {
	dir, err := study.Inner(where)
	if err != nil {
		return err
	}
	defer dir.Close()
	inner, err := Read(dir)
	if err != nil {
		return err
	}
	if inner.Study != nil {
		return errors.New("a study, where a run should be")
	}
	for _, flaw := range inner.Unreadable {
		s.Unreadable = append(s.Unreadable, where+": "+flaw)
	}
	run, c := inner.Conditions[0].Runs[0], &s.Conditions[point.Condition]
	run.Directory, run.Repeat = where, point.Repeat
	c.Runs = append(c.Runs, run)
	return nil
}

// Failed counts the runs that did not pass.
func (c Condition) Failed() (n int) {
	for _, run := range c.Runs {
		if run.Status != results.Passed {
			n++
		}
	}
	return n
}

// Facts has the worst value of each in any run. One that a run lacks is absent from it, which no value is worse than.
func (c Condition) Facts() (worst []Fact) {
	index, seen := map[string]int{}, map[string]int{}
	for _, run := range c.Runs {
		for _, f := range run.Facts {
			seen[f.ID]++
			if i, known := index[f.ID]; !known {
				index[f.ID], worst = len(worst), append(worst, f)
			} else if f.Rank < worst[i].Rank {
				worst[i] = f
			}
		}
	}
	return slices.DeleteFunc(worst, func(f Fact) bool { return seen[f.ID] < len(c.Runs) })
}
