package judge

import (
	"cmp"
	"fmt"
	"slices"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// attest comes last, as its verdict is on all that the step has found.
func (w *wire) attest(alerts []results.Alert) results.Attestation {
	a := results.Attestation{
		Schema: results.AttestationSchema, Alerts: alerts, Panels: w.panels(alerts), Map: []document.Edge{}, Traffic: []results.Traffic{},
	}
	for i, watch := range []results.Watch{w.measured.SBI, w.measured.Transit} {
		if s, probe := watch.Summary, []string{plan.SBIWatch, plan.TransitWatch}[i]; s != nil {
			a.Lost, a.Map, a.Traffic = a.Lost+s.Lost, append(a.Map, s.Map...), append(a.Traffic, traffic(probe, s)...)
			for _, what := range s.Unavailable {
				a.Unavailable = append(a.Unavailable, what+" (the "+probe+" probe)")
			}
		}
	}
	for _, c := range w.measured.Captures {
		a.Lost += c.Doc.Dropped
	}
	switch incomplete := a.Lost > 0 || !w.sbiWhole || !w.transitWhole; {
	case len(w.failures) > 0 && !incomplete:
		a.Verdict, a.Reason = document.Fail, firstOf(w.failures)
	case len(w.doubts) > 0:
		a.Verdict, a.Reason = document.Inconclusive, firstOf(slices.Concat(w.doubts, w.failures))
	default:
		a.Verdict, a.Reason = document.Pass, "no alert, no disagreement and no loss"
		if n := w.rekeyed(); n > 0 {
			a.Reason += fmt.Sprintf("; IKE SAs that were agreed under encryption, which only a step of tunnels can judge: %d", n)
		}
	}
	return a
}

func firstOf(findings []string) string {
	if len(findings) > 1 {
		return fmt.Sprintf("%s; and %d more", findings[0], len(findings)-1)
	}
	return findings[0]
}

func (w *wire) rekeyed() (n int) {
	for _, s := range w.measured.Transit.Sessions {
		if s.ResponderSPI != "" && s.KeyExchanges == nil && s.Refusal == "" {
			n++
		}
	}
	return n
}

func traffic(probe string, s *document.WatchSummary) (rows []results.Traffic) {
	for i, v := range cmp.Or(s.Traffic, new(document.Traffic)).Volumes() {
		row := results.Traffic{Probe: probe, Service: v.Name, Volume: v.Volume}
		if s.XDP != nil {
			row.XDP = &s.XDP.Volumes()[i].Volume
		}
		if row.Packets > 0 || row.XDP != nil && row.XDP.Packets > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// panels has one for each function's SBI and each node's IKE, even where nothing was seen.
func (w *wire) panels(alerts []results.Alert) []results.Panel {
	var panels []results.Panel
	for _, f := range w.plan.Functions {
		p := w.panel(f.Role, document.ProtocolTLS, w.measured.SBI.Sessions, alerts)
		var sockets []results.Socket
		for _, c := range w.measured.Sockets {
			if c.Side == document.SideServer && c.Server == f.Listen.String() {
				sockets = append(sockets, socketOf(c))
			}
		}
		p.TCP = sumUpSockets(sockets)
		panels = append(panels, p)
	}
	for _, d := range w.plan.Daemons {
		panels = append(panels, w.panel(d.Node, document.ProtocolIKEv2, w.measured.Transit.Sessions, alerts))
	}
	return panels
}

func (w *wire) panel(node, protocol string, sessions []document.Session, alerts []results.Alert) results.Panel {
	p := results.Panel{Function: node, Protocol: protocol, Signatures: map[string]int{}}
	for _, s := range sessions {
		if s.Protocol != protocol {
			continue
		}
		switch client := w.plan.NodeAt(s.Client); {
		case w.plan.NodeAt(s.Server) == node:
			if client == plan.Scanner {
				addExchange(&p.ForScanner, s)
			} else {
				addExchange(&p.ForPeers, s)
			}
			if signed, ok := w.measured.Signatures[s.ClientRandom]; ok {
				p.Signatures[schemeName(signed)]++
			}
		case client == node:
			addExchange(&p.AsClient, s)
		}
	}
	for _, a := range alerts {
		onSBI := a.Protocol == document.ProtocolTLS
		if a.Excuse == "" && (a.ClientName == node || a.ServerName == node) && onSBI == (protocol == document.ProtocolTLS) {
			p.Alerts++
		}
	}
	return p
}

func addExchange(e *results.Exchanges, s document.Session) {
	if e.Add(s.PostQuantum); s.PostQuantum == nil {
		return
	}
	if e.KeyExchanges == nil {
		e.KeyExchanges = map[string]int{}
	}
	e.KeyExchanges[s.KeyExchange()]++
}
