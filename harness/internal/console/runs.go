package console

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/compare"
	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// Entry is a run in a list.
type Entry struct {
	ID         string    `json:"id" jsonschema:"Its folder's name. Inside a study it is the path, with ~ for each slash"`
	Status     string    `json:"status" jsonschema:"running, passed, failed, interrupted, or unreadable"`
	Reason     string    `json:"reason,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	Seconds    float64   `json:"seconds"`
	Topology   string    `json:"topology"`
	Experiment string    `json:"experiment,omitempty" jsonschema:"Absent for a lab that only stayed up"`
	Study      bool      `json:"study,omitempty" jsonschema:"It holds many runs"`
	Core       string    `json:"core" jsonschema:"emulated or real"`
	Runtime    string    `json:"runtime"`
}

// Runs is a page of the list.
type Runs struct {
	Schema string  `json:"schema"`
	Total  int     `json:"total" jsonschema:"All that match"`
	Runs   []Entry `json:"runs"`
}

// Run is a result directory.
type Run struct {
	Schema string `json:"schema"`
	Entry
	Description       string            `json:"description"`
	SoftwareEmulation bool              `json:"software_emulation" jsonschema:"Its times are no performance data"`
	Backends          document.Backends `json:"backends"`
	Steps             []results.Step    `json:"steps"`
	Files             []string          `json:"files" jsonschema:"Without those of a study's runs"`
	FilesURL          string            `json:"files_url" jsonschema:"With a file's name added, it gives that file without a token, until the console ends"`
}

type cachedEntry struct {
	stamp string
	Entry
}

// stamp changes whenever one of the files does.
func stamp(files fs.FS, names ...string) string {
	var b strings.Builder
	for _, name := range names {
		if info, err := fs.Stat(files, name); err == nil {
			fmt.Fprintln(&b, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return b.String()
}

func readRun(dir results.Dir, id string) (Run, error) {
	run := Run{Schema: "pq5g.run/v1", Entry: Entry{ID: id}}
	m, s, err := dir.Documents()
	if err != nil {
		run.Status, run.Reason = "unreadable", err.Error()
		return run, refusal{http.StatusUnprocessableEntity, err}
	}
	run.Entry = Entry{id, string(s.Status), s.Reason, m.Started, s.Seconds, m.Topology.Name, "", m.Study != nil || m.Paper != nil, m.Core, m.Runtime}
	if m.Experiment != nil {
		run.Experiment = m.Experiment.Name
	}
	run.Description, run.SoftwareEmulation, run.Backends, run.Steps = m.Topology.Description, m.SoftwareEmulation, m.Backends, s.Steps
	return run, nil
}

// list reads only the runs whose summaries have changed since it last did.
func (f *folder) list() ([]Entry, error) {
	if f.root == nil {
		return nil, nil
	}
	found, err := fs.ReadDir(f.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []Entry
	fresh := make(map[string]cachedEntry, len(found))
	for _, item := range found {
		id := item.Name()
		if !item.IsDir() || strings.Contains(id, nesting) {
			continue
		}
		e, known := f.entries[id]
		if now := stamp(f.root.FS(), id+"/"+results.SummaryFile); !known || now != e.stamp || e.Status == "unreadable" {
			dir, err := f.open(id)
			if err != nil {
				continue // no result directory
			}
			run, _ := readRun(dir, id) // the entry says what is wrong
			e, _ = cachedEntry{now, run.Entry}, dir.Close()
		}
		fresh[id], all = e, append(all, e.Entry)
	}
	f.entries = fresh
	slices.SortFunc(all, func(a, b Entry) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID)) })
	return all, nil
}

// live returns what marks an entry as running, if a lab or a job is at work on it. Until then its summary says interrupted.
func (c *console) live() func(*Entry) {
	var ids []string
	for _, l := range c.labs() {
		if study, _, _ := strings.Cut(l.Run, nesting); l.State != "killed" {
			ids = append(ids, l.Run, study)
		}
	}
	for _, j := range c.jobs.list().Jobs {
		if j.Status == Running {
			ids = append(ids, j.Run)
		}
	}
	return func(e *Entry) {
		if e.Status == string(results.Interrupted) && slices.Contains(ids, e.ID) {
			e.Status, e.Reason = string(Running), ""
		}
	}
}

func (c *console) listRuns(r *http.Request) (Runs, error) {
	offset, offsetErr := number(r, "offset", 0, 0, math.MaxInt32)
	limit, limitErr := number(r, "limit", 50, 1, 1000)
	if err := errors.Join(offsetErr, limitErr); err != nil {
		return Runs{}, err
	}
	mark := c.live()
	all, err := c.folder.list()
	words, page := strings.Fields(strings.ToLower(r.URL.Query().Get("q"))), Runs{Schema: "pq5g.runs/v1", Runs: []Entry{}}
	for _, e := range all {
		mark(&e)
		text := strings.ToLower(strings.Join([]string{e.ID, e.Topology, e.Experiment, e.Status}, " "))
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			continue
		}
		if page.Total++; page.Total > offset && len(page.Runs) < limit {
			page.Runs = append(page.Runs, e)
		}
	}
	return page, err
}

func (c *console) run(id string) (Run, error) {
	id = c.folder.resolve(id)
	mark := c.live() // first, so that a run which ends meanwhile is never taken for interrupted
	dir, err := c.folder.open(id)
	if err != nil {
		return Run{}, err
	}
	defer dir.Close()
	run, err := readRun(dir, id)
	if err != nil {
		return run, err
	}
	mark(&run.Entry)
	run.Files, run.FilesURL = []string{}, fmt.Sprintf("%s/keyed/%s/%s/", apiRoot, c.guard.fileKey(id), id)
	return run, fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // a live run's files come and go
		case run.Study && entry.IsDir() && strings.HasPrefix(name, "raw/"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			run.Files = append(run.Files, name)
		}
		return nil
	})
}

func (c *console) compare(r *http.Request) (*compare.Comparison, error) {
	threshold, err := number(r, "threshold", 20, 0, 10000)
	if err != nil {
		return nil, err
	}
	done, err := c.folder.turn(r.Context())
	if err != nil {
		return nil, err
	}
	defer done()
	ids := [2]string{r.URL.Query().Get("old"), r.URL.Query().Get("new")}
	var sets [2]*observe.Set
	for i, id := range ids {
		dir, err := c.folder.open(id)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		if sets[i], err = observe.Read(dir); err != nil {
			return nil, refuse(http.StatusUnprocessableEntity, "%s: %w", id, err)
		}
	}
	comparison := compare.Of(sets[0], sets[1], float64(threshold))
	comparison.Old.Directory, comparison.New.Directory = ids[0], ids[1]
	return comparison, nil
}
