package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"pq5g/internal/fault"
)

// JobStatus is where a job stands.
type JobStatus string

// The statuses. A job has failed if its command exited with 1, and has an error for any other code but 0.
const (
	Running   JobStatus = "running"
	Passed    JobStatus = "passed"
	Failed    JobStatus = "failed"
	Errored   JobStatus = "error"
	Cancelled JobStatus = "cancelled"
)

const jobSchema = "pq5g.job/v1"

// Job is one run of a command.
type Job struct {
	Schema   string    `json:"schema"`
	ID       string    `json:"id"`
	Kind     string    `json:"kind" jsonschema:"The last part of the route that started it"`
	Title    string    `json:"title"`
	Command  []string  `json:"command" jsonschema:"The same on the command line"`
	Status   JobStatus `json:"status" jsonschema:"running, passed (exit code 0), failed (1), error or cancelled"`
	ExitCode *int      `json:"exit_code"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	Progress string    `json:"progress" jsonschema:"The last line of its log"`
	Lab      string    `json:"lab,omitempty"`
	Run      string    `json:"run,omitempty"`
	Address  string    `json:"address,omitempty" jsonschema:"Where a server listens, once it does"`
	Result   string    `json:"result,omitempty" jsonschema:"The schema of its result, if it has one"`
	Lines    int       `json:"lines" jsonschema:"How many it has logged"`
	Log      []string  `json:"log,omitempty" jsonschema:"The last 500 lines. Lists and events leave it out"`
}

func (j Job) brief() Job {
	j.Log = nil
	return j
}

// Jobs is a list of jobs.
type Jobs struct {
	Schema string `json:"schema"`
	Jobs   []Job  `json:"jobs"`
}

// task is what a request comes to.
type task struct {
	title        string
	args, inputs []string
	// lab is the one that it works in.
	lab                Lab
	startsLab, endsLab bool
	// heard gets the lines of runChild. ended gets the output. Both may add to the job, and may be nil.
	heard func(j *Job, pid int, line string)
	ended func(j *Job, output []byte)
}

// active is a job that runs.
type active struct {
	task
	job       Job
	pid       int
	cancel    context.CancelFunc
	cancelled bool
}

type jobs struct {
	program string
	store   *store
	// starting makes the check of the limits and the start one step.
	starting sync.Mutex
	running  sync.WaitGroup

	mu      sync.Mutex
	active  map[string]*active
	closed  bool
	changed chan struct{} // closed and replaced at each change
}

func newJobs(program string, s *store) *jobs {
	return &jobs{program: program, store: s, active: map[string]*active{}, changed: make(chan struct{})}
}

func (js *jobs) change(f func()) {
	js.mu.Lock()
	defer js.mu.Unlock()
	f()
	close(js.changed)
	js.changed = make(chan struct{})
}

// next returns what is closed at the next change.
func (js *jobs) next() <-chan struct{} {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.changed
}

func (c *console) start(kind string, r request) (Job, error) {
	t, err := r.task(c)
	if err != nil {
		return Job{}, err
	}
	js := c.jobs
	js.starting.Lock()
	defer js.starting.Unlock()
	labs, now := c.labs(), time.Now().UTC()
	ctx, cancel := context.WithTimeout(context.Background(), maxJobTime)
	job := Job{
		Schema: jobSchema, ID: now.Format("20060102T150405.000000Z-") + strings.ToLower(rand.Text()[:6]), Kind: kind, Title: t.title,
		Command: append([]string{"pq5g"}, t.args...), Status: Running, Started: now, Lab: t.lab.Name, Run: t.lab.Run,
	}
	js.change(func() {
		if err = js.admit(t, labs); err != nil {
			cancel()
			return
		}
		a := &active{task: t, job: job, cancel: cancel}
		js.active[job.ID] = a
		js.running.Go(func() { js.run(ctx, a) })
	})
	return job, err
}

// admit holds a task against the limits. A lab can be ended however busy the console is.
func (js *jobs) admit(t task, labs []Lab) error {
	if js.closed {
		return refuse(http.StatusServiceUnavailable, "the console is shutting down")
	}
	count := len(labs)
	for _, a := range js.active {
		if a.startsLab && !slices.ContainsFunc(labs, func(l Lab) bool { return l.Name == a.job.Lab && a.job.Run == l.Run || l.startedBy(a.pid) }) {
			count++
		}
		if t.lab.Name != "" && a.lab.Name == t.lab.Name && (a.endsLab || !t.endsLab) {
			return refuse(http.StatusConflict, "the lab %s is busy with the job %s", t.lab.Name, a.job.ID)
		}
	}
	switch {
	case len(js.active) >= maxJobs && !t.endsLab:
		return refuse(http.StatusTooManyRequests, "%d jobs are running, which is the limit: wait for one, or cancel it", maxJobs)
	case t.startsLab && count >= maxLabs:
		return refuse(http.StatusTooManyRequests, "%d labs are up, which is the limit: end one first", maxLabs)
	}
	return nil
}

func (js *jobs) run(ctx context.Context, a *active) {
	defer a.cancel()
	job := a.job // this goroutine alone changes it, and publishes copies
	say := func(pid int, line string) {
		if line != "" {
			job.Log, job.Progress = append(job.Log[max(0, len(job.Log)+1-maxLog):], line), strings.TrimSpace(line)
			job.Lines++
		}
		if a.heard != nil && pid != 0 {
			a.heard(&job, pid, line)
		}
		js.change(func() { a.job, a.pid = job, cmp.Or(pid, a.pid) })
	}
	output, code, err := runChild(ctx, js.program, a.task, say)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not end within %g hours", maxJobTime.Hours())
	}
	var head struct {
		Schema string `json:"schema"`
	}
	if json.Unmarshal(output, &head) != nil || head.Schema == "" {
		for line := range strings.Lines(string(output)) {
			say(0, strings.TrimSuffix(line, "\n"))
		}
		output = nil
	}
	if err != nil {
		say(0, "pq5g serve: "+err.Error())
	}
	if a.ended != nil {
		a.ended(&job, output)
	}
	js.mu.Lock()
	cancelled := a.cancelled
	js.mu.Unlock()

	final := job
	final.Ended, final.Result, final.ExitCode, final.Status = time.Now().UTC(), head.Schema, code, Errored
	switch {
	case cancelled:
		final.Status = Cancelled
	case err == nil && *code == 0:
		final.Status = Passed
	case err == nil && *code == int(fault.Failed):
		final.Status = Failed
	}
	js.store.add(final, output)
	js.change(func() { delete(js.active, job.ID) })
}

func (js *jobs) get(id string) (job Job, err error) {
	js.mu.Lock()
	a := js.active[id]
	if a != nil {
		job = a.job
	}
	js.mu.Unlock()
	if a == nil {
		job, err = js.store.get(id)
	}
	return job, err
}

func (js *jobs) list() Jobs {
	js.mu.Lock()
	defer js.mu.Unlock()
	all := slices.DeleteFunc(js.store.list(), func(j Job) bool { return js.active[j.ID] != nil })
	for _, a := range js.active {
		all = append(all, a.job.brief())
	}
	slices.SortFunc(all, func(a, b Job) int { return cmp.Compare(b.ID, a.ID) })
	return Jobs{"pq5g.jobs/v1", all}
}

func (js *jobs) close() {
	js.change(func() {
		js.closed = true
		for _, a := range js.active {
			a.cancelled = true
			a.cancel()
		}
	})
	js.running.Wait()
}
