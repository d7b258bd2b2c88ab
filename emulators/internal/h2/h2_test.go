package h2

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// pair is the two ends of a TCP connection.
func pair(t testing.TB) (client, server net.Conn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	client = must(net.Dial("tcp", l.Addr().String()))
	server = must(l.Accept())
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func serve(t testing.TB, patience time.Duration, h http.HandlerFunc) net.Conn {
	client, server := pair(t)
	var serving sync.WaitGroup
	serving.Go(func() { Serve(t.Context(), server, patience, Adapt(h, slog.New(slog.DiscardHandler))) })
	t.Cleanup(serving.Wait)
	return client
}

func cleartext() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

// narrow has windows and a table so small that flow control and a change of the table's size are needed.
func narrow() *http.HTTP2Config {
	return &http.HTTP2Config{MaxConcurrentStreams: 7, MaxReceiveBufferPerStream: 70000, MaxReceiveBufferPerConnection: 100000, MaxDecoderHeaderTableSize: 100}
}

func dial(t testing.TB, conn net.Conn) *Client {
	c := NewClient(conn, patience)
	t.Cleanup(c.Close)
	return c
}

// goServer is net/http's, with our client.
func goServer(t testing.TB, h http.HandlerFunc) (*http.Server, *Client) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: h, Protocols: cleartext(), HTTP2: narrow()}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l) })
	t.Cleanup(func() { server.Close(); serving.Wait() })
	return server, dial(t, must(net.Dial("tcp", l.Addr().String())))
}

func post(path string, body []byte, more ...Field) Message {
	return Message{append([]Field{
		{Name: ":method", Value: "POST"}, {Name: ":scheme", Value: "http"}, {Name: ":authority", Value: "udm"}, {Name: ":path", Value: path},
	}, more...), body}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Location", r.URL.RequestURI()+r.Header.Get("Authorization"))
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(body)
}

type exchange func(path, token string, body []byte) (status int, location string, answer []byte, err error)

func ours(t *testing.T, c *Client) exchange {
	return func(path, token string, body []byte) (int, string, []byte, error) {
		status, m, err := c.Do(t.Context(), post(path, body, Field{Name: "authorization", Value: token}))
		return status, m.Get("location"), m.Body, err
	}
}

func goClient(t *testing.T, conn net.Conn) exchange {
	transport := &http.Transport{Protocols: cleartext(), HTTP2: narrow(), DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	c := must(transport.NewClientConn(t.Context(), "http", "udm:80"))
	t.Cleanup(func() { c.Close() })
	return func(path, token string, body []byte) (int, string, []byte, error) {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://udm"+path, bytes.NewReader(body)))
		r.Header.Set("Authorization", token)
		response, err := c.RoundTrip(r)
		if err != nil {
			return 0, "", nil, err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		return response.StatusCode, response.Header.Get("Location"), answer, err
	}
}

// Together the bodies are larger than our window, and the longest headers take several frames.
func TestMessagesCrossWhole(t *testing.T) {
	_, toGo := goServer(t, echo)
	for name, do := range map[string]exchange{
		"our client, net/http's server": ours(t, toGo),
		"net/http's client, our server": goClient(t, serve(t, patience, echo)),
		"both ours":                     ours(t, dial(t, serve(t, patience, echo))),
	} {
		one := func(i, tokenSize, bodySize int) error {
			path, token, body := fmt.Sprintf("/%d?a=b%%20c", i), strings.Repeat("t", tokenSize), bytes.Repeat([]byte{byte(i)}, bodySize)
			status, location, answer, err := do(path, token, body)
			if err != nil || status != http.StatusCreated || location != path+token || !bytes.Equal(answer, body) {
				return fmt.Errorf("%s: request %d: %d with %d and %d bytes: %w", name, i, status, len(location), len(answer), err)
			}
			return nil
		}
		var all errgroup.Group
		all.SetLimit(12)
		first := one(0, 0, 0) // which brings the server's limit of streams
		for i := range 150 {
			all.Go(func() error {
				return one(i, []int{0, 126, 127, 128, 5000, 40000}[i%6], []int{0, 1, frameSize, frameSize + 1, initialWindow + 1, 300, MaxBody}[i%7])
			})
		}
		if err := errors.Join(first, all.Wait()); err != nil {
			t.Error(err)
		}
	}
}

func TestABodyThatIsTooLargeIsCut(t *testing.T) {
	size := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(must(io.ReadAll(r.Body)))) }
	for _, do := range []exchange{goClient(t, serve(t, patience, size)), ours(t, dial(t, serve(t, patience, size)))} {
		for range 2 {
			if _, _, answer, err := do("/", "", make([]byte, 2*window)); err != nil || string(answer) != fmt.Sprint(MaxBody+1) {
				t.Errorf("the server got %s bytes: %v", answer, err)
			}
		}
	}
	_, c := goServer(t, func(w http.ResponseWriter, _ *http.Request) {
		for w.WriteHeader(http.StatusEarlyHints); ; {
			if _, err := w.Write(make([]byte, 10000)); err != nil {
				return
			}
		}
	})
	if status, m, err := c.Do(t.Context(), post("/", nil)); err != nil || status != http.StatusOK || len(m.Body) != MaxBody+1 || !c.Usable() {
		t.Errorf("of an endless answer the client got %d with %d bytes: %v", status, len(m.Body), err)
	}
}

