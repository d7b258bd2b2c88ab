package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
)

// Run starts a pod for each task, and removes them again. It returns the documents of the shards that gave one, in
// their order. No load begins unless every pod has started: the first result is then nil.
func Run[T any](ctx context.Context, o Options, tasks []Task) (doc *document.Fleet, parts []T, err error) {
	j, err := createJob(ctx, o, len(tasks))
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, j.remove(ctx)) }()
	doc = &document.Fleet{Namespace: j.namespace, Job: j.name, Image: o.Image}
	if doc.Shards, err = j.awaitPods(ctx); err != nil {
		return nil, nil, err
	}
	var attaches []attach
	for _, s := range doc.Shards {
		attaches = append(attaches, j.attach(s.Pod))
	}
	outcomes, err := drive(ctx, attaches, tasks, o.Progress)
	if err != nil {
		return nil, nil, err
	}
	for i, outcome := range outcomes {
		if outcome.err != nil {
			outcomes[i].err = fmt.Errorf("%w%s", outcome.err, j.fate(ctx, doc.Shards[i].Pod))
		}
	}
	parts, err = collect[T](doc, tasks, outcomes)
	return doc, parts, err
}

// outcome has a result, or the error by which the shard was lost.
type outcome struct {
	*result
	err   error
	doubt time.Duration
}

func drive(ctx context.Context, attaches []attach, tasks []Task, progress io.Writer) ([]outcome, error) {
	epoch, outcomes := time.Now(), make([]outcome, len(tasks))
	b := &barrier{left: len(tasks), begin: func(stage string) { fmt.Fprintln(progress, "all shards begin", plaintext.Line(stage)) }}
	var attached, ended sync.WaitGroup // no shard gets its task before all are attached
	refusals := make([]error, len(tasks))
	attached.Add(len(tasks))
	for i, attach := range attaches {
		ended.Go(func() {
			l := newLink(ctx, attach)
			defer l.close()
			if err := l.compareClocks(func() time.Duration { return time.Since(epoch) }); err != nil {
				refusals[i] = fmt.Errorf("shard %d: %w", i, err)
			}
			attached.Done()
			if attached.Wait(); errors.Join(refusals...) == nil {
				outcomes[i].result, outcomes[i].err = l.work(ctx, tasks[i], b)
				outcomes[i].doubt = l.doubt
			}
		})
	}
	ended.Wait()
	for _, err := range refusals {
		if err != nil {
			return nil, err
		}
	}
	return outcomes, b.discord
}

// collect fills doc in. Its error has each shard's, and the gravest of their classes.
func collect[T any](doc *document.Fleet, tasks []Task, outcomes []outcome) (parts []T, _ error) {
	var spans [][]span
	var errs []error
	class := fault.None
	for i, o := range outcomes {
		s := &doc.Shards[i]
		s.Count, s.ClockErrorMS = tasks[i].Count, document.Milliseconds(o.doubt)
		var part T
		if o.err == nil && len(o.Document) == 0 {
			o.err = errors.New(o.Error)
		} else if o.err == nil {
			o.err = json.Unmarshal(o.Document, &part)
		}
		if o.err != nil {
			s.Lost, s.Error, class = true, o.err.Error(), fault.CouldNotRun
			errs = append(errs, fmt.Errorf("shard %d (%s) was lost: %w", i, s.Pod, o.err))
			continue
		}
		parts, spans, class = append(parts, part), append(spans, o.Spans), max(class, o.Class)
		if s.Error = o.Error; o.Error != "" {
			errs = append(errs, fmt.Errorf("shard %d: %s", i, o.Error))
		}
	}
	doc.Stages = mergeSpans(spans)
	return parts, fault.Wrap(class, errors.Join(errs...))
}
