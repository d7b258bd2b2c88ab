package results

import (
	"errors"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// The schemas of a result directory's own documents.
const (
	ManifestSchema  = "pq5g.manifest/v1"
	SummarySchema   = "pq5g.summary/v1"
	AgreementSchema = "pq5g.agreement/v1"
)

// Manifest says what ran, and on what.
type Manifest struct {
	Schema   string            `json:"schema"`
	Started  time.Time         `json:"started"`
	Commit   string            `json:"commit"`
	Versions map[string]string `json:"versions"`
	Host     host.Machine      `json:"host"`
	Runtime  string            `json:"runtime"`
	// Images has the ID of each container image that the lab ran, by name.
	Images map[string]string `json:"images,omitempty"`
	// Rootless marks a lab in a user namespace, whose sockets' buffers are held to the host's limit.
	Rootless bool `json:"rootless,omitempty"`
	// SoftwareEmulation marks a run whose times are no performance data.
	SoftwareEmulation bool `json:"software_emulation"`
	// Kernel and Backends are those under the nodes. They are empty if the lab never came so far.
	Kernel     string            `json:"kernel"`
	Backends   document.Backends `json:"backends"`
	Seed       uint64            `json:"seed"`
	Core       string            `json:"core"` // emulated or real
	Topology   spec.Topology     `json:"topology"`
	Experiment *spec.Experiment  `json:"experiment"` // null for a lab that only stayed up
	Links      []plan.Link       `json:"links"`
	Functions  []plan.Function   `json:"functions"`
	// Uplink is the lab's way out, with every address that it leads to.
	Uplink *blueprint.Uplink `json:"uplink,omitempty"`
	// KeyLogs are the files that hold the lab's throw-away traffic keys. No other file holds a secret.
	KeyLogs []string `json:"key_logs"`
	// Study is set where the directory holds many runs. Topology, Links and Functions are then its first condition's.
	Study *Study `json:"study,omitempty"`
	Paper *Paper `json:"paper,omitempty"`
	// Exercise names the classroom exercise whose fault, which the seed gives, made the lab differ from its topology.
	Exercise string `json:"exercise,omitempty"`
	// Unavailable names the evidence that the lab did not gather, and why.
	Unavailable []string `json:"unavailable,omitempty"`
}

// Documents reads the manifest and the summary. A directory that lacks either is bad input.
func (d Dir) Documents() (*Manifest, *Summary, error) {
	manifest, manifestErr := ReadJSON[Manifest](d, ManifestFile, ManifestSchema)
	summary, summaryErr := ReadJSON[Summary](d, SummaryFile, SummarySchema)
	return manifest, summary, fault.Wrap(fault.BadInput, errors.Join(manifestErr, summaryErr))
}

// SecondsSince is as precise as a summary's times: to the millisecond.
func SecondsSince(t time.Time) float64 { return float64(time.Since(t).Milliseconds()) / 1000 }

// TakeGround copies what one of a study's runs found under it.
func (m *Manifest) TakeGround(run *Manifest) {
	m.Host, m.Versions, m.Images, m.SoftwareEmulation = run.Host, run.Versions, run.Images, run.SoftwareEmulation
	m.Kernel, m.Backends = run.Kernel, run.Backends
}

// Status is the outcome of a run or a step.
type Status string

// The outcomes. A run has one of the first three, and an inconclusive step fails it.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Interrupted  Status = "interrupted"
	Inconclusive Status = "inconclusive"
	Skipped      Status = "skipped" // it does not apply
	NotRun       Status = "not-run" // the run ended before it
)

// Summary is the outcome of a run.
type Summary struct {
	Schema  string  `json:"schema"`
	Status  Status  `json:"status"`
	Reason  string  `json:"reason,omitempty"` // why it did not pass
	Seconds float64 `json:"seconds"`
	Steps   []Step  `json:"steps"`
}

// Step is the outcome of one step. What its commands printed is in raw/NAME/.
type Step struct {
	Name    string    `json:"name"`
	Kind    spec.Kind `json:"kind"`
	Seconds float64   `json:"seconds"`
	// Directory is set for a run of a study that has ended.
	Directory string `json:"directory,omitempty"`
	Verdict
}

// Verdict is the judgement of a step.
type Verdict struct {
	Status   Status   `json:"status"`
	Result   string   `json:"result"`             // what was measured, in a line
	Details  []string `json:"details,omitempty"`  // more of it, such as the checks that failed
	Findings []string `json:"findings,omitempty"` // what is wrong
}
