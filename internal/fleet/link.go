package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// attach joins a shard's standard streams to these, until it ends or ctx does.
type attach func(ctx context.Context, stdin io.Reader, stdout io.Writer) error

// link is the launcher's side of one shard.
type link struct {
	sender[order]
	decoder *json.Decoder
	close   func()
	// offset puts the shard's times on the launcher's clock, give or take doubt.
	offset, doubt time.Duration
}

// newLink outlasts ctx, so that an interrupted shard can still report.
func newLink(ctx context.Context, attach attach) *link {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stdin, orders := io.Pipe()
	reports, stdout := io.Pipe()
	watchdog := time.AfterFunc(silence, func() { cancel(fmt.Errorf("nothing came from it for %s", silence)) })
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := attach(ctx, stdin, heard{stdout, watchdog})
		_ = stdout.CloseWithError(cmp.Or(context.Cause(ctx), err, errors.New("it ended without a result")))
		_ = stdin.Close()
	}()
	l := &link{decoder: json.NewDecoder(reports)}
	l.encoder = json.NewEncoder(orders)
	l.close = func() {
		_, _ = orders.Close(), reports.Close()
		cancel(nil)
		<-ended
		watchdog.Stop()
	}
	return l
}

// heard counts any byte as a sign of life, since a large result takes long.
type heard struct {
	io.Writer
	watchdog *time.Timer
}

func (h heard) Write(p []byte) (int, error) {
	h.watchdog.Reset(silence)
	return h.Writer.Write(p)
}

// next passes over heartbeats.
func (l *link) next() (r report, err error) {
	for err == nil && r == (report{}) {
		err = l.decoder.Decode(&r)
	}
	return r, err
}

// compareClocks takes the quickest of several round trips, as NTP does.
func (l *link) compareClocks(now func() time.Duration) error {
	const trips = 8
	for i := range trips {
		asked := now()
		l.send(order{Clock: true})
		r, err := l.next()
		if err != nil {
			return err
		}
		if r.Clock == nil || r.Clock.Version != version {
			return errors.New("its image has another version of pq5g")
		}
		if half := (now() - asked) / 2; i == 0 || half < l.doubt {
			l.offset, l.doubt = asked+half-r.Clock.Now, half
		}
	}
	return nil
}

// work gives the shard its task, and returns its result with the spans on the launcher's clock.
func (l *link) work(ctx context.Context, task Task, b *barrier) (*result, error) {
	defer b.leave(l)
	sent := make(chan struct{})
	go func() { // a heartbeat that nobody reads would hold the stream up
		defer close(sent)
		l.send(order{Task: &task})
	}()
	defer context.AfterFunc(ctx, func() {
		<-sent
		l.send(order{Stop: true})
	})()
	for {
		r, err := l.next()
		switch {
		case err != nil:
			return nil, err
		case r.Result == nil:
			b.arrive(l, r.Waiting)
			continue
		}
		for i, s := range r.Result.Spans {
			r.Result.Spans[i] = span{s.Stage, s.Start + l.offset, s.End + l.offset}
		}
		return r.Result, nil
	}
}
