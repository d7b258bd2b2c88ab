package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/growth"
	"pq5g/internal/tlstest"
)

// atScale registers UEs on ten gNBs in a new lab, opens their sessions, holds all of them, and then passes traffic over each.
// The run fails if any UE or packet is lost. Its cost is that of all pq5g run, from the plan to the report.
func atScale(t testing.TB, ues int, hold time.Duration) (document.Call, growth.Cost) {
	u := newUser(t)
	step := fmt.Sprintf("{kind: call, hold_seconds: %g, timeout_seconds: 3600, procedures: [register, session, hold, traffic, deregister]}", hold.Seconds())
	cmd := u.command("run", "qore-ipsec", fmt.Sprint("--set=ues.count=", ues), "--set=gnbs.count=10", "--set=ues.concurrency=100", "--set=ues.packets=1", u.experiment(step))
	var said bytes.Buffer
	cmd.Stdout = &said
	defer func() {
		if t.Failed() {
			t.Log(&said)
		}
	}()
	cost := growth.RunSampling(t, cmd, time.Second, familyMemory) // a sample takes CPU time from the lab
	return u.latest().call("call"), cost
}

// BenchmarkScale reports the medians of interleaved runs, and the most memory of any.
// Its hold is short, since time that both sizes spend alike flatters their ratio.
func BenchmarkScale(b *testing.B) {
	const few, many = 1000, 10000
	rates := map[string][]float64{}
	var heap, resident float64
	growth.Compare(b, few, func(ues int) growth.Cost {
		call, cost := atScale(b, ues, time.Millisecond)
		for _, phase := range call.Phases {
			key := fmt.Sprint(phase.Procedure, ues)
			rates[key] = append(rates[key], phase.PerSecond)
		}
		if m := call.Memory; ues == many {
			heap = max(heap, float64(m.PeakHeap-m.BaseHeap)/many/1000)
			resident = max(resident, float64(m.PeakRSS-m.BaseRSS)/many/1000)
		}
		return cost
	})
	for _, procedure := range []string{"register", "session"} {
		small, large := median(rates[fmt.Sprint(procedure, few)]), median(rates[fmt.Sprint(procedure, many)])
		b.ReportMetric(small, procedure+"/s@1000")
		b.ReportMetric(large, procedure+"/s@10000")
		b.ReportMetric(100*large/small, "%-"+procedure+"(target:80)")
	}
	b.ReportMetric(heap, "kB-live/UE")
	b.ReportMetric(resident, "kB-resident/UE(budget:30)")
}

// BenchmarkHundredThousandUEs holds that many in one lab, each registered and with an address of its own.
func BenchmarkHundredThousandUEs(b *testing.B) {
	const ues = 100_000
	for b.Loop() {
		call, cost := atScale(b, ues, 10*time.Second)
		addresses := map[string]bool{}
		for _, ue := range call.UEs {
			addresses[ue.Address] = true
		}
		held := call.Phases[2]
		if held.Procedure != "hold" || held.Registered != ues || held.Sessions != ues || len(addresses) != ues {
			b.Fatalf("%d addresses, and the phase %+v", len(addresses), held)
		}
		b.ReportMetric(float64(held.Registered), "UEs-held(target:100000)")
		b.ReportMetric(call.Phases[0].PerSecond, "register/s")
		b.ReportMetric(call.Phases[1].PerSecond, "session/s")
		b.ReportMetric(cost.Wall.Seconds(), "s")
		b.ReportMetric(cost.CPU.Seconds(), "s-CPU")
		b.ReportMetric(cost.Megabytes, "MB")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkTenTimesHandshakes measures pq5g bench, which keeps each handshake's times, against the reference server.
func BenchmarkTenTimesHandshakes(b *testing.B) {
	c := tlstest.NewCredentials(b, "ML-DSA-65")
	address, _ := startReferenceServer(b, c)
	growth.Compare(b, 2000, func(count int) growth.Cost {
		var out bytes.Buffer
		cmd := exec.Command(built(b, "pq5g"), "bench", "--ca", c.CA, "--group", "X25519MLKEM768", "--count", fmt.Sprint(count), "--format", "json", address)
		cmd.Stdout = &out
		cost := growth.Run(b, cmd)
		if results := parse[document.Bench](b, out.String()).Results; len(results) != 1 || results[0].OK != count {
			b.Fatalf("%.2000s", &out)
		}
		return cost
	})
}
