// Package wiremap says how each link of a lab is protected, from what its probes and captures saw. It works on a run that
// is still going. The manifest only tells which addresses are whose: what the topology asked for decides nothing here.
package wiremap

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/dissect"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

// Schema marks a Map.
const Schema = "pq5g.wire-map/v1"

// Protection is the weakest that a link was seen to have.
type Protection string

// The protections, from the weakest. The last three are the validator's levels.
const (
	Unseen    Protection = "unseen"
	Refused   Protection = "refused"
	Cleartext Protection = "cleartext"
	Classical            = Protection(document.Classical)
	Hybrid               = Protection(document.HybridPQ)
	Full                 = Protection(document.FullPQ)
)

// Map is what the wire has shown so far.
type Map struct {
	Schema string `json:"schema"`
	Source string `json:"source" jsonschema:"Of the sessions: ebpf or socket. Empty before the probes have started"`
	Links  []Link `json:"links"`
	// Servers and Recent have the scanner's sessions too, which Links has not.
	Servers []Server  `json:"servers"`
	Recent  []Session `json:"recent" jsonschema:"The latest 50 sessions, the newest first"`
	// Attestation is the run's own verdict, with its alerts and the probes' counts.
	Attestation *Attestation `json:"attestation,omitempty" jsonschema:"Absent until the run has ended in order"`
	Notes       []string     `json:"notes" jsonschema:"What could not be seen, and why"`
}

// Attestation is the part of raw/wire/attestation.json that Links and Servers do not tell.
type Attestation struct {
	Verdict document.Verdict  `json:"verdict"`
	Reason  string            `json:"reason"`
	Lost    uint64            `json:"lost"`
	Alerts  []results.Alert   `json:"alerts"`
	Traffic []results.Traffic `json:"traffic"`
}

// Link is a reference point, or what one function began with another.
type Link struct {
	Interface  string     `json:"interface" jsonschema:"n2, n3, n4, e2 or sbi"`
	From       string     `json:"from"`
	To         string     `json:"to"`
	Protection Protection `json:"protection" jsonschema:"The weakest seen: unseen, refused, cleartext, classical, hybrid-pq or full-pq"`
	// Offered, KeyExchange and Signature are those of the weakest session.
	Offered     string `json:"offered,omitempty"`
	KeyExchange string `json:"key_exchange,omitempty"`
	Signature   string `json:"signature,omitempty" jsonschema:"Absent where it could not be read, as in IKE. hybrid-pq is then a lower bound"`
	// Suspect marks a fallback, a refusal, or cleartext beside a tunnel.
	Suspect      bool              `json:"suspect" jsonschema:"A fallback, a refusal, or cleartext beside a tunnel"`
	Explanation  string            `json:"explanation"`
	Sessions     document.Outcomes `json:"sessions"`
	Packets      *uint64           `json:"packets" jsonschema:"Those in ESP or TLS. Null without captures"`
	ClearPackets *uint64           `json:"clear_packets" jsonschema:"Null where they cannot be counted yet"`
}

// Server is what one node has answered in one protocol.
type Server struct {
	Node       string            `json:"node"`
	Protocol   string            `json:"protocol"`
	ForPeers   document.Outcomes `json:"for_peers"`
	ForScanner document.Outcomes `json:"for_scanner"`
}

// Session is a TLS connection or an IKE SA.
type Session struct {
	Time        time.Time `json:"time"`
	Protocol    string    `json:"protocol"`
	From        string    `json:"from"`
	To          string    `json:"to"`
	KeyExchange string    `json:"key_exchange,omitempty"`
	PostQuantum *bool     `json:"post_quantum"`
	PQOffered   bool      `json:"pq_offered"`
	Refusal     string    `json:"refusal,omitempty"`
}

type reading struct {
	dissect.Reader
	manifest *results.Manifest
	*results.Measured
	nodes map[netip.Addr]string
}

// Sources lists the files on which a map depends, to tell when it must be read again.
func Sources() []string {
	return []string{
		results.ManifestFile, results.SumsFile, results.AttestationPath, plan.SessionsPath(plan.SBIWatch), plan.SessionsPath(plan.TransitWatch),
		plan.PcapPath(plan.SBIWatch), plan.PcapPath(plan.TransitWatch),
	}
}

// Read maps one run.
func Read(dir results.Dir, m *results.Manifest) Map {
	r := &reading{dissect.Reader{Files: dir.FS()}, m, dir.Measured(results.Step{Name: string(spec.Wire), Kind: spec.Wire}), map[netip.Addr]string{plan.ScannerAddress(m.Topology): plan.Scanner}}
	for _, f := range m.Functions {
		r.nodes[f.Listen.Addr()] = f.Role
	}
	for _, l := range m.Links {
		r.nodes[l.Initiator.Transport], r.nodes[l.Responder.Transport] = l.Initiator.Node, l.Responder.Node
	}
	doc := Map{Schema: Schema, Source: m.Backends.Wire, Links: append(r.tunnels(), r.sbi()...), Servers: []Server{}, Recent: []Session{}, Notes: []string{}}
	r.addSessions(&doc)
	if a := r.Attestation; a != nil {
		if doc.Attestation = (&Attestation{a.Verdict, a.Reason, a.Lost, a.Alerts, a.Traffic}); a.Lost > 0 {
			doc.Notes = append(doc.Notes, fmt.Sprintf("The probes and captures lost %d events, so a link may be weaker than it is shown.", a.Lost))
		}
	}
	if !r.Has(plan.PcapPath(plan.TransitWatch)) && len(doc.Recent) > 0 {
		doc.Notes = append(doc.Notes, "There are no captures, so signatures are not read, and cleartext shows only once the run has ended.")
	}
	for i, l := range m.Links {
		for _, other := range m.Links[:i] {
			if between(other, l.Initiator.Transport, l.Responder.Transport) {
				doc.Notes = append(doc.Notes, fmt.Sprintf("The tunnels of %s and %s have the same ends, so each is shown with the SAs and the ESP of both.", title(other.Name), title(l.Name)))
			}
		}
	}
	if doc.Notes = append(doc.Notes, r.Flaws...); r.Has(results.SumsFile) { // before that, files are half written
		doc.Notes = append(doc.Notes, r.Unreadable...)
	}
	return doc
}

