// Package sequence follows one UE's registration and sessions through a run's captures.
//
// A message is the UE's only if it names the UE, or something that an earlier message of the UE's gave it. Nothing is
// joined by time alone, and nothing is filled in from what the procedure should have been.
package sequence

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"pq5g/harness/internal/dissect"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
	"pq5g/internal/plaintext"
)

// Schema marks a Chart.
const Schema = "pq5g.sequence/v1"

// Chart is one UE's messages, in the order in which they were captured.
type Chart struct {
	Schema string `json:"schema"`
	UEs    int    `json:"ues" jsonschema:"The registrations in the capture"`
	UE     int    `json:"ue" jsonschema:"Which of them this is, from 1; or 0 if there is none"`
	SUPI   string `json:"supi,omitempty"`
	// Nodes are those that the messages name, from left to right.
	Nodes    []string  `json:"nodes"`
	Messages []Message `json:"messages"`
	Notes    []string  `json:"notes" jsonschema:"What is left out, and why"`
}

// Message is one arrow of a chart.
type Message struct {
	// AtMS counts from the first message. Each is timed where it arrived, or on the SBI at the switch.
	AtMS      *float64 `json:"at_ms" jsonschema:"Since the first message. Null under software emulation"`
	Interface string   `json:"interface" jsonschema:"n2, sbi, n4 or n3"`
	From      string   `json:"from"`
	To        string   `json:"to"`
	Name      string   `json:"name"`
	// Carrier is the NGAP message around a NAS message, or an SBI request's method and path.
	Carrier string  `json:"carrier,omitempty"`
	Answer  bool    `json:"answer"`
	Failure bool    `json:"failure,omitempty" jsonschema:"It rejects something, or has an HTTP status of 400 or more"`
	Bytes   int     `json:"bytes" jsonschema:"Of the NGAP, PFCP or GTP-U message, or of the HTTP body"`
	Fields  []Field `json:"fields"`

	at time.Time
}

// Field is something that was decoded. Keys' values are left out.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

const hidden = "(a key, not shown)"

func (m *Message) add(name, value string) {
	const maxFields, maxText = 40, 160
	clip := func(text string) string {
		if runes := []rune(plaintext.Line(text)); len(runes) > maxText {
			return string(runes[:maxText]) + "…"
		}
		return plaintext.Line(text)
	}
	switch field := (Field{clip(name), clip(value)}); {
	case value == "" || slices.Contains(m.Fields, field):
	case len(m.Fields) < maxFields:
		m.Fields = append(m.Fields, field)
	case len(m.Fields) == maxFields:
		m.Fields = append(m.Fields, Field{"…", "more in the capture"})
	}
}

// decoding runs a codec that may panic on damaged bytes, and reports whether it came to its end.
func decoding(decode func() error) (ok bool) {
	defer func() { _ = recover() }()
	return decode() == nil
}

// follower gathers one UE's messages, and what names the UE.
type follower struct {
	dissect.Reader
	manifest *results.Manifest
	chart    Chart
	// No message outside from and until is the UE's.
	from, until time.Time
	suci        string
	kseaf       []byte
	// uplinks and downlinks are the ends of the UE's GTP-U tunnels.
	uplinks, downlinks []tunnel
}

func (f *follower) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.chart.Notes, note) {
		f.chart.Notes = append(f.chart.Notes, note)
	}
}

// Read follows the nth UE that registered, counted from 1, or from the end if n is negative.
func Read(files fs.FS, m *results.Manifest, n int) Chart {
	f := &follower{Reader: dissect.Reader{Files: files}, manifest: m, chart: Chart{Schema: Schema, Nodes: []string{}, Messages: []Message{}, Notes: []string{}}}
	if signalling := f.chooseUE(n); len(signalling) > 0 {
		f.readSBI()
		f.decodeN2(signalling)
		f.readN4()
		f.readN3()
		f.finish()
	} else if !m.Topology.Capturing() {
		f.notef("The topology turned captures off.")
	}
	for _, flaw := range f.Flaws {
		f.notef("%s.", flaw)
	}
	return f.chart
}

func (f *follower) link(name string) plan.Link {
	return (&plan.Plan{Links: f.manifest.Links}).Link(name)
}

// eachPacket passes on a link's packets from inside its tunnel. While the run lasts they are in a file for each end, so
// they need not come in order. Once visit reports false, it goes on with the next file.
func (f *follower) eachPacket(link string, visit func(dissect.Packet) bool) {
	l, files := f.link(link), []string{plan.PcapPath(link)}
	parts := []string{path.Join(plan.PartsDir, l.Initiator.Node, plan.InnerPcap), path.Join(plan.PartsDir, l.Responder.Node, plan.InnerPcap)}
	if slices.ContainsFunc(parts, f.Has) { // what was joined meanwhile is only a snapshot
		files = parts
	}
	for _, file := range files {
		for p := range f.Packets(file) {
			if l.Carries(p.From, p.To) && !visit(p) {
				break
			}
		}
	}
}

func (f *follower) finish() {
	c := &f.chart
	c.Messages = slices.DeleteFunc(c.Messages, func(m Message) bool { return !m.at.Before(f.until) })
	slices.SortStableFunc(c.Messages, func(a, b Message) int { return a.at.Compare(b.at) })
	for i := range c.Messages {
		m := &c.Messages[i]
		if m.Fields = append([]Field{}, m.Fields...); !f.manifest.SoftwareEmulation {
			m.AtMS = new(document.Milliseconds(m.at.Sub(f.from)))
		}
	}
	for _, node := range []string{"gnb", "amf", "nssf", "ausf", "udm", "udr", "pcf", "nrf", "smf", "upf"} {
		if slices.ContainsFunc(c.Messages, func(m Message) bool { return m.From == node || m.To == node }) {
			c.Nodes = append(c.Nodes, node)
		}
	}
}
