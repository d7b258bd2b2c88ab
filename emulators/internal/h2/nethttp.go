package h2

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Adapt lets a handler of net/http serve. Its answer is sent once it has returned, and a panic resets its stream.
func Adapt(handler http.Handler, log *slog.Logger) Handler {
	return func(ctx context.Context, m Message) Message {
		defer func() {
			if p := recover(); p != nil {
				log.Error("internal fault", "reason", p, "stack", string(debug.Stack()))
			}
		}()
		w := &recorder{header: http.Header{}}
		r, err := requestOf(ctx, m)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return w.message()
		}
		handler.ServeHTTP(w, r)
		answer := w.message()
		if r.Method == http.MethodHead {
			answer.Body = nil
		}
		return answer
	}
}

func requestOf(ctx context.Context, m Message) (*http.Request, error) {
	path := m.Get(":path")
	target, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, err
	}
	r := http.Request{
		Method: m.Get(":method"), URL: target, RequestURI: path, Host: m.Get(":authority"), Proto: "HTTP/2.0", ProtoMajor: 2,
		Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(m.Body)), ContentLength: int64(len(m.Body)),
	}
	for _, f := range m.Fields {
		if !f.IsPseudo() {
			r.Header.Add(f.Name, f.Value)
		}
	}
	return r.WithContext(ctx), nil
}

type recorder struct {
	header http.Header
	status int
	body   buffer
}

func (w *recorder) Header() http.Header         { return w.header }
func (w *recorder) Write(p []byte) (int, error) { return w.body.Write(p) }

func (w *recorder) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
	}
}

func (w *recorder) message() Message {
	w.WriteHeader(http.StatusOK)
	fields := append(make([]Field, 0, len(w.header)+3), Field{Name: ":status", Value: strconv.Itoa(w.status)})
	for name, values := range w.header {
		for _, value := range values {
			if httpguts.ValidHeaderFieldValue(value) {
				fields = append(fields, Field{Name: strings.ToLower(name), Value: value})
			}
		}
	}
	if w.status != http.StatusNoContent {
		fields = append(fields, Field{Name: "content-length", Value: strconv.Itoa(len(w.body))})
	}
	return Message{append(fields, Field{Name: "date", Value: time.Now().UTC().Format(http.TimeFormat)}), w.body}
}
