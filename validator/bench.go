package validator

import (
	"cmp"
	"context"
	"io"
	"math"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/validator/internal/bench"
	"pq5g/validator/internal/render"
)

// Mode is how a benchmark schedules its handshakes, as in section 6.4 of "PQC Validator":
// "single", "sequential", "parallel" or "pool"; or "rate", which does not wait for a slow server.
type Mode string

// The modes.
const (
	single     Mode = "single"     // one handshake
	sequential Mode = "sequential" // one at a time
	parallel   Mode = "parallel"   // all at once
	Pool       Mode = "pool"       // Workers at a time
	atRate     Mode = "rate"       // Rate a second
)

const (
	defaultCount     = 200
	maxCount         = 1_000_000
	maxWorkers       = 10_000
	minRate, maxRate = 0.01, 1e6
)

// BenchOptions configures Bench. Timeout bounds each connection, and discovery as a whole.
type BenchOptions struct {
	ClientOptions
	// Groups is empty for each that the server accepts. Each is measured with Signature and with each of Signatures, or
	// without those with the server's choice.
	Groups     []string
	Signature  string
	Signatures []string
	// Baseline is a group with which the others are compared.
	Baseline string
	Mode     Mode
	// Count is for each pair in each repeat. It, Workers and Repeats are 0 for their defaults.
	Count, Workers, Repeats int
	// Rate is the handshakes that the mode "rate" begins in a second.
	Rate float64
	// Seed shuffles the pairs in each of several repeats, and with Shuffle in a single one too.
	Seed    uint64
	Shuffle bool
	// Get is a path to fetch over each connection, and with Again to fetch a second time.
	Get   string
	Again bool
	// Processes are measured beside each pair. Each is NAME=PID, where the PID may be "self".
	Processes []string
	// Gate, if set, holds each repeat of a pair back until it returns, and hears of its end. It keeps shards in step.
	Gate func(ctx context.Context, stage string) (done func())
}

// Bench measures handshakes with one target. The document is nil only for bad input: beside any other error it holds
// what was measured.
func Bench(ctx context.Context, target string, o BenchOptions) (*document.Bench, error) {
	plan, err := o.plan(target)
	if err != nil {
		return nil, err
	}
	doc := &document.Bench{
		Schema: document.BenchSchema, Target: target, Mode: string(o.Mode), Workers: plan.Workers, Rate: o.Rate,
		Results: []document.BenchResult{}, Setup: []document.Connection{},
	}
	if plan.Shuffle {
		doc.Repeats, doc.Seed = plan.Repeats, plan.Seed
	}
	return doc, plan.Run(ctx, doc)
}

// WriteHandshakes writes CSV with a row for each handshake that Bench measured.
func WriteHandshakes(w io.Writer, doc *document.Bench) error { return render.Handshakes(w, doc) }

func (o BenchOptions) plan(target string) (bench.Plan, error) {
	p := bench.Plan{Timeout: o.Timeout, Rate: o.Rate, Repeats: cmp.Or(o.Repeats, 1), Seed: o.Seed, Shuffle: o.Shuffle || o.Repeats > 1, Gate: o.Gate}
	var err error
	if p.Count, p.Workers, err = o.schedule(); err != nil {
		return p, err
	}
	if err := o.extras(&p); err != nil {
		return p, err
	}
	clients, err := o.clients(target)
	if err != nil {
		return p, err
	}
	p.Client = clients[0]
	signatures := o.Signatures
	if o.Signature != "" {
		signatures = append([]string{o.Signature}, signatures...)
	}
	named, err := p.Client.Table.Select(o.Groups, signatures, nil)
	if p.Groups, p.Signatures = named.Groups, named.Signatures; err != nil || o.Baseline == "" {
		return p, err
	}
	if p.Baseline, err = p.Client.Table.GroupByName(o.Baseline); err == nil && len(p.Groups) > 0 && !slices.Contains(p.Groups, p.Baseline) {
		err = fault.BadInputf("the baseline %s is not among the groups: add --group %[1]s", p.Baseline)
	}
	return p, err
}

func (o BenchOptions) extras(p *bench.Plan) (err error) {
	if p.Again = o.Again; o.Get != "" {
		if p.Get, err = url.ParseRequestURI(o.Get); err != nil || !strings.HasPrefix(o.Get, "/") {
			return fault.BadInputf("--get is %q: want a path, as /bytes/1000", o.Get)
		}
	} else if o.Again {
		return fault.BadInputf("--again goes with --get")
	}
	for _, text := range o.Processes {
		name, number, _ := strings.Cut(text, "=")
		pid, err := strconv.ParseInt(number, 10, 28)
		if number == "self" {
			pid, err = int64(os.Getpid()), nil
		}
		if name == "" || err != nil || pid < 1 {
			return fault.BadInputf("--process is %q: want NAME=PID, or NAME=self", text)
		}
		p.Processes = append(p.Processes, bench.Process{Name: name, PID: int(pid)})
		if err := p.Processes[len(p.Processes)-1].Check(); err != nil {
			return fault.BadInputf("--process %s: %w", text, err)
		}
	}
	return nil
}

func (o BenchOptions) schedule() (count, workers int, err error) {
	count = cmp.Or(o.Count, defaultCount)
	switch o.Mode {
	case single:
		count, workers = 1, 1
	case sequential:
		workers = 1
	case parallel:
		workers = count
	case Pool:
		workers = cmp.Or(o.Workers, 2*runtime.GOMAXPROCS(0))
	case atRate:
		workers = min(count, maxWorkers)
	default:
		return 0, 0, fault.BadInputf("unknown mode %q; the modes are single, sequential, parallel, pool and rate", o.Mode)
	}
	switch {
	case o.Count != 0 && o.Count != count:
		err = fault.BadInputf("the mode %s makes one handshake, so --count does not apply", o.Mode)
	case o.Workers != 0 && o.Workers != workers:
		err = fault.BadInputf("--workers applies only to the mode pool")
	case o.Mode != atRate && o.Rate != 0:
		err = fault.BadInputf("--rate applies only to the mode rate")
	case o.Mode == atRate && (o.Rate < minRate || o.Rate > maxRate || math.IsNaN(o.Rate)):
		err = fault.BadInputf("the mode rate needs a --rate from %g to %.0f", minRate, maxRate)
	case count < 1 || count > maxCount:
		err = fault.BadInputf("--count must be from 1 to %d", maxCount)
	case o.Repeats < 0 || o.Repeats > maxCount/count:
		err = fault.BadInputf("--repeats must be from 1 to %d, so that a pair has at most %d handshakes", maxCount/count, maxCount)
	case workers < 1 || workers > maxWorkers:
		err = fault.BadInputf("from 1 to %d handshakes can run at once, not %d", maxWorkers, workers)
	}
	return count, min(workers, count), err
}
