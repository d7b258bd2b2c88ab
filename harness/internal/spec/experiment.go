package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/experiments"
	"pq5g/internal/document"
)

// ExperimentSchema marks an experiment.
const ExperimentSchema = "pq5g.experiment/v1"

// Experiment is what a run does to a lab. Once loaded, it has every default filled in.
type Experiment struct {
	Schema      string `json:"schema"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Topology is the one to run on unless another is named, and Set overrides values of whichever it is.
	Topology string   `json:"topology,omitempty"`
	Set      []string `json:"set,omitempty"`
	Steps    []Step   `json:"steps"`
	Design
}

// OneRun is the experiment that each run of a study's condition has.
func (e Experiment) OneRun(c Condition) *Experiment {
	e.Design, e.Steps = Design{}, slices.DeleteFunc(slices.Clone(e.Steps), func(s Step) bool { return !c.Has(s.Where) })
	for i := range e.Steps {
		e.Steps[i].Where = nil
	}
	return &e
}

// Enlarge makes the experiment its full size.
func (e *Experiment) Enlarge() {
	e.Repeats = cmp.Or(e.FullRepeats, e.Repeats)
	for i := range e.Steps {
		if s := &e.Steps[i]; s.Kind == Tunnels {
			s.Establish = cmp.Or(s.FullCount, s.Establish)
		} else {
			s.Count = cmp.Or(s.FullCount, s.Count)
		}
	}
}

// Kind says what a step does.
type Kind string

// The kinds of step that an experiment lists.
const (
	Tunnels   Kind = "tunnels"
	Call      Kind = "call"
	Validate  Kind = "validate"
	Bench     Kind = "bench"
	Command   Kind = "command"
	Plant     Kind = "plant"
	Probe     Kind = "probe"
	IKE       Kind = "ike"
	Checksum  Kind = "sctp-checksum"
	Reference Kind = "reference"
)

// Kinds lists them.
func Kinds() []Kind {
	return []Kind{Tunnels, Call, Validate, Bench, Command, Plant, Probe, IKE, Checksum, Reference}
}

// LastTunnels names the step that reads the SAs once the experiment's own steps are over.
const LastTunnels = "tunnels-end"

// The other steps that every run has: the first, and the last two. Their kinds are also their names.
const (
	Up        Kind = "up"
	Functions Kind = "functions"
	Wire      Kind = "wire"
)

// Step is one step of an experiment.
type Step struct {
	Kind           Kind   `json:"kind"`
	Name           string `json:"name"`
	TimeoutSeconds int    `json:"timeout_seconds"`
	// Where keeps the step to the conditions of a study that have these levels.
	Where []string `json:"where,omitempty"`

	// Target is the function, and Link the link, that a step works on.
	Target string `json:"target,omitempty"`
	Link   string `json:"link,omitempty"`

	// Of a tunnels step. Establish is how often Link is set up anew. Rekey is also a call step's, for its hold or churn.
	Rekey     bool `json:"rekey,omitempty"`
	DPD       bool `json:"dpd,omitempty"`
	Establish int  `json:"establish,omitempty"`

	// Of a validate step.
	MinGrade document.Grade `json:"min_grade,omitempty"`

	// Of a probe step: so many mutated hellos in place of the cases.
	Mutations int `json:"mutations,omitempty"`

	// Of an ike step.
	Malformed bool `json:"malformed,omitempty"`

	// Of a plant step.
	Failures []string `json:"failures,omitempty"`

	// Of a reference step.
	Matrix

	// Of a bench or a reference step. Count is also a call step's UEs. FullCount replaces it, or Establish, at full size.
	Clients   int    `json:"clients,omitempty"`
	FullCount int    `json:"full_count,omitempty"`
	Mode      string `json:"mode,omitempty"`
	Count     int    `json:"count,omitempty"`

	// Of a call step. During its hold or churn the tunnels are rekeyed every RekeySeconds, and with NoGrowth no process may grow.
	GNBs         int     `json:"gnbs,omitempty"`
	RekeySeconds float64 `json:"rekey_seconds,omitempty"`
	NoGrowth     bool    `json:"no_growth,omitempty"`
	Script

	// Of a command step.
	Node    string   `json:"node,omitempty"`
	Command []string `json:"command,omitempty"`
	// Prints is text that its output must have, which then counts in place of the exit code.
	Prints string `json:"prints,omitempty"`
}

// Experiments lists the shipped experiments.
func Experiments() []string { return shipped(experiments.Files) }

// LoadExperiment reads and checks a shipped experiment or a file.
func LoadExperiment(ref string) (*Experiment, error) { return LoadExperimentFor(ref, nil) }

// LoadExperimentFor also checks that each step can work in t, unless that is nil.
func LoadExperimentFor(ref string, t *Topology) (*Experiment, error) {
	f, err := ReadExperiment(ref)
	if err != nil {
		return nil, err
	}
	return f.Experiment(t)
}

// Experiment is LoadExperimentFor for a file that has been read.
func (f File) Experiment(t *Topology) (*Experiment, error) {
	var e Experiment
	src, err := decode(f, &e)
	if err != nil {
		return nil, err
	}
	if err := src.CheckSchema(e.Schema, ExperimentSchema); err != nil {
		return nil, err
	}
	e.Name = cmp.Or(e.Name, f.name("experiment"))
	c := &checker{src: src}
	c.name("name", e.Name)
	if len(e.Steps) == 0 {
		c.failf("steps", "give at least one step")
	}
	taken := []string{string(Up), LastTunnels, string(Functions), string(Wire)}
	for i := range e.Steps {
		step, path := &e.Steps[i], fmt.Sprintf("steps.%d", i)
		if !oneOf(c, path+".kind", &step.Kind, Kinds()...) {
			continue
		}
		if step.check(c, path, t); t != nil {
			t.checkStep(c, path, step)
		}
		if slices.Contains(taken, step.Name) {
			c.failf(path+".name", "the name %q is taken; give this step another", step.Name)
		}
		taken = append(taken, step.Name)
	}
	e.check(c, taken)
	levels := e.levels()
	for i, step := range e.Steps {
		checkWhere(c, fmt.Sprintf("steps.%d.where", i), step.Where, levels)
	}
	return &e, c.err()
}

func (s *Step) check(c *checker, path string, t *Topology) {
	s.Name = cmp.Or(s.Name, string(s.Kind))
	c.name(path+".name", s.Name)
	if !c.src.Has(path + ".timeout_seconds") {
		s.TimeoutSeconds = 900
	}
	c.between(path+".timeout_seconds", s.TimeoutSeconds, 1, 86400)

	s.checkKeys(c, path)
	if c.src.Has(path + ".full_count") {
		c.between(path+".full_count", s.FullCount, max(1, s.Clients), 10000)
	}
	switch s.Kind {
	case Tunnels:
		if c.src.Has(path + ".establish") {
			c.between(path+".establish", s.Establish, 1, 10000)
			s.checkLink(c, path, t)
		} else if s.Link != "" || s.FullCount != 0 {
			c.failf(path, "link and full_count have no effect without establish")
		}
	case Validate:
		if c.src.Has(path + ".min_grade") {
			oneOf(c, path+".min_grade", &s.MinGrade, document.Grades()...)
		}
	case Probe:
		s.checkTarget(c, path, t)
		if c.src.Has(path + ".mutations") {
			c.between(path+".mutations", s.Mutations, 1, 10000)
		}
	case IKE:
		s.checkLink(c, path, t)
	case Call:
		s.checkCall(c, path, t)
	case Plant:
		s.checkPlant(c, path, t)
	case Bench:
		if s.Clients > 0 {
			s.Mode = cmp.Or(s.Mode, "pool")
		}
		s.Mode = cmp.Or(s.Mode, "sequential")
		s.checkTarget(c, path, t)
		if oneOf(c, path+".mode", &s.Mode, "sequential", "parallel", "pool") && s.Clients > 0 && s.Mode != "pool" {
			c.failf(path+".clients", "only the mode pool has this key")
		}
		s.checkLoad(c, path)
	case Reference:
		s.checkReference(c, path, t)
	case Command:
		if oneOf(c, path+".node", &s.Node, Nodes()...) && t != nil && !slices.Contains(t.Nodes(), s.Node) {
			c.failf(path+".node", "%s has no node %s", t.Name, s.Node)
		}
		if len(s.Command) == 0 {
			c.failf(path+".command", "give a program and its arguments, as in [ping, -c1, dn]")
		}
	}
}

// checkTarget can tell a name to be wrong only in a topology, since an external core's functions may have any.
func (s *Step) checkTarget(c *checker, path string, t *Topology) {
	s.Target = strings.ToLower(cmp.Or(s.Target, "udm"))
	if t == nil || t.Core.Kind == External {
		c.name(path+".target", s.Target)
	} else if !oneOf(c, path+".target", &s.Target, SBIRoles()...) {
		s.Target = "udm" // one fault is enough
	}
}

func (s *Step) checkLink(c *checker, path string, t *Topology) bool {
	s.Link = cmp.Or(s.Link, "n3")
	if !oneOf(c, path+".link", &s.Link, LinkNames()...) {
		return false
	}
	if t != nil && !slices.Contains(t.LinkNames(), s.Link) {
		c.failf(path+".link", "%s has no link %s", t.Name, s.Link)
		return false
	}
	return true
}

func (s *Step) checkKeys(c *checker, path string) {
	var keys []string
	owners := map[string][]string{}
	for _, own := range []struct {
		kind Kind
		keys []string
	}{
		{Tunnels, []string{"rekey", "dpd", "establish", "link", "full_count"}},
		{Validate, []string{"min_grade"}},
		{Bench, []string{"target", "mode", "count", "clients", "full_count"}},
		{Reference, []string{"path", "groups", "signatures", "mutual_tls", "bytes", "client_cpu", "server_cpu", "count", "clients", "full_count"}},
		{Call, []string{"count", "gnbs", "procedures", "rate", "hold_seconds", "rekey", "rekey_seconds", "no_growth"}},
		{Command, []string{"node", "command", "prints"}},
		{Plant, []string{"target", "link", "failures"}},
		{Probe, []string{"target", "mutations"}},
		{IKE, []string{"link", "malformed"}},
	} {
		for _, key := range own.keys {
			if owners[key] = append(owners[key], string(own.kind)); len(owners[key]) == 1 {
				keys = append(keys, key)
			}
		}
	}
	for _, key := range keys {
		if c.src.Has(path+"."+key) && !slices.Contains(owners[key], string(s.Kind)) {
			c.failf(path+"."+key, "only a step of the kind %s has this key", strings.Join(owners[key], " or "))
		}
	}
}
