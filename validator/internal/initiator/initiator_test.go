package initiator

import (
	"bytes"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/ike"
)

// The handshake itself is tested against strongSwan, in e2e. Here are the answers that strongSwan does not give.

func TestMODPPrimes(t *testing.T) {
	for method, g := range modpGroups {
		p := g.prime()
		if p.BitLen() != int(g.bits) || new(big.Int).Exp(big.NewInt(2), new(big.Int).Rsh(p, 1), p).Cmp(big.NewInt(1)) != 0 {
			t.Errorf("%s: 2 does not generate a subgroup of half the size", MethodName(method))
		}
	}
}

func testKeys(t testing.TB, cipher uint16) *keys {
	s := suite{cipher: ike.Transform{ID: cipher, KeyBits: 256}, prf: &digests[0]}
	if cipher == aesCBC {
		s.integrity = &digests[1]
	}
	k, err := s.derive([]byte("key"), []byte("seed"))
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestFragmentsFitAndComeTogetherInAnyOrder(t *testing.T) {
	share := ike.Share{Method: 36, Data: random(1184)}
	for cipher := range cipherNames {
		p := testKeys(t, cipher).out
		for limit := 148; limit < 1320; limit += 7 {
			fragments := split(p, []ike.Payload{share.Payload()}, limit)
			slices.Reverse(fragments)
			var r reassembly
			var whole *ike.Message
			for _, f := range slices.Concat(fragments[:1], fragments) {
				datagram := f.seal(p, ike.Request{InitiatorSPI: 1})
				m, err := ike.Parse(datagram)
				if err == nil {
					whole, err = r.add(p, m, datagram)
				}
				if err != nil || len(datagram) > limit {
					t.Fatalf("%s: %d bytes under a limit of %d: %v", cipherNames[cipher], len(datagram), limit, err)
				}
				datagram[20] ^= 1
				if _, err := new(reassembly).add(p, m, datagram); err == nil {
					t.Fatalf("%s: a changed header was accepted", cipherNames[cipher])
				}
			}
			if whole == nil || !bytes.Equal(whole.Share.Data, share.Data) {
				t.Fatalf("%s: limit %d: got %+v", cipherNames[cipher], limit, whole)
			}
		}
	}
}

func testOffer() Offer {
	return Offer{slices.Concat(Usable()[0], Transforms(ike.TransformKeyExchange, 31, 19), Transforms(ike.TransformAdditional1, 36))}
}

func choice(additional ...uint16) []ike.Payload {
	return []ike.Payload{
		ike.SAPayload([]ike.Proposal{{Number: 1, Transforms: slices.Concat(eachKeySize(aesGCM16)[:1], Transforms(ike.TransformPRF, 5),
			Transforms(ike.TransformKeyExchange, 31), Transforms(ike.TransformAdditional1, additional...))}}),
		ike.Share{Method: 31, Data: bytes.Repeat([]byte{9}, 32)}.Payload(), {Type: ike.PayloadNonce, Body: make([]byte, 32)},
		ike.Notify{Type: ike.NotifyIntermediateSupported}.Payload(),
	}
}

func response(spi uint64, payloads ...ike.Payload) []byte {
	b := ike.Request{InitiatorSPI: spi, ResponderSPI: 7, Exchange: ike.ExchangeInit}.Marshal(payloads)
	b[19] = 0x20
	return b
}

// serve answers the nth IKE_SA_INIT request on loopback.
func serve(t *testing.T, timeout time.Duration, answer func(n int, spi uint64) [][]byte) *Path {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:0")))
	if err != nil {
		t.Fatal(err)
	}
	var server sync.WaitGroup
	server.Go(func() {
		for n, b := 0, make([]byte, 4096); ; n++ {
			size, from, err := conn.ReadFromUDP(b)
			if err != nil {
				return
			}
			if m, err := ike.Parse(b[4:size]); err == nil && m.Exchange == ike.ExchangeInit {
				for _, datagram := range answer(n, m.InitiatorSPI) {
					_, _ = conn.WriteToUDP(append(make([]byte, 4), datagram...), from)
				}
			}
		}
	})
	p, err := Dial(conn.LocalAddr().(*net.UDPAddr).AddrPort(), Options{Timeout: timeout, FragmentSize: 1280})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = p.Close(), conn.Close(); server.Wait() })
	return p
}

