package validator

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/internal/document"
	"pq5g/internal/stats"
)

// The shards are unlike in size and in speed, so that no average of their figures gives the right one.
func TestMergedFiguresComeFromAllSamples(t *testing.T) {
	o := BenchOptions{
		ClientOptions: ClientOptions{Timeout: time.Second}, Mode: Pool, Repeats: 2,
		Groups: []string{"X25519MLKEM768", "X25519"}, Baseline: "X25519",
	}
	sharded, err := ShardBench("localhost:1", o, 2)
	if err != nil {
		t.Fatal(err)
	}
	times, byRepeat := map[string][]float64{}, map[int][]float64{}
	shard := func(count int, ms float64, signature string) (doc document.Bench) {
		doc.Workers = 4
		for g, group := range o.Groups {
			r := document.BenchResult{Group: group, Signature: signature, Failed: 1, Samples: []document.Handshake{{Connection: document.Connection{Error: "reset"}}}}
			for i := range 2 * count {
				h := document.Handshake{HandshakeMS: ms + float64(i)/float64(g+1), Repeat: 1 + i/count}
				r.OK, r.Samples, times[group] = r.OK+1, append(r.Samples, h), append(times[group], h.HandshakeMS)
				if g == 0 {
					byRepeat[h.Repeat] = append(byRepeat[h.Repeat], h.HandshakeMS)
				}
			}
			doc.Results = append(doc.Results, r)
		}
		return doc
	}
	fleet := &document.Fleet{Stages: []document.Stage{{Name: "X25519MLKEM768", Seconds: 3}, {Name: "X25519", Seconds: 9}, {Name: "X25519MLKEM768", Seconds: 1}}}
	doc, err := sharded.Merge([]document.Bench{shard(70, 1, "ML-DSA-65"), shard(30, 500, "ECDSA-P256")}, fleet)
	if err != nil {
		t.Fatal(err)
	}
	r := doc.Results[0]
	if r.OK != 200 || r.Failed != 2 || r.PerSecond != 50 || r.Signature != "ECDSA-P256,ML-DSA-65" || doc.Workers != 8 {
		t.Errorf("%d ok and %d failed, %g a second, with %s and %d workers", r.OK, r.Failed, r.PerSecond, r.Signature, doc.Workers)
	}
	for _, diff := range []string{
		cmp.Diff(stats.Describe(times["X25519MLKEM768"]), r.HandshakeMS),
		cmp.Diff(stats.Compare(times["X25519MLKEM768"], times["X25519"]), r.DifferenceMS),
		cmp.Diff([]float64{*stats.Summarise(byRepeat[1]).Median, *stats.Summarise(byRepeat[2]).Median}, r.RepeatMediansMS),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestAShardThatMeasuredNothingIsLost(t *testing.T) {
	sharded, err := ShardBench("localhost:1", BenchOptions{ClientOptions: ClientOptions{Timeout: time.Second}, Mode: Pool, Groups: []string{"X25519"}}, 3)
	if err != nil {
		t.Fatal(err)
	}
	idle := document.Bench{Workers: 4}
	busy := document.Bench{Workers: 4, Results: []document.BenchResult{{Group: "X25519", OK: 1, Samples: []document.Handshake{{HandshakeMS: 1}}}}}
	// The first gave no document at all.
	fleet := &document.Fleet{Shards: []document.Shard{{Lost: true}, {}, {}}, Stages: []document.Stage{{Name: "X25519", Seconds: 1}}}
	doc, err := sharded.Merge([]document.Bench{idle, busy}, fleet)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]document.Shard{{Lost: true}, {Lost: true}, {}}, doc.Fleet.Shards); diff != "" || doc.Workers != 4 || doc.Results[0].OK != 1 {
		t.Errorf("%d workers, %+v\n%s", doc.Workers, doc.Results, diff)
	}
}
