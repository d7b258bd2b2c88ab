package harness

import (
	"reflect"
	"regexp"
	"slices"
	"testing"

	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
	"pq5g/internal/strictyaml"
)

// staysInItsFolder keeps the fuzzer from naming the host's files.
func staysInItsFolder(t spec.Topology) bool {
	names := []string{t.UEs.Subscribers, t.Core.CA, t.Core.Cert, t.Core.Key, t.Core.Kubernetes.Kubeconfig}
	return !slices.ContainsFunc(names, regexp.MustCompile(`/|\.\.`).MatchString)
}

// FuzzLoadAndPlan holds that two files are bad input, or give a plan and load again from its manifest.
func FuzzLoadAndPlan(f *testing.F) {
	all := sampleFiles(f, "lab")
	for _, files := range all {
		f.Add(files[0].Data, files[1].Data)
	}
	f.Fuzz(func(t *testing.T, topologyText, experimentText []byte) {
		topology, experiment := spec.File{Path: all[0][0].Path, Data: topologyText}, spec.File{Path: all[0][1].Path, Data: experimentText}
		var (
			bare spec.Topology
			d    documents
			err  error
		)
		// A plan grows with its UEs, as it must.
		if _, _ = strictyaml.Decode("", topologyText, &bare); !staysInItsFolder(bare) || bare.UEs.Count > 100 {
			return
		}
		fuzztest.Within(t, len(topologyText)+len(experimentText), func() {
			var p *Plan
			if d, p, err = load(topology, experiment); err == nil {
				processes(p, d.Experiment)
			}
		})
		if err != nil {
			if fault.Of(err) != fault.BadInput {
				t.Errorf("%v is not bad input", err)
			}
			return
		}
		for _, c := range d.Experiment.Conditions() {
			if len(c.Levels) != len(d.Experiment.Sweep) {
				t.Errorf("a condition has the levels %q", c.Levels)
			}
		}
		if again, _, err := d.again(t); err != nil || !reflect.DeepEqual(marshal(t, again), marshal(t, d)) {
			t.Errorf("%v\n%s\nloads again as\n%s", err, marshal(t, d), marshal(t, again))
		}
	})
}
