package report

import (
	_ "embed" // the page
	"fmt"
	"html/template"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
	"pq5g/internal/stats"
)

//go:embed study.html
var studyTemplate string

// study is all that a study's report is made from.
type study struct {
	*observe.Set
	// pooled has the metrics of each condition.
	pooled   [][]observe.Pooled
	Sections []section
}

func readStudy(dir results.Dir, manifest *results.Manifest, summary *results.Summary) (study, error) {
	set, err := observe.ReadWith(dir, manifest, summary)
	if err != nil {
		return study{}, err
	}
	s := study{Set: set}
	for _, c := range set.Conditions {
		s.pooled = append(s.pooled, c.Metrics())
	}
	return s, nil
}

// withRunsTemplates parses a page that may use the blocks of a run's and of a study's.
func withRunsTemplates(page string) (*template.Template, error) {
	t := template.Must(template.New("run").Parse(pageTemplate))
	return template.Must(t.New("study").Parse(studyTemplate)).New("page").Parse(page)
}

func buildStudy(dir results.Dir, manifest *results.Manifest, summary *results.Summary) error {
	s, err := readStudy(dir, manifest, summary)
	if err != nil {
		return err
	}
	s.Sections = withData(slices.Concat(s.published(dir), []section{s.limits(), s.expectations(), s.conditions()}, s.shownMetrics(), []section{s.data()}))
	if err := saveAll(dir, s.Sections); err != nil {
		return err
	}
	t, err := withRunsTemplates(`{{template "study" .}}`)
	if err != nil {
		return err
	}
	return dir.Write(results.ReportFile, func(w io.Writer) error { return t.Execute(w, s) })
}

// link leads to the report of a run.
type link struct {
	results.Step
	Report string
}

// Runs are in the order in which they were made.
func (s study) Runs() (all []link) {
	for _, step := range s.Summary.Steps[:len(s.Study.Order)] {
		l := link{Step: step}
		if path.Dir(step.Directory) == "raw" {
			l.Report = path.Join(step.Directory, results.ReportFile)
		}
		all = append(all, l)
	}
	return all
}

// levels are a condition's columns. Their prefix keeps an axis from taking another column's name.
func (s study) levels(c observe.Condition) (cells []cell) {
	for _, level := range c.Levels {
		axis, value, _ := strings.Cut(level, "=")
		cells = append(cells, text("axis_"+axis, axis, value))
	}
	return cells
}

func (s study) expectations() section {
	t := &table{name: "expectations"}
	for _, step := range s.Summary.Steps {
		if step.Kind == results.ExpectStep {
			t.add(text("name", "", step.Name), text("expectation", "Expectation", step.Result), text("status", "Status", string(step.Status)),
				text("findings", "Findings", strings.Join(step.Findings, "; ")).wrapped())
		}
	}
	return section{Title: "Expectations", tables: []*table{t}}
}

func (s study) limits() section {
	t := &table{name: fileName(s.Experiment.Name) + "-limits"}
	for _, c := range s.Conditions {
		for _, run := range c.Runs {
			for _, l := range run.Limits {
				t.add(append(s.levels(c), count("repeat", "Repeat", run.Repeat), text("step", "Step", l.Step), text("pair", "Pair", l.Pair), text("why", "Why", l.Why))...)
			}
		}
	}
	return oneTable(s.Experiment.Name+": where the client may have been the limit", "These figures may be pq5g's own, and not the server's.", t)
}

func (s study) conditions() section {
	t := &table{name: "conditions"}
	for _, c := range s.Conditions {
		t.add(append(s.levels(c), count("runs", "Runs", len(c.Runs)), count("failed_runs", "That failed", c.Failed()),
			text("set", "Overrides", strings.Join(c.Set, " ")).wrapped())...)
	}
	return section{Title: "Conditions", tables: []*table{t}}
}

// baseline is the condition that differs from the ith only in having the first level of the first axis, or -1.
func (s study) baseline(i int) int {
	own := s.Conditions[i].Levels
	if len(own) == 0 {
		return -1
	}
	if base := slices.IndexFunc(s.Conditions, func(c observe.Condition) bool { return slices.Equal(c.Levels[1:], own[1:]) }); base != i {
		return base
	}
	return -1
}

func placesFor(k observe.Key) int {
	switch {
	case k.Unit() == observe.Milliseconds:
		return 3
	case k.Timed():
		return 1
	}
	return 0
}

// estimate is three columns of a file, and one of the page.
func estimate(key, title string, places int, e *stats.Estimate) []cell {
	var value, low, high *float64
	shown := cell{column: column{title: title, number: true}}
	if e != nil {
		value, shown.value = &e.Value, strconv.FormatFloat(e.Value, 'f', places, 64)
		if e.CI != nil {
			low, high = &e.CI.Low, &e.CI.High
			shown.value += " ± " + strconv.FormatFloat(e.CI.High-e.Value, 'f', places, 64)
		}
	}
	return []cell{decimal(key, "", places, value), decimal(key+"_ci95_low", "", places, low), decimal(key+"_ci95_high", "", places, high), shown}
}

