// Package plan derives a lab from a topology and a seed: every address, MTU, subscriber, certificate request,
// configuration file and command. It is pure, and knows no runtime.
package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// Schema marks the output of pq5g run --dry-run.
const Schema = "pq5g.plan/v1"

// Plan is a whole lab.
type Plan struct {
	Schema    string            `json:"schema"`
	Seed      uint64            `json:"seed"`
	Topology  spec.Topology     `json:"topology"`
	Network   blueprint.Network `json:"network"`
	Links     []Link            `json:"links"`
	Functions []Function        `json:"functions"`
	// UEMTU is the largest IP packet that crosses N3 unfragmented.
	UEMTU int `json:"ue_mtu"`

	// Keys and secrets are drawn afresh when a lab starts; the seed does not give them away.
	Certificates []Certificate `json:"certificates"`
	Bundles      []Bundle      `json:"bundles,omitempty"`
	Secrets      []Secret      `json:"secrets"`
	Files        []File        `json:"files"`
	Copies       []Copy        `json:"copies,omitempty"`

	// A lab starts with Observers and Daemons, runs Load and then Initiate to their end, and then starts Services.
	// Before those it takes Prelude in turn, each until it is ready or, if it has no Ready, to its end.
	Observers []Process `json:"observers"`
	Daemons   []Process `json:"daemons"`
	Load      []Process `json:"load"`
	Initiate  []Process `json:"initiate"`
	Prelude   []Process `json:"prelude,omitempty"`
	Services  []Process `json:"services"`

	// Plants are those of the experiment.
	Plants []Plant `json:"plants,omitempty"`

	nodes map[string]nodeconfig.Node // as in Files
	// weighed are the steps in which no process may grow.
	weighed []spec.Step
}

// File is a file below blueprint.LabDir.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Copy asks for a file below blueprint.LabDir with the bytes of another: one of the user's if From is absolute, and
// otherwise one of the lab's. So a plan never holds a user's secrets.
type Copy struct {
	Path string `json:"path"`
	From string `json:"from"`
}

// Process is a named command. In the arguments and environment of pq5g and charon, {sctp}, {esp} and {wire} stand for the back ends.
type Process struct {
	Name string `json:"name"`
	blueprint.Command
	// Ready is text that the process logs once it is ready. One that runs to its end has none.
	Ready string `json:"ready,omitempty"`
	// Output is the file of the result directory that keeps its standard output.
	Output string `json:"output,omitempty"`

	usersOwn bool // it is a command step's
}

// foreign reports whether the program is a user's or an image's, whose words only they understand.
func (p Process) foreign() bool { return p.InImage || p.usersOwn && p.Argv[0] != "pq5g" }

// With returns the process with the back ends filled in.
func (p Process) With(b document.Backends) Process {
	if p.foreign() {
		return p
	}
	r := strings.NewReplacer("{sctp}", b.SCTP, "{esp}", b.ESP, "{wire}", b.Wire)
	fill := func(words []string) (filled []string) {
		for _, w := range words {
			filled = append(filled, r.Replace(w))
		}
		return filled
	}
	p.Argv, p.Env = fill(p.Argv), fill(p.Env)
	return p
}

// EmulatedLimit is what a time limit becomes where the processor is emulated in software.
func EmulatedLimit(d time.Duration) time.Duration { return 10 * d }

// Stretched returns one of pq5g's own commands with its time limits changed.
func (p Process) Stretched(stretch func(time.Duration) time.Duration) Process {
	if p.foreign() {
		return p
	}
	p.Argv = slices.Clone(p.Argv)
	for i := 1; i < len(p.Argv); i++ {
		if limit, err := time.ParseDuration(p.Argv[i]); err == nil && (p.Argv[i-1] == "--timeout" || p.Argv[i-1] == "--wait") {
			p.Argv[i] = fmt.Sprintf("%gs", stretch(limit).Seconds())
		}
	}
	return p
}

// New plans a topology that spec has loaded.
func New(t spec.Topology, seed uint64) (*Plan, error) { return derive(t, seed, nil) }

func derive(t spec.Topology, seed uint64, steps []spec.Step) (*Plan, error) {
	p := &Plan{Schema: Schema, Seed: seed, Topology: t}
	p.weighed = slices.DeleteFunc(slices.Clone(steps), func(s spec.Step) bool { return !s.NoGrowth })
	p.planFunctions()
	p.planLinks()
	if err := p.planNetwork(); err != nil {
		return nil, err
	}
	p.planCopies()
	p.planCertificates()
	p.planObservers()
	if err := p.planTunnels(); err != nil {
		return nil, err
	}
	if err := p.planEmulators(); err != nil {
		return nil, err
	}
	return p, p.planImages()
}

// For is New, with what an experiment's steps need besides.
func For(t spec.Topology, seed uint64, e *spec.Experiment) (*Plan, error) {
	p, err := derive(t, seed, e.Steps)
	if err != nil {
		return nil, err
	}
	p.addReferences(e)
	p.planNeeds(e.Steps)
	return p, p.AddPlants(e)
}

// Processes returns all that starts a lab, in order.
func (p *Plan) Processes() []Process {
	return slices.Concat(p.Observers, p.Daemons, p.Load, p.Initiate, p.Prelude, p.Services)
}
