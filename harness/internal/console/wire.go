package console

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/sequence"
	"pq5g/harness/internal/wiremap"
)

// memo keeps what was decoded from runs until their files change, so that a class costs what one viewer does.
type memo[T any] struct {
	mu   sync.Mutex
	kept map[string]*remembered[T]
}

type remembered[T any] struct {
	mu    sync.Mutex
	stamp string
	doc   T
	// rested is when a stream may have it decoded again. A lab's own measurements must not suffer from being watched.
	rested time.Time
}

func (m *memo[T]) entry(key string) *remembered[T] {
	const most = 64
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kept[key] == nil && len(m.kept)%most == 0 {
		m.kept = map[string]*remembered[T]{}
	}
	m.kept[key] = cmp.Or(m.kept[key], new(remembered[T]))
	return m.kept[key]
}

// get gives the document as of now, or with mayLag one that is only as fresh as a tenth of a processor can keep it.
func (m *memo[T]) get(ctx context.Context, f *folder, id, variant string, mayLag bool, decode func(results.Dir, *results.Manifest) T) (doc T, err error) {
	dir, err := f.open(id)
	if err != nil {
		return doc, err
	}
	defer dir.Close()
	e := m.entry(id + "/" + variant)
	e.mu.Lock()
	defer e.mu.Unlock()
	parts, _ := fs.Glob(dir.FS(), plan.PartsDir+"/*/*") // the pattern is sound
	gathered, _ := fs.Glob(dir.FS(), "pcap/*")
	now := stamp(dir.FS(), slices.Concat(parts, gathered, wiremap.Sources())...)
	if now == e.stamp || mayLag && time.Now().Before(e.rested) {
		return e.doc, nil
	}
	manifest, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema)
	if err != nil {
		return doc, refusal{http.StatusUnprocessableEntity, err}
	}
	if manifest.Study != nil || manifest.Paper != nil {
		return doc, refuse(http.StatusNotFound, "%s is a study: ask for one of its runs", id)
	}
	done, err := f.turn(ctx)
	if err != nil {
		return doc, err
	}
	defer done()
	began := time.Now()
	e.stamp, e.doc = now, decode(dir, manifest)
	e.rested = began.Add(10 * time.Since(began))
	return e.doc, nil
}

func (c *console) wire(r *http.Request) (wiremap.Map, error) {
	return c.maps.get(r.Context(), c.folder, r.PathValue("run"), "", false, wiremap.Read)
}

func (c *console) sequence(r *http.Request) (sequence.Chart, error) {
	n, err := number(r, "ue", 1, math.MinInt32, math.MaxInt32)
	if err != nil {
		return sequence.Chart{}, err
	}
	read := func(n int) (sequence.Chart, error) {
		return c.charts.get(r.Context(), c.folder, r.PathValue("run"), fmt.Sprint(n), false, func(dir results.Dir, m *results.Manifest) sequence.Chart {
			return sequence.Read(dir.FS(), m, n)
		})
	}
	chart, err := read(max(-1, min(n, 1))) // which is kept, so that a number beyond the last costs no decoding
	if chart.UEs < max(n, -n) {
		chart.UE = 0
	} else if max(n, -n) > 1 {
		chart, err = read(n)
	}
	if err == nil && chart.UE == 0 && chart.UEs > 0 {
		err = refuse(http.StatusNotFound, "ue: the captures have %d registrations, so want 1 to %[1]d or -1 to -%[1]d", chart.UEs)
	}
	return chart, err
}
