package h2

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"pq5g/internal/fuzztest"
)

// script writes frames that no sound client would.
type script struct{ *http2.Framer }

func newScript(w io.Writer, r io.Reader) script {
	s := script{http2.NewFramer(w, r)}
	s.AllowIllegalWrites, s.ReadMetaHeaders = true, hpack.NewDecoder(tableSize, nil)
	return s
}

func begin(conn net.Conn) script {
	must(io.WriteString(conn, http2.ClientPreface))
	s := newScript(conn, conn)
	_ = s.WriteSettings()
	return s
}

func (s script) headers(id uint32, end bool, fields ...Field) {
	var block buffer
	encoder := hpack.NewEncoder(&block)
	for _, f := range fields {
		_ = encoder.WriteField(f)
	}
	_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block, EndHeaders: true, EndStream: end})
}

// outcome is the server's first word on a request, or on the connection.
func (s script) outcome() string {
	for {
		frame, err := s.ReadFrame()
		if err != nil {
			return "closed"
		}
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			return f.PseudoValue("status")
		case *http2.RSTStreamFrame:
			return fmt.Sprint("reset ", f.StreamID, " ", f.ErrCode)
		case *http2.GoAwayFrame:
			return fmt.Sprint("goaway ", f.ErrCode)
		case *http2.PingFrame:
			return "pong " + string(f.Data[:])
		}
	}
}

