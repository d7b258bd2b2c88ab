package report

import (
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"strings"

	"pq5g/harness/internal/results"
	"pq5g/internal/plaintext"
	"pq5g/internal/stats"
)

// table is a CSV file of its columns that have a key, and a table in the page of those that have a title.
type table struct {
	name    string
	columns []column
	rows    [][]string
	// paged are the rows that the page shows too.
	paged [][]string
}

type column struct {
	key, title string
	number     bool
	wraps      bool // even where its text is short
	kept       bool // in the page even if it is empty
}

// cell is a value in its column.
type cell struct {
	column
	value string
}

func text(key, title, value string) cell { return cell{column{key: key, title: title}, value} }

func (c cell) wrapped() cell {
	c.wraps = true
	return c
}

func count[N int | uint64 | uint16](key, title string, n N) cell {
	return cell{column{key: key, title: title, number: true}, strconv.FormatUint(uint64(n), 10)}
}

// decimal is empty for what was not measured.
func decimal(key, title string, places int, v *float64) cell {
	c := cell{column: column{key: key, title: title, number: true}}
	if v != nil {
		c.value = strconv.FormatFloat(*v, 'f', places, 64)
	}
	return c
}

func flag(key, title string, b bool) cell { return text(key, title, strconv.FormatBool(b)) }

func flagIfKnown(key, title string, b *bool) cell {
	if b == nil {
		return text(key, title, "")
	}
	return flag(key, title, *b)
}

// add appends a row. Every row has the columns of the first.
func (t *table) add(cells ...cell) {
	row := make([]string, len(cells))
	for i, c := range cells {
		if row[i] = c.value; len(t.rows) == 0 {
			t.columns = append(t.columns, c.column)
		}
	}
	t.rows, t.paged = append(t.rows, row), append(t.paged, row)
}

// hideLast keeps the row just added out of the page.
func (t *table) hideLast() { t.paged = t.paged[:len(t.paged)-1] }

// timed keeps a time out of summary tables where the processor was emulated.
func (r run) timed(v *float64) *float64 {
	if r.SoftwareEmulation {
		return nil
	}
	return v
}

// spread is the columns that summarise times in milliseconds.
func (r run) spread(samples []float64) []cell { return r.spreadOf(stats.Summarise(samples)) }

func (r run) spreadOf(s stats.Summary) []cell {
	return []cell{
		decimal("min_ms", "Min (ms)", 3, r.timed(s.Min)), decimal("median_ms", "Median (ms)", 3, r.timed(s.Median)),
		decimal("p95_ms", "P95 (ms)", 3, r.timed(s.P95)), decimal("max_ms", "Max (ms)", 3, r.timed(s.Max)),
	}
}

// emulationMark goes in every row that holds a single time.
func (r run) emulationMark() cell { return flag("software_emulation", "", r.SoftwareEmulation) }

func (t *table) file() string { return "csv/" + t.name + ".csv" }

// save also writes what the page shows of the table, as Markdown and LaTeX.
func (t *table) save(dir results.Dir) error {
	err := dir.Write(t.file(), t.writeCSV)
	if s := t.show(); err == nil && len(s.Head) > 0 {
		return errors.Join(dir.WriteText("tables/"+t.name+".md", s.markdown()), dir.WriteText("tables/"+t.name+".tex", s.latex()))
	}
	return err
}

func (t *table) writeCSV(w io.Writer) error {
	records := make([][]string, 1+len(t.rows))
	for i, c := range t.columns {
		if c.key == "" {
			continue
		}
		records[0] = append(records[0], plaintext.Cell(c.key))
		for j, row := range t.rows {
			records[1+j] = append(records[1+j], plaintext.Cell(row[i]))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// shown is a table as the page has it.
type shown struct {
	Head []shownCell
	Rows [][]shownCell
}

type shownCell struct {
	Text          string
	Number, Wraps bool
}

// show leaves out the columns that have no title or no value. It gives no head if none is left.
func (t *table) show() shown {
	s := shown{Rows: make([][]shownCell, len(t.paged))}
	words := strings.NewReplacer("true", "yes", "false", "no")
	for i, c := range t.columns {
		used := c.kept && len(t.paged) > 0
		for _, row := range t.paged {
			used = used || row[i] != ""
		}
		if c.title == "" || !used {
			continue
		}
		s.Head = append(s.Head, shownCell{Text: c.title, Number: c.number})
		for j, row := range t.paged {
			value := row[i]
			if value == "true" || value == "false" {
				value = words.Replace(value)
			}
			s.Rows[j] = append(s.Rows[j], shownCell{value, c.number, c.wraps || len(value) > 40})
		}
	}
	return s
}
