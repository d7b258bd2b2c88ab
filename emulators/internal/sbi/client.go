package sbi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"pq5g/emulators/internal/h2"
	"pq5g/internal/accesstoken"
)

// endpoint is where a peer listens.
type endpoint struct {
	address   string // to dial
	authority string // host and port in URIs
	name      string // in its certificate
}

func parseEndpoint(uri string) (endpoint, error) {
	u, err := url.Parse(uri)
	if err == nil && u.Scheme == "https" && u.Hostname() != "" {
		port := cmp.Or(u.Port(), "443")
		if n, err := strconv.ParseUint(port, 10, 16); err == nil && n != 0 {
			address := net.JoinHostPort(u.Hostname(), port)
			return endpoint{address, address, u.Hostname()}, nil
		}
	}
	return endpoint{}, fmt.Errorf("%.200q: want https://host:port", uri)
}

var errUnreachable = errors.New("no connection")

// client holds one connection to each peer, and what the NRF has said.
type client struct {
	conns  cache[*h2.Client]
	found  cache[endpoint]
	tokens cache[token]
}

func (c *client) close() {
	c.conns.mu.Lock()
	defer c.conns.mu.Unlock()
	for _, conn := range c.conns.values {
		conn.Close()
	}
	clear(c.conns.values)
}

// Call is a request to make.
type Call struct {
	Method string
	Path   string // below the service's root, and escaped
	Query  url.Values
	Body
}

// Reply is a peer's answer with a status of success.
type Reply struct {
	Status   int
	Location string
	Content
}

// Query encodes a parameter that holds JSON.
func Query(v any) []string {
	text, err := json.Marshal(v)
	if err != nil {
		return nil
	}
	return []string{string(text)}
}

// exchange makes one call, and decodes the JSON of its answer into out unless that is nil.
func (f *Function) exchange(ctx context.Context, to endpoint, service Service, call Call, out any) (Reply, error) {
	if f.oauth2 == nil || service.scope(call.Method) == "" {
		return f.exchangeWith(ctx, "", to, service, call, out)
	}
	// A token that was kept may no longer be good, which earns one more try (TS 29.500 6.7.3).
	for retried := false; ; retried = true {
		t, kept, err := f.token(ctx, service)
		if err != nil {
			// The NRF's refusal must not pass for the peer's, so it is not wrapped.
			return Reply{}, fmt.Errorf("no access token for %s: %s", service.Name, err.Error())
		}
		reply, err := f.exchangeWith(ctx, t.text, to, service, call, out)
		if Status(err) != http.StatusUnauthorized {
			return reply, err
		}
		f.client.tokens.forget(service.Name, t)
		if !kept || retried {
			return reply, err
		}
	}
}

func (f *Function) exchangeWith(ctx context.Context, token string, to endpoint, service Service, call Call, out any) (Reply, error) {
	status, answer, err := f.roundTrip(ctx, token, to, service, call)
	if err != nil {
		return Reply{}, fmt.Errorf("the %s at %s: %w", service.Kind, to.address, err)
	}
	content, err := parseContent(answer.Get("content-type"), answer.Body)
	if err == nil && status/100 != 2 {
		return Reply{}, refusalOf(service.Kind, status, content)
	}
	if err == nil && out != nil && status != http.StatusNoContent {
		err = json.Unmarshal(content.JSON, out)
	}
	if err != nil {
		return Reply{}, fmt.Errorf("the %s's answer: %w", service.Kind, err)
	}
	return Reply{status, answer.Get("location"), content}, nil
}

// logFailure names the function, the operation and the status, which is 0 where no answer came. A refusal of the
// request itself is no warning, since it may be what the procedure expects.
func (f *Function) logFailure(ctx context.Context, service Service, call Call, err error) {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	level, status := slog.LevelWarn, Status(err)
	if status/100 == 4 {
		level = slog.LevelInfo
	}
	f.Log.Log(ctx, level, "call failed", "function", service.Kind, "operation", call.Method+" "+service.Root()+call.Path, "status", status, "reason", err)
}

func refusalOf(peer Kind, status int, content Content) *Refusal {
	var body struct {
		Problem
		Nested *Problem `json:"error"` // the SMF's errors wrap the problem
	}
	if json.Unmarshal(content.JSON, &body) == nil && body.Nested != nil {
		body.Problem = *body.Nested
	}
	if r := (accesstoken.Refusal{}); json.Unmarshal(content.JSON, &r) == nil && r.Code != "" {
		body.Cause, body.Detail = r.Code, r.Description
	}
	body.Status = status
	return &Refusal{peer, body.Problem, content}
}

func (f *Function) request(token string, to endpoint, service Service, call Call) (h2.Message, error) {
	data, mediaType, err := call.encode()
	path := service.Root() + call.Path
	if len(call.Query) > 0 {
		path += "?" + call.Query.Encode()
	}
	m := h2.Message{Fields: make([]h2.Field, 0, 8), Body: data}
	add := func(name, value string) { m.Fields = append(m.Fields, h2.Field{Name: name, Value: value}) }
	add(":method", call.Method)
	add(":scheme", "https")
	add(":authority", to.authority)
	add(":path", path)
	add("user-agent", string(f.Profile.Type)+"-"+f.Profile.ID)
	if token != "" {
		add("authorization", "Bearer "+token)
	}
	if mediaType != "" {
		add("content-type", mediaType)
		add("content-length", strconv.Itoa(len(data)))
	}
	return m, err
}

func (f *Function) roundTrip(ctx context.Context, token string, to endpoint, service Service, call Call) (status int, answer h2.Message, err error) {
	request, err := f.request(token, to, service, call)
	if err != nil {
		return 0, answer, err
	}
	key := to.name + " " + to.address
	// A connection that was kept may have been closed by its peer meanwhile, which earns one more try.
	for retried := false; ; retried = true {
		conn, kept, err := f.client.conns.get(ctx, key, func() (*h2.Client, error) { return f.dial(ctx, to) })
		if err != nil {
			return 0, answer, fmt.Errorf("%w: %w", errUnreachable, err)
		}
		status, answer, err = conn.Do(ctx, request)
		if err == nil || ctx.Err() != nil || conn.Usable() { // at most this stream failed
			return status, answer, err
		}
		if f.client.conns.forget(key, conn); !kept || retried {
			return 0, answer, err
		}
	}
}

func (f *Function) dial(ctx context.Context, to endpoint) (*h2.Client, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	conn, err := f.tls.Client(ctx, direct(raw), to.name)
	if err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return h2.NewClient(conn, requestTimeout), nil
}