// row describes a metric of the ith condition.
func (s study) row(i int, m observe.Pooled) []cell {
	d, places := m.Describe(), placesFor(m.Key)
	var overRuns, difference *stats.Estimate
	if len(m.Medians) > 0 {
		overRuns = new(stats.Mean(m.Medians))
	}
	if base := s.baseline(i); base >= 0 && overRuns != nil {
		if other := observe.Counterpart(m.Key, s.pooled[i], s.pooled[base]); other != nil && len(other.Medians) > 0 {
			difference = new(stats.Welch(m.Medians, other.Medians, 0.05))
		}
	}
	return slices.Concat(s.levels(s.Conditions[i]), []cell{
		text("step", "", m.Step), text("metric", "", m.Name), text("subject", "Of", m.Subject), text("unit", "", m.Unit()),
		count("runs", "", len(m.Medians)), count("n", "N", d.N), count("failed", "Failed", m.Failed),
		decimal("mean", withUnit("Mean", m.Key), places, d.Mean), decimal("stddev", withUnit("SD", m.Key), places, d.StdDev), decimal("min", "", places, d.Min),
		decimal("p50", withUnit("P50", m.Key), places, d.Median), decimal("p75", "", places, d.P75), decimal("p90", "", places, d.P90),
		decimal("p95", withUnit("P95", m.Key), places, d.P95), decimal("p99", withUnit("P99", m.Key), places, d.P99), decimal("max", "", places, d.Max),
	}, estimate("run_median", withUnit("Median of a run", m.Key), places, overRuns), estimate("difference", withUnit("Difference", m.Key), places, difference))
}

// shownIDs are those that the experiment names, or else every time in milliseconds.
func (s study) shownIDs() (ids []string) {
	if len(s.Experiment.Show) > 0 {
		return s.Experiment.Show
	}
	for _, m := range slices.Concat(s.pooled...) {
		if id := m.Step + "/" + m.Name; m.Unit() == observe.Milliseconds && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s study) shownMetrics() (all []section) {
	for _, id := range s.shownIDs() {
		name := fileName(id)
		t, plot := &table{name: name}, &figure{name: name}
		for i, c := range s.Conditions {
			own := slices.DeleteFunc(slices.Clone(s.pooled[i]), func(m observe.Pooled) bool { return !m.Is(id) })
			for _, m := range own {
				t.add(s.row(i, m)...)
				plot.Title, plot.unit = metricTitle(m.Key), m.Unit()
				heading, label := rowNames(c, m.Subject, len(own) > 1)
				plot.series = append(plot.series, pooledSeries(heading, label, m))
			}
		}
		if len(t.rows) == 0 {
			t.add(text("note", "Not measured", "No run gave this metric. metrics.csv has those that they gave."))
		}
		all = append(all, section{Title: strings.TrimSuffix(fmt.Sprintf("%s, %s", id, plot.unit), ", "), tables: []*table{t}, Figures: []*figure{plot}})
	}
	return all
}

func pooledSeries(heading, label string, m observe.Pooled) series {
	s := series{heading: heading, label: label, samples: m.Samples, failed: m.Failed}
	if len(m.Medians) > 0 {
		s.interval = stats.Mean(m.Medians).CI
	}
	return s
}

func fileName(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			return r
		}
		return '.'
	}, id)
}

// data has every figure, in files alone.
func (s study) data() section {
	metrics, histograms, samples, facts := &table{name: "metrics"}, &table{name: "histograms"}, &table{name: "samples"}, &table{name: "facts"}
	for i, c := range s.Conditions {
		key := func(k observe.Key) []cell {
			return append(s.levels(c), text("step", "", k.Step), text("metric", "", k.Name), text("subject", "", k.Subject))
		}
		for _, m := range s.pooled[i] {
			if metrics.add(s.row(i, m)...); m.Unit() == observe.Milliseconds {
				for _, b := range stats.Histogram(m.Samples) {
					histograms.add(append(key(m.Key), decimal("from_ms", "", 0, &b.FromMS), count("count", "", b.Count))...)
				}
			}
		}
		for _, run := range c.Runs {
			for _, m := range run.Metrics {
				for _, value := range m.Samples {
					samples.add(append(key(m.Key), count("repeat", "", run.Repeat), decimal("value", "", -1, &value))...)
				}
			}
			for _, f := range run.Facts {
				facts.add(append(s.levels(c), count("repeat", "", run.Repeat), text("fact", "", f.ID), text("value", "", f.Value))...)
			}
		}
	}
	tables := []*table{metrics, histograms, samples, facts}
	for _, t := range tables {
		t.paged = nil
	}
	return section{Title: "All metrics, samples and facts", tables: tables}
}
