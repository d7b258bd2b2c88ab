package decode

import (
	"bytes"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/ike"
)

const (
	none, modp1024, p256, x25519, mlkem768, mlkem1024, private = 0, 2, 19, 31, 36, 37, 1031

	initiatorSPI, responderSPI = 0xa1, 0xb2
)

func request(payloads ...wiretest.Payload) wiretest.IKE {
	return wiretest.IKE{InitiatorSPI: initiatorSPI, Exchange: ike.ExchangeInit, Payloads: payloads}
}

func refuse(t ike.NotifyType) wiretest.IKE {
	m := request(wiretest.Notify(t))
	m.Response = true
	return m
}

func response(exchange ike.Exchange, id uint32, payloads ...wiretest.Payload) wiretest.IKE {
	return wiretest.IKE{InitiatorSPI: initiatorSPI, ResponderSPI: responderSPI, Exchange: exchange, Response: true, ID: id, Payloads: payloads}
}

func choose(payloads ...wiretest.Payload) wiretest.IKE {
	return response(ike.ExchangeInit, 0, payloads...)
}

func intermediate(id uint32, p wiretest.Payload) wiretest.IKE {
	return response(ike.ExchangeIntermediate, id, p)
}

// proposal has one method for each exchange.
func proposal(methods ...int) wiretest.Payload {
	return wiretest.SA(slices.Collect(slices.Chunk(methods, 1))...)
}

// ikePackets moves to port 4500 after IKE_SA_INIT, and makes IP fragments of that size.
func ikePackets(initiator, responder netip.Addr, size int, messages ...wiretest.IKE) (packets [][]byte) {
	for i, m := range messages {
		src, dst, udp := initiator, responder, wiretest.UDP(ike.Port, ike.Port, m.Bytes())
		if m.Response {
			src, dst = dst, src
		}
		if m.Exchange != ike.ExchangeInit {
			udp = wiretest.UDP(ike.PortNATT, ike.PortNATT, append(make([]byte, 4), m.Bytes()...))
		}
		packets = append(packets, wiretest.Fragments(src, dst, wiretest.ProtocolUDP, uint16(i), udp, size)...)
	}
	return packets
}

