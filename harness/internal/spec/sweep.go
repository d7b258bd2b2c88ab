package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Design makes an experiment a study: many runs, each in a fresh lab.
type Design struct {
	// Repeats is how often each condition is run, and WarmUp how many runs before them all are not counted.
	Repeats     int           `json:"repeats,omitempty"`
	FullRepeats int           `json:"full_repeats,omitempty"` // at full size
	WarmUp      int           `json:"warm_up,omitempty"`
	Sweep       []Axis        `json:"sweep,omitempty"`
	Expect      []Expectation `json:"expect,omitempty"`
	// Show names the metrics that the report plots and tabulates. The CSV files have all.
	Show []string `json:"show,omitempty"`
}

// IsStudy is true of every checked Design that has any key.
func (d Design) IsStudy() bool { return d.Repeats > 0 }

// Axis varies one key of the topology over Values, or several over Cases.
type Axis struct {
	Name   string   `json:"name,omitempty"`
	Key    string   `json:"key,omitempty"`
	Values []string `json:"values,omitempty"`
	Cases  []Case   `json:"cases,omitempty"`
}

// Case is a level of an axis, and the overrides that make it.
type Case struct {
	Name string   `json:"name"`
	Set  []string `json:"set,omitempty"`
}

func (a Axis) levels() []Case {
	all := slices.Clone(a.Cases)
	for _, value := range a.Values {
		all = append(all, Case{value, []string{a.Key + "=" + value}})
	}
	return all
}

// Expectation is about one metric or one fact, in each condition that has every level of Where.
type Expectation struct {
	Metric    string   `json:"metric,omitempty"`
	Statistic string   `json:"statistic,omitempty"`
	Below     *float64 `json:"below,omitempty"`
	Above     *float64 `json:"above,omitempty"`
	Fact      string   `json:"fact,omitempty"`
	Is        string   `json:"is,omitempty"`
	Where     []string `json:"where,omitempty"`
}

// Condition is one level of each axis.
type Condition struct {
	// Levels are each AXIS=LEVEL.
	Levels []string `json:"levels"`
	Set    []string `json:"set"`
}

// Name is empty where there is no sweep.
func (c Condition) Name() string { return strings.Join(c.Levels, " ") }

// Has reports whether the condition has each of the levels.
func (c Condition) Has(levels []string) bool {
	return !slices.ContainsFunc(levels, func(level string) bool { return !slices.Contains(c.Levels, level) })
}

// Conditions lists every combination. The first axis varies fastest, so those that are compared stand together.
func (d Design) Conditions() []Condition {
	all := []Condition{{[]string{}, []string{}}}
	for _, axis := range d.Sweep {
		var wider []Condition
		for _, level := range axis.levels() {
			for _, c := range all {
				wider = append(wider, Condition{slices.Concat(c.Levels, []string{axis.Name + "=" + level.Name}), slices.Concat(c.Set, level.Set)})
			}
		}
		all = wider
	}
	return all
}

// Sweeps names the axis that would undo an override, or is empty.
func (d Design) Sweeps(override string) string {
	key := func(assignment string) string {
		name, _, _ := strings.Cut(assignment, "=")
		return name + "."
	}
	overlaps := func(other string) bool {
		return strings.HasPrefix(key(override), key(other)) || strings.HasPrefix(key(other), key(override))
	}
	for _, axis := range d.Sweep {
		if slices.ContainsFunc(axis.levels(), func(c Case) bool { return slices.ContainsFunc(c.Set, overlaps) }) {
			return axis.Name
		}
	}
	return ""
}

// The limits of a study.
const (
	MaxRepeats    = 1000
	maxConditions = 1000
	// MaxStudyUEs bounds the UEs of all conditions, whose plans are held at once.
	MaxStudyUEs = 10_000_000
)

