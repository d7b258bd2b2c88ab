package harness

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
)

// Between them these give a value to every field of a topology and an experiment. A new field fails the tests that
// use them until it is here too.
var samples = [][2]string{{`
description: text
core: {profile: pq-strict, functions: {udm: {groups: [X25519MLKEM768], client_groups: [X25519MLKEM768]}}}
network: {sd: '010203', slices: [{sst: 2, sd: '000002', dnn: ims}]}
ues: {count: 2, procedures: [register, session], rate: 5, hold_seconds: 1}
links: {n3: {preset: radio-good, path_mtu: 1400}}
e2: {enabled: true}
`, `
description: text
topology: pq-strict
set: [ues.packets=1]
repeats: 1
full_repeats: 2
warm_up: 1
sweep: [{key: ues.count, values: [2]}, {name: ike, cases: [{name: plain, set: [links.n2.ppk=false]}]}]
expect: [{metric: call/x, below: 2, above: 1, where: [ike=plain]}, {fact: call/y, is: z}]
show: [call/x]
steps:
  - {kind: tunnels, establish: 1, full_count: 2, where: [ike=plain]}
  - {kind: call, count: 1, gnbs: 1, procedures: [register], rate: 1, hold_seconds: 1}
  - {kind: call, name: soak, procedures: [register, session, hold], hold_seconds: 9, rekey_seconds: 1}
  - {kind: validate, min_grade: A}
  - {kind: probe, mutations: 1}
  - {kind: bench, clients: 1}
  - {kind: reference, groups: [X25519], signatures: [ML-DSA-65], bytes: 1, client_cpu: 1, server_cpu: 1}
  - {kind: command, node: gnb, command: [echo, word], prints: word}
`}, {`
core: {profile: pq-strict}
ues: {count: 1}
`, `
steps: [{kind: plant, failures: [esp-cbc, http1]}, {kind: ike}]
`}, {`
core:
  kind: images
  profile: free5gc
  env: [A=b]
  images: {nrf: a, amf: a, smf: a, ausf: a, udm: a, udr: a, pcf: a, nssf: a, upf: a, db: a}
network: {sd: '010203', slices: [{sst: 2, sd: '000002', dnn: ims}]}
ues: {count: 1}
uplink: {address: 192.0.2.200, gnb: 192.0.2.20, interface: eth1, via: 192.0.2.1}
`, `
steps: [{kind: validate}]
`}, {`
core:
  kind: external
  amf: 192.0.2.10
  upf: 192.0.2.12
  echo: 198.51.100.7
  endpoints: [{name: nrf, address: '192.0.2.11:8000', server_name: nrf.example}]
  kubernetes: {namespace: core, kubeconfig: sims.csv, context: lab, server_name: nrf.example}
  ca: sims.csv
  cert: sims.csv
  key: sims.csv
ues: {subscribers: sims.csv, suci: profile-a, suci_key: 5a8d38864820197c3394b92613b20b91633cbd897119273bf8e4a6f4eec0a650}
uplink: {address: 192.0.2.200}
`, `
steps: [{kind: call}, {kind: validate}, {kind: bench, target: nrf}, {kind: probe, target: nrf}]
`}}

// documents are a topology and an experiment.
type documents struct {
	Topology   *spec.Topology   `json:"topology"`
	Experiment *spec.Experiment `json:"experiment"`
}

// load is Load with a cluster that has one function.
func load(topology, experiment spec.File) (d documents, p *Plan, err error) {
	if d.Topology, err = topology.Topology(); err != nil {
		return d, nil, err
	}
	if d.Topology.Core.Undiscovered() {
		if err := d.Topology.Core.SetFound([]spec.Endpoint{{Name: "udm", Address: "192.0.2.13:8000"}}); err != nil {
			return d, nil, err
		}
	}
	if d.Experiment, err = experiment.Experiment(d.Topology); err != nil {
		return d, nil, err
	}
	p, err = plan.For(*d.Topology, 1, d.Experiment)
	return d, p, err
}

