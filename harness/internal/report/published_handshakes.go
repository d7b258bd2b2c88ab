package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/stats"
)

func (s study) handshakeTables(dir results.Dir) []section {
	all := []section{s.table12(), s.table13(), s.table14()}
	if r, inner, ok := s.firstRun(dir, 0); ok {
		defer inner.Close()
		table15 := r.agreement()
		table15.Title, table15.Note, table15.tables = "Table 15: the wire against the benchmark", "Of the first run. "+table15.Note, table15.tables[:1]
		all = append(all, table15)
	}
	if core := s.Topology.Core; core.Real() {
		for i := range all {
			all[i].Note = "Ours are of a real core, " + core.Describe() + ", and the paper's of QORE with Ed448-Dilithium3. " + all[i].Note
		}
	}
	return append(all, s.table18())
}

// inPaper is a row of Tables 12 and 14 of "PQC Validator", whose X25519MLKEM768 is QORE's dialect.
type inPaper struct{ n, keygen, decap, verify, median, p95, sent, received float64 }

func sequentialInPaper(group string) inPaper {
	return map[string]inPaper{
		"X25519": {96, 43, 61, 230, 3, 98, 330, 5300}, "P-256": {76, 17, 54, 252, 5, 110, 360, 5300},
		"X25519MLKEM768": {94, 97, 117, 229, 5, 100, 1420, 5300},
		"P-384":          {68, 121, 445, 246, 10, 103, 390, 5300}, "P-521": {68, 374, 1013, 235, 14, 156, 420, 5300},
	}[strings.TrimPrefix(group, "QORE-")]
}

func (s study) table12() section {
	t := &table{name: "table12"}
	baseline := s.metric(0, "sequential", "handshake_ms", "X25519")
	for _, group := range s.subjects(0, "sequential") {
		paper, whole := sequentialInPaper(group), s.metric(0, "sequential", "handshake_ms", group)
		client := func(name string) *float64 { return median(s.metric(0, "sequential", name, group)) }
		server := func(name string) *float64 {
			if name == "sign_us" && spec.RSASignature(s.Topology.Core.Signature) {
				return nil
			}
			return median(s.metric(0, "server-side", name, observe.Pair(group, s.Topology.Core.Signature)))
		}
		var more *stats.Estimate
		if group != baseline.Subject && len(baseline.Medians) > 0 && len(whole.Medians) > 0 {
			more = new(stats.Welch(whole.Medians, baseline.Medians, 0.05))
		}
		t.add(slices.Concat(
			[]cell{text("group", "Group", group), text("signature", "", s.Topology.Core.Signature), count("n", "N", len(whole.Samples)), count("failed", "Failed", whole.Failed)},
			beside("keygen_us", "Keygen (µs)", "", 0, client("keygen_us"), paper.keygen), []cell{decimal("encap_us", "Encap (µs)", 0, server("encap_us"))},
			beside("decap_us", "Decap (µs)", "", 0, client("decap_us"), paper.decap), []cell{decimal("sign_us", "Sign (µs)", 0, server("sign_us"))},
			beside("verify_us", "Verify (µs)", "", 0, client("verify_us"), paper.verify),
			beside("median_ms", "Handshake (ms)", "", 2, median(whole), paper.median),
			beside("p95_ms", "P95 (ms)", "", 2, stats.Tail(whole.Samples, 95), paper.p95), estimate("over_x25519_ms", "Over X25519 (ms)", 2, more),
			[]cell{decimal("over_x25519_ms_paper", "Paper", -1, minus(known(paper.median), known(sequentialInPaper("X25519").median)))})...)
	}
	return oneTable("Table 12: the cost of one handshake", fmt.Sprintf("Medians of sequential handshakes with the UDM, signed with %s. "+
		"Encapsulating and signing, which the paper leaves blank, are timed in pq5g's reference server, where that has the same algorithms; its RSA keys are larger than a core's. "+
		"The paper's host is another, and it does not explain a P95 near 100 ms.", cmp.Or(s.Topology.Core.Signature, "its own key")), t)
}

func (s study) table13() section {
	clients := []int{1, 10, 50, 100, 500}
	paper := map[string][3][5]float64{
		"X25519":         {{333, 3100, 4800, 5200, 5400}, {3, 4, 10, 18, 90}, {98, 20, 40, 75, 280}},
		"X25519MLKEM768": {{200, 1850, 2900, 3100, 3200}, {5, 6, 17, 32, 155}, {100, 25, 55, 110, 420}},
	}
	t := &table{name: "table13"}
	rate := &figure{name: "figure9-rate", Title: "Figure 9: throughput", unit: "handshakes a second", across: "clients at once"}
	latency := &figure{name: "figure9-latency", Title: "Figure 9: median handshake", unit: "milliseconds", across: "clients at once"}
	for _, group := range s.subjects(0, "sequential") {
		name := strings.TrimPrefix(group, "QORE-")
		theirs, compared := paper[name]
		var points [4]plotter.XYs
		for i, n := range clients {
			step := fmt.Sprint("pool-", n)
			if n == 1 {
				step = "sequential"
			}
			whole, perSecond := s.metric(0, step, "handshake_ms", group), median(s.metric(0, step, "per_second", group))
			t.add(slices.Concat([]cell{text("group", "Group", group), count("clients", "Clients", n), count("n", "N", len(whole.Samples)), count("failed", "Failed", whole.Failed)},
				beside("per_second", "Per second", "Difference", 0, perSecond, theirs[0][i]), beside("median_ms", "P50 (ms)", "Difference", 1, median(whole), theirs[1][i]),
				beside("p95_ms", "P95 (ms)", "Difference", 1, stats.Tail(whole.Samples, 95), theirs[2][i]))...)
			for j, v := range []*float64{perSecond, known(theirs[0][i]), median(whole), known(theirs[1][i])} {
				if v != nil && *v > 0 {
					points[j] = append(points[j], plotter.XY{X: float64(n), Y: *v})
				}
			}
		}
		if !compared {
			t.paged = t.paged[:len(t.paged)-len(clients)]
			continue
		}
		for j, f := range []*figure{rate, rate, latency, latency} {
			if label := []string{group + ", measured", name + ", paper"}[j%2]; len(points[j]) > 0 {
				f.lines = append(f.lines, curve{label, min(1, len(name)-len("X25519")), j%2 == 1, points[j]})
			}
		}
	}
	return oneTable("Table 13 and Figure 9: clients at once", fmt.Sprintf("Here so many handshakes are open at once, and %s share %d CPUs. "+
		"The paper has 16 workers on 8 CPUs, and its plateau equals its own analytic bound. "+
		"At the quick size, 100 and 500 clients make one handshake each, which is a burst and no steady load. The file has the other groups too.", sharers(s.Topology.Core), s.Host.CPUs), t, rate, latency)
}

