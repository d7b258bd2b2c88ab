package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/harness/internal/study"
	"pq5g/internal/fault"
)

// Paper is the experiments that reproduce the three papers, read and checked.
type Paper struct{ paper study.Paper }

// LoadPaper takes Topology, Set, Seed, Full, Repeats, Out and Progress. With Resume, From replaces all but the last.
func LoadPaper(o Options) (*Paper, error) { return LoadPaperContext(context.Background(), o) }

// LoadPaperContext is to LoadPaper as LoadContext is to Load.
func LoadPaperContext(ctx context.Context, o Options) (*Paper, error) {
	p := study.Paper{Options: o.study()}
	if o.Resume {
		begun, seed, err := begunPaper(o.From)
		if err != nil {
			return nil, err
		}
		p.Resume, o = o.From, Options{Topology: begun.Topology, Set: begun.Set, Seed: seed, Full: begun.Full, Repeats: begun.Repeats}
	} else if o.Topology != "" && !slices.Contains(spec.Topologies(), o.Topology) {
		if _, err := spec.ReadTopology(o.Topology); err != nil {
			return nil, err
		}
		o.Topology, _ = filepath.Abs(o.Topology) // so that it can be resumed from elsewhere
	}
	if o.Topology != "" { // so that its own faults are not taken for a study's
		if _, err := spec.LoadTopology(o.Topology, o.Set...); spec.Unfit(err) != "" {
			return nil, err
		}
	}
	p.Paper = results.Paper{Topology: o.Topology, Set: o.Set, Full: o.Full, Repeats: o.Repeats}
	for _, o.Experiment = range []string{"paper-validation", "paper-handshakes", "ue-to-ue", "e2-ipsec", "pq-cost"} {
		job, err := LoadContext(ctx, o)
		if why := spec.Unfit(err); why != "" {
			p.Studies = append(p.Studies, study.Options{Experiment: &spec.Experiment{Name: o.Experiment}, LeftOut: why})
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Experiment, err)
		}
		p.Studies = append(p.Studies, job.options)
	}
	return &Paper{p}, nil
}

func begunPaper(directory string) (*results.Paper, uint64, error) {
	dir, err := results.Open(directory)
	if err != nil {
		return nil, 0, err
	}
	defer dir.Close()
	m, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema)
	if err != nil {
		return nil, 0, fault.Wrap(fault.BadInput, err)
	} else if m.Paper == nil {
		return nil, 0, fault.BadInputf("%s was not written by pq5g paper", directory)
	}
	return m.Paper, m.Seed, nil
}

// Run is as a Job's.
func (p *Paper) Run(ctx context.Context) (*Outcome, error) { return p.paper.Run(ctx) }
