package decode

import (
	"crypto/tls"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/ike"
)

// secrets is a key log, by label and random.
type secrets map[string][]byte

func (s secrets) Write(line []byte) (n int, err error) {
	fields := strings.Fields(string(line))
	s[fields[0]+fields[1]], err = hex.DecodeString(fields[2])
	return len(line), err
}

func (s secrets) Secret(random [32]byte, server bool) []byte {
	return s[map[bool]string{true: "SERVER", false: "CLIENT"}[server]+"_HANDSHAKE_TRAFFIC_SECRET"+hex.EncodeToString(random[:])]
}

func decodeSigned(packets [][]byte, keys Secrets) result {
	return decodeFrames(rawFrames(packets), func(d *Decoder) { d.ReadSignatures(keys) })
}

func (r result) only(t *testing.T) document.Session {
	t.Helper()
	if len(r.sessions) != 1 || r.settled != 1 || r.lost != 0 {
		t.Fatalf("%+v, want one session that is settled", r)
	}
	return r.sessions[0]
}

func TestSignaturesInDisorder(t *testing.T) {
	keys := secrets{}
	client, server := wiretest.Configs(t, nil, curves(tls.CurveP384)) // with a retry
	client.KeyLogWriter, client.Certificates, server.ClientAuth = keys, server.Certificates, tls.RequireAnyClientCert
	flights := wiretest.Handshake(client, server)
	wrong := secrets{}
	for name := range keys {
		wrong[name] = make([]byte, 32)
	}
	read := &document.WireSignature{
		Basis: document.BasisKeyLog, PostQuantum: new(false), SchemeID: 0x0807, Scheme: "Ed25519", Size: 64,
		Certificates: []document.WireCertificate{describeCertificate(server.Certificates[0].Certificate[0])},
	}
	inferred := &document.WireSignature{Basis: document.BasisSizes, Inferred: true, PostQuantum: new(false), Size: 64}

	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20 {
		rough := plain
		rough.SegmentSize, rough.Disorder = 3+random.IntN(1<<random.IntN(12)), random
		packets := rough.Packets(flights)
		if i%4 == 0 && rough.SegmentSize > 100 {
			packets = wiretest.Refragment(packets, 64, random)
		}
		for _, c := range []struct {
			keys           Secrets
			outcome        string
			server, client *document.WireSignature
		}{{keys, "used", read, read}, {nil, "", inferred, nil}, {secrets{}, "missing", inferred, nil}} {
			s := decodeSigned(packets, c.keys).only(t)
			if diff := cmp.Diff(c.server, s.ServerSignature) + cmp.Diff(c.client, s.ClientSignature); diff != "" || s.KeyLog != c.outcome {
				t.Fatalf("key log %q, want %q (-want +got):\n%s", s.KeyLog, c.outcome, diff)
			}
		}
		if s := decodeSigned(packets, wrong).only(t); s.KeyLog != "wrong" || !s.ServerSignature.Inferred {
			t.Fatalf("with wrong secrets: %+v", s)
		}
	}
}

func TestClientGivesUp(t *testing.T) {
	keys := secrets{}
	client, server := wiretest.Configs(t, nil, nil)
	client.KeyLogWriter, client.InsecureSkipVerify, client.ServerName = keys, false, "udm.test"
	s := decodeSigned(plain.Packets(wiretest.Handshake(client, server)), keys).only(t)
	if s.ClientAlert != "bad_certificate" || s.ServerSignature.Scheme != "Ed25519" || s.Offer.ServerName != "udm.test" || s.Offer.Packets != 2 {
		t.Errorf("%+v, offer %+v", s, s.Offer)
	}
}

