package report

import (
	"fmt"
	"slices"

	"pq5g/harness/internal/observe"
	"pq5g/internal/stats"
)

func (s study) ueTables() []section {
	// The review gives the SLH-DSA figures of 10 and 20 clients, and a few of one. They are means.
	quoted := map[string]float64{
		"1 MLKEM512+ML-DSA-44": 23, "1 X25519+ML-DSA-44": 23, "1 X25519+Falcon-512": 35,
		"10 MLKEM512+SLH-DSA-SHA2-128f": 210.9, "20 MLKEM512+SLH-DSA-SHA2-128f": 620.8,
		"10 HQC-128+SLH-DSA-SHA2-128f": 297.1, "20 HQC-128+SLH-DSA-SHA2-128f": 882.55,
	}
	times, costs := &table{name: "ue-to-ue-latency"}, &table{name: "ue-to-ue-costs"}
	for i, c := range s.Conditions {
		for _, clients := range []int{1, 10, 20} {
			step := fmt.Sprint("clients-", clients)
			for _, pair := range s.subjects(i, step) {
				of := func(name string) observe.Pooled { return s.metric(i, step, name, pair) }
				mean := func(name string) *float64 { return stats.Summarise(of(name).Samples).Mean }
				whole, paper := of("handshake_ms"), quoted[fmt.Sprint(clients, " ", pair)]
				if i > 0 { // the paper has no radio
					paper = 0
				}
				key := append(s.levels(c), count("clients", "Clients", clients), text("pair", "Pair", pair))
				times.add(slices.Concat(key, []cell{
					count("n", "N", len(whole.Samples)), count("failed", "Failed", whole.Failed),
					decimal("tcp_ms", "Bare TCP (ms)", 1, median(of("connect_ms"))), decimal("median_ms", "TLS, P50 (ms)", 1, median(whole)),
				}, beside("mean_ms", "Mean (ms)", "Difference", 1, mean("handshake_ms"), paper),
					[]cell{decimal("within_20_percent", "% within 20 ms", 0, within(whole, 20)), decimal("within_50_percent", "% within 50 ms", 0, within(whole, 50))})...)
				cells := slices.Clone(key)
				for _, process := range []string{"client", "server", "gnb", "upf", "gnb-charon", "upf-charon"} {
					cells = append(cells, decimal(process+"_cpu_ms", process+" (ms)", 2, mean(process+"-cpu_ms")))
				}
				costs.add(append(cells, decimal("server_memory_mb", "Server, all pairs (MB)", 0, over(median(s.metric(i, step, "server-memory_bytes", "")), new(1e6))),
					decimal("bytes", "TLS bytes", 0, plus(median(of("bytes_sent")), median(of("bytes_received")))),
					decimal("retransmissions", "Segments resent in a run", 1, mean("retransmissions")))...)
			}
		}
	}
	return []section{
		oneTable("arXiv 2507.17074: handshakes between two UEs", "The paper's figures are second-hand, from a model-written review. "+
			"They are of five virtual machines on one core of 1.7 GHz, with Open5GS, UERANSIM and liboqs, and hold that host's scheduling. "+
			"Here client and server each have a CPU, which the gNB, the UPF and the IKE daemons share. Bare TCP is the handshake before that of TLS, "+
			"which is timed without it. A handshake that failed is within no budget. "+
			"At the quick size, 10 and 20 clients make one handshake each, which is a burst and no steady load.", times),
		oneTable("arXiv 2507.17074: CPU time of each process for one connection, in milliseconds",
			"From the kernel's accounts, not from samples. The daemons carry ESP where that is not in the kernel. "+
				"One server has every pair, so its memory is the most in the step. Segments are also resent without a loss, where an answer is slow.", costs),
	}
}

func within(m observe.Pooled, budgetMS float64) *float64 {
	if len(m.Samples)+m.Failed == 0 {
		return nil
	}
	quick := 0.0
	for _, ms := range m.Samples {
		if ms <= budgetMS {
			quick++
		}
	}
	return new(100 * quick / float64(len(m.Samples)+m.Failed))
}

func (s study) e2Tables() []section {
	setUps, loops, ecdh := &table{name: "e2-ipsec"}, &table{name: "e2-ipsec-loop"}, s.condition("e2=ecdh")
	for i, c := range s.Conditions {
		steady, rekeyed := s.metric(i, "steady", "e2-loop_ms", ""), s.metric(i, "across-rekey", "e2-loop_ms", "")
		loops.add(append(s.levels(c), count("n", "N", len(steady.Samples)), count("unanswered", "Unanswered", steady.Failed+rekeyed.Failed),
			decimal("median_ms", "P50 (ms)", 2, median(steady)), decimal("p99_ms", "P99 (ms)", 2, stats.Tail(steady.Samples, 99)),
			decimal("jitter_median_ms", "Jitter, P50 (ms)", 2, median(s.metric(i, "steady", "e2-jitter_ms", ""))),
			count("rekeys", "Rekeys", len(s.metric(i, "across-rekey", "ike-rekey_ms", "e2").Samples)),
			decimal("across_rekey_max_ms", "Max in the call with them (ms)", 2, rekeyed.Describe().Max))...)

		whole := s.metric(i, "set-up", "tunnel_ms", "e2")
		if len(whole.Samples)+whole.Failed == 0 {
			continue
		}
		cells, paper := append(s.levels(c), count("n", "N", len(whole.Samples)), count("failed", "Failed", whole.Failed)), ""
		for _, clock := range [][3]string{{"tunnel_ms", "daemon", "At the daemon (ms)"}, {"ike_ms", "wire", "On the wire (ms)"}} {
			own, base := s.metric(i, "set-up", clock[0], "e2"), s.metric(ecdh, "set-up", clock[0], "e2")
			var more *stats.Estimate
			if i != ecdh && len(own.Medians) > 0 && len(base.Medians) > 0 {
				more, paper = new(stats.Welch(own.Medians, base.Medians, 0.05)), "3 to 5"
			}
			cells = slices.Concat(cells, []cell{decimal(clock[1]+"_ms", clock[2], 2, median(own))}, estimate(clock[1]+"_over_ecdh_ms", "Over ECDH (ms)", 2, more))
		}
		setUps.add(append(cells, text("over_ecdh_ms_paper", "Paper", paper))...)
	}
	return []section{
		oneTable("arXiv 2601.20378: setting up E2's tunnel", "The paper's figure is second-hand, from its abstract. That names neither its clock, nor whether "+
			"ML-KEM replaced ECDH or was added to it, so all four are here. At the daemon, a set-up is from the request to the answer, with its logging and "+
			"the installing of the SAs. On the wire it is from the first packet to the last. The paper had srsRAN, FlexRIC and strongSwan with liboqs.", setUps),
		oneTable("arXiv 2601.20378: the xApp's loop", "The abstract says that the loops stay stable. A rekey touches few loops, so only the maximum can show it. "+
			"The row without IPsec is the control.", loops),
	}
}