func TestOddAnswers(t *testing.T) {
	notifies := func(kind ike.NotifyType, data ...byte) []ike.Payload {
		return []ike.Payload{ike.Notify{Type: kind, Data: data}.Payload()}
	}
	for want, c := range map[string]struct {
		payloads []ike.Payload
		outcome  document.IKEOutcome
	}{
		"NO_PROPOSAL_CHOSEN":                 {notifies(ike.NotifyNoProposalChosen), document.IKERefused},
		"TEMPORARY_FAILURE":                  {notifies(ike.NotifyTemporaryFailure), document.IKEUnfinished},
		"P-384, which was not offered":       {notifies(ike.NotifyInvalidKE, 0, 20), document.IKERefused},
		"cookie has 0 bytes":                 {notifies(ike.NotifyCookie), document.IKEUnfinished},
		"the cookie that was sent":           {notifies(ike.NotifyCookie, 1), document.IKEUnfinished},
		"did not choose one":                 {nil, document.IKEUnfinished},
		"chose nothing for transform type 6": {choice(), document.IKEUnfinished},
		"type 6 is not one of those offered": {choice(0), document.IKEUnfinished},
		"lacks an SPI or a valid nonce":      {choice(36)[:2], document.IKEUnfinished},
		"exchange without INTERMEDIATE":      {choice(36)[:3], document.IKEUnfinished},
		"with ML-KEM-768: no answer":         {choice(36), document.IKESilent},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := serve(t, time.Second, func(_ int, spi uint64) [][]byte { return [][]byte{response(spi, c.payloads...)} })
			if r := p.Handshake(t.Context(), testOffer(), nil); r.Outcome != c.outcome || !strings.Contains(r.Detail, want) || r.KeysConfirmed {
				t.Errorf("got %+v", r.IKEOffer)
			}
		})
	}
}

func TestALostRequestIsSentAgainAndStrayDatagramsArePassedOver(t *testing.T) {
	p := serve(t, 5*time.Second, func(n int, spi uint64) [][]byte {
		if n == 0 {
			return [][]byte{[]byte("noise"), response(spi+2, choice(36)...)}
		}
		return [][]byte{response(spi, ike.Notify{Type: ike.NotifyNoProposalChosen}.Payload())}
	})
	if r := p.Handshake(t.Context(), testOffer(), nil); r.Outcome != document.IKERefused || r.Retransmissions == 0 {
		t.Errorf("got %+v", r.IKEOffer)
	}
}

func FuzzInitResponse(f *testing.F) {
	f.Add(response(1, choice(36)...))
	key, err := newEphemeral(31)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, b []byte) {
		h := &handshake{offer: testOffer()}
		if m, err := ike.Parse(b); err == nil && h.accept(m, key) == nil && (h.keys == nil || !slices.Equal(h.Methods, []uint16{31, 36})) {
			t.Errorf("accepted %+v", h.Chosen)
		}
	}))
}

// FuzzEncrypted gives the input to the reassembly as a datagram, and then as the plaintext of two fragments.
func FuzzEncrypted(f *testing.F) {
	all := []*keys{testKeys(f, aesCBC), testKeys(f, aesGCM12)}
	first, chain := ike.MarshalPayloads(choice(36))
	f.Add(chain, first, uint16(1), uint16(2))
	f.Add(Fragment{First: first, Data: chain}.seal(all[0].in, ike.Request{InitiatorSPI: 1}), first, uint16(0), uint16(0))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, b []byte, first uint8, number, total uint16) {
		for _, k := range all {
			var r reassembly
			seal := func(f Fragment) []byte { return f.seal(k.in, ike.Request{InitiatorSPI: 1}) }
			for _, datagram := range [][]byte{b, seal(Fragment{number, total, first, b}), seal(Fragment{2, 2, 0, nil})} {
				if m, err := ike.Parse(datagram); err == nil {
					_, _ = r.add(k.in, m, datagram)
				}
			}
			if len(r.pieces) > maxFragments {
				t.Errorf("holds %d fragments", len(r.pieces))
			}
		}
	}))
}
