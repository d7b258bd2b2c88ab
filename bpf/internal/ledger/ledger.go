// Package ledger adds sessions up to a panel for each server, a map of who talked to whom, alerts and a verdict.
// Its memory is bounded. It is for one goroutine.
package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"pq5g/internal/document"
)

const (
	maxServers = 1024
	maxEdges   = 8192
	maxAlerts  = 1024
	maxLabels  = 32 // key exchanges, and signatures, in one panel
)

type serverKey struct {
	protocol string
	address  netip.AddrPort
}

func (k serverKey) compare(other serverKey) int {
	return cmp.Or(k.address.Compare(other.address), cmp.Compare(k.protocol, other.protocol))
}

type server struct {
	document.Panel
	// forScanner is a post-quantum exchange that a scanner got, and forPeer the first classical one that a peer did.
	forScanner string
	forPeer    *document.Alert
}

type edgeKey struct {
	client netip.Addr
	serverKey
	exchange  string
	undecided int // 1 where an exchange was chosen and then not seen through
}

// Ledger is what a watch has learned so far.
type Ledger struct {
	hosts Hosts
	raise func(document.Alert)

	outcomes document.Outcomes
	servers  map[serverKey]*server
	edges    map[edgeKey]*document.Edge
	alerts   []*document.Alert
	raised   map[alertKey]*document.Alert
	inside

	sawScanner bool
	// open counts the sessions that may or may not have deserved an alert.
	open int
	// untracked counts the sessions and alerts for which a table had no room.
	untracked int
}

// New returns a ledger that calls raise once for each alert.
func New(hosts Hosts, raise func(document.Alert)) *Ledger {
	return &Ledger{
		hosts: hosts, raise: raise,
		servers: map[serverKey]*server{}, edges: map[edgeKey]*document.Edge{}, raised: map[alertKey]*document.Alert{},
	}
}

func signature(s *document.WireSignature) string {
	switch {
	case s.SchemeID != 0:
		return cmp.Or(s.Scheme, fmt.Sprintf("0x%04X", s.SchemeID))
	case s.PostQuantum == nil:
		return "unknown"
	case *s.PostQuantum:
		return "post-quantum (inferred)"
	}
	return "classical (inferred)"
}

func count(labels map[string]int, label string) {
	if labels[label] == 0 && len(labels) >= maxLabels {
		label = "other"
	}
	labels[label]++
}

// Session takes a session of the decoders.
func (l *Ledger) Session(s *document.Session) {
	client, _ := netip.ParseAddrPort(s.Client) // the decoders wrote both
	address, _ := netip.ParseAddrPort(s.Server)
	key := edgeKey{client.Addr(), serverKey{s.Protocol, address}, s.KeyExchange(), 0}
	if s.PostQuantum == nil {
		key.undecided = 1
	}
	l.outcomes.Add(s.PostQuantum)

	srv := l.server(key.serverKey)
	if srv != nil {
		srv.add(s, key.exchange)
	}
	if !l.addEdge(key, s) || srv == nil {
		l.untracked++
	}
	l.judge(s, key, srv)
}

// server returns nil if there is no room for another.
func (l *Ledger) server(key serverKey) *server {
	if l.servers[key] == nil && len(l.servers) < maxServers {
		l.servers[key] = &server{Panel: document.Panel{
			Protocol: key.protocol, Server: key.address.String(), Name: l.hosts.names[key.address.Addr()],
			KeyExchanges: map[string]int{}, Signatures: map[string]int{},
		}}
	}
	return l.servers[key]
}

func (srv *server) add(s *document.Session, exchange string) {
	srv.Sessions.Add(s.PostQuantum)
	count(srv.KeyExchanges, exchange)
	if s.ServerSignature != nil {
		count(srv.Signatures, signature(s.ServerSignature))
	}
	if s.Refusal != "" {
		srv.Refused++
	}
	if s.HelloRetry || s.IKE != nil && len(s.IKE.Retries) > 0 {
		srv.Retried++
	}
	if s.Offer != nil && s.Offer.Packets > 1 {
		srv.SplitHellos++
	}
}

func (l *Ledger) addEdge(key edgeKey, s *document.Session) bool {
	if l.edges[key] == nil {
		if len(l.edges) == maxEdges {
			return false
		}
		l.edges[key] = &document.Edge{
			Protocol: s.Protocol, Client: key.client.String(), ClientName: l.hosts.names[key.client], Scanner: l.hosts.isScanner(key.client),
			Server: s.Server, ServerName: l.hosts.names[key.address.Addr()], KeyExchange: key.exchange, PostQuantum: s.PostQuantum,
		}
	}
	l.edges[key].Sessions++
	return true
}

// Fill completes a summary that has its counts. flaw says why the watch did not see all that it should, if so.
// The summary shares nothing that the ledger will change.
func (l *Ledger) Fill(s *document.WatchSummary, flaw string) {
	s.Sessions = l.outcomes.PostQuantum + l.outcomes.Classical + l.outcomes.Undecided
	s.Outcomes, s.Untracked = new(l.outcomes), l.untracked
	for _, key := range slices.SortedFunc(maps.Keys(l.servers), serverKey.compare) {
		panel := l.servers[key].Panel
		panel.KeyExchanges, panel.Signatures = maps.Clone(panel.KeyExchanges), maps.Clone(panel.Signatures)
		s.Servers = append(s.Servers, panel)
	}
	for _, key := range slices.SortedFunc(maps.Keys(l.edges), func(a, b edgeKey) int {
		return cmp.Or(a.client.Compare(b.client), a.compare(b.serverKey), cmp.Compare(a.exchange, b.exchange), a.undecided-b.undecided)
	}) {
		s.Map = append(s.Map, *l.edges[key])
	}
	for _, a := range l.alerts {
		s.Alerts = append(s.Alerts, *a)
	}
	l.fillInside(s)
	s.Verdict, s.Reason = l.verdict(s, flaw)
}
