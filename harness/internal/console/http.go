package console

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

//go:embed web openapi.json
var assets embed.FS

const (
	// pagePolicy lets the page load only its own files, and keeps its scripts from turning any text into markup.
	pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	// dataPolicy is for all else. Anyone may have written a result directory, so its pages get no script and no origin.
	dataPolicy = "sandbox allow-downloads; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)

// Problem is the body of every answer that is not a success.
type Problem struct {
	Schema string `json:"schema"`
	Error  string `json:"error"`
}

const problemSchema = "pq5g.problem/v1"

type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func (c *console) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range c.routes() {
		mux.Handle(route.method+" "+route.pattern(), c.guarded(route.needs, route.handle))
	}
	mux.Handle("/api/", c.guarded(Viewer, func(w http.ResponseWriter, r *http.Request) error {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			other := r.Clone(r.Context())
			other.Method = method
			if _, pattern := mux.Handler(other); strings.HasPrefix(pattern, method) {
				w.Header().Set("Allow", method)
				return refuse(http.StatusMethodNotAllowed, "this route takes %s", method)
			}
		}
		return refuse(http.StatusNotFound, "there is no such route; %s/openapi.json lists them", apiRoot)
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("/", c.guarded(anyone, servePage))
	return mux
}

func (c *console) guarded(needs Role, handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", dataPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		if r.ContentLength != 0 { // a body must come soon, even one that is refused unread
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second))
		}
		err := c.guard.checkSite(r)
		if err == nil {
			err = c.guard.checkRole(r, needs)
		}
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			writeProblem(w, err)
		}
	})
}

// servePage gives the page's own files, which hold no data and so need no token.
func servePage(w http.ResponseWriter, r *http.Request) error {
	name := "web" + r.URL.Path
	if r.URL.Path == "/" {
		name += "index.html"
	}
	data, err := fs.ReadFile(assets, name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return refuse(http.StatusNotFound, "there is no such page")
	}
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Content-Type", mediaType(name))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	return nil
}

func writeProblem(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	} else if fault.Of(err) == fault.BadInput {
		status = http.StatusBadRequest
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, Problem{problemSchema, err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, status int, doc T) {
	w.Header().Set("Content-Type", jsonMedia)
	w.WriteHeader(status)
	_ = document.WriteJSON(w, doc) // the client has gone
}

func readBody[T any](w http.ResponseWriter, r *http.Request) (doc T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return doc, refuse(http.StatusRequestEntityTooLarge, "a body may have at most %d bytes", maxBody)
	} else if err != nil {
		return doc, fault.BadInputf("reading the body: %w", err)
	}
	if len(data) == 0 {
		return doc, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&doc)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return doc, fault.BadInputf("%s cannot be the JSON %s", wrong.Field, wrong.Value)
	} else if err != nil {
		return doc, fault.BadInputf("the body should be one JSON object: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return doc, fault.BadInputf("the body should be one JSON object, and has more after it")
	}
	return doc, nil
}

// number reads a parameter of the query.
func number(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fault.BadInputf("%s: want %d to %d, not %q", name, least, most, text)
	}
	return n, nil
}