func TestIKE(t *testing.T) {
	var (
		share    = wiretest.KE(x25519, 32)
		ppk      = wiretest.Notify(ike.NotifyUsePPK)
		optional = request(wiretest.SA([]int{x25519}, []int{mlkem768, none}), share)
		hybrid   = choose(proposal(x25519, mlkem768), share)
		carried  = intermediate(1, wiretest.Encrypted(1121))
		auth     = response(ike.ExchangeAuth, 3, wiretest.Encrypted(2000))
		stranger = carried

		both      = []string{"X25519", "ML-KEM-768"}
		confirmed = document.Session{PostQuantum: new(true), PQOffered: true, KeyExchanges: both, Intermediates: 1}
		undecided = document.Session{PQOffered: true, KeyExchanges: both}
		fallback  = document.Session{PostQuantum: new(false), PQOffered: true, KeyExchanges: both[:1]}
	)
	stranger.ResponderSPI++
	type messages = []wiretest.IKE
	for _, c := range []struct {
		name     string
		messages messages
		settled  int
		want     document.Session
	}{
		{"hybrid", messages{optional, hybrid, carried, auth}, 1, confirmed},
		{"all repeated", messages{optional, optional, hybrid, hybrid, carried, carried, auth, optional, hybrid, auth}, 1, confirmed},
		{"after a cookie", messages{optional, refuse(ike.NotifyCookie), optional, hybrid, carried, auth}, 1, confirmed},
		{"after a wrong guess", messages{optional, refuse(ike.NotifyInvalidKE), optional, hybrid, carried, auth}, 1, confirmed},
		{"never authenticated", messages{optional, hybrid, carried}, 0, confirmed},
		{"fragments in any order", messages{optional, hybrid, intermediate(1, wiretest.Fragment(2, 2, 600)), intermediate(1, wiretest.Fragment(1, 2, 600)), auth}, 1, confirmed},
		{"a fragment twice and one missing", messages{optional, hybrid, intermediate(1, wiretest.Fragment(1, 2, 1200)), intermediate(1, wiretest.Fragment(1, 2, 1200))}, 0, undecided},
		{"fragments of two attempts", messages{optional, hybrid, intermediate(1, wiretest.Fragment(1, 3, 600)), intermediate(1, wiretest.Fragment(2, 2, 600)), intermediate(1, wiretest.Fragment(3, 3, 600))}, 0, undecided},
		{"chosen and not answered", messages{optional, hybrid}, 0, undecided},
		{"answered for another SA", messages{optional, hybrid, stranger}, 0, undecided},
		{"answered with an error", messages{optional, hybrid, intermediate(1, wiretest.Encrypted(40))}, 0,
			document.Session{PQOffered: true, KeyExchanges: both, Intermediates: 1}},
		{"only the classical one answered", messages{optional, choose(proposal(x25519, p256, mlkem768), share), carried}, 0,
			document.Session{PQOffered: true, KeyExchanges: []string{"X25519", "P-256", "ML-KEM-768"}, Intermediates: 1}},
		{"NONE takes no exchange", messages{optional, choose(proposal(x25519, none, mlkem768), share), carried, auth}, 1, confirmed},
		{"NONE chosen", messages{optional, choose(proposal(x25519, none), share), auth}, 1, fallback},
		{"PPK of one end", messages{optional, choose(proposal(x25519), share, ppk)}, 1, fallback},
		{"ML-KEM first, with a PPK", messages{request(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568), ppk), choose(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568), ppk)}, 1,
			document.Session{PostQuantum: new(true), PQOffered: true, KeyExchanges: []string{"ML-KEM-1024"}, PPKAnnounced: true}},
		{"ML-KEM first, without its ciphertext", messages{optional, choose(proposal(mlkem768), share)}, 1, document.Session{PQOffered: true, KeyExchanges: both[1:]}},
		{"old classical method", messages{request(proposal(modp1024)), choose(proposal(modp1024))}, 1, document.Session{PostQuantum: new(false), KeyExchanges: []string{"unknown-2"}}},
		{"unknown method", messages{request(proposal(x25519, private)), choose(proposal(x25519, private), share), carried, auth}, 1,
			document.Session{KeyExchanges: []string{"X25519", "unknown-1031"}, Intermediates: 1}},
		{"no choice made", messages{optional, choose(optional.Payloads...)}, 1, document.Session{PQOffered: true}},
		{"refused", messages{optional, refuse(ike.NotifyNoProposalChosen), optional, refuse(ike.NotifyNoProposalChosen)}, 1, document.Session{PQOffered: true, Refusal: "NO_PROPOSAL_CHOSEN"}},
		{"wrong guess and no retry", messages{optional, refuse(ike.NotifyInvalidKE)}, 0, document.Session{PQOffered: true, Refusal: "INVALID_KE_PAYLOAD"}},
		{"no answer", messages{optional, optional}, 0, document.Session{PQOffered: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, ends := range [][2]string{{"192.0.2.1:500", "192.0.2.2:500"}, {"[2001:db8::1]:500", "[2001:db8::2]:500"}} {
				want := c.want
				want.Schema, want.Protocol, want.Client, want.Server = document.SessionSchema, document.ProtocolIKEv2, ends[0], ends[1]
				want.InitiatorSPI = "00000000000000a1"
				if c.messages[len(c.messages)-1].ResponderSPI != 0 {
					want.ResponderSPI = "00000000000000b2"
				}
				initiator, responder := netip.MustParseAddrPort(ends[0]).Addr(), netip.MustParseAddrPort(ends[1]).Addr()
				for _, size := range []int{4096, 64} {
					decodeIP(ikePackets(initiator, responder, size, c.messages...)).check(t, c.settled, want)
				}
			}
		})
	}
}

func TestIKEJoinedLate(t *testing.T) {
	auth := response(ike.ExchangeAuth, 1, wiretest.Encrypted(200))
	moved := netip.MustParseAddr("192.0.2.9")
	r := decodeIP(slices.Concat(ikePackets(plain.Client.Addr(), plain.Server.Addr(), 4096, auth, auth), ikePackets(moved, plain.Server.Addr(), 4096, auth)))
	r.check(t, 1, document.Session{
		Schema: document.SessionSchema, Protocol: document.ProtocolIKEv2, Client: "192.0.2.1:4500", Server: "192.0.2.2:4500",
		InitiatorSPI: "00000000000000a1", ResponderSPI: "00000000000000b2",
	})
}