func (s study) table14() section {
	t := &table{name: "table14"}
	for _, group := range s.subjects(0, "sequential") {
		paper := sequentialInPaper(group)
		sent, received := median(s.metric(0, "sequential", "bytes_sent", group)), median(s.metric(0, "sequential", "bytes_received", group))
		t.add(slices.Concat([]cell{text("group", "Group", group)}, beside("sent", "Bytes out", "Difference", 0, sent, paper.sent),
			beside("received", "Bytes in", "Difference", 0, received, paper.received), beside("total", "Total bytes", "Difference", 0, plus(sent, received), paper.sent+paper.received))...)
	}
	return oneTable("Table 14: bytes of one handshake", "TLS records, at the client. The paper's 5300 bytes for every group cannot hold: a hybrid adds 1088, "+
		"and an Ed448-Dilithium3 certificate and signature alone exceed 8 kB. Packets are not counted, since offloading joins them on a veth.", t)
}

func (s study) table18() section {
	t, plot := &table{name: "table18"}, &figure{name: "table18", Title: "Table 18: handshake time without mutual TLS", unit: "milliseconds"}
	for _, steps := range []string{"t18-*", "t18m-*"} {
		var baseline *float64
		for i, row := range []struct {
			group, signature               string
			median, p95, p99, out, back, x float64
		}{
			{"X25519", "ECDSA-P256", 480, 1200, 2100, 330, 2100, 1}, {"X25519", "Ed25519", 450, 1150, 2000, 330, 2050, 0.98},
			{"P-256", "RSA-PSS", 820, 1600, 2800, 360, 2760, 1.28}, {"X25519MLKEM512", "ECDSA-P256", 560, 1300, 2200, 1130, 2100, 1.33},
			{"X25519MLKEM768", "ECDSA-P256", 620, 1400, 2400, 1420, 2100, 1.45}, {"SecP256r1MLKEM768", "ECDSA-P256", 680, 1500, 2500, 1460, 2100, 1.46},
			{"SecP384r1MLKEM1024", "ECDSA-P384", 1450, 2600, 4200, 1840, 2260, 1.69}, {"MLKEM512", "ML-DSA-44", 980, 1800, 3000, 880, 5200, 2.5},
			{"MLKEM768", "ML-DSA-65", 1150, 2100, 3500, 1280, 7150, 3.47}, {"X25519MLKEM768", "ML-DSA-65", 1280, 2300, 3800, 1420, 7150, 3.53},
			{"MLKEM1024", "ML-DSA-87", 2050, 3600, 5800, 1650, 10800, 5.12}, {"MLKEM768", "SLH-DSA-SHA2-192s", 4800, 7500, 12000, 1280, 19200, 8.43},
		} {
			of := func(name string) observe.Pooled {
				return s.metric(0, steps, name, observe.Pair(row.group, row.signature))
			}
			whole, sent, received := of("handshake_ms"), median(of("bytes_sent")), median(of("bytes_received"))
			if i == 0 {
				baseline = plus(sent, received)
			}
			t.add(slices.Concat(
				[]cell{
					flag("mutual_tls", "mTLS", steps != "t18-*"), text("group", "Group", row.group), text("signature", "Signature", row.signature),
					count("n", "N", len(whole.Samples)), count("failed", "Failed", whole.Failed),
				},
				beside("median_ms", "P50 (ms)", "", 2, median(whole), row.median/1000), beside("p95_ms", "P95 (ms)", "", 2, stats.Tail(whole.Samples, 95), row.p95/1000),
				beside("p99_ms", "P99 (ms)", "", 2, stats.Tail(whole.Samples, 99), row.p99/1000),
				beside("sent", "Bytes out", "", 0, sent, row.out), beside("received", "Bytes in", "", 0, received, row.back),
				beside("times_baseline", "Bytes, × first row", "", 2, over(plus(sent, received), baseline), row.x))...)
			if steps == "t18-*" && len(whole.Samples)+whole.Failed > 0 {
				plot.series = append(plot.series, pooledSeries("", row.group+", "+row.signature, whole))
			}
		}
	}
	return oneTable("Table 18: twelve pairs of algorithms", "Measured with the reference server on the SBI, a leaf under a root of its own kind, and RSA of 3072 bits. "+
		"The paper's times are extrapolated, by its own caption. It says mutual TLS, but its bytes out leave no room for a client's certificate. "+
		"The time ends with the client's Finished.", t, plot)
}
