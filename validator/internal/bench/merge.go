package bench

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"pq5g/internal/document"
)

// stage names a pair by what was offered.
func stage(group string, signatures ...string) string {
	return strings.Join(append([]string{group}, signatures...), " with ")
}

// Merge joins what several processes measured by this plan, each with its own count. Every figure is computed anew from
// all the samples, and a rate over the time from the first one's start to the last one's end.
func (p Plan) Merge(parts []document.Bench, fleet *document.Fleet) (*document.Bench, error) {
	parts = measuring(parts, fleet)
	all := parts[0]
	all.Workers, all.Rate, all.Results, all.Setup, all.Fleet = 0, 0, []document.BenchResult{}, []document.Connection{}, fleet
	var names []string
	byName := map[string][]document.BenchResult{}
	for _, part := range parts {
		all.Workers, all.Rate, all.Setup = all.Workers+part.Workers, all.Rate+part.Rate, append(all.Setup, part.Setup...)
		for _, r := range part.Results {
			name := stage(r.Group)
			if len(p.Signatures) > 0 {
				name = stage(r.Group, r.Signature)
			}
			if byName[name] == nil {
				names = append(names, name)
			}
			byName[name] = append(byName[name], r)
		}
	}
	all.Rate = math.Round(all.Rate*1e6) / 1e6
	var pairs []*pair
	for _, name := range names {
		c, err := p.pairOf(byName[name])
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, c)
	}
	for i, name := range names {
		r := join(byName[name])
		if r.OK > 0 {
			r.PerSecond = float64(r.OK) / seconds(fleet, name, len(r.Samples), all.Rate)
			p.describe(pairs[i], &r)
			p.compare(pairs[i], pairs, &r)
		}
		all.Results = append(all.Results, r)
	}
	return &all, nil
}

// measuring leaves out the shards that measured nothing while others did, and marks them as lost.
func measuring(parts []document.Bench, fleet *document.Fleet) []document.Bench {
	isIdle := func(part document.Bench) bool { return len(part.Results) == 0 }
	kept := slices.DeleteFunc(slices.Clone(parts), isIdle)
	if len(kept) == 0 {
		return parts
	}
	for i, s := range fleet.Shards {
		if !s.Lost && len(parts) > 0 {
			fleet.Shards[i].Lost, parts = isIdle(parts[0]), parts[1:]
		}
	}
	return kept
}

func (p Plan) pairOf(parts []document.BenchResult) (*pair, error) {
	group, err := p.Client.Table.GroupByName(parts[0].Group)
	c := &pair{group: group}
	for _, s := range p.Signatures {
		if s.Name == parts[0].Signature {
			c.signatures = append(c.signatures, s)
		}
	}
	for _, part := range parts {
		for _, sample := range part.Samples {
			c.slots = append(c.slots, slot{sample: sample})
		}
	}
	return c, err
}

// join gives what needs no statistics. The generator's figures are those of the busiest process.
func join(parts []document.BenchResult) document.BenchResult {
	first := parts[0]
	r := document.BenchResult{
		Group: first.Group, GroupID: first.GroupID, Variant: first.Variant, PostQuantum: first.PostQuantum, Refused: true, Samples: []handshake{},
	}
	var signatures []string
	for _, part := range parts {
		r.OK, r.Failed, r.Refused, r.Samples = r.OK+part.OK, r.Failed+part.Failed, r.Refused && part.Refused, append(r.Samples, part.Samples...)
		r.GeneratorCPUPercent, r.GeneratorLimit = max(r.GeneratorCPUPercent, part.GeneratorCPUPercent), cmp.Or(r.GeneratorLimit, part.GeneratorLimit)
		if part.Signature != "" {
			signatures = append(signatures, strings.Split(part.Signature, ",")...)
		}
	}
	slices.Sort(signatures)
	r.Signature = strings.Join(slices.Compact(signatures), ",")
	return r
}

// seconds is a pair's time over all repeats, and at least what the rate offered gives its handshakes.
func seconds(fleet *document.Fleet, name string, begun int, rate float64) (total float64) {
	for _, s := range fleet.Stages {
		if s.Name == name {
			total += s.Seconds
		}
	}
	if rate > 0 {
		return max(total, float64(begun)/rate)
	}
	return total
}
