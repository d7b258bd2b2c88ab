package report

import (
	_ "embed" // the page
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

//go:embed page.html
var pageTemplate string

type page struct {
	run
	Sections []section
	Tiles    []tile
	Map      map[string]edge
	Chart    *chart
}

// tile is a headline figure.
type tile struct{ Value, Label string }

// edge is a link of the map. Class is pq, classical, clear or unknown.
type edge struct{ Class, Label string }

func (r run) writePage(w io.Writer, sections []section, c *chart) error {
	t, err := template.New("").Parse(pageTemplate + sequenceTemplate)
	if err != nil {
		return err
	}
	edges := map[string]edge{"sbi": r.sbiEdge()}
	for _, name := range spec.LinkNames() { // an external core keeps some to itself
		edges[name] = edge{"unknown", "not seen"}
	}
	for _, l := range r.Links {
		edges[l.Name] = r.linkEdge(l)
	}
	return t.Execute(w, page{r, sections, r.tiles(), edges, c})
}

// linkEdge goes by what was observed, not by what the topology asked for.
func (r run) linkEdge(l plan.Link) edge {
	sa, step := r.lastReading(l)
	switch {
	case !l.IPsec:
		return edge{"clear", "no IPsec"}
	case r.Agreement != nil && r.Agreement.InClear[l.Name] > 0:
		return edge{"clear", "leaked in clear"}
	case step == "":
		return edge{"unknown", "not read"}
	case sa == nil:
		return edge{"unknown", "tunnel down"}
	case sa.PostQuantum:
		return edge{"pq", strings.Join(sa.KeyExchanges, " + ")}
	}
	return edge{"classical", strings.Join(sa.KeyExchanges, " + ") + " (classical)"}
}

// sbiEdge describes the functions' connections to each other, as the wire showed them.
func (r run) sbiEdge() edge {
	groups := map[bool][]string{} // by whether they are post-quantum
	for _, s := range r.SBI.Sessions {
		if s.PostQuantum != nil && plan.RoleAt(r.Manifest.Functions, s.Client) != "" {
			groups[*s.PostQuantum] = append(groups[*s.PostQuantum], s.Group)
		}
	}
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	}
	switch postQuantum, classical := groups[true], groups[false]; {
	case postQuantum != nil && classical != nil:
		return edge{"classical", "partly classical: " + list(classical)}
	case classical != nil:
		return edge{"classical", list(classical) + " (classical)"}
	case postQuantum != nil:
		return edge{"pq", list(postQuantum)}
	}
	return edge{"unknown", "not seen"}
}

func (r run) tiles() []tile {
	var tiles []tile
	if len(r.Validations) > 0 {
		tiles = append(tiles, r.levelTile(r.Validations[len(r.Validations)-1].Doc))
	}
	if len(r.Plants) > 0 {
		tiles = append(tiles, r.plantTile())
	}
	if len(r.Links) > 0 {
		tiles = append(tiles, r.tunnelTile())
	}
	if len(r.Calls) > 0 {
		ues, through := r.Calls[len(r.Calls)-1].Doc.UEs, 0
		for _, ue := range ues {
			if ue.Error == "" && len(ue.Legs) > 0 {
				through++
			}
		}
		tiles = append(tiles, tile{fmt.Sprintf("%d of %d", through, len(ues)), "UEs completed their call"})
	}
	if len(r.Links) > 0 {
		tiles = append(tiles, r.cleartextTile())
	}
	if r.Attestation != nil {
		tiles = append(tiles, r.wireTile())
	}
	return tiles
}

func (r run) tunnelTile() tile {
	const label = "links in post-quantum IPsec"
	postQuantum, when := 0, ""
	for _, l := range r.Links {
		sa, step := r.lastReading(l)
		switch {
		case !l.IPsec:
			continue
		case step == "":
			return tile{"unknown", label}
		case step != spec.LastTunnels:
			when = ", as of the step " + step
		}
		if leaked := r.Agreement != nil && r.Agreement.InClear[l.Name] > 0; sa != nil && sa.PostQuantum && !leaked {
			postQuantum++
		}
	}
	return tile{fmt.Sprintf("%d of %d", postQuantum, len(r.Links)), label + when}
}

func (r run) cleartextTile() tile {
	label := "N2, N3 and N4 packets in clear"
	if r.Topology.E2.Enabled {
		label = "N2, N3, N4 and E2 packets in clear"
	}
	if r.Uplink != nil {
		label = "packets in clear between the tunnels' ends"
	}
	if r.Agreement == nil {
		return tile{"unknown", label}
	}
	var n uint64
	for _, packets := range r.Agreement.InClear {
		n += packets
	}
	if s := r.Transit.Summary; s != nil && s.Lost == 0 {
		return tile{fmt.Sprint(n), label}
	} else if n > 0 {
		return tile{fmt.Sprint("at least ", n), label}
	}
	return tile{"unknown", label}
}

func (r run) levelTile(v *document.Validation) tile {
	var levels []document.Level
	var grade document.Grade // results of the first releases have none
	for _, t := range v.Targets {
		if t.Level == nil {
			return tile{"inconclusive", "a function could not be validated"}
		}
		levels = append(levels, *t.Level)
		if t.Grade != nil && (grade == "" || t.Grade.Below(grade)) {
			grade = *t.Grade
		}
	}
	for _, level := range document.Levels() {
		if !slices.Contains(levels, level) {
			continue
		}
		if grade == "" {
			return tile{string(level), fmt.Sprintf("lowest level of %d %s functions", len(levels), r.Core)}
		}
		return tile{fmt.Sprintf("%s, %s", level, grade), fmt.Sprintf("lowest level and grade of %d %s functions", len(levels), r.Core)}
	}
	return tile{"inconclusive", "no function was validated"}
}
