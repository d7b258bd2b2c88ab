package results

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// From is a document, with the step and the node that it came from.
type From[T any] struct {
	Step, Node string
	Doc        *T
}

// Watch is what one observer of the wire saw. Summary is nil if it did not end in order.
type Watch struct {
	Summary  *document.WatchSummary
	Sessions []document.Session
}

// Reference is what the two ends of a reference step printed. Served is by client random.
type Reference struct {
	Step   string
	Client *document.Bench
	Served map[string]document.Trace
}

// Measured is what some steps left in raw/.
type Measured struct {
	Tunnels     []From[document.Tunnels]
	Calls       []From[document.Call]
	Validations []From[document.Validation]
	Probes      []From[document.Probe]
	Gateways    []From[document.IKE]
	Checksums   []From[document.SCTPChecksum]
	Benches     []From[document.Bench]
	References  []Reference
	Functions   []From[document.Function]
	Captures    []From[document.Capture]
	Plants      []From[Plants]
	// PlantScans and Renegotiations are from steps of plants. Their Step is the step's name, a slash and the scan's.
	PlantScans     []From[document.Validation]
	Renegotiations []From[document.Tunnels]
	// Rekeys are those made during calls.
	Rekeys       []From[document.Tunnels]
	IKETimes     *document.IKETimes
	SBI, Transit Watch
	Sockets      []document.TCPConnection
	Agreement    *Agreement
	Attestation  *Attestation
	// Signatures are not in raw/. The step wire fills them in from Dir.Signatures.
	Signatures map[string]document.WireSignature
	// Unreadable names the files that are there but damaged, as after a kill.
	Unreadable []string
}

// Target returns the first validation of a function, or nil.
func (m *Measured) Target(f plan.Function) *document.Target {
	for _, from := range m.Validations {
		if i := slices.IndexFunc(from.Doc.Targets, func(t document.Target) bool { return t.Address == f.Target() }); i >= 0 {
			return &from.Doc.Targets[i]
		}
	}
	return nil
}

// Measured reads the raw documents of the steps. Those that a step never wrote are simply absent.
func (d Dir) Measured(steps ...Step) *Measured {
	m := new(Measured)
	for _, s := range steps {
		switch s.Kind {
		case spec.Up, spec.Tunnels:
			gather(d, m, s.Name, "", document.TunnelsSchema, &m.Tunnels)
		case spec.Call:
			gather(d, m, s.Name, "", document.CallSchema, &m.Calls)
			d.gatherRekeys(m, s.Name)
		case spec.Validate:
			gather(d, m, s.Name, "", document.ValidationSchema, &m.Validations)
		case spec.Probe:
			gather(d, m, s.Name, "", document.ProbeSchema, &m.Probes)
		case spec.IKE:
			gather(d, m, s.Name, "", document.IKESchema, &m.Gateways)
		case spec.Checksum:
			gather(d, m, s.Name, "", document.SCTPChecksumSchema, &m.Checksums)
		case spec.Bench:
			gather(d, m, s.Name, "", document.BenchSchema, &m.Benches)
		case spec.Reference:
			d.gatherReference(m, s.Name)
		case spec.Functions:
			d.gatherFunctions(m)
		case spec.Plant:
			d.gatherPlants(m, s.Name)
		case spec.Wire:
			gather(d, m, s.Name, plan.CaptureSuffix, document.CaptureSchema, &m.Captures)
			m.SBI, m.Transit = d.watch(m, plan.SBIWatch), d.watch(m, plan.TransitWatch)
			m.Sockets = lines[document.TCPConnection](d, m, plan.SocketsPath, document.TCPConnectionSchema)
			m.IKETimes = optional[document.IKETimes](d, m, ikeTimesPath, document.IKETimesSchema)
			m.Agreement = optional[Agreement](d, m, AgreementPath, AgreementSchema)
			m.Attestation = optional[Attestation](d, m, AttestationPath, AttestationSchema)
		}
	}
	return m
}

func optional[T any](d Dir, m *Measured, name, schema string) *T {
	doc, err := ReadJSON[T](d, name, schema)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.Unreadable = append(m.Unreadable, err.Error())
	}
	return doc
}

func gather[T any](d Dir, m *Measured, step, suffix, schema string, into *[]From[T]) {
	for _, node := range spec.Nodes() {
		gatherOne(d, m, step, node, suffix, schema, into)
	}
}

func gatherOne[T any](d Dir, m *Measured, step, node, suffix, schema string, into *[]From[T]) {
	if doc := optional[T](d, m, plan.RawPath(step, node+suffix), schema); doc != nil {
		*into = append(*into, From[T]{step, node, doc})
	}
}

func (d Dir) gatherRekeys(m *Measured, step string) {
	for round := 1; ; round++ {
		known := len(m.Rekeys)
		if gather(d, m, plan.RekeyScan(step, round), "", document.TunnelsSchema, &m.Rekeys); len(m.Rekeys) == known {
			return
		}
		for i := known; i < len(m.Rekeys); i++ {
			m.Rekeys[i].Step = step
		}
	}
}

func (d Dir) gatherReference(m *Measured, step string) {
	r := Reference{step, optional[document.Bench](d, m, path.Join("raw", step, plan.ReferenceClient), document.BenchSchema), map[string]document.Trace{}}
	if r.Client == nil {
		return
	}
	for _, t := range lines[document.Trace](d, m, path.Join("raw", step, plan.ReferenceServer), document.TraceSchema) {
		r.Served[t.ClientRandom] = t
	}
	m.References = append(m.References, r)
}

func (d Dir) watch(m *Measured, name string) Watch {
	return Watch{
		Summary:  optional[document.WatchSummary](d, m, plan.RawPath(string(spec.Wire), name), document.WatchSummarySchema),
		Sessions: lines[document.Session](d, m, plan.SessionsPath(name), document.SessionSchema),
	}
}

// lines reads a file of JSON Lines, up to its first flaw.
func lines[T any](d Dir, m *Measured, name, schema string) (docs []T) {
	data, err := d.ReadFile(name)
	for line := range bytes.Lines(data) {
		var doc *T
		if doc, err = decode[T](line, schema); err != nil {
			break
		}
		docs = append(docs, *doc)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.Unreadable = append(m.Unreadable, fmt.Sprintf("%s: %v", name, err))
	}
	return docs
}

// DropEmptyDocuments removes the raw files that a process opened and was killed before it could fill.
func (d Dir) DropEmptyDocuments() error {
	names, err := d.Files("raw")
	for _, name := range names {
		if info, statErr := d.Stat(name); statErr == nil && info.Size() == 0 {
			err = errors.Join(err, d.Remove(name))
		}
	}
	return err
}
