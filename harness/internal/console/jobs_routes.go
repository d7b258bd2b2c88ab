package console

import (
	"context"
	"net/http"
	"time"
)

func (c *console) cancelJob(r *http.Request) (Job, error) {
	js, id := c.jobs, r.PathValue("job")
	js.change(func() {
		if a := js.active[id]; a != nil {
			a.cancelled = true
			a.cancel()
		}
	})
	return js.get(id)
}

func (c *console) getJob(r *http.Request) (Job, error) {
	wait, err := number(r, "wait", 0, 0, 3600)
	if err != nil {
		return Job{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(wait)*time.Second)
	defer cancel()
	for {
		changed := c.jobs.next()
		job, err := c.jobs.get(r.PathValue("job"))
		if err != nil || job.Status != Running || ctx.Err() != nil {
			return job, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (c *console) serveResult(w http.ResponseWriter, r *http.Request) error {
	job, err := c.jobs.get(r.PathValue("job"))
	switch {
	case err != nil:
		return err
	case job.Status == Running:
		return refuse(http.StatusConflict, "the job is still running")
	case job.Result == "":
		return refuse(http.StatusNotFound, "the job has no result: %s", job.Progress)
	}
	data, err := c.jobs.store.result(job.ID)
	if err == nil {
		w.Header().Set("Content-Type", jsonMedia)
		_, _ = w.Write(data) // the client has gone
	}
	return err
}
