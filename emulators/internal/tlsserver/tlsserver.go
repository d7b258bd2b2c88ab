// Package tlsserver is the reference TLS 1.3 server of "PQC Validator": any algorithm of the table, with HTTP on top
// and an account of each handshake.
package tlsserver

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"pq5g/emulators/internal/secured"
	"pq5g/internal/document"
	"pq5g/internal/headroom"
	"pq5g/internal/tls13"
	"pq5g/internal/tlstrace"
)

// timeout bounds the wait for a connection's first data, a request and an idle connection. It allows for SLH-DSA on a
// busy machine.
const timeout = 2 * time.Minute

var errTimeout = fmt.Errorf("timed out after %s", timeout)

// Server is configured by its fields, before Serve.
type Server struct {
	Config *tls13.Config
	// Detail applies to Report only. A client is never told the secrets.
	Detail tlstrace.Detail
	// Report, if set, gets each handshake, failed ones too. Calls do not overlap, and an error ends the server.
	Report func(document.Trace) error
	Log    *slog.Logger

	reporting sync.Mutex
}

// session is a connection with the story of its handshake.
type session struct {
	*tls13.Conn
	ends  document.Connection
	trace *tls13.Trace
}

type sessionKey struct{}

// Serve closes tcp. It returns nil when ctx ends.
func (s *Server) Serve(ctx context.Context, tcp net.Listener) error {
	if s.Report == nil { // a lab's server reports, and its memory is measured
		defer headroom.Reserve()()
	}
	life, stop := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	server := &http.Server{
		Handler: routes(), Protocols: new(http.Protocols), ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, sessionKey{}, conn)
		},
	}
	// To net/http the connections are cleartext, and it tells HTTP/2 by its preface.
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	stop(server.Serve(secured.Listen(life, tcp, &tasks, func(raw net.Conn) net.Conn { return s.handshake(life, raw, stop) })))
	server.Close()
	tasks.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(life)
}

func (s *Server) handshake(ctx context.Context, raw net.Conn, fail context.CancelCauseFunc) net.Conn {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	ends := document.Connection{Client: raw.RemoteAddr().String(), Server: raw.LocalAddr().String()}
	conn, trace, err := tls13.Server(limited, raw, s.Config)
	if err != nil {
		ends.Error = err.Error()
	}
	if err := s.report(ends, trace); err != nil {
		fail(err)
	}
	if err != nil {
		return nil
	}
	// A benchmark's connection ends without a request, and net/http need not hear of it.
	defer context.AfterFunc(limited, func() { raw.Close() })()
	if conn.AwaitData() != nil {
		conn.Close()
		return nil
	}
	return &session{conn, ends, trace}
}

func (s *Server) report(ends document.Connection, trace *tls13.Trace) error {
	if s.Report == nil {
		return nil
	}
	doc := s.Detail.Describe(tlstrace.Server, ends, trace)
	s.reporting.Lock()
	defer s.reporting.Unlock()
	return s.Report(doc)
}

func routes() http.Handler {
	traceOf := func(r *http.Request) document.Trace {
		s := r.Context().Value(sessionKey{}).(*session)
		return tlstrace.Detail{}.Describe(tlstrace.Server, s.ends, s.trace)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		t, authentication := traceOf(r), "resumed"
		if t.ServerAuth != nil {
			authentication = t.ServerAuth.Signature
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%s over TLS 1.3: %s, %s, %s\n", r.Proto, t.Group, authentication, t.CipherSuite)
	})
	mux.HandleFunc("GET /bytes/{size}", serveZeros)
	mux.HandleFunc("GET "+tlstrace.Path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(traceOf(r)) // fails only if the client has gone
	})
	return mux
}

// serveZeros gives a body of up to 1 GiB. Only a reader that stalls runs out of time.
func serveZeros(w http.ResponseWriter, r *http.Request) {
	size, err := strconv.Atoi(r.PathValue("size"))
	if err != nil || size < 0 || size > 1<<30 {
		http.Error(w, "want a size from 0 to 1073741824", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	zeros := make([]byte, min(size, 64<<10))
	for ; size > 0 && err == nil; size -= len(zeros) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout))
		_, err = w.Write(zeros[:min(size, len(zeros))])
	}
}
