package ike

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pq5g/internal/fuzztest"
)

// initResponse is laid out from the figures of RFC 7296 3.
func initResponse(t testing.TB) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(`
		0102030405060708 1112131415161718 21 20 22 20 00000000 00000068
		22 00 0038  00 00 0034 01 01 00 05
			03 00 000c 01 00 0014 800e0100
			03 00 0008 08 00 0025
			03 00 0008 07 00 0000
			03 00 0008 06 00 0024
			00 00 0008 04 00 001f
		29 00 000c  001f 0000 aabbccdd
		00 00 0008  00 00 4033`), ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestParse(t *testing.T) {
	got, err := Parse(initResponse(t))
	if err != nil {
		t.Fatal(err)
	}
	want := &Message{
		InitiatorSPI: 0x0102030405060708, ResponderSPI: 0x1112131415161718, Exchange: ExchangeInit, Response: true,
		Proposals: []Proposal{{1, []Transform{{1, 20, 256}, {8, 37, 0}, {7, 0, 0}, {6, 36, 0}, {4, 31, 0}}}},
		Share:     &Share{31, []byte{0xaa, 0xbb, 0xcc, 0xdd}},
		Notifies:  []Notify{{NotifyUsePPK, []byte{}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
	if methods, ok := got.Proposals[0].Chosen(); !ok || !slices.Equal(methods, []uint16{31, 36, 37}) {
		t.Errorf("chosen: %v, %v; want 31, 36, 37 in the order of their transform types", methods, ok)
	}
}

func TestParseRejects(t *testing.T) {
	whole := initResponse(t)
	for n := range len(whole) {
		cut := slices.Clone(whole[:n])
		if _, err := Parse(cut); err == nil {
			t.Errorf("accepted the first %d bytes", n)
		}
		if n >= HeaderSize {
			binary.BigEndian.PutUint32(cut[24:], uint32(n))
			if _, err := Parse(cut); err == nil {
				t.Errorf("accepted the first %d bytes with a header to match", n)
			}
		}
	}
	whole[17] = 0x10
	if _, err := Parse(whole); !errors.Is(err, ErrNotIKEv2) {
		t.Errorf("IKEv1: %v", err)
	}
}

func TestEveryMethodHasAKind(t *testing.T) {
	for _, k := range KeyExchanges() {
		if IsClassical(k.ID) == k.PostQuantum || (CiphertextSize(k.ID) > 0) != k.PostQuantum {
			t.Errorf("%s: classical %v, ciphertext of %d bytes", k.Name, IsClassical(k.ID), CiphertextSize(k.ID))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(initResponse(f))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, b []byte) {
		m, err := Parse(b)
		if err != nil {
			return
		}
		if e := m.Encrypted; e != nil && (e.Fragment < 1 || e.Fragment > e.Fragments || e.End > len(b) || e.End-e.Size < HeaderSize) {
			t.Errorf("impossible fragment %+v", e)
		}
		for _, p := range m.Proposals {
			if methods, ok := p.Chosen(); ok && (len(methods) < 1 || len(methods) > 8 || slices.Contains(methods, methodNone)) {
				t.Errorf("impossible choice %v", methods)
			}
		}
	}))
}
