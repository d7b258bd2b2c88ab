package console

import (
	"io/fs"
	"net/http"
	"reflect"
	"strings"
)

const apiRoot = "/api/v1"

// The media types of the API.
const (
	jsonMedia   = "application/json"
	eventsMedia = "text/event-stream"
	zipMedia    = "application/zip"
	anyMedia    = "*/*"
)

// route is one operation, with all that openapi.json says of it.
type route struct {
	method, path, summary string
	needs                 Role
	query                 []parameter
	// request and response are nil where there is no JSON, or none of one type.
	request, response reflect.Type
	status            int
	media             string
	handle            func(http.ResponseWriter, *http.Request) error
}

type parameter struct{ name, kind, description string }

func (r route) pattern() string { return apiRoot + strings.Replace(r.path, "{file}", "{file...}", 1) }

func raw(path, summary, media string, handle func(http.ResponseWriter, *http.Request) error, query ...parameter) route {
	return route{method: http.MethodGet, path: path, summary: summary, needs: Viewer, query: query, status: http.StatusOK, media: media, handle: handle}
}

func get[T any](path, summary string, answer func(*http.Request) (T, error), query ...parameter) route {
	r := raw(path, summary, jsonMedia, func(w http.ResponseWriter, r *http.Request) error {
		doc, err := answer(r)
		if err == nil {
			writeJSON(w, http.StatusOK, doc)
		}
		return err
	}, query...)
	r.response = reflect.TypeFor[T]()
	return r
}

// starts is a route that starts a job of that kind.
func starts[R request](c *console, kind, summary string) route {
	return route{
		method: http.MethodPost, path: "/jobs/" + kind, summary: summary, needs: Operator,
		request: reflect.TypeFor[R](), response: reflect.TypeFor[Job](), status: http.StatusAccepted, media: jsonMedia,
		handle: func(w http.ResponseWriter, r *http.Request) error {
			body, err := readBody[R](w, r)
			if err != nil {
				return err
			}
			job, err := c.start(kind, body)
			if err == nil {
				w.Header().Set("Location", apiRoot+"/jobs/"+job.ID)
				writeJSON(w, http.StatusAccepted, job)
			}
			return err
		},
	}
}

func (c *console) routes() []route {
	cancel := get("/jobs/{job}/cancel", "Stop a job, as Ctrl-C would. What it has measured is kept", c.cancelJob)
	cancel.method, cancel.needs = http.MethodPost, Operator
	keyed := raw("/keyed/{key}/{run}/{file}", "A run's file, for the key in its files_url in place of a token", anyMedia, c.serveKeyedFile)
	keyed.needs = anyone
	namespaces := get("/namespaces", "The namespaces of the Kubernetes cluster", listNamespaces)
	namespaces.needs = Operator
	return []route{
		raw("/openapi.json", "This document", jsonMedia, serveOpenAPI),
		get("/info", "What this console and this token can do, and the limits", c.info),
		get("/catalog", "The topologies, experiments, keys, faults and algorithms that jobs may name", func(*http.Request) (Catalog, error) { return c.catalog, nil }),
		raw("/events", "Server-sent events: labs and jobs, and for a run also run and wire, each now and whenever it changes", eventsMedia, c.streamState,
			parameter{"run", "string", "The run to follow"}),

		starts[RunRequest](c, "run", "Run an experiment in a fresh lab: pq5g run"),
		starts[UpRequest](c, "up", "Start a lab that stays up: pq5g up"),
		starts[StepRequest](c, "step", "Run one step in such a lab"),
		starts[DownRequest](c, "down", "End a lab, and complete its results: pq5g down"),
		starts[ValidateRequest](c, "validate", "Check and grade TLS endpoints: pq5g validate"),
		starts[ProbeRequest](c, "probe", "Send malformed hellos to an endpoint: pq5g probe"),
		starts[BenchRequest](c, "bench", "Measure handshakes: pq5g bench"),
		starts[HandshakeRequest](c, "handshake", "Trace one handshake: pq5g handshake"),
		starts[ServerRequest](c, "server", "Run the reference server on the loopback until it is cancelled: pq5g emulate tls-server"),
		starts[DiscoverRequest](c, "discover", "Find the network functions of a Kubernetes namespace: pq5g discover"),
		namespaces,
		get("/jobs", "The latest jobs, the newest first", func(*http.Request) (Jobs, error) { return c.jobs.list(), nil }),
		get("/jobs/{job}", "A job, with its log", c.getJob, parameter{"wait", "integer", "Wait up to so many seconds, at most 3600, for it to end"}),
		raw("/jobs/{job}/events", "Server-sent events: log for each line, and job for each change. The stream ends with the job", eventsMedia, c.streamJob),
		raw("/jobs/{job}/result", "What the command printed with --format json. The job's result names its schema", jsonMedia, c.serveResult),
		cancel,

		get("/labs", "The labs whose results go to the results folder", func(*http.Request) (Labs, error) { return Labs{labsSchema, c.labs()}, nil }),
		get("/runs", "The runs in the results folder, the newest first", c.listRuns,
			parameter{"q", "string", "Words that a run's ID, topology, experiment or status must have"},
			parameter{"offset", "integer", "Runs to skip"}, parameter{"limit", "integer", "Runs to give: 50 unless given, and at most 1000"}),
		get("/runs/{run}", "A run's steps and files", func(r *http.Request) (Run, error) { return c.run(r.PathValue("run")) }),
		get("/runs/{run}/wire", "How each link is protected, and the probes' sessions, as far as the wire has shown", c.wire),
		get("/runs/{run}/sequence", "One UE's registration and sessions, decoded from the captures", c.sequence,
			parameter{"ue", "integer", "Which registration: 1, the first, unless given; -1 is the last"}),
		raw("/runs/{run}/files/{file}", "A run's file. Its name may have slashes", anyMedia, c.serveFile),
		raw("/runs/{run}/archive", "A run's directory", zipMedia, c.serveArchive),
		keyed,
		get("/compare", "What changed between two runs: pq5g compare", c.compare,
			parameter{"old", "string", "A run"}, parameter{"new", "string", "A run"},
			parameter{"threshold", "integer", "The least change of a timing that counts, in percent: 20 unless given"}),
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	data, err := fs.ReadFile(assets, "openapi.json")
	if err == nil {
		w.Header().Set("Content-Type", jsonMedia)
		_, _ = w.Write(data) // the client has gone
	}
	return err
}
