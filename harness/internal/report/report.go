// Package report derives CSV, plots and report.html from a result directory. It reads nothing else.
package report

import (
	"io"
	"slices"
	"strings"

	"pq5g/harness/internal/results"
)

// Derived lists the files and folders that Build writes.
func Derived() []string { return []string{"csv", "tables", "plots", results.ReportFile} }

// IsDerived reports whether Build is what writes a file.
func IsDerived(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains(Derived(), top)
}

// run is all that a report is made from.
type run struct {
	*results.Manifest
	*results.Measured
	Summary *results.Summary
}

func readRun(dir results.Dir) (run, error) {
	manifest, summary, err := dir.Documents()
	if err != nil {
		return run{}, err
	}
	return run{manifest, dir.Measured(summary.Steps...), summary}, nil
}

// Build writes the same bytes whenever it is given the same directory.
func Build(dir results.Dir) error {
	manifest, summary, err := dir.Documents()
	if err != nil {
		return err
	}
	return BuildWith(dir, manifest, summary)
}

// BuildWith is Build for a directory whose summary is yet to be saved.
func BuildWith(dir results.Dir, manifest *results.Manifest, summary *results.Summary) error {
	switch {
	case manifest.Paper != nil:
		return buildPaper(dir, manifest, summary)
	case manifest.Study != nil:
		return buildStudy(dir, manifest, summary)
	}
	return run{manifest, dir.Measured(summary.Steps...), summary}.build(dir)
}

func (r run) build(dir results.Dir) error {
	sections := r.sections()
	if err := saveAll(dir, sections); err != nil {
		return err
	}
	return dir.Write(results.ReportFile, func(w io.Writer) error { return r.writePage(w, sections, readChart(dir, r.Manifest)) })
}

// withData leaves out whatever has none.
func withData(sections []section) (kept []section) {
	for _, s := range sections {
		s.tables = slices.DeleteFunc(s.tables, func(t *table) bool { return len(t.rows) == 0 })
		s.Figures = slices.DeleteFunc(s.Figures, (*figure).empty)
		if len(s.tables) > 0 {
			kept = append(kept, s)
		}
	}
	return kept
}

func saveAll(dir results.Dir, sections []section) error {
	for _, s := range sections {
		for _, t := range s.tables {
			if err := t.save(dir); err != nil {
				return err
			}
		}
		for _, f := range s.Figures {
			if err := f.save(dir); err != nil {
				return err
			}
		}
	}
	return nil
}
