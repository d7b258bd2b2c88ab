package harness

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"pq5g/harness/internal/containers"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/harness/internal/study"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

const (
	mark = "zq"
	// trap would act in a shell, in Compose, in Kubernetes, in YAML, in strongSwan's syntax, or in a plan.
	trap = `$(zq) ${zq:-x} $zq $$ ` + "`zq`" + `; "}, zq: {'#\ {esp} {wire} {peer}`
)

// processes are all that a lab and its steps run, as they run under software emulation.
func processes(p *Plan, e *spec.Experiment) []plan.Process {
	all := p.Processes()
	for _, s := range e.Steps {
		all = append(all, p.Commands(s)...)
		if s.Kind == spec.Reference {
			all = append(all, p.Reference(s).Server, p.Reference(s).Client)
		}
	}
	for i := range all {
		all[i] = all[i].With(document.Backends{SCTP: "user", ESP: "xfrm", Wire: "ebpf"}).Stretched(plan.EmulatedLimit)
	}
	return all
}

// derived is every path, command and configuration file of a lab, less the words that are the user's to choose. Those
// it holds against what the user wrote.
func derived(t *testing.T, d documents, p *Plan) string {
	t.Helper()
	all := processes(p, d.Experiment)
	for i := range all {
		c := &all[i]
		if step := slices.IndexFunc(d.Experiment.Steps, func(s spec.Step) bool { return s.Kind == spec.Command && c.Name == s.Name+"."+s.Node }); step >= 0 {
			if want := d.Experiment.Steps[step].Command; !slices.Equal(c.Argv, want) {
				t.Errorf("the command %q became %q", want, c.Argv)
			}
			c.Argv = nil
		} else if strings.HasSuffix(c.Argv[0], "sh") {
			t.Errorf("%s is run by a shell: %q", c.Name, c.Argv)
		}
		if c.InImage && c.Node != "db" {
			if want := d.Topology.Core.Env; !slices.Equal(c.Env[1:], want) {
				t.Errorf("the environment %q became %q", want, c.Env)
			}
			c.Env = nil
		}
	}
	rest := *p
	rest.Topology, rest.Prelude, rest.Copies = spec.Topology{}, nil, slices.Clone(p.Copies)
	for i := range rest.Copies {
		rest.Copies[i].From = "" // which is only read
	}
	return string(marshal(t, rest)) + string(marshal(t, all))
}

// Each text is refused, or stays in the topology and the experiment, which are kept as JSON.
func TestNoNameIsMoreThanText(t *testing.T) {
	for f, d := range eachField(t, func(v reflect.Value) bool { return v.Kind() == reflect.String }) {
		was := f.value.String()
		for _, text := range []string{"-" + mark + was, was + "/../../" + mark, was + "\n" + mark, was + " " + mark, was + "$" + mark, was + `"` + mark, was + trap} {
			f.value.SetString(text)
			loaded, p, err := d.again(t)
			if err != nil {
				if fault.Of(err) != fault.BadInput {
					t.Errorf("%s of %q: %v is not bad input", f.path, text, err)
				}
				continue
			}
			reached := mark
			if text[0] == '-' { // a dash is harmless but at the start of an argument
				reached = `"-` + mark
				for i := range p.Files {
					p.Files[i].Text = ""
				}
			}
			if all := derived(t, loaded, p); strings.Contains(all, reached) {
				at := strings.Index(all, reached)
				t.Errorf("%s of %q reaches %s", f.path, text, all[max(0, at-60):at+10])
			}
		}
	}
}

func TestAFilesNameReachesNoLab(t *testing.T) {
	for _, files := range sampleFiles(t, "-"+trap) {
		files[0].Path += trap
		if d, p, err := load(files[0], files[1]); err != nil || strings.Contains(derived(t, d, p), mark) || strings.ContainsAny(d.Topology.Name, "$/ ") {
			t.Errorf("%q: %v", d.Topology.Name, err)
		}
	}
}

func TestFreeTextArrivesAsItWasWritten(t *testing.T) {
	files := sampleFiles(t, "lab")[2]
	d, _, err := load(files[0], files[1])
	if err != nil {
		t.Fatal(err)
	}
	const text = trap + "\n\t\u2028<é😀> # x"
	d.Topology.Description, d.Topology.Core.Env, d.Experiment.Description = text, []string{"A=" + text}, text
	d.Experiment.Steps = []spec.Step{{Kind: spec.Command, Name: "own", TimeoutSeconds: 1, Node: "gnb", Command: []string{"wget", "--wait", "1m", text}, Prints: text}}
	loaded, p, err := d.again(t)
	if err != nil || !reflect.DeepEqual(loaded, d) {
		t.Fatalf("%v: %s", err, marshal(t, loaded))
	}
	if strings.Contains(derived(t, d, p), mark) {
		t.Error("it reaches the plan")
	}

	job := Job{options: study.Options{Experiment: d.Experiment, Conditions: []study.Condition{{Plan: p}}}}
	lab, err := job.exported("pq5g:test", true)
	if err != nil {
		t.Fatal(err)
	}
	want := func(where string, variable func(string) string) {
		var got documents
		if json.Unmarshal([]byte(variable(topologyVariable)), &got.Topology) != nil || json.Unmarshal([]byte(variable(experimentVariable)), &got.Experiment) != nil || !reflect.DeepEqual(got, d) {
			t.Errorf("%s has %s", where, marshal(t, got))
		}
	}
	file, err := lab.Compose()
	if err != nil {
		t.Fatal(err)
	}
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{WorkingDir: t.TempDir(), ConfigFiles: []types.ConfigFile{{Content: file}}})
	if err != nil {
		t.Fatal(err)
	}
	want("Compose", func(name string) string { return *project.Services[containers.Hub].Environment[name] })

	// The kubelet takes $$ for $, and $(NAME) for a variable.
	expanded := map[string]string{}
	for _, e := range lab.Kubernetes().Pods[0].Spec.Containers[0].Env {
		expanded[e.Name] = regexp.MustCompile(`\$(\$)|\$\(\w+\)`).ReplaceAllString(e.Value, "$1")
	}
	want("Kubernetes", func(name string) string { return expanded[name] })
}