func TestInference(t *testing.T) {
	const finished, verify = 36, 8
	for _, c := range []struct {
		name    string
		records []int
		size    int
		want    *bool
	}{
		{"ECDSA", []int{6, 500, verify + 71, finished}, 71, new(false)},
		{"RSA behind a long chain", []int{6, 90, 7000, verify + 512, finished}, 512, new(false)},
		{"ML-DSA", []int{6, 5500, verify + 3309, finished}, 3309, new(true)},
		{"Falcon-512 or a large RSA key", []int{6, 1800, verify + 655, finished}, 655, nil},
		{"SLH-DSA over two records", []int{6, 900, 1 << 14, verify + 17088 - 1<<14, finished}, 17088, new(true)},
		{"small records", []int{6, 2048, 1900, 2048, verify + 2420 - 2048, finished}, 2420, new(true)},
		{"one small record", []int{900}, 0, new(false)},
		{"one large record", []int{6000}, 0, nil},
		{"one record and then a page", []int{3000, 200, 2000, finished}, 0, nil},
		{"padded", []int{511, 5631, 3583, 511}, 0, nil},
		{"the rest is missing", []int{6}, 0, nil},
	} {
		var f flight
		for _, size := range c.records {
			f.sizes = append(f.sizes, size+17)
		}
		if got := f.infer(algo.Suites()[0], algo.Table{}, true); got.Size != c.size || !cmp.Equal(got.PostQuantum, c.want) || !got.Inferred {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestIKEDetailsFromFragmentsInAnyOrder(t *testing.T) {
	split := wiretest.Notify(ike.NotifyFragmentationSupported)
	offer := request(wiretest.SA([]int{x25519}, []int{mlkem768, none}), wiretest.KE(x25519, 32), split, wiretest.Notify(ike.NotifyUsePPK))
	cipher, first, second := document.WireTransform{Type: 1, ID: 20, KeyBits: 256}, document.WireTransform{Type: 4, ID: 31, Name: "X25519"}, document.WireTransform{Type: 6, ID: 36, Name: "ML-KEM-768"}
	want := &document.WireIKE{
		Offered:    []document.WireProposal{{Number: 1, Transforms: []document.WireTransform{cipher, first, second, {Type: 6}}}},
		Chosen:     &document.WireProposal{Number: 1, Transforms: []document.WireTransform{cipher, first, second}},
		PPKOffered: true, Retries: []string{"COOKIE"}, Fragmentation: true, AnswerFragments: 2,
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, addr := range slices.Repeat([]netip.Addr{plain.Client.Addr(), netip.MustParseAddr("2001:db8::1")}, 10) {
		messages := []wiretest.IKE{offer, refuse(ike.NotifyCookie), offer, choose(proposal(x25519, mlkem768), wiretest.KE(x25519, 32), split),
			intermediate(1, wiretest.Fragment(2, 2, 600)), intermediate(1, wiretest.Fragment(1, 2, 600)), response(ike.ExchangeAuth, 2, wiretest.Encrypted(99))}
		var packets [][]byte
		for i := range messages {
			pieces := ikePackets(addr, addr.Next(), 64, messages[:i+1]...)[len(ikePackets(addr, addr.Next(), 64, messages[:i]...)):]
			pieces = slices.Repeat(pieces, 2)
			random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
			packets = append(packets, pieces...)
		}
		if s := decodeIP(packets).only(t); !cmp.Equal(want, s.IKE) || !*s.PostQuantum {
			t.Fatalf("%+v (-want +got):\n%s", s, cmp.Diff(want, s.IKE))
		}
	}
}

func TestOldFragmentIsNotJoined(t *testing.T) {
	addr := plain.Client.Addr()
	stray := wiretest.Fragments(addr, addr.Next(), wiretest.ProtocolUDP, 0, make([]byte, 600), 512)[1]
	frames := rawFrames(append([][]byte{stray}, ikePackets(addr, addr.Next(), 512, request(proposal(mlkem1024), wiretest.KE(mlkem1024, 1568)))...))
	frames[0].Time = frames[1].Time.Add(-time.Minute)
	if r := decodeFrames(frames); len(r.sessions) != 1 || r.lost != 0 {
		t.Errorf("%+v, want one session", r)
	}
}

// FuzzProof feeds the messages that a key log uncovers.
func FuzzProof(f *testing.F) {
	_, server := wiretest.Configs(f, nil, nil)
	der := server.Certificates[0].Certificate[0]
	f.Add(uint8(typeCertificate), slices.Concat([]byte{0, 0}, wiretest.U16(len(der)+5), []byte{0}, wiretest.U16(len(der)), der, []byte{0, 0}))
	f.Add(uint8(typeCertificateVerify), []byte{9, 5, 0, 1, 7})
	f.Add(uint8(typeCompressedCertificate), []byte{0, 1, 0, 0, 0, 0, 0, 8, 0x78, 0x9c, 3, 0, 0, 0, 0, 1})
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, kind uint8, body []byte) {
		var p proof
		p.message(kind, body)
		if s := p.describe(document.BasisKeyLog, algo.Table{}); s != nil && s.PostQuantum != nil && *s.PostQuantum && len(body) < maxClassical {
			t.Fatalf("post-quantum without room for a signature: %+v", s)
		}
	}))
}
