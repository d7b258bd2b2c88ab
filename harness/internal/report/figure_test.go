package report

import (
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/spec"
)

func TestScales(t *testing.T) {
	for _, c := range []struct {
		name        string
		rows        [][]float64
		logarithmic bool
		labels      string
	}{
		{"bytes", [][]float64{{2260}, {4850}}, false, "0 1000 2000 3000 4000 5000"},
		{"fractions", [][]float64{{0.1, 0.35}}, false, "0 0.1 0.2 0.3"},
		{"a row would be crushed", [][]float64{{2, 3}, {300}}, true, "2 5 10 20 50 100 200"},
		{"many decades", [][]float64{{0.01}, {5000}}, true, "0.01 0.1 1 10 100 1000"},
		{"a zero", [][]float64{{0, 1, 1, 55}}, false, "0 10 20 30 40 50"},
		{"only zeros, and a row that failed", [][]float64{{0}, nil}, false, "0 0.0002 0.0004 0.0006 0.0008 0.001"},
	} {
		var rows []series
		for _, samples := range c.rows {
			rows = append(rows, series{samples: samples})
		}
		var labels []string
		s := scaleFor(rows)
		for _, tick := range s.ticks() {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(strings.Fields(strings.Join(labels, " ")), " "); got != c.labels || s.logarithmic != c.logarithmic {
			t.Errorf("%s: %+v has the labels %s", c.name, s, got)
		}
	}
}

func TestRowsCountFailuresAndKeepRoomToPlot(t *testing.T) {
	f := new(figure)
	f.add(strings.Repeat("a long label ", 12), 0, 4, 1, 2.5, 9)
	f.add("refused", 7)
	r := newRows(f)
	want := [][]string{{"median", "2.50", "none"}, {"n", "4", "0"}, {"failed", "0", "7"}}
	if !slices.EqualFunc(r.numbers, want, slices.Equal) {
		t.Errorf("the numbers are %q", r.numbers)
	}
	if width, _ := r.size(); width-r.left-r.right < leastPlotWidth-1 {
		t.Errorf("%v wide, with %v and %v beside the plot", width, r.left, r.right)
	}
}

func TestRowNames(t *testing.T) {
	c := observe.Condition{Condition: spec.Condition{Levels: []string{"links.n2.delay_ms=10", "path=plain"}}}
	if heading, label := rowNames(c, "n2", false); heading != "path: plain" || label != "links.n2.delay_ms=10" {
		t.Errorf("one subject: %q, %q", heading, label)
	}
	if heading, label := rowNames(c, "n2", true); heading != "links.n2.delay_ms: 10, path: plain" || label != "n2" {
		t.Errorf("several: %q, %q", heading, label)
	}
}

func TestLaTeX(t *testing.T) {
	table := new(table)
	table.add(text("", "Seen", `"a_b" --flag`).wrapped(), decimal("", "Difference (ms)", 1, new(-2.5)))
	want := `\begin{tabular}{p{6cm}r}
\hline
Seen & \shortstack[r]{\strut Difference\\\strut (ms)} \\
\hline
\raggedright \texttt{"}a\_b\texttt{"} -{}-flag & $-$2.5 \tabularnewline
\hline
\end{tabular}
`
	if got := table.show().latex(); got != want {
		t.Errorf("got\n%s", got)
	}
}
