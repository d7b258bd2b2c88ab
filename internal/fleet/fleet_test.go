package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

func TestSharesAreDisjointAndWhole(t *testing.T) {
	for total := 1; total < 20; total++ {
		for shards := 1; shards <= total; shards++ {
			next := 0
			for i := range shards {
				count, before := Share(total, shards, i)
				if before != next || count < total/shards || count > total/shards+1 {
					t.Fatalf("%d over %d: shard %d has %d after %d", total, shards, i, count, before)
				}
				next += count
			}
			if next != total {
				t.Fatalf("%d over %d gives %d", total, shards, next)
			}
		}
	}
}

// pod runs a shard that starts late, and so has a clock of its own.
func pod(late time.Duration, run Command) attach {
	return func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		time.Sleep(late)
		return Serve(ctx, stdin, stdout, time.Hour, run)
	}
}

// worker prepares for each of two stages, and works in it.
func worker(name string, prepare, work time.Duration, err error) Command {
	return func(ctx context.Context, _ []string, gate Gate) ([]byte, error) {
		for range 2 {
			time.Sleep(prepare)
			done := gate(ctx, "stage")
			time.Sleep(work)
			done()
		}
		return fmt.Appendf(nil, "%q", name), err
	}
}

func launch(ctx context.Context, t *testing.T, tasks []Task, pods ...attach) (*document.Fleet, []string, error) {
	outcomes, err := drive(ctx, pods, tasks, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	doc := &document.Fleet{Shards: make([]document.Shard, len(pods))}
	parts, err := collect[string](doc, tasks, outcomes)
	return doc, parts, err
}

func TestStagesBeginTogetherOnOneClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		doc, parts, err := launch(t.Context(), t, []Task{{}, {Delay: time.Second}},
			pod(0, worker("a", 0, 4*time.Second, nil)), pod(7*time.Second, worker("b", 2*silence, 9*time.Second, fault.Failedf("a UE failed"))))
		stage := document.Stage{Name: "stage", Seconds: 10, Overlap: 0.3}
		if diff := cmp.Diff([]document.Stage{stage, stage}, doc.Stages); diff != "" || !slices.Equal(parts, []string{"a", "b"}) {
			t.Error(parts, diff)
		}
		if fault.Of(err) != fault.Failed || err.Error() != "shard 1: a UE failed" {
			t.Error(err)
		}
	})
}

func TestALostShardDoesNotHoldTheOthersUp(t *testing.T) {
	for want, breaks := range map[string]func(context.Context) error{
		"nothing came from it":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"ended without a result": func(context.Context) error { return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			lost := func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
				life, end := context.WithCancel(ctx)
				var cut atomic.Bool
				_ = Serve(life, stdin, unless{&cut, stdout}, time.Hour, func(context.Context, []string, Gate) ([]byte, error) {
					cut.Store(true)
					end()
					return nil, nil
				})
				return breaks(ctx)
			}
			doc, parts, err := launch(t.Context(), t, make([]Task, 2), lost, pod(0, worker("b", 0, time.Second, nil)))
			if !doc.Shards[0].Lost || doc.Shards[1].Lost || !slices.Equal(parts, []string{"b"}) || len(doc.Stages) != 2 {
				t.Errorf("%+v %v", doc, parts)
			}
			if fault.Of(err) != fault.CouldNotRun || !strings.Contains(err.Error(), want) {
				t.Error(err)
			}
		})
	}
}

type unless struct {
	cut *atomic.Bool
	io.Writer
}

func (u unless) Write(p []byte) (int, error) {
	if u.cut.Load() {
		return len(p), nil
	}
	return u.Writer.Write(p)
}

func TestAnInterruptedShardStillReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, parts, err := launch(ctx, t, make([]Task, 1), pod(0, func(ctx context.Context, _ []string, _ Gate) ([]byte, error) {
			<-ctx.Done()
			return []byte(`"so far"`), ctx.Err()
		}))
		if err == nil || !slices.Equal(parts, []string{"so far"}) {
			t.Error(parts, err)
		}
	})
}

func TestNoLoadUnlessAllAreAttached(t *testing.T) {
	denied := errors.New("forbidden")
	_, err := drive(t.Context(), []attach{
		pod(0, func(context.Context, []string, Gate) ([]byte, error) { t.Error("it ran"); return nil, nil }),
		func(context.Context, io.Reader, io.Writer) error { return denied },
	}, make([]Task, 2), io.Discard)
	if !errors.Is(err, denied) {
		t.Error(err)
	}
}

func TestShardsAtDifferentStagesAreStopped(t *testing.T) {
	at := func(stage string) attach {
		return pod(0, func(ctx context.Context, _ []string, gate Gate) ([]byte, error) {
			if gate(ctx, stage)(); ctx.Err() == nil {
				t.Errorf("%s began", stage)
			}
			return nil, ctx.Err()
		})
	}
	_, err := drive(t.Context(), []attach{at("X25519"), at("X25519MLKEM768")}, make([]Task, 2), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "servers that differ") {
		t.Error(err)
	}
}

func TestAResetIsNotHeldToTheRate(t *testing.T) {
	part := document.Call{OfferedRate: 10, Phases: []document.Phase{{Procedure: "register", OK: 100}, {Procedure: "reset", OK: 100}}}
	all := MergeCalls([]document.Call{part}, &document.Fleet{Stages: []document.Stage{{Seconds: 1}, {Seconds: 1}}})
	if all.Phases[0].PerSecond != 10 || all.Phases[1].PerSecond != 100 {
		t.Error(all.Phases)
	}
}

func TestShardsThatDidNotOverlapDoNotAddTheirRates(t *testing.T) {
	stages := mergeSpans([][]span{{{"register", 0, time.Second}}, {{"register", 3 * time.Second, 4 * time.Second}}})
	part := document.Call{Phases: []document.Phase{{Procedure: "register", Seconds: 1, OK: 100, PerSecond: 100}}}
	all := MergeCalls([]document.Call{part, part}, &document.Fleet{Stages: stages})
	if want := (document.Phase{Procedure: "register", Seconds: 4, OK: 200, PerSecond: 50}); all.Phases[0] != want || stages[0].Overlap != 0 {
		t.Error(all.Phases, stages)
	}
}

// A counter that is added to the document must be added to the merge.
func TestEveryCounterOfACallIsSummed(t *testing.T) {
	var part document.Call
	for _, value := range reflect.ValueOf(&part).Elem().Fields() {
		if value.Kind() == reflect.Int {
			value.SetInt(1)
		}
	}
	all := MergeCalls([]document.Call{part, part}, &document.Fleet{})
	for field, value := range reflect.ValueOf(all).Fields() {
		if value.Kind() == reflect.Int && field.Name != "PacketSize" && value.Int() != 2 {
			t.Errorf("%s is %d", field.Name, value.Int())
		}
	}
}
