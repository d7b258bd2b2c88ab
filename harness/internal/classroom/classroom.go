// Package classroom makes exercises: labs that differ from their topology by a fault, which a student is to repair.
package classroom

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/suggest"
)

// The schemas of pq5g lab's documents.
const (
	ListSchema   = "pq5g.exercises/v1"
	AnswerSchema = "pq5g.answer/v1"
	HandInSchema = "pq5g.hand-in/v1"
)

// exercise goes with the sheet of its name. A seed must go on giving the same fault, since instructors keep hand-ins.
type exercise struct {
	name, title, task string
	topology          string
	set               []string
	// vary, if it is set, gives further overrides of the topology.
	vary func(*rand.Rand) []string
	// plant changes the assignment's plan, and fills in the rest of it.
	plant func(*Assignment, *rand.Rand) error
}

func exercises() []exercise {
	return []exercise{registration(), hybridHandshake(), downgrade(), ikeMTU(), sctpChecksum(), radio()}
}

// List is the output of pq5g lab list.
type List struct {
	Schema    string             `json:"schema"`
	Exercises []document.Shipped `json:"exercises"`
}

// Exercises lists them in the order of the sheets.
func Exercises() List {
	list := List{Schema: ListSchema}
	for _, e := range exercises() {
		list.Exercises = append(list.Exercises, document.Shipped{Name: e.name, Description: e.title})
	}
	return list
}

// Answer is the output of pq5g lab answer.
type Answer struct {
	Schema   string `json:"schema"`
	Exercise string `json:"exercise"`
	Seed     uint64 `json:"seed"`
	Fault    string `json:"fault"`
	// Repair is one of the ways, as shell commands for the folder in which the lab was started.
	Repair []string `json:"repair"`
}

// Assignment is one student's exercise. Its plan's topology is the lab as it should be, and its files have the fault.
type Assignment struct {
	Answer Answer
	Task   string
	Plan   *plan.Plan

	// commands run, and then processes start, once the lab is up.
	commands  []blueprint.Command
	processes []plan.Process
	criteria  []criterion
}

// Assign is pure. An empty runtime is the exercise's own.
func Assign(name string, seed uint64, runtime string) (*Assignment, error) {
	var names []string
	for _, e := range exercises() {
		if e.name == name {
			return e.assign(seed, runtime)
		}
		names = append(names, e.name)
	}
	return nil, fault.Wrap(fault.BadInput, suggest.Unknown("exercise", name, names))
}

func (e exercise) assign(seed uint64, runtime string) (*Assignment, error) {
	random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "pq5g lab %s %d", e.name, seed))))
	set := append([]string{"name=" + e.name, "description=" + e.title, "ues.count=5"}, e.set...)
	if e.vary != nil {
		set = append(set, e.vary(random)...)
	}
	t, err := spec.LoadTopology(e.topology, set...)
	if err != nil {
		return nil, err
	}
	// A guest caches the lab's files, and so would not see a student's changes.
	if known := slices.Compact([]string{"netns", t.Runtime}); runtime != "" && !slices.Contains(known, runtime) {
		return nil, fault.BadInputf("--runtime: %w", suggest.Unknown("value", runtime, known))
	}
	t.Runtime = cmp.Or(runtime, t.Runtime)
	a := &Assignment{Answer: Answer{Schema: AnswerSchema, Exercise: e.name, Seed: seed}, Task: e.task}
	if a.Plan, err = plan.New(*t, seed); err != nil {
		return nil, err
	}
	return a, e.plant(a, random)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// alter changes one of the plan's files.
func alter[T nodeconfig.Node | nodeconfig.Tunnels](p *plan.Plan, path string, change func(*T)) error {
	i := slices.IndexFunc(p.Files, func(f plan.File) bool { return f.Path == path })
	if i < 0 {
		return errors.New("the plan has no " + path)
	}
	var config T
	if err := json.Unmarshal([]byte(p.Files[i].Text), &config); err != nil {
		return err
	}
	change(&config)
	text, err := json.MarshalIndent(config, "", "  ")
	p.Files[i].Text = string(text) + "\n"
	return err
}

// edit is the command that replaces some text in one of the lab's files. Both texts are the project's own.
func edit(path, wrong, right string) string {
	return fmt.Sprintf("sed -i 's/%s/%s/' %s/%s", wrong, right, FilesLink, path)
}

func quoted(text string) string { return `"` + text + `"` }
