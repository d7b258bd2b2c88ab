package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/harness/internal/study"
	"pq5g/internal/fault"
)

// Options says which lab to start, and what to do in it.
type Options struct {
	Topology   string   // a shipped name or a path; if empty, the experiment's, or else "qore-ipsec"
	Experiment string   // likewise; "default" if empty
	Set        []string // overrides of the topology, each key=value
	Seed       uint64
	Repeats    int       // unless 0, it replaces the experiment's
	Full       bool      // the experiment at its full size
	Out        string    // the folder of result directories; "results" if empty
	Progress   io.Writer // may be nil
	// From is a result directory whose manifest gives the topology, the experiment and the seed in place of those above.
	// With Resume it is a study that was cut short, and gets its remaining runs.
	From   string
	Resume bool
	// ByHand loads the topology for Hold alone, which need not be one that can take the default experiment.
	ByHand bool
}

func (o Options) study() study.Options {
	return study.Options{Out: cmp.Or(o.Out, "results"), Progress: cmp.Or(o.Progress, io.Discard)}
}

type (
	// Plan is all that is derived from a topology and a seed.
	Plan = plan.Plan
	// Outcome is a run's summary, and where its results are.
	Outcome = lab.Outcome
)

// Job is a topology and an experiment that have been read and checked.
type Job struct {
	options  study.Options
	exercise *lab.Exercise
	found    namespaces
}

// inputs are what a job is made from.
type inputs struct {
	experiment spec.File
	seed       uint64
	// topology gives that of the ith condition.
	topology func(i int, c spec.Condition) (*spec.Topology, error)
}

// Load reads each file once. It needs no privilege, and starts nothing.
func Load(o Options) (*Job, error) { return LoadContext(context.Background(), o) }

// LoadContext is Load with a context, which bounds the search for a core's functions in a cluster.
func LoadContext(ctx context.Context, o Options) (*Job, error) {
	read := o.fromFiles
	if o.From != "" {
		read = o.fromManifest
	}
	in, e, err := read()
	if err != nil {
		return nil, err
	}
	if o.Repeats < 0 || o.Repeats > spec.MaxRepeats {
		return nil, fault.BadInputf("--repeats is %d: want 1 to %d", o.Repeats, spec.MaxRepeats)
	}
	j := &Job{options: o.study(), found: namespaces{}}
	if j.options.Experiment = e; o.Resume {
		j.options.Resume = o.From
	}
	conditions := e.Conditions()
	topologies, err := in.topologies(conditions)
	if err != nil {
		return nil, err
	}
	for i, c := range conditions {
		p, err := j.plan(ctx, in, topologies[i], c)
		if err != nil {
			return nil, inCondition(c, err)
		}
		j.options.Conditions = append(j.options.Conditions, study.Condition{Condition: c, Plan: p})
	}
	if o.Full {
		e.Enlarge()
	}
	e.Repeats = cmp.Or(o.Repeats, e.Repeats)
	if o.Resume && !e.IsStudy() {
		return nil, fault.BadInputf("%s is a single run, which cannot be resumed; repeat it with --from", o.From)
	}
	return j, nil
}

func inCondition(c spec.Condition, err error) error {
	if c.Name() == "" {
		return err
	}
	return fmt.Errorf("the condition %s: %w", c.Name(), err)
}

// topologies loads each condition's before any is planned, which costs far more.
func (in inputs) topologies(conditions []spec.Condition) (all []*spec.Topology, _ error) {
	ues := 0
	for i, c := range conditions {
		t, err := in.topology(i, c)
		if err != nil {
			return nil, inCondition(c, err)
		}
		if ues += t.UEs.Count; ues > spec.MaxStudyUEs {
			return nil, fault.BadInputf("the %d conditions have more than %d UEs between them: divide the study", len(conditions), spec.MaxStudyUEs)
		}
		all = append(all, t)
	}
	return all, nil
}

func (j *Job) plan(ctx context.Context, in inputs, t *spec.Topology, c spec.Condition) (*Plan, error) {
	if err := j.found.resolve(ctx, &t.Core.Running); err != nil {
		return nil, err
	}
	fitted, err := in.experiment.Experiment(t)
	if err != nil {
		return nil, err
	}
	if len(j.options.Conditions) == 0 {
		j.options.Experiment.Steps = fitted.Steps
	} else if first := j.Plan().Topology.Runtime; t.Runtime != first {
		return nil, fault.BadInputf("a study has one runtime, and this one has %s and %s", first, t.Runtime)
	} else if !slices.EqualFunc(fitted.Steps, j.options.Experiment.Steps, func(a, b spec.Step) bool { return slices.Equal(a.Failures, b.Failures) }) {
		return nil, fault.BadInputf("other failures can be planted than in the first condition: list those that all allow")
	}
	own := fitted.OneRun(c)
	if len(own.Steps) == 0 {
		return nil, fault.BadInputf("no step is left for it")
	}
	return plan.For(*t, in.seed, own)
}

