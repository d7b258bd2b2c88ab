package dissect

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"
)

var ends = [2]netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")}

// recorder turns what crosses a client's connection into small segments.
type recorder struct {
	net.Conn
	mu      sync.Mutex
	next    [2]uint32
	packets []Packet
}

func (r *recorder) add(side int, flags byte, data []byte) {
	header := make([]byte, 20)
	header[1], header[3], header[12], header[13] = byte(1+side), byte(2-side), 5<<4, flags
	binary.BigEndian.PutUint32(header[4:], r.next[side])
	r.next[side] += uint32(max(1, len(data)))
	r.packets = append(r.packets, Packet{Time: time.Unix(1, 0), From: ends[side], To: ends[1-side], Protocol: TCP, Payload: append(header, data...)})
}

func (r *recorder) record(side int, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for part := range slices.Chunk(data, 500) {
		r.add(side, 0x10, part)
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.record(0, p)
	return r.Conn.Write(p)
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.record(1, p[:n])
	return n, err
}

// converse records two requests of net/http, the first with headers that take several frames.
func converse(t *testing.T, inTLS bool) ([]Packet, Keys) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(bytes.ToUpper(body))
	}))
	defer server.Close()
	protocols, keyLog := new(http.Protocols), new(bytes.Buffer)
	protocols.SetHTTP2(inTLS)
	protocols.SetUnencryptedHTTP2(!inTLS)
	if server.Config.Protocols, server.EnableHTTP2 = protocols, true; inTLS {
		server.StartTLS()
	} else {
		server.Start()
	}
	r := &recorder{next: [2]uint32{1<<32 - 700, 5}} // the client's numbers wrap
	r.add(0, 0x02, nil)
	r.add(1, 0x12, nil)
	client := &http.Client{Transport: &http.Transport{
		Protocols: protocols, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, KeyLogWriter: keyLog},
		DialContext: func(_ context.Context, network, address string) (_ net.Conn, err error) {
			r.Conn, err = net.Dial(network, address)
			return r, err
		},
	}}
	defer client.CloseIdleConnections()
	for _, padding := range []int{40000, 1} {
		request, _ := http.NewRequest(http.MethodPut, server.URL+"/ue", strings.NewReader("hello"))
		request.Header.Set("Padding", strings.Repeat("~", padding))
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.packets), (&Reader{Files: fstest.MapFS{"pcap/parts/amf/tls.keylog": {Data: keyLog.Bytes()}}}).Keys()
}

func TestHTTP2OfAnotherStack(t *testing.T) {
	read := func(packets []Packet, keys Keys) (whole int, c *Connection) {
		cs := Connections{Keys: keys, OnExchange: func(e *Exchange) {
			if padding := e.Request.Header("padding"); (padding == "~" || padding == Elided) && e.Request.Header(":path") == "/ue" && string(e.Request.Body) == "hello" && e.Response.Header(":status") == "201" && string(e.Response.Body) == "HELLO" {
				whole++
			}
		}}
		for _, p := range packets {
			cs.Add(p)
		}
		cs.End()
		return whole, cs.All[0]
	}
	packets, keys := converse(t, true)
	if whole, c := read(packets, keys); whole != 2 || c.Unread || c.Plain || c.Scheme != uint16(tls.PSSWithSHA256) {
		t.Errorf("in order: %d exchanges, scheme %#x, unread %t", whole, c.Scheme, c.Unread)
	}
	shuffled := slices.Insert(slices.Clone(packets), 40, packets[0], packets[30])
	shuffled[2], shuffled[3], shuffled[50], shuffled[52] = shuffled[3], shuffled[2], shuffled[52], shuffled[50]
	if whole, c := read(shuffled, keys); whole != 2 || c.Unread {
		t.Errorf("out of order, and twice: %d exchanges, unread %t", whole, c.Unread)
	}
	if whole, c := read(slices.Delete(slices.Clone(packets), 30, 31), keys); whole != 0 || !c.Unread {
		t.Errorf("with a loss: %d exchanges, unread %t", whole, c.Unread)
	}
	if whole, c := read(packets, nil); whole != 0 || !c.Unread || c.Scheme != 0 {
		t.Errorf("without keys: %d exchanges, scheme %#x, unread %t", whole, c.Scheme, c.Unread)
	}
	if whole, c := read(converse(t, false)); whole != 2 || !c.Plain {
		t.Errorf("in clear: %d exchanges, plain %t", whole, c.Plain)
	}
}

func TestSCTPGivesEachMessageOnce(t *testing.T) {
	const first, last = 2, 1
	chunk := func(tsn, flags byte, data string) []byte {
		b := append([]byte{0, flags, 0, byte(16 + len(data)), 0, 0, 0, tsn, 0, 0, 0, 0, 0, 0, 0, 60}, data...)
		return append(b, make([]byte, -len(b)&3)...)
	}
	var a Associations
	var got []string
	for _, chunks := range [][][]byte{
		{chunk(1, first|last, "a"), chunk(2, first|last, "b")}, {chunk(2, first|last, "b")},
		{chunk(5, last, "e")}, {chunk(3, first, "c")}, {chunk(4, 0, "d")}, {chunk(4, 0, "d")}, {chunk(6, first|last, "cut short")[:20]},
	} {
		for _, m := range a.Add(Packet{Protocol: SCTP, Payload: append(make([]byte, 12), bytes.Join(chunks, nil)...)}) {
			got = append(got, string(m.Data))
		}
	}
	if want := []string{"a", "b", "cde"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
