package sctp

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"pq5g/internal/fuzztest"
)

const chunkSACK = 3

// chunkSeeds has a chunk of each kind that pion or the adapter knows.
func chunkSeeds() (seeds [][]byte) {
	const shutdown, reconfigure, forwardTSN = 7, 130, 192
	init := initPacket(77).first()[chunkHeaderLength:]
	for _, p := range []packet{
		dataPacket(0, 1, "whole"),
		withValue(0, chunkData, 2, []byte{0, 0, 0, 2, 0, 1, 0, 1, 0, 0, 0, ngap, 'f', 'i', 'r', 's', 't'}),
		withValue(0, chunkInit, 0, slices.Concat(init, []byte{0, 12, 0, 6, 0, 5, 0, 0, 0, 5, 0, 8, 127, 0, 0, 2, 0xc0, 0, 0, 4})),
		withValue(0, chunkInitAck, 0, slices.Concat(init, []byte{0, 7, 0, 8, 1, 2, 3, 4, 0x80, 8, 0, 6, reconfigure, forwardTSN})),
		withValue(0, chunkSACK, 0, []byte{0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 2, 0, 2, 0, 0, 0, 0}),
		withValue(0, chunkHeartbeat, 0, []byte{0, 1, 0, 8, 1, 2, 3, 4}),
		withValue(0, chunkHeartbeatAck, 0, []byte{0, 1, 0, 8, 1, 2, 3, 4}),
		withValue(0, chunkError, 0, []byte{0, 6, 0, 8, 99, 0, 0, 4}),
		withValue(0, chunkCookieEcho, 0, []byte{1, 2, 3, 4}),
		withValue(0, shutdown, 0, []byte{0, 0, 0, 2}),
		withValue(0, reconfigure, 0, []byte{0, 13, 0, 18, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}),
		withValue(0, forwardTSN, 0, []byte{0, 0, 0, 3, 0, 1, 0, 1}),
		bare(0, chunkCookieAck, 0), bare(0, chunkShutdownAck, 0), bare(0, chunkShutdownComplete, 0), bare(0, chunkAbort, 0),
	} {
		seeds = append(seeds, p.first())
	}
	return seeds
}

// around returns a packet, to be sealed, that has the tag which its first chunk needs.
func around(tag uint32, chunks []byte) packet {
	if len(chunks) > 0 && chunks[0] == chunkInit {
		tag = 0
	}
	return append(bare(tag, 0, 0)[:commonHeaderLength], chunks[:min(len(chunks), 1<<14)]...)
}

// What the adapter rewrites is still a packet.
func FuzzRewrite(f *testing.F) {
	for _, seed := range chunkSeeds() {
		f.Add(seed)
	}
	f.Add(slices.Concat(chunkSeeds()[4:7]...))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, chunks []byte) {
		sound := func(p packet) bool {
			p.seal(9, 9)
			_, ok := parsePacket(p)
			return ok
		}
		in := around(1, chunks)
		if !sound(in) {
			return
		}
		if out := in.without(chunkHeartbeatAck); out != nil && !sound(out) {
			t.Errorf("without HEARTBEAT ACK it is % x", out)
		}
		if kind := in.first().kind(); kind == chunkInit || kind == chunkInitAck {
			if out, ok := in.withoutAddressParameters(); ok && !sound(out) {
				t.Errorf("without addresses it is % x", out)
			}
		}
	}))
}

// drain returns once an association has ended, and so pion has read all that came before its ABORT.
func drain(c Conn) {
	for {
		if _, err := c.Receive(); err != nil {
			return
		}
	}
}

// FuzzAssociation sends three packets to an association that has data in flight. Its listener must then take another.
func FuzzAssociation(f *testing.F) {
	seeds := chunkSeeds()
	for _, seed := range seeds {
		f.Add(seeds[0], seed, seeds[1])
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, first, second, third []byte) {
		peer, listener := newRawPeer(t), listenOn(t, amf)
		server, tag := peer.handshake(listener, 9, 77)
		must(t, server.Send(Message{Data: noise(3000)}))
		firstTSN := binary.BigEndian.Uint32(peer.await(chunkData).first()[4:])
		for _, chunks := range [][]byte{first, second, third} {
			p := around(tag, chunks)
			if c := p.first(); len(c) >= 8 && c.kind() == chunkSACK { // no fuzzer would guess a random TSN
				binary.BigEndian.PutUint32(c[4:], binary.BigEndian.Uint32(c[4:])+firstTSN)
			}
			peer.send(9, p)
		}
		peer.send(9, bare(tag, chunkAbort, 0))
		drain(server)

		fresh, tag := peer.handshake(listener, 10, rand.Uint32()|1) // a tag that no INIT above had
		peer.send(10, dataPacket(tag, 0, "still there"))
		expect(t, fresh, Message{PPID: ngap, Data: []byte("still there")})
	}))
}

// FuzzDial answers an INIT with two packets and then ABORT, which must end the handshake or the association.
func FuzzDial(f *testing.F) {
	seeds := chunkSeeds()
	for _, seed := range seeds {
		f.Add(seeds[3], seed)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, first, second []byte) {
		peer := newRawPeer(t)
		e, err := openEndpoint(amf)
		must(t, err)
		var dialling sync.WaitGroup
		defer dialling.Wait()
		dialling.Go(func() {
			if conn, err := connect(t.Context(), e, netip.AddrPortFrom(gnb, 9)); err == nil {
				drain(conn)
				conn.(*userConn).discard()
			}
		})
		tag := peer.await(chunkInit).first().initiateTag()
		for _, p := range []packet{around(tag, first), around(tag, second), bare(tag, chunkAbort, 0)} {
			peer.send(9, p)
		}
	}))
}
