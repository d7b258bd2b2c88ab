package sbi

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"pq5g/emulators/internal/h2"
	"pq5g/emulators/internal/secured"
	"pq5g/internal/document"
	"pq5g/internal/sbitls"
)

// Request is a request whose body has been read.
type Request struct {
	*http.Request
	Content
	// Certificate is the client's, and nil without mutual TLS.
	Certificate *x509.Certificate
}

// DecodeQuery reads a query parameter that holds JSON into v.
func (r *Request) DecodeQuery(name string, v any) error {
	if err := json.Unmarshal([]byte(r.URL.Query().Get(name)), v); err != nil {
		return Problemf(http.StatusBadRequest, "MANDATORY_QUERY_PARAM_INCORRECT", "%s: %v", name, err)
	}
	return nil
}

// Response is a handler's answer.
type Response struct {
	Status   int
	Location string
	Header   http.Header
	Body
}

// OK answers with 200.
func OK(v any) Response { return Response{Status: http.StatusOK, Body: Body{JSON: v}} }

// Created answers with 201.
func Created(location string, v any) Response {
	return Response{Status: http.StatusCreated, Location: location, Body: Body{JSON: v}}
}

// NoContent answers with 204.
func NoContent() Response { return Response{Status: http.StatusNoContent} }

func refuse(p *Problem) Response {
	return Response{Status: p.Status, Body: Body{JSON: p, Type: typeProblem}}
}

// Handler serves one operation. Its error is logged, and answered as ProblemOf says unless it comes with a Response.
type Handler func(*Request) (Response, error)

type operation struct {
	name   string
	inCall bool
	// scope is the service that a token must be for. It is empty where none is needed.
	scope string
}

// Handle serves an operation of a service, which it adds to the profile. The path is a pattern below the service's root.
func (f *Function) Handle(name, method string, service Service, path string, h Handler) {
	if service != AccessToken {
		f.Profile.offer(service, f.config)
	}
	f.route(method+" "+service.Root()+path, operation{name, service != NFManagement && service != AccessToken, service.scope(method)}, h)
}

func (f *Function) route(pattern string, op operation, h Handler) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if _, err := f.enter(); err != nil {
			_ = refuse(Problemf(http.StatusServiceUnavailable, "", "%v", err)).write(w) // the connection is closing
			return
		}
		defer f.tasks.Done()

		response, err := f.answer(r, op, h)
		caller := callerOf(r)
		f.tally.count(op, caller, err == nil)
		if err != nil {
			level := slog.LevelWarn
			if caller == otherCaller {
				level = slog.LevelDebug
			}
			f.Log.Log(r.Context(), level, "request refused", "operation", op.name, "caller", caller, "reason", err)
			if response.Status == 0 {
				header := response.Header
				response = refuse(ProblemOf(err))
				response.Header = header
			}
		}
		if err := response.write(w); err != nil {
			f.Log.Debug("answer not sent", "operation", op.name, "reason", err)
		}
	})
}

func (f *Function) answer(r *http.Request, op operation, h Handler) (Response, error) {
	certificate, _ := r.Context().Value(certificateKey{}).(*x509.Certificate)
	if f.oauth2 != nil && op.scope != "" {
		if challenge, err := f.authorize(r, certificate, op.scope); err != nil {
			return Response{Header: http.Header{"Www-Authenticate": {challenge}}}, err
		}
	}
	content, err := readContent(r.Header, r.Body)
	if errors.Is(err, errTooLarge) {
		return Response{}, Problemf(http.StatusRequestEntityTooLarge, "", "%v", err)
	} else if err != nil {
		return Response{}, Problemf(http.StatusBadRequest, "INVALID_MSG_FORMAT", "%v", err)
	}
	return h(&Request{r, content, certificate})
}

func (r Response) write(w http.ResponseWriter) error {
	data, mediaType, err := r.encode()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return err
	}
	maps.Copy(w.Header(), r.Header)
	if r.Location != "" {
		w.Header().Set("Location", r.Location)
	}
	if data == nil {
		w.WriteHeader(r.Status)
		return nil
	}
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(r.Status)
	_, err = w.Write(data)
	return err
}

const otherCaller = "other"

// callerOf reads the NF type at the start of the User-Agent (TS 29.500 5.2.2.2).
func callerOf(r *http.Request) string {
	kind, _, _ := strings.Cut(r.UserAgent(), "-")
	if slices.Contains([]Kind{NRF, AMF, SMF, AUSF, UDM, UDR, PCF, NSSF}, Kind(kind)) {
		return kind
	}
	return otherCaller
}

// tally counts requests by operation and caller.
type tally struct {
	mu   sync.Mutex
	rows []document.Served
}

func (t *tally) count(op operation, caller string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, found := slices.BinarySearchFunc(t.rows, op.name, func(row document.Served, name string) int {
		return cmp.Or(cmp.Compare(row.Operation, name), cmp.Compare(row.Caller, caller))
	})
	if !found {
		t.rows = slices.Insert(t.rows, i, document.Served{Operation: op.name, Caller: caller, InCall: op.inCall})
	}
	if ok {
		t.rows[i].OK++
	} else {
		t.rows[i].Failed++
	}
}

func (t *tally) list() []document.Served {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]document.Served{}, t.rows...)
}

// certificateKey finds the client's certificate in a request's context.
type certificateKey struct{}

func withCertificate(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, certificateKey{}, sbitls.Peer(conn))
}

// serve starts the server's tasks, which end with ctx.
func (f *Function) serve(ctx context.Context, tcp net.Listener, fail context.CancelCauseFunc) {
	listener := secured.Listen(ctx, tcp, &f.tasks, func(raw net.Conn) net.Conn { return f.handshake(ctx, raw) })
	f.tasks.Go(func() {
		defer listener.Close()
		if f.config.TLS.HTTP1 {
			fail(f.serveBoth(ctx, listener))
			return
		}
		handler := h2.Adapt(f.mux, f.Log)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			f.tasks.Go(func() { h2.Serve(withCertificate(ctx, conn), conn, requestTimeout, handler) })
		}
	})
}

// serveBoth serves HTTP/1.1 beside HTTP/2. To net/http the connections are cleartext, whichever TLS stack lies beneath.
func (f *Function) serveBoth(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           f.mux,
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 1000, WriteByteTimeout: requestTimeout},
		ReadHeaderTimeout: handshakeTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       time.Hour,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(f.Log.Handler(), slog.LevelDebug),
		ConnContext:       withCertificate,
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Protocols.SetHTTP1(true)
	defer server.Close()
	return server.Serve(listener)
}

func (f *Function) handshake(ctx context.Context, raw net.Conn) net.Conn {
	limited, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := f.tls.Server(limited, direct(raw))
	if err != nil {
		f.Log.Debug("handshake failed", "peer", raw.RemoteAddr(), "reason", err)
	}
	return conn
}
