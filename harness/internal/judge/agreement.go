package judge

import (
	"cmp"
	"fmt"
	"slices"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
	"pq5g/internal/stats"
)

// hello names a TLS connection. A port alone may be used again, and a random may be replayed.
type hello struct{ client, random string }

// join fills in what the wire says of each connection of the validator and the benchmark.
func (w *wire) join(a *results.Agreement) {
	unclaimed := map[hello]*document.Session{}
	for i, s := range w.measured.SBI.Sessions {
		if plan.Host(s.Client) == plan.ScannerAddress(w.plan.Topology) {
			unclaimed[hello{s.Client, s.ClientRandom}] = &w.measured.SBI.Sessions[i]
		}
	}
	sockets := map[[2]string][]document.TCPConnection{}
	for _, c := range w.measured.Sockets {
		if ends := [2]string{c.Client, c.Server}; c.Side == document.SideClient {
			sockets[ends] = append(sockets[ends], c)
		}
	}
	for _, j := range w.claims() {
		key, observed := hello{j.Client, j.ClientRandom}, ""
		if s := unclaimed[key]; s != nil {
			delete(unclaimed, key) // one session bears out one claim
			j.Seen, j.TCP = w.seen(s), nearest(sockets[[2]string{s.Client, s.Server}], s)
			observed = difference(j, s.Server)
		}
		// Where packets were lost, a hello without an answer may have had one.
		seen := j.Seen != nil && (w.sbiWhole || j.Seen.TLSVersion != "" || j.Seen.Refusal != "")
		tally := &a.Validator
		if j.Witness == results.Benchmark {
			tally = &a.Bench
		}
		j.Finding = w.tally(tally, seen, w.sbiWhole,
			fmt.Sprintf("the %s's connection from %s to %s, in %s", j.Witness, j.Client, j.Server, describe(j.Claimed)), observed)
		a.Connections = append(a.Connections, j)
	}
	a.Unclaimed = len(unclaimed)
	for _, witness := range []string{results.Validator, results.Benchmark} {
		if h := sumUp(witness, a.Connections); h.All.Total() > 0 {
			a.Handshakes = append(a.Handshakes, h)
		}
	}
}

// claims lists every hello that the validator and the benchmark say they sent, but for the benchmark's failures.
func (w *wire) claims() (all []results.Joined) {
	add := func(witness, step string, c document.Connection, group, signature string) {
		if c.ClientRandom != "" { // or no hello was sent
			all = append(all, results.Joined{
				Witness: witness, Step: step, Function: w.plan.NodeAt(c.Server), Client: c.Client, Server: c.Server, ClientRandom: c.ClientRandom,
				Claimed: results.Choice{GroupID: c.GroupID, ShareSize: c.ServerShareSize, Group: group, Signature: signature},
			})
		}
	}
	for _, from := range slices.Concat(w.measured.Validations, w.measured.PlantScans) {
		for _, t := range from.Doc.Targets {
			for _, c := range t.Connections {
				add(results.Validator, from.Step, c, "", "")
			}
		}
	}
	for _, from := range w.measured.Benches {
		for _, c := range from.Doc.Setup {
			add(results.Benchmark, from.Step, c, "", "")
		}
		for _, r := range from.Doc.Results {
			for _, h := range r.Samples {
				if h.Error == "" {
					add(results.Benchmark, from.Step, h.Connection, r.Group, r.Signature)
				}
			}
		}
	}
	return all
}

func (w *wire) seen(s *document.Session) *results.Seen {
	signed := w.measured.Signatures[s.ClientRandom]
	seen := &results.Seen{
		Choice:        results.Choice{GroupID: s.GroupID, ShareSize: s.ServerShareSize, Group: s.Group, Signature: schemeName(signed)},
		SignatureSize: signed.Size, PQOffered: s.PQOffered, HelloRetry: s.HelloRetry, TLSVersion: s.TLSVersion, Refusal: s.Refusal,
	}
	if s.Offer != nil {
		seen.HelloSize = s.Offer.Size
	}
	if s.PostQuantum != nil && (!*s.PostQuantum || signed.PostQuantum != nil) {
		seen.Level = document.LevelOf(*s.PostQuantum, signed.PostQuantum != nil && *signed.PostQuantum)
	}
	return seen
}

