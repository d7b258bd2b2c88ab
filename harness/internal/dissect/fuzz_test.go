package dissect

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"pq5g/internal/fuzztest"
)

func headerBlock(pairs ...string) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(pairs, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: pair[0] == "authorization"})
	}
	return block.Bytes()
}

// inClear is a request and its answer, with padding, a priority and a continuation.
func inClear() (client, server []byte) {
	request, answer := bytes.NewBufferString(http2.ClientPreface), new(bytes.Buffer)
	block, w := headerBlock(":method", "PUT", ":path", "/ue"), http2.NewFramer(request, nil)
	_ = w.WriteSettings()
	_ = w.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block[:3], PadLength: 2, Priority: http2.PriorityParam{Weight: 1}})
	_ = w.WriteContinuation(1, true, block[3:])
	_ = w.WriteDataPadded(1, true, []byte("hello"), []byte{0})
	w = http2.NewFramer(answer, nil)
	_ = w.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: headerBlock(":status", "201"), EndHeaders: true})
	_ = w.WriteData(1, true, []byte("HELLO"))
	return request.Bytes(), answer.Bytes()
}

func segments(client, server []byte, size int) []Packet {
	r := new(recorder)
	r.add(0, 0x02, nil)
	r.add(1, 0x12, nil)
	for side, data := range [][]byte{client, server} {
		for part := range slices.Chunk(data, size) {
			r.add(side, 0x10, part)
		}
	}
	return r.packets
}

// What is read of two streams does not depend on how they were cut into segments.
func FuzzStreams(f *testing.F) {
	client, server := inClear()
	f.Add(client, server, uint8(7))
	hello := func(kind byte) []byte {
		return slices.Concat([]byte{handshakeRecord, 3, 3, 0, 42, kind, 0, 0, 38}, make([]byte, 35), []byte{0x13, 1, 0})
	}
	f.Add(hello(clientHello), append(hello(serverHello), applicationRecord, 3, 3, 0, 1, 0), uint8(0))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, client, server []byte, size uint8) {
		read := func(size int) (bodies []string) {
			cs := Connections{OnExchange: func(e *Exchange) { bodies = append(bodies, string(e.Request.Body), string(e.Response.Body)) }}
			for _, p := range segments(client, server, size) {
				cs.Add(p)
			}
			cs.End()
			return bodies
		}
		if whole, cut := read(1<<16), read(1+int(size)); !slices.Equal(whole, cut) {
			t.Errorf("%q in one piece, and %q in pieces of %d", whole, cut, 1+int(size))
		}
	}))
}

// Eliding changes nothing in a sound block but long values.
func FuzzElide(f *testing.F) {
	f.Add(headerBlock(":path", "/ue", "own", "x", "own", "x"))
	f.Add(headerBlock("authorization", strings.Repeat("~", 2100), ":method", "GET"))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, block []byte) {
		got, err := hpack.NewDecoder(4096, nil).DecodeFull(elide(block))
		want, unsound := hpack.NewDecoder(4096, nil).DecodeFull(block)
		alike := func(a, b hpack.HeaderField) bool {
			return a.Name == b.Name && (a.Value == b.Value || a.Value == Elided)
		}
		if unsound == nil && (err != nil || !slices.EqualFunc(got, want, alike)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}))
}

func FuzzCapture(f *testing.F) {
	le := binary.LittleEndian
	file := le.AppendUint32(append(le.AppendUint32(nil, 0xa1b23c4d), make([]byte, 16)...), 101)
	client, server := inClear()
	packets := segments(client, server, 40)
	packets[2], packets[3] = packets[3], packets[2]
	for tsn, flags := range []byte{2, 0, 1} {
		chunk := []byte{0, flags, 0, 17, 0, 0, 0, byte(tsn), 0, 0, 0, 0, 0, 0, 0, 60, 'x', 0, 0, 0}
		packets = append(packets, Packet{From: ends[0], To: ends[1], Protocol: SCTP, Payload: append(make([]byte, 12), chunk...)})
	}
	for _, p := range packets {
		ip := slices.Concat([]byte{0x45, 0, 0, byte(20 + len(p.Payload)), 0, 0, 0, 0, 64, p.Protocol, 0, 0}, p.From.AsSlice(), p.To.AsSlice(), p.Payload)
		file = append(le.AppendUint32(le.AppendUint32(le.AppendUint64(file, 1), uint32(len(ip))), uint32(len(ip))), ip...)
	}
	f.Add(file)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, file []byte) {
		r, given := Reader{Files: fstest.MapFS{"f": {Data: file}}}, 0
		var associations Associations
		cs := Connections{OnExchange: func(e *Exchange) { given += e.Request.Size + e.Response.Size }}
		for p := range r.Packets("f") {
			p.IsESP()
			cs.Add(p)
			for _, m := range associations.Add(p) {
				given += len(m.Data)
			}
		}
		if cs.End(); given > len(file) {
			t.Errorf("a file of %d bytes gave %d", len(file), given)
		}
	}))
}
