package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/suggest"
)

const labsSchema = "pq5g.labs/v1"

// Labs lists the labs that a console can see.
type Labs struct {
	Schema string `json:"schema"`
	Labs   []Lab  `json:"labs"`
}

// Lab is one that is up, starting or left by a kill. It may have been started from the command line.
type Lab struct {
	Name     string `json:"name"`
	State    string `json:"state" jsonschema:"starting, up or killed"`
	Topology string `json:"topology"`
	Run      string `json:"run" jsonschema:"The ID of its result directory"`
	// Busy keeps the page from ending an experiment by mistake.
	Busy  bool `json:"busy" jsonschema:"It is an experiment's, or has yet to say"`
	owner int
}

// startedBy reports whether a process owns the lab, or as pq5g up has left it to a child.
func (l Lab) startedBy(pid int) bool { return pid != 0 && (l.owner == pid || parentOf(l.owner) == pid) }

// labs lists those whose results are in the folder.
func (c *console) labs() []Lab {
	labs := []Lab{}
	records, _ := registry.List(host.Caller()) // a job would report why that does not work
	for _, r := range records {
		if id := c.folder.idOf(r.Results); id != "" {
			labs = append(labs, Lab{r.Name, string(r.State), r.Topology, id, r.State != registry.Killed && !c.folder.staysUp(id), r.Owner})
		}
	}
	return labs
}

func (c *console) lab(name string) (Lab, error) {
	var known []string
	for _, l := range c.labs() {
		if known = append(known, l.Name); l.Name == name {
			return l, nil
		}
	}
	if known == nil {
		return Lab{}, refuse(http.StatusNotFound, "no lab is up")
	}
	return Lab{}, refusal{http.StatusNotFound, suggest.Unknown("lab", name[:min(len(name), 80)], known)}
}

// UpRequest is pq5g up.
type UpRequest struct {
	Topology string            `json:"topology,omitempty" jsonschema:"One of the catalog's: qore-ipsec unless this or the experiment names another"`
	Runtime  string            `json:"runtime,omitempty"`
	Seed     *uint64           `json:"seed,omitempty"`
	Set      map[string]string `json:"set,omitempty" jsonschema:"Overrides, by the catalog's keys"`
}

// RunRequest is pq5g run.
type RunRequest struct {
	UpRequest
	Experiment string `json:"experiment,omitempty" jsonschema:"One of the catalog's"`
	Repeats    int    `json:"repeats,omitempty" jsonschema:"At most 20"`
}

func (r UpRequest) task(c *console) (task, error) {
	r.Topology = cmp.Or(r.Topology, "qore-ipsec")
	return r.lab(c, command("up"), "")
}

func (r RunRequest) task(c *console) (task, error) {
	a, experiment := command("run"), cmp.Or(r.Experiment, "default")
	a.choice("experiment", experiment, names(c.catalog.Experiments)...)
	a.count("repeats", r.Repeats, 20)
	return r.lab(c, a, experiment)
}

// lab adds what up and run share. A shipped name wins over a file of that name, so none of these can be a path.
func (r UpRequest) lab(c *console, a *arguments, experiment string) (task, error) {
	if r.Topology != "" && a.known("topology", r.Topology, names(c.catalog.Topologies)) {
		a.operands = append(a.operands, r.Topology)
	}
	var set []string
	for _, key := range slices.Sorted(maps.Keys(r.Set)) {
		if !slices.Contains(c.catalog.Keys, key) {
			a.failf("set", "the console does not allow the key %.80q; %s/catalog lists those that it does", key, apiRoot)
			break
		}
		set = append(set, key+"="+a.matching("set: "+key, r.Set[key], validValue, "letters, digits and _.,+-"))
		a.flag("set", set[len(set)-1])
	}
	if a.choice("runtime", r.Runtime, c.catalog.Runtimes...); r.Runtime != "" {
		set = append(set, "runtime="+r.Runtime)
	}
	if r.Seed != nil {
		a.flag("seed", strconv.FormatUint(*r.Seed, 10))
	}
	a.flag("out", c.folder.path)
	t, err := a.task()
	if err != nil {
		return t, err
	}
	if err := c.Check(r.Topology, experiment, set); err != nil {
		return t, refusal{http.StatusBadRequest, err}
	}
	if c.folder.readOnly != nil || c.noLabs != "" && cmp.Or(r.Runtime, "netns") == "netns" { // another runtime's job says what it lacks
		return t, refuse(http.StatusConflict, "labs cannot be started: %s", c.noLabs)
	}
	t.title, t.startsLab, t.heard, t.ended = strings.TrimSpace(r.Topology+" "+experiment), true, c.findLab, c.findResults
	return t, nil
}

