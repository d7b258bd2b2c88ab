package compare

import (
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/observe"
	"pq5g/harness/internal/results"
)

func setOf(runs ...observe.Run) *observe.Set {
	return &observe.Set{Manifest: new(results.Manifest), Summary: &results.Summary{Status: results.Passed}, Conditions: []observe.Condition{{Runs: runs}}}
}

// noisy has 30 timings and a rate whose runs scatter by sigma. The first timing and the rate take so many times as long.
func noisy(random *rand.Rand, repeats int, sigma, times float64) *observe.Set {
	runs := make([]observe.Run, repeats)
	for i := range runs {
		add := func(name string, value float64) {
			runs[i].Metrics = append(runs[i].Metrics, observe.Metric{
				Key: observe.Key{Step: "call", Name: name}, Samples: []float64{value * math.Exp(sigma*random.NormFloat64())},
			})
		}
		add("slow_ms", 10*times)
		add("slow_per_second", 100/times)
		for n := range 29 {
			add(fmt.Sprint(n, "_ms"), 10)
		}
	}
	return setOf(runs...)
}

func changes(c *Comparison) (all []string) {
	for _, change := range c.Changes {
		all = append(all, fmt.Sprint(change.Direction, " ", change.what()))
	}
	return all
}

func TestATimingMustExceedBothNoiseAndThreshold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		repeats       int
		sigma, times  float64
		want, warning string
	}{
		{5, 0.02, 1.3, "regression call/slow_ms, regression call/slow_per_second", ""},
		{5, 0.02, 1 / 1.3, "improvement call/slow_ms, improvement call/slow_per_second", ""},
		{5, 0.001, 1.15, "", ""},
		{5, 0.5, 1.3, "", "not by more than their noise"},
		{2, 0.001, 3, "", "31 timings were not compared"},
	} {
		got := Of(noisy(random, c.repeats, c.sigma, 1), noisy(random, c.repeats, c.sigma, c.times), 20)
		warnings := strings.Join(got.Warnings, "\n")
		if strings.Join(changes(got), ", ") != c.want || got.Regression != strings.HasPrefix(c.want, "regression") || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%+v: got %q and %q", c, changes(got), warnings)
		}
	}
}

func TestAHostThatChangedItsSpeedIsNamed(t *testing.T) {
	keygen := func(group string, us float64) *observe.Set {
		run := observe.Run{Metrics: []observe.Metric{{Key: observe.Key{Step: "bench", Name: "keygen_us", Subject: group}, Samples: []float64{us}}}}
		return setOf(run, run, run)
	}
	for after, want := range map[*observe.Set]string{keygen("A", 115): "by +15%", keygen("A", 85): "by -15%", keygen("A", 105): "", keygen("B", 115): ""} {
		if got := strings.Join(Of(keygen("A", 100), after, 20).Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoiseAloneSeldomRaisesAnAlarm(t *testing.T) {
	const pairs = 300
	random, alarms := rand.New(rand.NewPCG(3, 4)), 0
	for range pairs {
		if Of(noisy(random, 5, 0.3, 1), noisy(random, 5, 0.3, 1), 20).Regression {
			alarms++
		}
	}
	if alarms > pairs*falseAlarms {
		t.Errorf("%d of %d identical pairs regressed", alarms, pairs)
	}
}

func TestFacts(t *testing.T) {
	fact := func(id, value string, rank int) observe.Fact { return observe.Fact{ID: id, Value: value, Rank: rank} }
	good := observe.Run{Facts: []observe.Fact{
		fact("same", "a", 1), fact("cipher", "a", 0), fact("mended", "fail", 0), fact("flaky", "pass", 2), fact("gone", "pass", 2), fact("gone-bad", "fail", 0),
	}}
	now := observe.Run{Facts: []observe.Fact{fact("same", "a", 1), fact("cipher", "b", 0), fact("mended", "pass", 2), fact("flaky", "pass", 2), fact("new", "a", 0)}}
	once := observe.Run{Facts: append(slices.Clone(now.Facts), fact("gone", "pass", 2))}
	once.Facts[3] = fact("flaky", "<b>|fail", 0)
	after := setOf(now, once, now)
	after.Host.CPUs, after.Backends.ESP = 4, "xfrm"
	c := Of(setOf(good), after, 20)
	want := []string{"regression flaky", "regression gone", "change cipher", "change gone-bad", "change new", "improvement mended"}
	if !slices.Equal(changes(c), want) || !c.Regression || len(c.Warnings) != 2 || !strings.Contains(c.Warnings[0], "hosts differ") || !strings.Contains(c.Warnings[1], "ESP xfrm") {
		t.Errorf("got %q and %q", changes(c), c.Warnings)
	}

	var markdown, junit strings.Builder
	if err := c.WriteMarkdown(&markdown); err != nil || !strings.Contains(markdown.String(), `| regression | flaky | pass | \<b\>\|fail |  |`) {
		t.Errorf("got %v and\n%s", err, &markdown)
	}
	var report struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	if c.WriteJUnit(&junit) != nil || xml.Unmarshal([]byte(junit.String()), &report) != nil || report.Suite.Tests != 7 || report.Suite.Failures != 3 {
		t.Errorf("got %s", &junit)
	}
}

func TestAResultThatWasCutShortHasRegressed(t *testing.T) {
	after := setOf()
	after.Summary.Status = results.Interrupted
	if c := Of(setOf(), after, 20); !c.Regression {
		t.Errorf("got %+v", c)
	}
}
