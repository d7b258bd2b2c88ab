package results

import (
	"bytes"
	"io"
	"math"
	"path"

	"pq5g/harness/internal/plan"
	"pq5g/internal/document"
)

// Backlog is the connections of a reference step that the client completed, and the server has yet to report.
type Backlog struct {
	dir     Dir
	file    string
	read    int64
	randoms map[string]bool
}

// Backlog reads what the client printed. It is empty if that cannot be read.
func (d Dir) Backlog(step string) *Backlog {
	b := &Backlog{dir: d, file: path.Join("raw", step, plan.ReferenceServer), randoms: map[string]bool{}}
	if client, err := ReadJSON[document.Bench](d, path.Join("raw", step, plan.ReferenceClient), document.BenchSchema); err == nil {
		for _, result := range client.Results {
			for _, h := range result.Samples {
				if h.Error == "" {
					b.randoms[h.ClientRandom] = true
				}
			}
		}
	}
	return b
}

// Left reads the whole lines that the server has added since the last call, and counts the connections that remain.
func (b *Backlog) Left() int {
	file, err := b.dir.Open(b.file)
	if err != nil {
		return len(b.randoms)
	}
	defer file.Close()
	added, _ := io.ReadAll(io.NewSectionReader(file, b.read, math.MaxInt64-b.read)) // the next call tries the rest again
	added = added[:bytes.LastIndexByte(added, '\n')+1]
	b.read += int64(len(added))
	for line := range bytes.Lines(added) {
		if trace, err := decode[document.Trace](line, document.TraceSchema); err == nil {
			delete(b.randoms, trace.ClientRandom)
		}
	}
	return len(b.randoms)
}
