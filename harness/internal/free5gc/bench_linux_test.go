package free5gc

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pq5g/internal/stats"
	"pq5g/internal/tlstest"
)

// side is a core, with the microseconds of CPU that an authentication took in each round.
type side struct {
	*core
	*amf
	each   map[string][]float64
	totals []float64
}

// measure leaves the NRF out of the total, although free5GC asks it anew in each authentication.
func (s *side) measure(b *testing.B, usims []usim, width int) {
	before := s.cpu(b)
	s.round(b, usims, width)
	total := 0.0
	for name, after := range s.cpu(b) {
		each := float64(after-before[name]) / float64(time.Microsecond) / float64(len(usims))
		if s.each[name] = append(s.each[name], each); name != "nrf" {
			total += each
		}
	}
	s.totals = append(s.totals, total)
}

// BenchmarkAuthentication prints the CPU time of the AUSF, the UDM and the UDR for one whole 5G-AKA. If PQ5G_FREE5GC names a
// folder with free5GC's nrf, ausf, udm and udr and with mongod, their rounds alternate with ours, and it prints the ratio.
func BenchmarkAuthentication(b *testing.B) {
	for _, load := range []struct {
		name     string
		width    int
		profileA bool
	}{{"null,1-at-once", 1, false}, {"null,32-at-once", 32, false}, {"profile-a,1-at-once", 1, true}, {"profile-a,32-at-once", 32, true}} {
		b.Run(load.name, func(b *testing.B) {
			isolate(b)
			keys := tlstest.NewCredentials(b, "ECDSA-P256")
			usims, people := newUSIMs(b, 300, load.profileA)
			cores := []*core{startCore(b, newCore(b, "pq5g", 8000), keys, people)}
			if programs(b) == "" {
				b.Log("measuring only pq5g: " + wantPrograms)
			} else {
				cores = append(cores, startCore(b, newCore(b, "free5GC", 9000), keys, people, roles...))
			}
			var sides []*side
			for _, c := range cores {
				s := &side{core: c, amf: connect(b, c, keys, len(usims)), each: map[string][]float64{}}
				s.round(b, usims[:1], 1) // which makes the connections between the functions
				s.round(b, usims, load.width)
				sides = append(sides, s)
			}
			for b.Loop() {
				for _, s := range sides {
					s.measure(b, usims, load.width)
				}
			}
			report(b, sides)
		})
	}
}

func report(b *testing.B, sides []*side) {
	b.ReportMetric(0, "ns/op")
	for _, s := range sides {
		b.ReportMetric(*stats.Summarise(s.totals).Median, "µs-"+s.name)
		parts := s.name + ", in µs:"
		for _, name := range slices.Sorted(maps.Keys(s.each)) {
			parts += fmt.Sprintf(" %s %.0f", name, *stats.Summarise(s.each[name]).Median)
		}
		b.Log(parts)
	}
	if len(sides) == 2 {
		var ratios []float64
		for i, ours := range sides[0].totals {
			ratios = append(ratios, ours/sides[1].totals[i])
		}
		ratio := stats.Summarise(ratios)
		b.ReportMetric(*ratio.Median, "of-free5GC(target:0.1)")
		b.Logf("the rounds' ratios are from %.3f to %.3f", *ratio.Min, *ratio.Max)
	}
}