func TestMissingIPFragmentIsLost(t *testing.T) {
	packets := ikePackets(plain.Client.Addr(), plain.Server.Addr(), 512, request(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568)))
	if r := decodeIP(slices.Delete(packets, 1, 2)); r.lost != 1 || len(r.sessions) != 0 {
		t.Errorf("got %+v, want one loss and no session", r)
	}
}

// FuzzPackets feeds a sequence of IP packets.
func FuzzPackets(f *testing.F) {
	separator := []byte("NEXT")
	flights, _ := hybridHandshake(f)
	f.Add(bytes.Join(plain.Packets(flights), separator))
	for _, addr := range []netip.Addr{plain.Client.Addr(), netip.MustParseAddr("2001:db8::1")} {
		hybrid := proposal(x25519, mlkem768)
		f.Add(bytes.Join(ikePackets(addr, addr.Next(), 512, request(hybrid), choose(hybrid), intermediate(1, wiretest.Fragment(1, 1, 1100))), separator))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, data []byte) {
		for _, s := range decodeIP(bytes.Split(data, separator)).sessions {
			if s.PostQuantum != nil && *s.PostQuantum && (len(data) < 768 || s.Refusal != "") {
				t.Fatalf("post-quantum without a ciphertext: %+v", s)
			}
		}
	}))
}

// FuzzIKE feeds the messages of an SA, and wants the same sessions from their IP fragments.
func FuzzIKE(f *testing.F) {
	hybrid := proposal(x25519, mlkem768)
	f.Add(request(hybrid).Bytes(), choose(hybrid).Bytes(), intermediate(1, wiretest.Fragment(1, 1, 1100)).Bytes())
	f.Add(request(proposal(mlkem1024)).Bytes(), choose(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568)).Bytes(), []byte{})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, first, second, third []byte) {
		var whole, pieces [][]byte
		src, dst := plain.Client.Addr(), plain.Server.Addr()
		for i, message := range [][]byte{first, second, third} {
			udp := wiretest.UDP(ike.Port, ike.Port, message[:min(len(message), 8000)])
			whole = append(whole, wiretest.IP(src, dst, wiretest.ProtocolUDP, udp))
			pieces = append(pieces, wiretest.Fragments(src, dst, wiretest.ProtocolUDP, uint16(i), udp, 256)...)
			src, dst = plain.Server.Addr(), plain.Client.Addr()
		}
		want, got := decodeIP(whole), decodeIP(pieces)
		if !reflect.DeepEqual(want, got) {
			t.Fatalf("%+v in fragments is %+v", want, got)
		}
		for _, s := range want.sessions {
			if s.PostQuantum != nil && *s.PostQuantum && (len(second)+len(third) < 768 || s.Refusal != "") {
				t.Fatalf("post-quantum without a ciphertext: %+v", s)
			}
		}
	}))
}

// FuzzFragments picks, repeats and leaves out the fragments of a request. It gives a session if all came, and never a wrong one.
func FuzzFragments(f *testing.F) {
	f.Add([]byte{3, 2, 2, 1, 0, 0}, true)
	f.Add([]byte{0, 1, 3}, false)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, order []byte, v6 bool) {
		addr := map[bool]netip.Addr{false: plain.Client.Addr(), true: netip.MustParseAddr("2001:db8::1")}[v6]
		fragments := ikePackets(addr, addr.Next(), 512, request(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568)))
		var packets [][]byte
		seen := map[int]bool{}
		for _, pick := range order {
			i := int(pick) % len(fragments)
			packets, seen[i] = append(packets, fragments[i]), true
		}
		want := decodeIP(fragments)
		if len(seen) < len(fragments) {
			if want.sessions = nil; seen[0] {
				want.lost = 1
			}
		}
		if got := decodeIP(packets); !reflect.DeepEqual(want, got) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}))
}