func (o Options) fromFiles() (inputs, *spec.Experiment, error) {
	in, e := inputs{seed: o.Seed}, new(spec.Experiment)
	var experimentErr error
	if in.experiment, experimentErr = spec.ReadExperiment(cmp.Or(o.Experiment, "default")); o.ByHand {
		in.experiment = spec.File{Path: "by-hand", Data: []byte("{schema: " + spec.ExperimentSchema + ", steps: [{kind: tunnels}]}")}
	}
	if experimentErr == nil {
		var loaded *spec.Experiment
		if loaded, experimentErr = in.experiment.Experiment(nil); experimentErr == nil {
			e = loaded
		}
	}
	own := e.Topology
	if own != "" && !slices.Contains(spec.Topologies(), own) && !filepath.IsAbs(own) && filepath.Ext(own) != "" {
		own = filepath.Join(filepath.Dir(in.experiment.Path), own)
	}
	file, err := spec.ReadTopology(cmp.Or(o.Topology, own, "qore-ipsec"))
	in.topology = func(_ int, c spec.Condition) (*spec.Topology, error) {
		return file.Topology(slices.Concat(e.Set, o.Set, c.Set)...)
	}
	if err == nil && experimentErr != nil { // so that the user mends both in one go
		_, err = file.Topology(o.Set...)
	}
	for _, override := range o.Set {
		if axis := e.Sweeps(override); axis != "" {
			err = errors.Join(err, fault.BadInputf("--set %s: the experiment's axis %s sets that", override, axis))
		}
	}
	return in, e, errors.Join(err, experimentErr)
}

// fromManifest reads the documents as if a user had written them, since anyone may have.
func (o Options) fromManifest() (in inputs, e *spec.Experiment, err error) {
	dir, err := results.Open(o.From)
	if err != nil {
		return in, nil, err
	}
	defer dir.Close()
	type resolved struct {
		Topology json.RawMessage `json:"topology"`
	}
	m, err := results.ReadJSON[struct {
		resolved
		Seed       uint64          `json:"seed"`
		Experiment json.RawMessage `json:"experiment"`
		Study      *struct {
			Conditions []resolved `json:"conditions"`
		} `json:"study"`
	}](dir, results.ManifestFile, results.ManifestSchema)
	if err != nil {
		return in, nil, fault.Wrap(fault.BadInput, err)
	}
	if string(m.Experiment) == "null" {
		return in, nil, fault.BadInputf("%s has no experiment: it is of a lab that only stayed up, or of pq5g paper", o.From)
	}
	where, all := dir.Path(results.ManifestFile), []resolved{m.resolved}
	if m.Study != nil {
		all = m.Study.Conditions
	}
	in = inputs{spec.File{Path: where + " (experiment)", Data: m.Experiment}, m.Seed, func(i int, _ spec.Condition) (*spec.Topology, error) {
		return spec.File{Path: where + " (topology)", Data: all[i].Topology}.Topology()
	}}
	if e, err = in.experiment.Experiment(nil); err == nil && len(e.Conditions()) != len(all) {
		err = fault.BadInputf("%s: the sweep has %d conditions, and there are topologies for %d", where, len(e.Conditions()), len(all))
	}
	return in, e, err
}

// Plan returns the lab that the job starts: in a study, that of its first condition.
func (j *Job) Plan() *Plan { return j.options.Conditions[0].Plan }

// Prepare builds what the job's runtime lacks. Run and Hold do that too, but a process in the background cannot ask sudo.
func (j *Job) Prepare(ctx context.Context) error {
	_, err := lab.Prepare(ctx, lab.Options{Plan: j.Plan(), Progress: j.options.Progress})
	return err
}

// Runs names the condition of each run of a study, in order. It is empty for a single run.
func (j *Job) Runs() (conditions []string) {
	o := j.options
	for _, point := range study.Order(o.Experiment.Design, len(o.Conditions), j.Plan().Seed) {
		conditions = append(conditions, o.Conditions[point.Condition].Name())
	}
	return conditions
}

func (j *Job) single() lab.Options {
	return lab.Options{Plan: j.Plan(), Experiment: j.options.Experiment, Out: j.options.Out, Progress: j.options.Progress}
}

// Run starts the lab, runs the experiment, writes the results and removes the lab; in a study, once for each run. The
// calling program must be pq5g, which it also runs in the nodes. It returns an Outcome whenever there are results, and
// an error unless they passed.
func (j *Job) Run(ctx context.Context) (*Outcome, error) {
	if j.options.Experiment.IsStudy() {
		return study.Run(ctx, j.options)
	}
	return lab.Run(ctx, j.single())
}

// Hold is Run without the experiment: it calls up once the lab is, and keeps the lab until ctx ends.
func (j *Job) Hold(ctx context.Context, up func(Lab) error) (*Outcome, error) {
	o := j.single()
	o.Experiment, o.OnUp, o.Exercise = nil, up, j.exercise
	return lab.Run(ctx, o)
}