// findLab looks for the lab that a job's process has started.
func (c *console) findLab(j *Job, pid int, _ string) {
	for _, l := range c.labs() {
		if l.startedBy(pid) {
			j.Lab = l.Name
			j.Run, _, _ = strings.Cut(l.Run, nesting) // of a study, the study
		}
	}
}

// findResults reads the output of pq5g run or pq5g up.
func (c *console) findResults(j *Job, output []byte) {
	var printed struct {
		Directory string `json:"directory"`
		Labs      []struct {
			Name    string `json:"name"`
			Results string `json:"results"`
		} `json:"labs"`
	}
	if json.Unmarshal(output, &printed) != nil {
		return
	}
	for _, l := range printed.Labs {
		j.Lab, printed.Directory = l.Name, l.Results
	}
	j.Run = cmp.Or(c.folder.idOf(printed.Directory), j.Run)
}

// DownRequest is pq5g down.
type DownRequest struct {
	Lab string `json:"lab"`
}

func (r DownRequest) task(c *console) (task, error) {
	l, err := c.lab(r.Lab)
	return task{title: l.Name, args: []string{"down", "--lab=" + l.Name}, lab: l, endsLab: true}, err
}

// StepRequest is a step of an experiment, in a lab that stays up.
type StepRequest struct {
	Lab    string `json:"lab"`
	Kind   string `json:"kind" jsonschema:"call, validate, probe or bench"`
	Target string `json:"target,omitempty" jsonschema:"The function of a probe or a bench: udm unless given"`
	Count  int    `json:"count,omitempty" jsonschema:"The UEs of a call, 1 unless given; or the handshakes of a bench, 100 unless given"`
}

// task runs the very command that the step of an experiment would.
func (r StepRequest) task(c *console) (task, error) {
	a, step := command(), spec.Step{Kind: spec.Kind(r.Kind), Name: r.Kind, Target: cmp.Or(r.Target, "udm"), Mode: "sequential", Count: cmp.Or(r.Count, 100)}
	a.known("kind", r.Kind, []string{"call", "validate", "probe", "bench"})
	a.known("target", step.Target, spec.SBIRoles())
	a.within("count", r.Count, maxHandshakes)
	if err := a.err(); err != nil {
		return task{}, err
	}
	l, err := c.lab(r.Lab)
	if err != nil {
		return task{}, err
	}
	dir, err := c.folder.open(l.Run)
	if err != nil {
		return task{}, err
	}
	defer dir.Close()
	m, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema)
	if err != nil {
		return task{}, err
	}
	if m.Experiment != nil || l.State != "up" {
		return task{}, refuse(http.StatusConflict, "the lab %s is not up, or is busy with an experiment", l.Name)
	}
	if m.Topology.Core.Kind != spec.Emulated {
		return task{}, refuse(http.StatusConflict, "the lab %s has a real core, which the console only watches", l.Name)
	}
	p, err := plan.New(m.Topology, m.Seed)
	if err != nil {
		return task{}, err
	}
	title := r.Kind
	switch step.Kind {
	case spec.Call:
		if step.Count = cmp.Or(r.Count, 1); !a.within("count", step.Count, m.Topology.UEs.Count) {
			return task{}, a.err()
		}
	case spec.Probe, spec.Bench:
		title += " " + step.Target
	}
	process := p.Commands(step)[0].With(m.Backends)
	if m.SoftwareEmulation {
		process = process.Stretched(plan.EmulatedLimit)
	}
	return task{title: title, args: append([]string{"exec", "--lab=" + l.Name, process.Node, "--"}, process.Argv...), lab: l}, nil
}
