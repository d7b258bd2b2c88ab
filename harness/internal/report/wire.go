package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

func (r run) wire() section {
	agreement, transit, sessions := &table{name: "agreement"}, &table{name: "transit"}, &table{name: "sessions"}
	if a := r.Agreement; a != nil {
		row := func(witness, claims string, t results.Tally) {
			if t.Total() > 0 {
				agreement.add(text("witness", "Witness", witness), text("claims", "Its claims", claims),
					count("agree", "Wire agrees", t.Agree), count("disagree", "Disagrees", t.Disagree), count("unseen", "Not seen", t.Unseen))
			}
		}
		row("validator", "group and key share size of each connection", a.Validator)
		row("benchmark", "the same, and the dialect", a.Bench)
		row("topology", "group of each connection between functions", a.Functions)
		row("daemons", "key exchanges of each IKE SA", a.Daemons)
	}
	plot := &figure{name: "transit", Title: "Packets on the transit node", unit: "packets", bars: true}
	if summary := r.Transit.Summary; summary != nil {
		p := summary.Packets
		classes := []cell{
			count("esp", "ESP", p.ESP), count("ike", "IKE", p.IKE), count("sctp", "SCTP in clear", p.SCTP),
			count("gtpu", "GTP-U in clear", p.GTPU), count("pfcp", "PFCP in clear", p.PFCP),
		}
		for i, n := range []uint64{p.ESP, p.IKE, p.SCTP, p.GTPU, p.PFCP} {
			plot.add(classes[i].title, 0, float64(n))
		}
		transit.add(append(classes, count("fragments", "IP fragments", p.Fragments), count("other_ip", "Other IP", p.OtherIP+p.TCP),
			count("not_ip", "Not IP", p.NotIP), count("lost", "Lost by the probe", summary.Lost))...)
	}
	name := r.names()
	for _, s := range slices.Concat(r.Transit.Sessions, r.SBI.Sessions) {
		sessions.add(text("protocol", "", s.Protocol), text("client", "", s.Client), text("server", "", s.Server),
			text("key_exchange", "", s.Group+strings.Join(s.KeyExchanges, " + ")), flag("pq_offered", "", s.PQOffered),
			flagIfKnown("post_quantum", "", s.PostQuantum), text("client_name", "", name(s.Client)), text("server_name", "", name(s.Server)))
	}
	verdict, alerts, traffic := r.attested()
	return section{
		Title: "On the wire", tables: []*table{verdict, alerts, agreement, traffic, transit, sessions}, Figures: []*figure{plot},
		Note: fmt.Sprintf("Seen by the %s probes on the SBI switch, and on the transit node that the links cross. "+
			"They see key exchanges, but no TLS 1.3 certificate or signature; a dialect is inferred from the key share's layout. "+
			"A segment that offloading has left whole counts as one packet.", r.Backends.Wire),
	}
}

// names gives each address that had a session the name of its node. Results of earlier releases have none.
func (r run) names() func(address string) string {
	names := map[netip.Addr]string{}
	for _, e := range cmp.Or(r.Attestation, new(results.Attestation)).Map {
		names[plan.Host(e.Client)], names[plan.Host(e.Server)] = e.ClientName, e.ServerName
	}
	return func(address string) string { return names[plan.Host(address)] }
}

// attested returns the wire's verdict, its alerts and its counts by service.
func (r run) attested() (verdict, alerts, traffic *table) {
	verdict, alerts, traffic = &table{name: "wire-verdict"}, &table{name: "alerts"}, &table{name: "traffic"}
	a := r.Attestation
	if a == nil {
		return verdict, alerts, traffic
	}
	verdict.add(text("verdict", "Verdict", string(a.Verdict)), count("alerts", "Alerts", a.Standing()), count("lost", "Lost events", a.Lost),
		text("reason", "Reason", a.Reason), text("unavailable", "Not gathered", strings.Join(a.Unavailable, ". ")))
	for _, alert := range a.Alerts {
		sessions := count("sessions", "Sessions", alert.Sessions)
		if alert.Kind == document.AlertCleartext {
			sessions.value = ""
		}
		alerts.add(text("kind", "Alert", alert.Kind), text("protocol", "On", alert.Protocol), text("link", "", alert.Link),
			text("client_name", "From", cmp.Or(alert.ClientName, alert.Client)), text("server_name", "To", cmp.Or(alert.ServerName, alert.Server)),
			text("client", "", alert.Client), text("server", "", alert.Server), text("key_exchange", "", alert.KeyExchange), sessions,
			text("details", "What was seen", alert.Details), text("excuse", "Expected, because", alert.Excuse))
	}
	services := map[string]string{
		"sbi": "SBI", "ngap": "NGAP in clear", "e2ap": "E2AP in clear", "gtpu": "GTP-U in clear", "pfcp": "PFCP in clear",
		"ike": "IKE", "esp_plain": "ESP", "esp_in_udp": "ESP in UDP", "other": "Other IP",
	}
	for _, t := range a.Traffic {
		var packets, bytes *float64
		if t.XDP != nil {
			packets, bytes = new(float64(t.XDP.Packets)), new(float64(t.XDP.Bytes))
		}
		traffic.add(text("probe", "Probe", t.Probe), text("service", "", t.Service), text("title", "Service", cmp.Or(services[t.Service], t.Service)),
			count("packets", "Packets", t.Packets), count("bytes", "Bytes", t.Bytes),
			decimal("xdp_packets", "Packets at XDP", 0, packets), decimal("xdp_bytes", "Bytes at XDP", 0, bytes))
	}
	return verdict, alerts, traffic
}

func (r run) wireTile() tile {
	a := r.Attestation
	return tile{string(a.Verdict), fmt.Sprintf("on the wire; alerts: %d, lost events: %d", a.Standing(), a.Lost)}
}
