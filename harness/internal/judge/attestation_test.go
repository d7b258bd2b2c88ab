package judge

import (
	"strings"
	"testing"
	"time"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// sessionOf returns what the wire showed of a connection.
func sessionOf(m *results.Measured, c document.Connection) *document.Session {
	for i, s := range m.SBI.Sessions {
		if s.ClientRandom == c.ClientRandom {
			return &m.SBI.Sessions[i]
		}
	}
	return nil
}

func TestOnlyWhatWasSeenAgrees(t *testing.T) {
	type measured = *results.Measured
	sample := func(m measured) *document.Session { return sessionOf(m, firstSample(m).Connection) }
	for name, c := range map[string]struct {
		spoil            func(measured)
		disagree, unseen int
		verdict          document.Verdict
	}{
		"as recorded":       {func(measured) {}, 0, 0, document.Pass},
		"another group":     {func(m measured) { sample(m).GroupID++ }, 1, 0, document.Fail},
		"another share":     {func(m measured) { sample(m).ServerShareSize++ }, 1, 0, document.Fail},
		"another server":    {func(m measured) { sample(m).Server = "10.5.0.10:8000" }, 1, 0, document.Fail},
		"another port":      {func(m measured) { sample(m).Client = "10.5.0.100:1" }, 0, 1, document.Fail},
		"one claimed twice": {func(m measured) { m.Benches[0].Doc.Setup = append(m.Benches[0].Doc.Setup, firstSample(m).Connection) }, 0, 1, document.Fail},
		"another signature": {func(m measured) {
			m.Signatures = map[string]document.WireSignature{firstSample(m).ClientRandom: {SchemeID: 0x0403, Scheme: "ECDSA-P256"}}
		}, 1, 0, document.Fail},
		"a refusal that was lost": {func(m measured) {
			sessionOf(m, firstTarget(m).Connections[0]).Refusal, m.SBI.Summary.Lost = "", 1
		}, 0, 1, document.Inconclusive},
		"a disagreement beside a loss": {func(m measured) { sample(m).GroupID, m.Transit.Summary.Lost = 1, 1 }, 1, 0, document.Inconclusive},
		"a capture's loss":             {func(m measured) { m.Captures[0].Doc.Dropped = 1 }, 0, 0, document.Inconclusive},
		"a probe without a summary":    {func(m measured) { m.Transit.Summary = nil }, 0, 0, document.Inconclusive},
	} {
		p, m := recorded(t)
		c.spoil(m)
		step, got := Wire(p, m, nil)
		var rows, table results.Tally
		for _, j := range got.Agreement.Connections {
			rows.Add(j.Finding)
		}
		for _, h := range got.Agreement.Handshakes {
			table = results.Tally{Agree: table.Agree + h.All.Agree, Disagree: table.Disagree + h.All.Disagree, Unseen: table.Unseen + h.All.Unseen}
		}
		if rows != table || rows.Agree == 0 || rows.Disagree != c.disagree || rows.Unseen != c.unseen {
			t.Errorf("%s: the connections give %+v, and the table %+v", name, rows, table)
		}
		if a := got.Attestation; a.Verdict != c.verdict || (step.Status == results.Passed) != (c.verdict == document.Pass) || c.disagree > 0 && step.Status != results.Failed {
			t.Errorf("%s: the verdict is %s (%s), and the step %s", name, a.Verdict, a.Reason, step.Status)
		}
	}
}

func TestASessionGetsItsOwnSocketAndLevel(t *testing.T) {
	p, m := recorded(t)
	s := sessionOf(m, firstSample(m).Connection)
	s.Time = time.Unix(100, 0)
	socket := func(side string, seconds int64, mss uint32) document.TCPConnection {
		return document.TCPConnection{Time: time.Unix(seconds, 0), Client: s.Client, Server: s.Server, Side: side, Established: document.TCPState{MSS: mss}}
	}
	m.Sockets = []document.TCPConnection{socket("client", 30, 1), socket("server", 100, 2), socket("client", 99, 3), socket("client", 170, 4)}
	m.Signatures = map[string]document.WireSignature{s.ClientRandom: {PostQuantum: new(true)}}
	_, got := Wire(p, m, nil)
	for _, j := range got.Agreement.Connections {
		if own := j.ClientRandom == s.ClientRandom; own != (j.TCP != nil) || own && j.TCP.MSS != 3 || own != (j.Seen.Level == document.FullPQ) {
			t.Errorf("%s has the level %q and the socket %+v", j.Client, j.Seen.Level, j.TCP)
		}
	}
	if h := got.Agreement.Handshakes[1]; h.OverMSS != nil || h.TCP.MSS.N != 1 {
		t.Errorf("one socket gives %+v", h)
	}
}

func TestAnAlertStandsUnlessTheRunCausedIt(t *testing.T) {
	type measured = *results.Measured
	// fallback adds classical SAs from these ports of the gNB, beside a step of the kind ike.
	fallback := func(ports ...string) func(*plan.Plan, measured) {
		return func(_ *plan.Plan, m measured) {
			m.Gateways = make([]results.From[document.IKE], 1)
			for _, port := range ports {
				m.Transit.Summary.Sessions++
				m.Transit.Sessions = append(m.Transit.Sessions, document.Session{
					Protocol: "ikev2", Client: "10.0.1.2:" + port, Server: "10.0.4.2:500", PQOffered: true, PostQuantum: new(false),
				})
			}
			m.Transit.Summary.Alerts = []document.Alert{{Kind: "fallback", Protocol: "ikev2", Client: "10.0.1.2", Server: "10.0.4.2:500", Sessions: len(ports)}}
		}
	}
	cleartext := func(ipsec bool) func(*plan.Plan, measured) {
		return func(p *plan.Plan, m measured) {
			p.Links[1].IPsec, m.Transit.Summary.Packets.GTPU = ipsec, 1
			m.Transit.Summary.Alerts = []document.Alert{{Kind: "cleartext", Protocol: "N3", Client: "10.3.0.1", Server: "10.3.0.2"}}
		}
	}
	for name, c := range map[string]struct {
		spoil  func(*plan.Plan, measured)
		excuse string
	}{
		"a daemon's fallback":             {fallback("500"), ""},
		"a prober's fallback":             {fallback("40000"), "a step of the kind ike"},
		"a daemon's among a prober's":     {fallback("40000", "500", "40001"), ""},
		"cleartext in a tunnel's link":    {cleartext(true), ""},
		"cleartext by choice":             {cleartext(false), "gives n3 no IPsec"},
		"cleartext that was only counted": {func(_ *plan.Plan, m measured) { m.Transit.Summary.Packets.GTPU = 1 }, ""},
	} {
		p, m := recorded(t)
		c.spoil(p, m)
		step, got := Wire(p, m, nil)
		a := got.Attestation
		if len(a.Alerts) != 1 {
			t.Fatalf("%s: got %+v", name, a.Alerts)
		}
		alert, excused := a.Alerts[0], c.excuse != ""
		if alert.ClientName != "gnb" || alert.ServerName != "upf" || alert.Link != "n3" || !strings.Contains(alert.Excuse, c.excuse) || (alert.Excuse != "") != excused {
			t.Errorf("%s: got %+v", name, alert)
		}
		if (a.Verdict == document.Pass) != excused || (step.Status == results.Passed) != excused {
			t.Errorf("%s: the verdict is %s, and the step %s", name, a.Verdict, step.Status)
		}
	}
}

func TestACaptureThatWasKilledSpoilsTheAttestation(t *testing.T) {
	const killed = "the capture on gnb was killed"
	p, m := recorded(t)
	if step, got := Wire(p, m, nil, killed); step.Status != results.Failed || got.Attestation.Verdict != document.Fail || got.Attestation.Reason != killed {
		t.Errorf("the step %s, and the attestation is %s: %s", step.Status, got.Attestation.Verdict, got.Attestation.Reason)
	}
}
