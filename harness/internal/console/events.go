package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/wiremap"
)

const (
	// tick is how often a stream looks at what it is not told of: the labs, and a run's files.
	tick      = 500 * time.Millisecond
	keepAlive = 15 * time.Second
)

// stream writes server-sent events. After a failure to write it does nothing, and wait reports false.
type stream struct {
	w       http.ResponseWriter
	r       *http.Request
	last    map[string][]byte
	written time.Time
	err     error
}

func (c *console) openStream(w http.ResponseWriter, r *http.Request) (s *stream, done func(), err error) {
	if len(c.streams) >= maxStreams-operatorStreams && c.guard.role(r) != Operator {
		return nil, nil, refuse(http.StatusTooManyRequests, "%d streams are open, which is the limit for those who watch", maxStreams-operatorStreams)
	}
	select {
	case c.streams <- struct{}{}:
	default:
		return nil, nil, refuse(http.StatusTooManyRequests, "%d streams are open, which is the limit", maxStreams)
	}
	w.Header().Set("Content-Type", eventsMedia)
	w.Header().Set("X-Accel-Buffering", "no") // for nginx as an ingress
	return &stream{w: w, r: r, last: map[string][]byte{}}, func() {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the connection may serve other requests
		<-c.streams
	}, nil
}

func (s *stream) write(text string) {
	if s.err != nil {
		return
	}
	control := http.NewResponseController(s.w)
	s.written = time.Now()
	_ = control.SetWriteDeadline(s.written.Add(time.Minute)) // a client that does not read must not keep its place
	if _, s.err = fmt.Fprint(s.w, text); s.err == nil {
		s.err = control.Flush()
	}
}

// send writes an event, unless it is the same as the last of its name.
func send[T any](s *stream, name string, doc T) {
	data, err := json.Marshal(doc)
	if err == nil && !bytes.Equal(data, s.last[name]) {
		s.last[name] = data
		s.write(fmt.Sprintf("event: %s\ndata: %s\n\n", name, data))
	}
}

// wait returns after a change or a tick, but not at once, so that a burst of changes makes one event.
func (s *stream) wait(changed <-chan struct{}) bool {
	if time.Since(s.written) > keepAlive {
		s.write(":\n\n")
	}
	began := time.Now()
	select {
	case <-changed:
		time.Sleep(tick/10 - time.Since(began))
	case <-time.After(tick):
	case <-s.r.Context().Done():
	}
	return s.err == nil && s.r.Context().Err() == nil
}

func (c *console) streamState(w http.ResponseWriter, r *http.Request) error {
	id := c.folder.resolve(r.URL.Query().Get("run"))
	if id != "" {
		if _, err := c.run(id); err != nil {
			return err
		}
	}
	s, done, err := c.openStream(w, r)
	if err != nil {
		return err
	}
	defer done()
	for following := id != ""; ; {
		changed, jobs := c.jobs.next(), c.jobs.list()
		send(s, "labs", Labs{labsSchema, c.labs()})
		if send(s, "jobs", jobs); following {
			// What a job has just done to the run must show at once.
			isFresh := slices.ContainsFunc(jobs.Jobs, func(j Job) bool { return j.Run == id && time.Since(j.Ended) < 2*tick })
			following = c.sendRun(s, id, isFresh)
		}
		if !s.wait(changed) {
			return nil
		}
	}
}

// sendRun reports whether the run may still change.
func (c *console) sendRun(s *stream, id string, isFresh bool) bool {
	run, err := c.run(id)
	if err != nil {
		return true
	}
	sealed := slices.Contains(run.Files, results.SumsFile)
	if wire, err := c.maps.get(s.r.Context(), c.folder, id, "", !sealed && !isFresh, wiremap.Read); err == nil { // a study has none
		send(s, "wire", wire)
	}
	send(s, "run", run)
	return !sealed
}

func (c *console) streamJob(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("job")
	if _, err := c.jobs.get(id); err != nil {
		return err
	}
	s, done, err := c.openStream(w, r)
	if err != nil {
		return err
	}
	defer done()
	for sent := 0; ; {
		changed := c.jobs.next()
		job, err := c.jobs.get(id)
		if err != nil {
			return nil // it has been forgotten since
		}
		for _, line := range job.Log[max(0, len(job.Log)-(job.Lines-sent)):] {
			delete(s.last, "log")
			send(s, "log", line)
		}
		sent = job.Lines
		if send(s, "job", job.brief()); job.Status != Running || !s.wait(changed) {
			return nil
		}
	}
}
