package bpf

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"pq5g/bpf/internal/decode"
	"pq5g/bpf/internal/metrics"
	"pq5g/bpf/internal/packet"
	"pq5g/internal/document"
)

// OnAlert has Run call f once for each alert, after the session that caused it. It must come before Run.
func (w *Watcher) OnAlert(f func(document.Alert) error) { w.onAlert = f }

// Run calls emit with each session as it settles, until ctx or the file ends, or emit fails. It then reads all that
// is pending and emits the sessions still open. The summary holds what was counted even if there is an error.
// Run can be called once.
func (w *Watcher) Run(ctx context.Context, emit func(document.Session) error) (document.WatchSummary, error) {
	ctx, w.cancel = context.WithCancel(ctx)
	defer w.cancel()
	decoder := w.newDecoder(emit)
	w.recordSummary(document.RecordStart)

	// The first task to end, as that of a file does, ends the others.
	var tasks errgroup.Group
	start := func(task func(context.Context) error) {
		tasks.Go(func() error {
			defer w.cancel()
			return task(ctx)
		})
	}
	interrupted := false
	start(func(ctx context.Context) error {
		defer func() { interrupted = w.sourceName == sourceFile && ctx.Err() != nil }()
		return w.source.Run(ctx, func(p packet.Packet) { w.decode(decoder, &p) })
	})
	w.startProbes(start)
	if w.journal != nil {
		start(w.keepCheckpoints)
	}
	if w.metrics != nil {
		start(func(ctx context.Context) error { return metrics.Serve(ctx, w.metrics, w.Summary) })
	}
	err := tasks.Wait()

	w.mu.Lock()
	decoder.Flush()
	w.undecoded = decoder.Lost()
	if err != nil || w.failure != nil || interrupted {
		w.flaw = "the watch ended early"
	}
	w.mu.Unlock()
	w.recordSummary(document.RecordStop)
	summary, countErr := w.Summary()
	return summary, errors.Join(err, w.failure, countErr)
}

func (w *Watcher) decode(decoder *decode.Decoder, p *packet.Packet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.Exposed {
		w.ledger.Cleartext(p, w.protected[p.Device])
	}
	decoder.Packet(*p)
	w.undecoded = decoder.Lost()
}

func (w *Watcher) newDecoder(emit func(document.Session) error) *decode.Decoder {
	decoder := decode.New(func(s document.Session) {
		w.record(document.WatchRecord{Kind: document.RecordSession, Session: &s})
		w.report(func() error { return emit(s) })
		w.ledger.Session(&s)
	})
	decoder.UseTable(w.table)
	if w.sourceName == sourceFile {
		decoder.CountGaps()
	}
	if w.keys != nil {
		decoder.ReadSignatures(w.keys)
	} else if w.options.Signatures {
		decoder.ReadSignatures(nil)
	}
	return decoder
}

func (w *Watcher) raise(a document.Alert) {
	w.record(document.WatchRecord{Kind: document.RecordAlert, Alert: &a})
	if w.onAlert != nil {
		w.report(func() error { return w.onAlert(a) })
	}
}

// report hands something to the caller, with mu held. The first failure ends the run.
func (w *Watcher) report(hand func() error) {
	if w.failure != nil {
		return
	}
	if w.failure = hand(); w.failure != nil {
		w.cancel()
	}
}

// Summary returns the counts and the verdict so far. It may be called during Run, but not by what Run calls.
func (w *Watcher) Summary() (document.WatchSummary, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.summary()
}

func (w *Watcher) summary() (document.WatchSummary, error) {
	tally, err := w.source.Tally()
	s := document.WatchSummary{
		Schema: document.WatchSummarySchema, Source: w.sourceName, Interfaces: append([]string{}, w.interfaces...),
		Lost: tally.Lost + w.undecoded, Packets: tally.Counts.Document(), Traffic: tally.Traffic.Document(),
	}
	s.Unavailable, err = w.Unavailable(), errors.Join(err, w.count(&s))
	if len(w.protected) > 0 {
		s.Protected = &document.Protection{
			Interfaces: append([]string{}, w.protectedNames...), Cleartext: tally.Cleartext, Decrypted: tally.Decrypted, Presumed: tally.Presumed,
		}
	}
	if w.journal != nil {
		s.LogHead = w.journal.Head()
	}
	flaw := w.flaw
	if err != nil {
		flaw = "the counts could not be read"
	} else if name := w.replaced(); name != "" {
		flaw = fmt.Sprintf("interface %q was made anew, and the new one was not watched", name)
	}
	w.ledger.Fill(&s, flaw)
	return s, err
}