func schemeName(s document.WireSignature) string {
	if s.Scheme == "" && s.SchemeID != 0 {
		return fmt.Sprintf("0x%04X", s.SchemeID)
	}
	return s.Scheme
}

func groupName(name string, id uint16) string { return cmp.Or(name, fmt.Sprintf("0x%04X", id)) }

// difference describes what the wire shows in place of a claim, or is "". Names are compared where the witness gives
// them, and a signature only where it was read.
func difference(j results.Joined, server string) string {
	claimed, seen := j.Claimed, j.Seen.Choice
	switch {
	case server != j.Server:
		return "it going to " + server
	case seen.GroupID != claimed.GroupID, seen.ShareSize != claimed.ShareSize, claimed.Group != "" && seen.Group != claimed.Group,
		claimed.Signature != "" && seen.Signature != "" && seen.Signature != claimed.Signature:
		return describe(seen)
	}
	return ""
}

func describe(c results.Choice) string {
	if c.GroupID == 0 {
		return "no group"
	}
	text := fmt.Sprintf("%s (%#04x) with a share of %d bytes", cmp.Or(c.Group, "the group"), c.GroupID, c.ShareSize)
	if c.Signature != "" {
		text += ", signed with " + c.Signature
	}
	return text
}

// nearest picks a session's socket among those with its addresses and ports, or returns nil if there is none.
func nearest(sockets []document.TCPConnection, s *document.Session) *results.Socket {
	if len(sockets) == 0 {
		return nil
	}
	return new(socketOf(slices.MinFunc(sockets, func(a, b document.TCPConnection) int {
		return cmp.Compare(a.Time.Sub(s.Time).Abs(), b.Time.Sub(s.Time).Abs())
	})))
}

func socketOf(c document.TCPConnection) results.Socket {
	return results.Socket{TCPState: c.Established, Retransmissions: c.Retransmissions}
}

func sumUpSockets(sockets []results.Socket) *results.Sockets {
	if len(sockets) == 0 {
		return nil
	}
	var mss, cwnd, srtt []float64
	var retransmissions uint64
	for _, s := range sockets {
		mss, cwnd, retransmissions = append(mss, float64(s.MSS)), append(cwnd, float64(s.Cwnd)), retransmissions+uint64(s.Retransmissions)
		if s.SRTT > 0 { // there is no sample after a SYN was sent again
			srtt = append(srtt, float64(s.SRTT))
		}
	}
	return &results.Sockets{MSS: stats.Summarise(mss), Cwnd: stats.Summarise(cwnd), SRTT: stats.Summarise(srtt), Retransmissions: retransmissions}
}

func sumUp(witness string, connections []results.Joined) results.Handshakes {
	const recordHeader = 5
	h := results.Handshakes{Witness: witness, KeyExchanges: map[string]int{}, Signatures: map[string]int{}, Levels: map[document.Level]int{}}
	var sockets []results.Socket
	overMSS := 0
	for _, j := range connections {
		if j.Witness != witness {
			continue
		}
		if h.All.Add(j.Finding); j.Claimed.GroupID != 0 || j.Seen != nil && j.Seen.GroupID != 0 {
			h.Exchanged.Add(j.Finding)
		}
		if j.Seen != nil {
			addSeen(&h, j.Seen)
		}
		if j.TCP != nil {
			if sockets = append(sockets, *j.TCP); recordHeader+j.Seen.HelloSize > int(j.TCP.MSS) {
				overMSS++
			}
		}
	}
	if h.TCP = sumUpSockets(sockets); h.TCP != nil && len(sockets) == h.Hellos {
		h.OverMSS = &overMSS
	}
	return h
}

func addSeen(h *results.Handshakes, s *results.Seen) {
	if h.Hellos++; s.PQOffered {
		h.PQOffered++
	}
	if s.HelloRetry {
		h.Retried++
	}
	switch {
	case s.TLSVersion != "":
		h.Answered++
	case s.Refusal != "":
		h.Refused++
	default:
		h.Unanswered++
	}
	if s.GroupID != 0 {
		h.KeyExchanges[groupName(s.Group, s.GroupID)]++
	}
	if s.Signature != "" {
		h.Signatures[s.Signature]++
	}
	if s.Level != "" {
		h.Levels[s.Level]++
	}
}
