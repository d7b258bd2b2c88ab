package probe

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
	"pq5g/internal/testenv"
	"pq5g/internal/tls13"
	"pq5g/internal/tlstest"
	"pq5g/validator/internal/client"
)

func offline() *target {
	return &target{client: &client.Client{ServerName: tlstest.Name}, groups: []*algo.Group{algo.GroupByID(0x11EC), algo.GroupByID(0x11EB)}}
}

func mutate(t *testing.T, address string, o Options, count int) (doc *document.Probe, saved []Input) {
	t.Helper()
	doc, err := Mutate(t.Context(), clientOf(t, address), o, Mutations{Seed: 7, Count: count, Save: func(number int, input []byte) (string, error) {
		saved = append(saved, Input{fmt.Sprint(number), input})
		return fmt.Sprint(number), nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return doc, saved
}

func TestMutationsDependOnTheSeedAlone(t *testing.T) {
	distinct, defective := map[string]bool{}, 0
	for number := range 200 {
		input, how := offline().mutation(1, number)
		again, howAgain := offline().mutation(1, number)
		if other, _ := offline().mutation(2, number); !bytes.Equal(input, again) || how != howAgain || len(input) > 50 && bytes.Equal(input, other) {
			t.Errorf("mutation %d: %s", number, how)
		}
		if r := read(input); r.defect+r.defect13 != "" {
			defective++
		}
		distinct[string(input)] = true
	}
	if len(distinct) < 190 || defective < 50 || defective > 180 {
		t.Errorf("%d distinct, %d with a defect", len(distinct), defective)
	}
}

func TestSoundServersPassMutations(t *testing.T) {
	count := 100
	if testenv.IsFull() {
		count = 3000
	}
	c := tlstest.NewCredentials(t, "ECDSA-P256")
	for name, serve := range map[string]func(*testing.T) string{
		"crypto/tls": func(t *testing.T) string { return tlstest.Serve(t, goServer(c, nil)) },
		"OpenSSL":    func(t *testing.T) string { return tlstest.OpenSSLServer(t, c) },
		"own": func(t *testing.T) string {
			return tlstest.Serve(t, ownServer(&tls13.Config{Groups: offline().groups, Identity: c.Leaf}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			doc, _ := mutate(t, serve(t), patient, count)
			for _, r := range doc.Cases {
				// Go 1.26 asks for a share where RFC 8446 9.2 demands missing_extension.
				known := name == "crypto/tls" && strings.Contains(r.Actual, "HelloRetryRequest") && strings.Contains(r.Actual, "no extension 51")
				if r.Verdict != document.Pass && !known {
					t.Errorf("%s is %s: %s", r.ID, r.Verdict, r.Actual)
				}
			}
			if len(doc.Cases) != count {
				t.Errorf("%d results", len(doc.Cases))
			}
		})
	}
}

func TestFailingMutationsAreSavedAndReplayed(t *testing.T) {
	t.Parallel()
	sound, g := ownServer(&tls13.Config{Groups: offline().groups[:1], Identity: tlstest.NewCredentials(t, "ECDSA-P256").Leaf}), offline().groups[0]
	cutting := mending(g, func(share []byte) []byte { return share[:min(len(share), g.ClientShareSize())] })
	lenient := tlstest.Serve(t, flawed(sound, cutting))
	doc, saved := mutate(t, lenient, patient, 100)
	failed := slices.DeleteFunc(doc.Cases, func(r document.ProbeCase) bool { return r.Verdict == document.Pass })
	if len(saved) == 0 || len(failed) != len(saved) {
		t.Fatalf("%d did not pass and %d were saved", len(failed), len(saved))
	}
	for i, r := range failed {
		if r.File != saved[i].File || r.Input != hex.EncodeToString(saved[i].Bytes) {
			t.Errorf("%s has the file %q", r.ID, r.File)
		}
	}
	for address, want := range map[string]document.Verdict{lenient: document.Fail, tlstest.Serve(t, sound): document.Pass} {
		doc, err := Replay(t.Context(), clientOf(t, address), patient, saved)
		if err != nil || len(doc.Cases) != len(saved) || slices.ContainsFunc(doc.Cases, func(r document.ProbeCase) bool { return r.Verdict != want }) {
			t.Errorf("want %s: %v, %+v", want, err, doc.Cases)
		}
	}
}

func TestTheMutationThatStopsAServerIsSaved(t *testing.T) {
	t.Parallel()
	fatalInput := make(chan []byte, 1)
	address := tlstest.Serve(t, flawed(goServer(tlstest.NewCredentials(t, "ECDSA-P256"), nil), func(_ net.Conn, first []byte) []byte {
		if _, ok := helloIn(first); !ok && len(fatalInput) == 0 {
			fatalInput <- first
		}
		if len(fatalInput) > 0 {
			return nil
		}
		return first
	}))
	doc, saved := mutate(t, address, hasty, 100)
	last := doc.Cases[len(doc.Cases)-1]
	if *doc.Survived || last.Severity != document.Critical || len(saved) != 1 || !bytes.HasPrefix(saved[0].Bytes, <-fatalInput) {
		t.Errorf("%d saved; the last result is %+v", len(saved), last.Check)
	}
}

func TestHellosRoundTrip(t *testing.T) {
	for number := range 200 {
		input, _ := offline().mutation(3, number)
		if h, ok := helloIn(input); ok && len(h.extensions) > 0 && !bytes.Equal(h.body(), input[recordHeaderSize+messageHeaderSize:]) {
			t.Errorf("mutation %d changed in parsing", number)
		}
	}
	want := offline().hello()
	if got, ok := parseHello(want.body()); !ok || !cmp.Equal(got, want, cmp.AllowUnexported(hello{}, extension{})) {
		t.Errorf("got %+v", got)
	}
	for size := 1; size < 2000; size += 37 {
		if r := read(fragments(want.message(), size)); r.incomplete || r.defect+r.defect13 != "" || len(r.shares) != 1 {
			t.Errorf("in records of %d bytes: %+v", size, r)
		}
	}
}

func FuzzRead(f *testing.F) {
	for number := range 20 {
		input, _ := offline().mutation(1, number)
		f.Add(input)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, input []byte) {
		if r := read(input); !r.incomplete && r.defect+r.defect13 == "" && r.shares == nil {
			t.Errorf("whole and sound, but no hello: %x", input)
		}
	}))
}

func FuzzAnswer(f *testing.F) {
	f.Add(legacyFlight(tls12, gcmSuites()[0], 0))
	f.Add(fatal(tls13.DecodeError))
	exchange := message(serverKeyExchangeType, slices.Concat([]byte{3, 0, 0x1d}, vector(1, newShare(rand.Reader, algo.GroupByID(0x1d)))))
	serverHello := legacyFlight(tls12, gcmSuites()[0], 0)[recordHeaderSize:]
	f.Add(slices.Concat(
		record(handshakeRecord, tls12, slices.Insert(serverHello, len(serverHello)-messageHeaderSize, exchange...)),
		record(changeCipherSpecRecord, tls12, []byte{1}), record(handshakeRecord, tls12, make([]byte, 40))))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, input []byte) {
		if a, _ := newStream(bytes.NewReader(input)).flight(); a.reaction == unheard || a.reaction == silent || a.String() == "" {
			t.Errorf("a stream that ends gave %+v", a)
		}
		s := &legacySession{in: newStream(bytes.NewReader(input)), hello: offline().legacyHello(tls12, gcmSuites())}
		if _, err := s.answerServer(); err == nil && s.readFinished() == nil {
			t.Error("a Finished verified without the keys")
		}
	}))
}