func TestOneStreamFailsAlone(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	c := dial(t, serve(t, patience, func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/panic":
			panic("a fault")
		case "/wait":
			close(began)
			<-r.Context().Done()
			close(ended)
		}
	}))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-began; cancel() }()
	if _, _, err := c.Do(ctx, post("/wait", nil)); !errors.Is(err, context.Canceled) {
		t.Errorf("a request that was given up: %v", err)
	}
	<-ended
	for want, m := range map[string]Message{
		"INTERNAL_ERROR":    post("/panic", nil),
		"PROTOCOL_ERROR":    post("/", []byte("1"), Field{Name: "content-length", Value: "2"}),
		"control character": post("/", nil, Field{Name: "authorization", Value: "a\r\nb"}),
		"headers exceed":    post("/"+strings.Repeat("a", maxHeaders), nil),
	} {
		if _, _, err := c.Do(t.Context(), m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for path, want := range map[string]int{"/": http.StatusOK, "/%zz": http.StatusBadRequest} {
		if status, _, err := c.Do(t.Context(), post(path, nil)); status != want {
			t.Errorf("%s afterwards: %d, %v", path, status, err)
		}
	}
}

func TestARequestOutlivesGoAway(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	server, c := goServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			close(began)
			<-finish
		}
	})
	var all errgroup.Group
	all.Go(func() error {
		_, _, err := c.Do(t.Context(), post("/wait", nil))
		return err
	})
	<-began
	all.Go(func() error { return server.Shutdown(t.Context()) })
	var err error
	for err == nil {
		_, _, err = c.Do(t.Context(), post("/", nil))
	}
	if !strings.Contains(err.Error(), "the server ended") || c.Usable() {
		t.Errorf("a request after GOAWAY: %v", err)
	}
	if close(finish); all.Wait() != nil {
		t.Errorf("the request before it: %v", all.Wait())
	}
}

func TestALostConnectionFailsThoseWhoWait(t *testing.T) {
	near, far := pair(t)
	c := dial(t, near)
	var all sync.WaitGroup
	for i := range 300 { // more than may begin, and some with more than the window
		all.Go(func() {
			if _, _, err := c.Do(t.Context(), post("/", make([]byte, i%2*100000))); err == nil || c.Usable() {
				t.Errorf("request %d: %v", i, err)
			}
		})
	}
	must(io.ReadFull(far, make([]byte, initialWindow)))
	far.Close()
	all.Wait()
}

func TestASilentConnectionIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			limit, cancelled time.Duration
			usable           bool
		}{{time.Second, time.Hour, false}, {time.Hour, time.Second, true}, {time.Hour, patience / 2, false}} {
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			client := dial(t, near)
			ctx, cancel := context.WithTimeout(t.Context(), c.limit)
			time.AfterFunc(c.cancelled, cancel)
			if _, _, err := client.Do(ctx, post("/", nil)); err == nil || !errors.Is(err, ctx.Err()) || client.Usable() != c.usable {
				t.Errorf("%+v: %v; usable: %t", c, err, client.Usable())
			}
		}
	})
}

func TestThoseWhoWaitBeginInTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		arrived, proceed := make(chan string, 2*maxStreams), make(chan struct{})
		go Serve(t.Context(), far, patience, func(ctx context.Context, m Message) Message {
			arrived <- m.Get(":path")
			select {
			case <-proceed:
			case <-ctx.Done():
			}
			return Message{Fields: []Field{{Name: ":status", Value: "200"}}}
		})
		c := dial(t, near)
		const all = maxStreams + 20
		for i := range all {
			go func() { _, _, _ = c.Do(t.Context(), post(fmt.Sprint("/", i), nil)) }()
			synctest.Wait()
		}
		for i := range all {
			if i >= maxStreams {
				proceed <- struct{}{}
			}
			if got := <-arrived; got != fmt.Sprint("/", i) {
				t.Fatalf("request %s came as number %d", got, i)
			}
			synctest.Wait()
		}
	})
}
