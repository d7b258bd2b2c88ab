package report

import (
	_ "embed" // the chart
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/sequence"
)

//go:embed sequence.html
var sequenceTemplate string

// chart is the message sequence chart of the first UE that registered. Its places are in percent of its width.
type chart struct {
	sequence.Chart
	Lanes  []lane
	Arrows []arrow
}

type lane struct {
	Name string
	At   float64
}

type arrow struct {
	sequence.Message
	Time, Link  string
	Left, Width float64
	Leftwards   bool
	// AtEnd puts the label against the arrow's right end, where it would run off the chart otherwise.
	AtEnd bool
}

func readChart(dir results.Dir, m *results.Manifest) *chart {
	c := &chart{Chart: sequence.Read(dir.FS(), m, 1)}
	if len(c.Messages) == 0 {
		return nil
	}
	at := func(node string) float64 {
		return (float64(slices.Index(c.Nodes, node)) + 0.5) * 100 / float64(len(c.Nodes))
	}
	for _, node := range c.Nodes {
		c.Lanes = append(c.Lanes, lane{strings.Replace(strings.ToUpper(node), "GNB", "UE, gNB", 1), at(node)})
	}
	for _, message := range c.Messages {
		from, to := at(message.From), at(message.To)
		a := arrow{Message: message, Link: strings.ToUpper(message.Interface), Left: min(from, to), Width: max(from-to, to-from), Leftwards: to < from, AtEnd: min(from, to) > 70}
		if message.AtMS != nil {
			a.Time = fmt.Sprintf("%.2f", *message.AtMS)
		}
		c.Arrows = append(c.Arrows, a)
	}
	return c
}