func TestServerAnswersOddFrames(t *testing.T) {
	root, held := post("/", nil).Fields, post("/held", nil).Fields
	for _, c := range []struct {
		name, want string
		send       func(script)
	}{
		{"ping", "pong 12345678", func(s script) { _ = s.WritePing(false, [8]byte([]byte("12345678"))) }},
		{"padding, priority, an unknown frame and trailers", "200", func(s script) {
			s.headers(5, false, root...)
			_ = s.WritePriority(5, http2.PriorityParam{Weight: 1})
			_ = s.WriteRawFrame(0x77, 0, 5, []byte("?"))
			_ = s.WriteDataPadded(5, false, []byte("a"), make([]byte, 9))
			s.headers(5, true, Field{Name: "checksum", Value: "1"})
		}},
		{"no path", "reset 1 PROTOCOL_ERROR", func(s script) { s.headers(1, true, root[:3]...) }},
		{"a capital", "reset 1 PROTOCOL_ERROR", func(s script) { s.headers(1, true, post("/", nil, Field{Name: "A"}).Fields...) }},
		{"a header of HTTP/1", "reset 1 PROTOCOL_ERROR", func(s script) { s.headers(1, true, post("/", nil, Field{Name: "upgrade"}).Fields...) }},
		{"headers that unpack too large", "431", func(s script) {
			fields := post("/", nil).Fields
			for range 30 {
				fields = append(fields, Field{Name: "a", Value: strings.Repeat("a", 3000)})
			}
			s.headers(1, true, fields...)
		}},
		{"data after the end", "reset 1 STREAM_CLOSED", func(s script) { s.headers(1, true, held...); _ = s.WriteData(1, true, nil) }},
		{"a stream's window overflows", "reset 1 FLOW_CONTROL_ERROR", func(s script) { s.headers(1, true, held...); _ = s.WriteWindowUpdate(1, 1<<31-1) }},
		{"the connection's does", "goaway FLOW_CONTROL_ERROR", func(s script) { _ = s.WriteWindowUpdate(0, 1<<31-1) }},
		{"an even stream", "goaway PROTOCOL_ERROR", func(s script) { s.headers(2, true, root...) }},
		{"a bad setting", "goaway PROTOCOL_ERROR", func(s script) { _ = s.WriteSettings(http2.Setting{ID: http2.SettingMaxFrameSize, Val: 1}) }},
		{"bad HPACK", "goaway COMPRESSION_ERROR", func(s script) { _ = s.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, []byte{0xfe}) }},
		{"streams that are reset while their handlers run", fmt.Sprint("reset ", 2*maxHandlers+1, " REFUSED_STREAM"), func(s script) {
			for i := range uint32(maxHandlers + 1) {
				s.headers(2*i+1, true, held...)
				_ = s.WriteRSTStream(2*i+1, http2.ErrCodeCancel)
			}
		}},
		{"a reset makes room for one more stream", fmt.Sprint("reset ", 2*maxStreams+3, " REFUSED_STREAM"), func(s script) {
			for i := range uint32(maxStreams + 2) {
				if s.headers(2*i+1, true, held...); i == maxStreams-1 {
					_ = s.WriteRSTStream(1, http2.ErrCodeCancel)
				}
			}
		}},
		{"more bodies than are held", fmt.Sprint("reset ", 2*maxBodies/MaxBody+1, " REFUSED_STREAM"), func(s script) {
			for i := range uint32(maxBodies/MaxBody + 1) {
				s.headers(2*i+1, false, root...)
				for range MaxBody / frameSize {
					_ = s.WriteData(2*i+1, false, make([]byte, frameSize))
				}
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(serve(t, patience, func(_ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/held" {
					<-t.Context().Done()
				}
			}))
			c.send(s)
			if got := s.outcome(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestServerDoesNotWaitForEver(t *testing.T) {
	const short = 300 * time.Millisecond
	if got := newScript(nil, serve(t, short, echo)).outcome(); got != "closed" {
		t.Errorf("without a preface: %s", got)
	}
	conn := serve(t, time.Hour, echo)
	must(io.WriteString(conn, "GET /\r\n"))
	if got := newScript(nil, conn).outcome(); got != "closed" {
		t.Errorf("after HTTP/1: %s", got)
	}

	near, far := pair(t)
	s := begin(near) // before the server's clock starts
	s.headers(1, false, post("/", nil).Fields...)
	var serving sync.WaitGroup
	serving.Go(func() { Serve(t.Context(), far, short, nil) })
	t.Cleanup(serving.Wait)
	if got := s.outcome(); got != "reset 1 CANCEL" {
		t.Errorf("without a body: %s", got)
	}
}

// A pipe holds nothing, so all that the client does not read is in the server's queue.
func TestServerQueuesLittleForAClientThatDoesNotRead(t *testing.T) {
	near, far := net.Pipe()
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { Serve(t.Context(), far, time.Hour, nil) })
	must(io.WriteString(near, http2.ClientPreface))
	s := newScript(near, near)
	must(near.Read(make([]byte, 1000))) // its settings
	pings := 0
	for err := s.WriteSettings(); err == nil; pings++ {
		if err = s.WritePing(false, [8]byte{}); pings > maxQueued {
			near.Close()
			t.Fatal("the connection is still open")
		}
	}
}

// replay is a peer that says its piece once it has been written to, and takes anything.
type replay struct {
	net.Conn
	said    io.Reader
	written func()
}

func newReplay(first, then string) replay {
	near, far := net.Pipe()
	return replay{near, io.MultiReader(strings.NewReader(first), near, strings.NewReader(then)), func() { far.Close() }}
}

func (r replay) Read(p []byte) (int, error)     { return r.said.Read(p) }
func (replay) SetWriteDeadline(time.Time) error { return nil }

func (r replay) Write(p []byte) (int, error) {
	r.written()
	return len(p), nil
}

func FuzzFrames(f *testing.F) {
	for _, fields := range [][]Field{post("/", nil).Fields, {{Name: ":status", Value: "200"}}} {
		var seed buffer
		s := newScript(&seed, nil)
		_ = s.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1})
		s.headers(1, false, fields...)
		_ = s.WriteData(1, true, []byte("body"))
		_ = s.WriteWindowUpdate(1, 10)
		_ = s.WriteRSTStream(1, http2.ErrCodeCancel)
		_ = s.WriteGoAway(1, http2.ErrCodeNo, nil)
		f.Add([]byte(seed))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, frames []byte) {
		Serve(t.Context(), newReplay(http2.ClientPreface, string(frames)), patience, func(_ context.Context, m Message) Message {
			return Message{[]Field{{Name: ":status", Value: "200"}}, m.Body}
		})
		c := NewClient(newReplay("", string(frames)), patience)
		defer c.Close()
		if status, _, err := c.Do(t.Context(), post("/", []byte("body"))); err == nil && status < 200 {
			t.Errorf("an answer with the status %d", status)
		}
	}))
}
