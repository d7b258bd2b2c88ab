package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"pq5g/internal/plaintext"
)

// page is text in which nothing that a peer sent can act on the terminal.
type page struct{ strings.Builder }

const pageWidth = 110

// paragraph wraps text, with label before its first line and as many spaces before the others.
func (p *page) paragraph(label, text string) {
	line := label
	for i, word := range strings.Fields(plaintext.Line(text)) {
		if i > 0 && len(line)+len(word) >= pageWidth {
			p.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	p.WriteString(strings.TrimRight(line, " ") + "\n")
}

func (p *page) table(indent string, rows [][]string) {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(plaintext.Line(cell), "-")
		}
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder takes all
}
