package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/stats"
)

type handshake = document.Handshake

func handshakeMS(h handshake) float64 { return h.HandshakeMS }

// figures are of the handshakes that succeeded.
func figures(slots []slot, of func(handshake) float64) (values []float64) {
	for _, s := range slots {
		if s.sample.Error == "" {
			values = append(values, of(s.sample))
		}
	}
	return values
}

func (c *pair) refused() bool {
	return len(c.slots) > 0 && !slices.ContainsFunc(c.slots, func(s slot) bool { return !s.refused })
}

func (p Plan) summarise(c *pair, all []*pair) document.BenchResult {
	r := document.BenchResult{
		Group: c.group.Name, GroupID: c.group.ID, Variant: c.group.Variant(), PostQuantum: c.group.PostQuantum(),
		Refused: c.refused(), Samples: []handshake{},
	}
	var signatures []string
	for _, s := range c.signatures {
		signatures = append(signatures, s.Name)
	}
	for _, s := range c.slots {
		if r.Samples = append(r.Samples, s.sample); s.sample.Error != "" {
			r.Failed++
			continue
		}
		r.OK++
		signatures = append(signatures, s.signature.Name)
	}
	slices.Sort(signatures)
	r.Signature = strings.Join(slices.Compact(signatures), ",")
	if r.OK == 0 {
		return r
	}
	r.PerSecond = float64(r.OK) / c.took.Seconds()
	p.describe(c, &r)
	p.compare(c, all, &r)
	r.GeneratorCPUPercent = 100 * c.cpu.Seconds() / c.took.Seconds() / float64(runtime.GOMAXPROCS(0))
	r.GeneratorLimit = p.generatorLimit(c, r)
	return r
}

func (p Plan) describe(c *pair, r *document.BenchResult) {
	of := func(figure func(handshake) float64) stats.Distribution {
		return stats.Describe(figures(c.slots, figure))
	}
	r.HandshakeMS, r.Histogram = of(handshakeMS), stats.Histogram(figures(c.slots, handshakeMS))
	r.KeyGenUS = of(func(h handshake) float64 { return h.KeyGenUS })
	r.DecapUS = of(func(h handshake) float64 { return h.DecapUS })
	r.VerifyUS = of(func(h handshake) float64 { return h.VerifyUS })
	r.CryptoUS = of(func(h handshake) float64 { return h.KeyGenUS + h.DecapUS + h.VerifyUS })
	r.BytesSent = of(func(h handshake) float64 { return float64(h.BytesSent) })
	r.BytesReceived = of(func(h handshake) float64 { return float64(h.BytesReceived) })
	r.ConnectMS = of(func(h handshake) float64 { return h.ConnectMS })
	if p.Get != nil {
		r.LastByteMS = of(func(h handshake) float64 { return h.LastByteMS })
	}
	if p.Again {
		r.ReusedMS = of(func(h handshake) float64 { return h.ReusedMS })
	}
	if c.usageErr == nil {
		r.Usage = c.usage
	}
	if p.Rate > 0 {
		r.ResponseMS = of(func(h handshake) float64 { return h.ResponseMS })
	}
	if p.Repeats == 1 {
		return
	}
	repeats := map[int][]slot{}
	for _, s := range c.slots {
		repeats[s.sample.Repeat] = append(repeats[s.sample.Repeat], s)
	}
	for n := range p.Repeats {
		if median := stats.Summarise(figures(repeats[n+1], handshakeMS)).Median; median != nil {
			r.RepeatMediansMS = append(r.RepeatMediansMS, *median)
		}
	}
}

func (p Plan) compare(c *pair, all []*pair, r *document.BenchResult) {
	i := slices.IndexFunc(all, func(base *pair) bool { return base.group == p.Baseline && slices.Equal(base.signatures, c.signatures) })
	if i < 0 || all[i] == c {
		return
	}
	if r.DifferenceMS = stats.Compare(figures(c.slots, handshakeMS), figures(all[i].slots, handshakeMS)); r.DifferenceMS != nil {
		r.Baseline = p.Baseline.Name
	}
}

// generatorLimit is empty unless pq5g itself held the load back.
func (p Plan) generatorLimit(c *pair, r document.BenchResult) string {
	const busyPercent, lateMS, lateShare = 75, 0.5, 0.1
	if p.Workers > 1 && r.GeneratorCPUPercent >= busyPercent {
		return fmt.Sprintf("pq5g used %.0f%% of its %d CPUs", r.GeneratorCPUPercent, runtime.GOMAXPROCS(0))
	}
	late := *stats.Summarise(figures(c.slots, func(h handshake) float64 { return h.LateMS })).Mean
	if p.Rate > 0 && late > max(lateMS, lateShare**r.ResponseMS.Mean) {
		return fmt.Sprintf("pq5g began its handshakes %.1f ms late on average", late)
	}
	return ""
}

// failure is nil if every handshake succeeded.
func (p Plan) failure(c *pair, r document.BenchResult) error {
	i := slices.IndexFunc(r.Samples, func(h handshake) bool { return h.Error != "" })
	if i < 0 {
		return nil
	}
	name, hint := c.group.String(), ""
	if len(p.Signatures) > 1 {
		name += " with " + r.Signature
	}
	for _, other := range p.Client.Table.Groups() {
		if other != c.group && other.ID == c.group.ID && r.OK == 0 && r.Samples[i].GroupID == 0 {
			hint = fmt.Sprintf(" (the server may read %#04x as %s)", c.group.ID, other)
		}
	}
	return fmt.Errorf("%s: %d of %d handshakes failed, the first with: %s%s", name, r.Failed, len(r.Samples), r.Samples[i].Error, hint)
}