func (r *reading) node(address string) string {
	return cmp.Or(r.nodes[plan.Host(address)], plan.Host(address).String())
}

func keyExchange(s document.Session) string {
	if s.GroupID != 0 && s.Group == "" {
		return fmt.Sprintf("0x%04X", s.GroupID)
	}
	return cmp.Or(s.Group, strings.Join(s.KeyExchanges, " + "))
}

func (r *reading) addSessions(doc *Map) {
	const recent = 50
	all := slices.Concat(r.Transit.Sessions, r.SBI.Sessions)
	slices.SortStableFunc(all, func(a, b document.Session) int { return b.Time.Compare(a.Time) })
	for _, s := range all {
		from, to := r.node(s.Client), r.node(s.Server)
		if len(doc.Recent) < recent {
			doc.Recent = append(doc.Recent, Session{s.Time, s.Protocol, from, to, keyExchange(s), s.PostQuantum, s.PQOffered, s.Refusal})
		}
		i := slices.IndexFunc(doc.Servers, func(server Server) bool { return server.Node == to && server.Protocol == s.Protocol })
		if i < 0 {
			i, doc.Servers = len(doc.Servers), append(doc.Servers, Server{Node: to, Protocol: s.Protocol})
		}
		if from == plan.Scanner || s.Protocol == document.ProtocolIKEv2 && !s.FromDaemon() {
			doc.Servers[i].ForScanner.Add(s.PostQuantum)
		} else {
			doc.Servers[i].ForPeers.Add(s.PostQuantum)
		}
	}
	slices.SortFunc(doc.Servers, func(a, b Server) int { return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Node, b.Node)) })
}

// title is a node's name in a sentence.
func title(node string) string {
	return cmp.Or(map[string]string{"gnb": "gNB", "gateway": "gateway", "gateway-n3": "gateway"}[node], strings.ToUpper(node))
}

// weigh counts a link's sessions, and takes its protection from the weakest in which a key exchange was agreed.
// It returns that session, or else the last that was refused, or nil.
func (l *Link) weigh(sessions []document.Session, level func(document.Session) Protection) (weakest *document.Session) {
	order := []Protection{Classical, Hybrid, Full, Refused, Unseen}
	l.Protection = Unseen
	for i, s := range sessions {
		l.Sessions.Add(s.PostQuantum)
		own := Unseen
		switch {
		case s.PostQuantum != nil && *s.PostQuantum:
			own = level(s)
		case s.PostQuantum != nil:
			own = Classical
		case s.Refusal != "":
			own = Refused
		}
		hidesFallback := own == Classical && l.Protection == Classical && weakest.PQOffered
		if own != Unseen && slices.Index(order, own) <= slices.Index(order, l.Protection) && !hidesFallback {
			l.Protection, weakest = own, &sessions[i]
		}
	}
	if weakest != nil {
		l.KeyExchange = keyExchange(*weakest)
		l.Suspect = l.Protection == Refused || l.Protection == Classical && weakest.PQOffered
	}
	return weakest
}

// explainWeak words what tunnels and TLS have in common.
func (l *Link) explainWeak(s *document.Session) {
	from, to := title(l.From), title(l.To)
	switch {
	case l.Protection == Refused:
		l.Explanation = fmt.Sprintf("The %s offered %s, and the %s refused with %s. Nothing was agreed.", from, l.Offered, to, s.Refusal)
	case l.Protection == Classical && s.PQOffered:
		l.Explanation = fmt.Sprintf("The %s offered %s, and the %s chose %s, which is classical. The link works, but a recording of it could be read with a quantum computer.",
			from, l.Offered, to, cmp.Or(l.KeyExchange, "TLS "+s.TLSVersion))
	case l.Protection == Classical:
		l.Explanation = fmt.Sprintf("The %s offered nothing post-quantum, and the %s chose %s.", from, to, cmp.Or(l.KeyExchange, "TLS "+s.TLSVersion))
	}
	if l.Protection == Classical && l.Sessions.PostQuantum > 0 {
		l.Explanation += fmt.Sprintf(" Of %d key exchanges, %d were post-quantum.", l.Sessions.PostQuantum+l.Sessions.Classical, l.Sessions.PostQuantum)
	}
}

// noteRefusal marks a link that once agreed on keys, but whose latest attempt was refused.
func (l *Link) noteRefusal(sessions []document.Session) {
	for _, s := range slices.Backward(sessions) {
		if s.PostQuantum != nil || l.Protection == Refused || l.Protection == Cleartext {
			return
		} else if s.Refusal != "" {
			l.Suspect, l.Explanation = true, fmt.Sprintf("The %s refused the latest attempt with %s. Before that: %s", title(l.To), s.Refusal, l.Explanation)
			return
		}
	}
}
