package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// alerts returns the probes' alerts, and fails the step for each that the run did not cause on purpose.
func (w *wire) alerts(inClear map[string]uint64) []results.Alert {
	all := []results.Alert{}
	for _, watch := range []results.Watch{w.measured.SBI, w.measured.Transit} {
		for _, a := range cmp.Or(watch.Summary, new(document.WatchSummary)).Alerts {
			all = append(all, w.place(a, watch.Sessions))
		}
	}
	// A probe knows a link by its ports, and a packet socket takes some cleartext for decrypted. The counts miss neither.
	for _, l := range w.plan.Links {
		raised := slices.ContainsFunc(all, func(a results.Alert) bool { return a.Kind == document.AlertCleartext && a.Link == l.Name })
		if l.IPsec && inClear[l.Name] > 0 && !raised {
			all = append(all, w.place(document.Alert{
				Kind: document.AlertCleartext, Client: l.Initiator.Address.String(), Server: l.Responder.Address.String(), Protocol: strings.ToUpper(l.Name),
				Details: fmt.Sprintf("packets of %s, in either direction, are not in ESP: %d", strings.ToUpper(l.Name), inClear[l.Name]),
			}, nil))
		}
	}
	for _, a := range all {
		if a.Excuse == "" {
			w.failf("alert %s, from %s to %s: %s", a.Kind, cmp.Or(a.ClientName, a.Client), cmp.Or(a.ServerName, a.Server), a.Details)
		}
	}
	return all
}

// place adds to an alert what only the plan can tell.
func (w *wire) place(raised document.Alert, sessions []document.Session) results.Alert {
	a := results.Alert{Alert: raised, ClientName: w.plan.NodeAt(raised.Client), ServerName: w.plan.NodeAt(raised.Server)}
	switch {
	case a.Kind == document.AlertCleartext:
		// A port of the transit node is protected as a whole, though it may also carry a link that is not.
		l := w.plan.Link(strings.ToLower(a.Protocol))
		if a.Link = l.Name; l.Name != "" && !l.IPsec {
			a.Excuse = "the topology gives " + l.Name + " no IPsec"
		}
	case a.Protocol == document.ProtocolIKEv2:
		a.Link, a.Excuse = w.linkBetween(a.Client, a.Server).Name, w.excuseAll(raised, sessions)
	}
	return a
}

// excuseAll excuses a fallback of IKE only if each SA that it stands for has an excuse.
func (w *wire) excuseAll(a document.Alert, sessions []document.Session) string {
	var excuses []string
	for _, s := range sessions {
		if plan.Host(s.Client) == plan.Host(a.Client) && s.Server == a.Server && s.PQOffered && classical(s) {
			excuses = append(excuses, w.excuse(s))
		}
	}
	if len(excuses) < a.Sessions || slices.Contains(excuses, "") {
		return ""
	}
	return strings.Join(union(excuses), "; ")
}

// excuse says why a classical IKE SA is the run's own doing, or is "". The offers of pq5g ike, unlike a daemon's, do
// not come from IKE's own ports.
func (w *wire) excuse(s document.Session) string {
	switch {
	case w.planted[s.InitiatorSPI]:
		return "a step planted it"
	case len(w.measured.Gateways) > 0 && !s.FromDaemon():
		return "a step of the kind ike made the offer"
	}
	return ""
}

func classical(s document.Session) bool { return s.PostQuantum != nil && !*s.PostQuantum }

// linkBetween returns the link whose IKE runs between two addresses, or the zero Link.
func (w *wire) linkBetween(a, b string) plan.Link {
	for _, l := range w.plan.Links {
		if first, second := plan.Host(a), plan.Host(b); first != second && l.Crosses(first) && l.Crosses(second) {
			return l
		}
	}
	return plan.Link{}
}
