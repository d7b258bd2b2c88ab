// Package schemas keeps the JSON Schemas in schemas/ equal to the Go types. Run it with -update to rewrite them.
package schemas

import (
	"encoding/json"
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"pq5g/harness/internal/classroom"
	"pq5g/harness/internal/compare"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the schemas")

// written are the documents that users write: they may leave keys out, and may add none.
func written() map[string]reflect.Type {
	return map[string]reflect.Type{
		spec.TopologySchema:      reflect.TypeFor[spec.Topology](),
		spec.ExperimentSchema:    reflect.TypeFor[spec.Experiment](),
		nodeconfig.Schema:        reflect.TypeFor[nodeconfig.Node](),
		nodeconfig.TunnelsSchema: reflect.TypeFor[nodeconfig.Tunnels](),
	}
}

// printed are the documents that pq5g writes: a later release may add keys.
func printed() map[string]reflect.Type {
	return map[string]reflect.Type{
		classroom.AnswerSchema:       reflect.TypeFor[classroom.Answer](),
		classroom.HandInSchema:       reflect.TypeFor[classroom.HandIn](),
		classroom.ListSchema:         reflect.TypeFor[classroom.List](),
		compare.Schema:               reflect.TypeFor[compare.Comparison](),
		plan.Schema:                  reflect.TypeFor[plan.Plan](),
		registry.StatusSchema:        reflect.TypeFor[registry.Status](),
		results.ManifestSchema:       reflect.TypeFor[results.Manifest](),
		results.SummarySchema:        reflect.TypeFor[results.Summary](),
		results.UsageSchema:          reflect.TypeFor[results.Usage](),
		results.PlantsSchema:         reflect.TypeFor[results.Plants](),
		results.AgreementSchema:      reflect.TypeFor[results.Agreement](),
		results.AttestationSchema:    reflect.TypeFor[results.Attestation](),
		document.AlgorithmsSchema:    reflect.TypeFor[document.Algorithms](),
		document.BenchSchema:         reflect.TypeFor[document.Bench](),
		document.CallSchema:          reflect.TypeFor[document.Call](),
		document.CaptureSchema:       reflect.TypeFor[document.Capture](),
		document.DiscoverySchema:     reflect.TypeFor[document.Discovery](),
		document.DoctorSchema:        reflect.TypeFor[document.Doctor](),
		document.SCTPChecksumSchema:  reflect.TypeFor[document.SCTPChecksum](),
		document.FunctionSchema:      reflect.TypeFor[document.Function](),
		document.WithdrawalSchema:    reflect.TypeFor[document.Withdrawal](),
		document.HandshakesSchema:    reflect.TypeFor[document.Handshakes](),
		document.IKESchema:           reflect.TypeFor[document.IKE](),
		document.IKETimesSchema:      reflect.TypeFor[document.IKETimes](),
		document.ListSchema:          reflect.TypeFor[document.List](),
		document.PKIObjectsSchema:    reflect.TypeFor[document.PKIObjects](),
		document.PKIVerifySchema:     reflect.TypeFor[document.PKIVerification](),
		document.ProbeSchema:         reflect.TypeFor[document.Probe](),
		document.SelftestSchema:      reflect.TypeFor[document.Selftest](),
		document.SessionSchema:       reflect.TypeFor[document.Session](),
		document.TCPConnectionSchema: reflect.TypeFor[document.TCPConnection](),
		document.TraceSchema:         reflect.TypeFor[document.Trace](),
		document.TunnelsSchema:       reflect.TypeFor[document.Tunnels](),
		document.ValidationSchema:    reflect.TypeFor[document.Validation](),
		document.WatchLogSchema:      reflect.TypeFor[document.WatchLog](),
		document.WatchRecordSchema:   reflect.TypeFor[document.WatchRecord](),
		document.WatchSummarySchema:  reflect.TypeFor[document.WatchSummary](),
	}
}

func each(s *jsonschema.Schema, change func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	change(s)
	each(s.Items, change)
	for _, property := range s.Properties {
		each(property, change)
	}
}

func generate(t *testing.T, id string, goType reflect.Type, change func(*jsonschema.Schema)) {
	text := func(values ...any) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Enum: values} }
	s, err := jsonschema.ForType(goType, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[netip.Addr](): text(), reflect.TypeFor[netip.AddrPort](): text(), reflect.TypeFor[netip.Prefix](): text(),
		reflect.TypeFor[results.Status](): text(results.Passed, results.Failed, results.Interrupted, results.Inconclusive, results.Skipped, results.NotRun),
	}})
	if err != nil {
		t.Fatal(err)
	}
	each(s, change)
	s.Schema, s.Title, s.Properties["schema"] = "https://json-schema.org/draft/2020-12/schema", id, text(id)
	if s.Required == nil {
		s.Required = []string{"schema"}
	}
	want, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	file := filepath.Join(testenv.Repository(t), "schemas", strings.ReplaceAll(strings.TrimPrefix(id, "pq5g."), "/", "-")+".json")
	if *update {
		if err := os.WriteFile(file, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(file); string(got) != string(want) {
		t.Errorf("%s does not match its Go type (%v): run make generate", file, err)
	}
}

// forEditors lets a sweep's values be written as YAML's numbers, and lists the kinds of step.
func forEditors(s *jsonschema.Schema) {
	s.Required = nil
	scalar := &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	switch keys := s.Properties; {
	case keys["values"] != nil:
		keys["values"].Items = scalar
	case keys["is"] != nil:
		keys["is"] = scalar
	case keys["timeout_seconds"] != nil && keys["kind"] != nil:
		for _, kind := range spec.Kinds() {
			keys["kind"].Examples = append(keys["kind"].Examples, kind)
		}
	}
}

func TestSchemasMatchTheTypes(t *testing.T) {
	for id, goType := range written() {
		generate(t, id, goType, forEditors)
	}
	for id, goType := range printed() {
		generate(t, id, goType, func(s *jsonschema.Schema) {
			if s.Properties != nil {
				s.AdditionalProperties = nil
			}
		})
	}
}
