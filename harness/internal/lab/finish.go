package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/registry"
	"pq5g/harness/internal/report"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/runtimes"
)

// finish completes a result directory whose lab is gone, and hands it to its user. If it cannot, it turns a pass in the summary
// into a failure. It can be tried again.
func finish(dir results.Dir, summary *results.Summary, owner host.User) error {
	noted := func(err error) error {
		if err != nil && summary.Status == results.Passed {
			summary.Status, summary.Reason = results.Failed, "its results could not be completed: "+err.Error()
		}
		return err
	}
	manifest, err := results.ReadJSON[results.Manifest](dir, results.ManifestFile, results.ManifestSchema)
	if noted(err) == nil {
		err = noted(errors.Join(dir.DropEmptyDocuments(), dir.GatherCaptures(manifest)))
		err = errors.Join(err, noted(report.BuildWith(dir, manifest, summary)))
	}
	if !host.IsFull(err) {
		err = errors.Join(err, noted(dir.Conclude(*summary)))
	}
	return errors.Join(err, owner.Give(dir.Name()))
}

// release lets go of a lab's record. If saving failed for want of room, or its containers could not be removed, the record
// stays, with the summary, for Down.
func release(entry *registry.Entry, summary results.Summary, saveErr error) error {
	advice := fmt.Errorf("no room to complete %s: make some, and then run pq5g down --all", entry.Record().Results)
	if !host.IsFull(saveErr) {
		removeErr := removeContainers(entry)
		if removeErr == nil {
			return errors.Join(saveErr, entry.Release())
		}
		advice = errors.Join(saveErr, removeErr)
	}
	note, err := json.Marshal(summary)
	return errors.Join(advice, err, entry.Leave(note))
}

func removeContainers(entry *registry.Entry) error {
	if c := entry.Record().Containers; c != nil {
		if err := runtimes.Clear(*c); err != nil {
			return fmt.Errorf("%w\npq5g down --all tries again; if they are gone for good, remove %s", err, entry.Dir())
		}
	}
	return nil
}

// Down ends a lab and waits for its results. If its owner could not complete them, Down does.
// It returns their summary, or nil if they have been moved or removed.
func Down(ctx context.Context, r registry.Record) (*results.Summary, error) {
	r.Stop()
	left, err := r.Reclaim(ctx)
	if err != nil {
		return nil, err
	}
	var summary *results.Summary
	dir, err := results.Open(r.Results)
	if err == nil {
		defer dir.Close()
		summary, _ = results.ReadJSON[results.Summary](dir, results.SummaryFile, results.SummarySchema)
	}
	switch {
	case left == nil:
		return summary, nil
	case summary == nil:
		return nil, release(left, results.Summary{}, nil)
	}
	if noted := new(results.Summary); json.Unmarshal(left.Note(), noted) == nil { // there may have been no room for it
		summary = noted
	} else {
		err = dir.DropParts()
	}
	if _, unsealed := dir.Stat(results.SumsFile); left.Record().Containers != nil && (unsealed != nil || summary.Status != results.Passed) {
		err = errors.Join(err, runtimes.Salvage(*left.Record().Containers, r.Results))
	}
	err = errors.Join(err, finish(dir, summary, r.User))
	return summary, release(left, *summary, err)
}
