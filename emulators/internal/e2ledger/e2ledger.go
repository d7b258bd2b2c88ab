// Package e2ledger keeps what one side of E2 counts and times, in bounded memory, and makes its document.
package e2ledger

import (
	"slices"
	"sync"
	"time"

	"pq5g/emulators/internal/e2sm"
	"pq5g/emulators/internal/sctp"
	"pq5g/internal/document"
)

const (
	// MaxNodes is the most nodes of a ledger.
	MaxNodes = 1024
	// MaxMeasurements is the most names that are summed up for one node.
	MaxMeasurements = 64

	maxLoops   = 1 << 17
	maxReports = 1 << 12
)

// Ledger is safe for concurrent use, as its nodes are.
type Ledger struct {
	side    string
	backend sctp.Backend
	start   time.Time

	mu      sync.Mutex
	nodes   []*Node
	loops   samples[document.E2Loop]
	reports samples[document.E2Report]
}

// New starts the clock of a side: document.E2Agent or document.E2RIC.
func New(side string, backend sctp.Backend) *Ledger {
	l := &Ledger{side: side, backend: backend, start: time.Now()}
	l.loops.limit, l.reports.limit = maxLoops, maxReports
	return l
}

// Node is the account of one E2 node.
type Node struct {
	ledger         *Ledger
	doc            document.E2Node
	loops, reports int
}

// Node returns the account of that name, or nil if it is new and the ledger is full.
func (l *Ledger) Node(name string) *Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.nodes, func(n *Node) bool { return n.doc.Node == name }); i >= 0 {
		return l.nodes[i]
	}
	if len(l.nodes) == MaxNodes {
		return nil
	}
	l.nodes = append(l.nodes, &Node{ledger: l, doc: document.E2Node{Node: name}})
	return l.nodes[len(l.nodes)-1]
}

// Update changes the node's part of the document.
func (n *Node) Update(change func(*document.E2Node)) {
	n.ledger.mu.Lock()
	defer n.ledger.mu.Unlock()
	change(&n.doc)
}

// Fail counts a procedure that was refused.
func (n *Node) Fail(err error) {
	n.Update(func(d *document.E2Node) { d.Failures, d.Error = d.Failures+1, err.Error() })
}

// ErrorIndication counts one that was sent or received.
func (n *Node) ErrorIndication(err error) {
	n.Update(func(d *document.E2Node) { d.ErrorIndications, d.Error = d.ErrorIndications+1, err.Error() })
}

// Subscribed counts a subscription, and keeps the time of the first.
func (n *Node) Subscribed(took time.Duration) {
	n.Update(func(d *document.E2Node) {
		if d.Subscriptions++; d.SubscriptionMS == nil {
			d.SubscriptionMS = new(document.Milliseconds(took))
		}
	})
}

// Loop records one that was closed.
func (n *Node) Loop(began, ended time.Time) {
	n.Update(func(d *document.E2Node) {
		n.ledger.loops.add(n.loops, document.E2Loop{Node: d.Node, AtMS: document.Milliseconds(began.Sub(n.ledger.start)), MS: document.Milliseconds(ended.Sub(began))})
		n.loops++
	})
}

// maxValue keeps a peer's values from adding up to infinity, which JSON cannot hold.
const maxValue = 1e100

// Report records the values of one granularity period, which has one for each name.
func (n *Node) Report(at time.Time, names []string, values []e2sm.Value) {
	n.Update(func(d *document.E2Node) {
		report := document.E2Report{Node: d.Node, AtMS: document.Milliseconds(at.Sub(n.ledger.start)), Values: map[string]float64{}}
		for i, name := range names {
			v := values[i].Number
			if sum := n.measurement(name); sum != nil && values[i].Kind != e2sm.NoValue && -maxValue < v && v < maxValue {
				if sum.N == 0 {
					sum.Max = v
				}
				sum.N, sum.Sum, sum.Max, sum.Last = sum.N+1, sum.Sum+v, max(sum.Max, v), v
				report.Values[sum.Name] = v
			}
		}
		n.ledger.reports.add(n.reports, report)
		n.reports++
	})
}

func (n *Node) measurement(name string) *document.E2Measurement {
	all := &n.doc.Measurements
	if i := slices.IndexFunc(*all, func(m document.E2Measurement) bool { return m.Name == name }); i >= 0 {
		return &(*all)[i]
	}
	if len(*all) == MaxMeasurements {
		return nil
	}
	*all = append(*all, document.E2Measurement{Name: name})
	return &(*all)[len(*all)-1]
}

// Document is all that was recorded so far.
func (l *Ledger) Document() *document.E2 {
	l.mu.Lock()
	defer l.mu.Unlock()
	doc := &document.E2{Side: l.side, Versions: e2sm.Versions(), SCTP: string(l.backend), Start: l.start.UTC(), Nodes: []document.E2Node{}}
	doc.Loops, doc.LoopStride = l.loops.all()
	doc.Reports, doc.ReportStride = l.reports.all()
	for _, n := range l.nodes {
		node := n.doc
		node.Measurements = []document.E2Measurement{}
		for _, m := range n.doc.Measurements {
			if m.N > 0 {
				node.Measurements = append(node.Measurements, m)
			}
		}
		doc.Nodes = append(doc.Nodes, node)
		doc.Setups += node.Setups
		doc.Subscriptions += node.Subscriptions
		doc.Indications += node.Indications
		doc.Controls += node.Controls
		doc.Acknowledgements += node.Acknowledgements
		doc.Failures += node.Failures
		doc.Unanswered += node.Unanswered
		doc.ErrorIndications += node.ErrorIndications
	}
	return doc
}
