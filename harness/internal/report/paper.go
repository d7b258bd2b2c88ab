package report

import (
	_ "embed" // the page
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"pq5g/harness/internal/results"
)

//go:embed paper.html
var paperTemplate string

// paper gathers the published tables of several studies.
type paper struct {
	*results.Manifest
	Summary    *results.Summary
	Studies    []link
	Unreadable []string
	Sections   []section
}

func buildPaper(dir results.Dir, manifest *results.Manifest, summary *results.Summary) error {
	p := paper{Manifest: manifest, Summary: summary}
	for _, step := range summary.Steps {
		l := link{Step: step}
		if step.Directory != "" {
			if err := p.add(dir, step.Directory); err != nil {
				p.Unreadable = append(p.Unreadable, fmt.Sprintf("%s: %v", step.Directory, err))
			} else {
				l.Report = path.Join(step.Directory, results.ReportFile)
			}
		}
		p.Studies = append(p.Studies, l)
	}
	p.Sections = withData(p.Sections)
	if err := saveAll(dir, p.Sections); err != nil {
		return err
	}
	t, err := withRunsTemplates(paperTemplate)
	if err != nil {
		return err
	}
	return dir.Write(results.ReportFile, func(w io.Writer) error { return t.Execute(w, p) })
}

func (p *paper) add(dir results.Dir, name string) error {
	inner, err := dir.Inner(name)
	if err != nil {
		return err
	}
	defer inner.Close()
	manifest, summary, err := inner.Documents()
	if err != nil {
		return err
	}
	s, err := readStudy(inner, manifest, summary)
	if err != nil {
		return err
	}
	if s.Study == nil {
		return errors.New("it is no study")
	}
	sections := s.published(inner)
	if !strings.HasPrefix(s.Experiment.Name, "paper-") { // whose published tables have all
		for _, own := range s.shownMetrics() {
			own.Title = s.Experiment.Name + ": " + own.Title
			sections = append(sections, own)
		}
	}
	sections = append(sections, s.limits())
	p.Sections, p.Unreadable = append(p.Sections, sections...), append(p.Unreadable, s.Unreadable...)
	return nil
}