// again loads the documents as from a manifest.
func (d documents) again(t *testing.T) (documents, *Plan, error) {
	return load(spec.File{Path: "lab.json", Data: marshal(t, d.Topology)}, spec.File{Path: "e.json", Data: marshal(t, d.Experiment)})
}

func marshal[T any](t *testing.T, v T) []byte {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// sampleFiles lie in a new folder of that name.
func sampleFiles(t testing.TB, folder string) (files [][2]spec.File) {
	const key = "000102030405060708090a0b0c0d0e0f"
	dir := filepath.Join(t.TempDir(), folder)
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "sims.csv"), []byte("supi,k,opc\n001010000000001,"+key+","+key), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, s := range samples {
		files = append(files, [2]spec.File{
			{Path: filepath.Join(dir, "lab.yaml"), Data: []byte("schema: " + spec.TopologySchema + s[0])},
			{Path: filepath.Join(dir, "e.yaml"), Data: []byte("schema: " + spec.ExperimentSchema + s[1])},
		})
	}
	return files
}

// field is one value in the documents.
type field struct {
	path  string // as in an error
	name  string // TYPE.FIELD
	value reflect.Value
}

// walk visits what is below v. It also enters empty lists and pointers, whose fields it gives as zero.
func walk(v reflect.Value, at field, visit func(field)) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v = reflect.New(v.Type().Elem())
		}
		walk(v.Elem(), at, visit)
	case reflect.Slice:
		walk(reflect.Zero(v.Type().Elem()), at, visit)
		for i := range v.Len() {
			walk(v.Index(i), field{path: fmt.Sprint(at.path, ".", i), name: at.name}, visit)
		}
	case reflect.Struct:
		for f, inner := range v.Fields() {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			walk(inner, field{path: strings.Trim(at.path+"."+key, "."), name: v.Type().Name() + "." + f.Name}, visit)
		}
	default:
		at.value = v
		visit(at)
	}
}

// eachField yields every field of a kind, once for each kind of core, with the documents that it is part of.
func eachField(t *testing.T, wanted func(reflect.Value) bool) iter.Seq2[field, documents] {
	return func(yield func(field, documents) bool) {
		unseen, seen := map[string]bool{}, map[[2]string]bool{}
		for _, files := range sampleFiles(t, "lab") {
			d, _, err := load(files[0], files[1])
			if err != nil {
				t.Fatal(err)
			}
			var given []field
			collect := func(f field) {
				if _, known := unseen[f.name]; !wanted(f.value) {
					return
				} else if f.value.IsZero() {
					unseen[f.name] = unseen[f.name] || !known
				} else if id := [2]string{d.Topology.Core.Kind, f.name}; !seen[id] || strings.HasPrefix(f.path, "steps.") {
					unseen[f.name], seen[id], given = false, true, append(given, f)
				}
			}
			walk(reflect.ValueOf(d.Topology), field{}, collect)
			walk(reflect.ValueOf(d.Experiment), field{}, collect)
			for _, f := range given {
				was := reflect.ValueOf(f.value.Interface())
				if !yield(f, d) {
					return
				}
				f.value.Set(was)
			}
		}
		if maps.DeleteFunc(unseen, func(_ string, missing bool) bool { return !missing }); len(unseen) > 0 {
			t.Errorf("no sample has %v", slices.Sorted(maps.Keys(unseen)))
		}
	}
}

func TestEveryNumberHasItsLimits(t *testing.T) {
	unlimited := []string{"Expectation.Below", "Expectation.Above"}
	for f, d := range eachField(t, func(v reflect.Value) bool { return v.CanInt() || v.CanFloat() || v.CanUint() && v.Type().Bits() > 8 }) {
		for _, n := range []int{2_000_000_000, -1} {
			f.value.Set(reflect.ValueOf(n).Convert(f.value.Type()))
			_, _, err := d.again(t)
			if refused := fault.Of(err) == fault.BadInput && strings.Contains(err.Error(), f.path+": want"); refused == slices.Contains(unlimited, f.name) {
				t.Errorf("%s of %d: %v", f.path, n, err)
			}
		}
	}
}