func (d *Design) check(c *checker, steps []string) {
	if !slices.ContainsFunc([]string{"repeats", "full_repeats", "warm_up", "sweep", "expect", "show"}, c.src.Has) {
		return
	}
	if !c.src.Has("repeats") {
		d.Repeats = 1
	}
	c.between("repeats", d.Repeats, 1, MaxRepeats)
	c.between("full_repeats", d.FullRepeats, 0, MaxRepeats)
	c.between("warm_up", d.WarmUp, 0, 100)
	conditions := 1
	for i := range d.Sweep {
		axis, path := &d.Sweep[i], fmt.Sprintf("sweep.%d", i)
		if conditions *= max(1, len(axis.levels())); conditions > maxConditions {
			c.failf("sweep", "it has more than %d conditions", maxConditions)
			return
		}
		axis.check(c, path, Design{Sweep: d.Sweep[:i]})
	}
	levels := d.levels()
	for i := range d.Expect {
		d.Expect[i].check(c, fmt.Sprintf("expect.%d", i), steps, levels)
	}
	for i, metric := range d.Show {
		checkID(c, fmt.Sprintf("show.%d", i), metric, steps)
	}
}

func (a *Axis) check(c *checker, path string, earlier Design) {
	if (a.Key == "") != (len(a.Values) == 0) || (a.Key == "") == (len(a.Cases) == 0) {
		c.failf(path, "give a key with its values, or else cases")
		return
	}
	a.Name = cmp.Or(a.Name, a.Key)
	c.matches(path+".name", a.Name, `^[A-Za-z][A-Za-z0-9_.-]{0,39}$`, "up to 40 letters, digits, dots, dashes and underscores")
	if slices.ContainsFunc(earlier.Sweep, func(other Axis) bool { return other.Name == a.Name }) {
		c.failf(path+".name", "an earlier axis is named %q", a.Name)
	}
	var seen []string
	for i, level := range a.levels() {
		here := fmt.Sprintf("%s.values.%d", path, i)
		if a.Key == "" {
			here = fmt.Sprintf("%s.cases.%d", path, i)
			c.matches(here+".name", level.Name, `^[A-Za-z0-9][A-Za-z0-9_.+-]{0,59}$`, "up to 60 letters, digits and _.+-")
		}
		if slices.Contains(seen, level.Name) {
			c.failf(here, "%q is there twice", level.Name)
		}
		seen = append(seen, level.Name)
		for _, override := range level.Set {
			if other := earlier.Sweeps(override); other != "" {
				c.failf(here, "%s would undo the axis %s", override, other)
			}
		}
	}
}

func checkID(c *checker, path, id string, steps []string) {
	if step, rest, _ := strings.Cut(id, "/"); rest == "" || !slices.Contains(steps, step) {
		c.failf(path, "want STEP/NAME, not %q; the steps are %s", id, strings.Join(steps, ", "))
	}
}

func (e *Expectation) check(c *checker, path string, steps, levels []string) {
	switch bounded := e.Below != nil || e.Above != nil; {
	case e.Metric != "" && bounded && e.Fact == "" && e.Is == "":
		checkID(c, path+".metric", e.Metric, steps)
		e.Statistic = cmp.Or(e.Statistic, "median")
		oneOf(c, path+".statistic", &e.Statistic, "min", "mean", "median", "p75", "p90", "p95", "p99", "max")
	case e.Fact != "" && e.Is != "" && e.Metric == "" && e.Statistic == "" && !bounded:
		checkID(c, path+".fact", e.Fact, steps)
	default:
		c.failf(path, "give a metric with below or above, or else a fact with is")
	}
	checkWhere(c, path+".where", e.Where, levels)
}

func (d *Design) levels() (all []string) {
	for _, axis := range d.Sweep {
		for _, level := range axis.levels() {
			all = append(all, axis.Name+"="+level.Name)
		}
	}
	return all
}

func checkWhere(c *checker, path string, where, levels []string) {
	axes := map[string]bool{}
	for i := range where {
		here := fmt.Sprintf("%s.%d", path, i)
		if axis, _, _ := strings.Cut(where[i], "="); len(levels) == 0 || axes[axis] {
			c.failf(here, "no condition has all these levels")
		} else if axes[axis] = true; !slices.Contains(levels, where[i]) {
			oneOf(c, here, &where[i], levels...)
		}
	}
}
