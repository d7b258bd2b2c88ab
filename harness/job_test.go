package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func experimentWith(t *testing.T, keys string) string {
	return write(t, t.TempDir(), "e.yaml", "schema: pq5g.experiment/v1\nsteps: [{kind: call}]\n"+keys)
}

const twoAxes = `
topology: pq-strict
set: [ues.count=7, ues.packets=2]
repeats: 4
warm_up: 1
sweep:
  - {name: ike, cases: [{name: ecdh, set: [links.n2.proposal=aes256gcm16-prfsha384-x25519]}, {name: mlkem}]}
  - {key: network.mnc, values: [01, 001, 99]}
`

func TestASweepHasEachCombinationOnceInEachRepeat(t *testing.T) {
	load := func(seed uint64) *Job {
		job, err := Load(Options{Experiment: experimentWith(t, twoAxes), Set: []string{"ues.count=3"}, Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		return job
	}
	job := load(1)
	var names []string
	for _, c := range job.options.Conditions {
		top, ike := c.Plan.Topology, "mlkem"
		if !top.Links.N2.OffersPQ() {
			ike = "ecdh"
		}
		if names = append(names, c.Name()); c.Name() != "ike="+ike+" network.mnc="+top.Network.MNC || top.UEs.Count != 3 || top.UEs.Packets != 2 || top.Name != "pq-strict" {
			t.Errorf("%s has %+v", c.Name(), top)
		}
	}
	runs := job.Runs()
	if len(names) != 6 || len(runs) != 25 || !slices.Equal(runs, load(1).Runs()) || slices.Equal(runs, load(2).Runs()) || slices.Equal(runs[1:7], runs[7:13]) {
		t.Fatalf("got %q in the order %q", names, runs)
	}
	for repeat := range slices.Chunk(runs[1:], 6) {
		if !slices.Equal(slices.Sorted(slices.Values(repeat)), slices.Sorted(slices.Values(names))) {
			t.Errorf("a repeat has %q", repeat)
		}
	}
}

func TestABadStudyIsRefusedBeforeAnythingRuns(t *testing.T) {
	many := "[" + strings.Repeat("1,", 1000) + "1]"
	for keys, want := range map[string]string{
		"repeats: 0":                                                                                     "e.yaml:3:10: repeats: want 1 to 1000",
		"sweep: [{key: ues.count}]":                                                                      "give a key with its values, or else cases",
		"sweep: [{key: ues.cuont, values: [1]}]":                                                         `did you mean "count"`,
		"sweep: [{key: ues.count, values: [1, 0]}]":                                                      "the condition ues.count=0: ",
		"sweep: [{key: ues.count, values: [1, 1]}]":                                                      `"1" is there twice`,
		"sweep: [{key: ues.count, values: " + many + "}]":                                                "more than 1000 conditions",
		"sweep: [{key: runtime, values: [netns, guest]}]":                                                "a study has one runtime",
		"sweep: [{key: ues.packets, values: [1]}]":                                                       "--set ues.packets=5: the experiment's axis ues.packets sets that",
		"sweep: [{name: a, cases: [{name: ../b}]}]":                                                      "sweep.0.cases.0.name",
		"expect: [{metric: cal/registration_ms, below: 1}]":                                              "the steps are",
		"expect: [{metric: call/registration_ms}]":                                                       "give a metric with below or above",
		"expect: [{fact: call/x, is: y, where: [a=b]}]":                                                  "no condition has all these levels",
		"topology: qore-ipsce":                                                                           `did you mean "qore-ipsec"`,
		"sweep: [{name: a, key: ues.count, values: [1]}, {name: b, key: ues.count, values: [2]}]":        "would undo the axis a",
		"sweep: [{name: a, key: ues.count, values: [1]}]\nexpect: [{fact: call/x, is: y, where: [a=2]}]": `unknown value "a=2"`,
	} {
		_, err := Load(Options{Experiment: experimentWith(t, keys), Set: []string{"ues.packets=5"}})
		if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %.300v, want %q", keys, err, want)
		}
	}
}

func TestAnExperimentsTopologyIsFoundBesideIt(t *testing.T) {
	path := experimentWith(t, "topology: mine.yaml")
	write(t, filepath.Dir(path), "mine.yaml", "schema: pq5g.topology/v1\ncore: {profile: qore}\n")
	for given, want := range map[string]string{"": "mine", "free5gc": "free5gc"} {
		if job, err := Load(Options{Topology: given, Experiment: path}); err != nil || job.Plan().Topology.Name != want || job.Runs() != nil {
			t.Errorf("%q: got %v", given, err)
		}
	}
}

func TestAManifestGivesThePlanAgain(t *testing.T) {
	all := []Options{
		{Experiment: experimentWith(t, twoAxes)},
		{Set: []string{"links.n3.preset=radio-poor", "links.n3.loss_percent=0", "gateway.enabled=true", "network.slices=[{sst: 2}]", "ues.rate=5"}},
	}
	for _, name := range spec.Topologies() {
		all = append(all, Options{Topology: name})
	}
	for _, name := range spec.Experiments() {
		all = append(all, Options{Experiment: name})
	}
	for _, o := range all {
		o.Seed = 1<<63 + 1
		job, err := Load(o)
		if err != nil {
			t.Fatal(err)
		}
		m := results.Manifest{Schema: results.ManifestSchema, Seed: o.Seed, Topology: job.Plan().Topology, Experiment: job.options.Experiment}
		if m.Experiment.IsStudy() {
			m.Study = new(results.Study)
			for _, c := range job.options.Conditions {
				m.Study.Conditions = append(m.Study.Conditions, results.Condition{Condition: c.Condition, Topology: c.Plan.Topology})
			}
		}
		text, _ := json.MarshalIndent(m, "", "  ")
		again, err := Load(Options{From: filepath.Dir(write(t, t.TempDir(), results.ManifestFile, string(text)))})
		if err != nil || !reflect.DeepEqual(again.options.Conditions, job.options.Conditions) || !reflect.DeepEqual(again.options.Experiment, job.options.Experiment) {
			t.Errorf("%+v comes back as another job: %v", o, err)
		}
	}
}

func TestAResultOfTheFirstFormatCanBeRepeatedAndCompared(t *testing.T) {
	dir := copyOfResult(t)
	job, err := Load(Options{From: dir})
	if err != nil || !strings.Contains(read(t, dir, "manifest.json"), job.Plan().Functions[0].InstanceID) {
		t.Fatal(err)
	}
	if _, err := Load(Options{From: dir, Resume: true}); fault.Of(err) != fault.BadInput {
		t.Errorf("resuming a single run gave %v", err)
	}
	if c, err := Compare(v1+"/result", dir, 20); err != nil || len(c.Changes) > 0 || c.Facts < 30 {
		t.Errorf("got %v and %+v", err, c)
	}
	write(t, dir, "manifest.json", strings.Replace(read(t, dir, "manifest.json"), `"name": "`, `"name": "../`, 1))
	if _, err := Load(Options{From: dir}); fault.Of(err) != fault.BadInput {
		t.Errorf("a name that leaves the folder gave %v", err)
	}
}

func TestThePaperLoadsOnARealCore(t *testing.T) {
	if _, err := LoadPaper(Options{Topology: "qore-real"}); err != nil {
		t.Error(err)
	}
	if _, err := LoadPaper(Options{Topology: "free5gc-real", Set: []string{"core.oauth2=true"}}); fault.Of(err) != fault.BadInput {
		t.Errorf("a fault of the topology left every study out: %v", err)
	}
}

func TestAbsurdStudiesAreRefusedBeforeAnyPlan(t *testing.T) {
	upTo := func(n int) string {
		values := make([]string, n)
		for i := range values {
			values[i] = strconv.Itoa(1 + i)
		}
		return "[" + strings.Join(values, ", ") + "]"
	}
	sweep := func(n int) string { return "sweep: [{key: ues.packets, values: " + upTo(n) + "}]\n" }
	many := func(text string) string { return strings.Repeat(text, 1000) }
	for _, c := range [][2]string{
		{sweep(5000), "more than 1000 conditions"},
		{"sweep: [&a {key: ues.packets, values: [1, 2]}, " + strings.Repeat("*a, ", 99) + "]", "more than 1000 conditions"},
		{sweep(101) + "set: [ues.count=100000]", "more than 10000000 UEs between them"},
		{"sweep: [&a {cases: [&c {set: [" + many("x, ") + "]}, " + many("*c, ") + "]}, " + many("*a, ") + "]", "aliases repeat too much"},
		{"show: " + upTo(50001), "more than 50000 values"},
		{"show: " + upTo(60), "\nand 10 more"},
		{strings.Repeat("#\n", 1<<21), "larger than 4 MB"},
	} {
		if _, err := Load(Options{Experiment: experimentWith(t, c[0])}); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q: got %.300v, want %s", c[0], err, c[1])
		}
	}
}
