package smf

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pq5g/emulators/internal/ngap"
	"pq5g/emulators/internal/recorded"
	"pq5g/emulators/internal/sbi"
	"pq5g/internal/fuzztest"
)

// everyRequest begins with a creation, and the update that sets its tunnel up.
func (c *core) everyRequest() []sbi.Body {
	establishment := request(1, 0x91, 0xa1, 0x28, 1, 0, 0x7b, 0, 7, 0x80, 0, 0x0a, 0, 0, 0x0d, 0)
	return []sbi.Body{
		c.creation(establishment, nil),
		modification(update{N2Type: sbi.N2SetupResponse}, nil, must(ngap.EncodeSetupResponse(at(1), flows))),
		modification(update{N2Type: sbi.N2SetupFailure}, nil, noResources),
		modification(update{N2Type: sbi.N2PathSwitch, ToBeSwitched: true}, nil, must(ngap.EncodePathSwitch(at(2), flows))),
		modification(update{N2Type: sbi.N2HandoverRequired, Handover: sbi.HandoverPreparing}, nil, required),
		modification(update{N2Type: sbi.N2HandoverAck, Handover: sbi.HandoverPrepared}, nil, must(ngap.EncodeHandoverAck(at(3), flows))),
		modification(update{N2Type: sbi.N2HandoverFailure}, nil, noResources),
		modification(update{N2Type: sbi.N2ReleaseResponse}, nil, released),
		modification(update{Handover: sbi.HandoverCompleted}, nil, nil),
		modification(update{UPState: sbi.UPDeactivated}, nil, nil),
		modification(update{UPState: sbi.UPActivating}, nil, nil),
		modification(update{}, []byte{0x2e, 1, 2, releaseRequest, 0x59, 36}, nil),
		modification(update{}, []byte{0x2e, 1, 2, releaseComplete}, nil),
		modification(update{}, []byte{0x2e, 1, 2, status, 43}, nil),
	}
}

// Each damaged request gets an answer of the protocol's. A panic would reset its stream, or end the process.
func TestDamagedRequests(t *testing.T) {
	c, random := newCore(t, slow), rand.New(rand.NewPCG(5, 6))
	bodies := c.everyRequest()
	var path string
	answers := map[string]bool{}
	for round := range 1500 {
		if round%10 == 0 {
			_, path = c.post("/sm-contexts", bodies[0])
			c.post(path+"/modify", bodies[1])
		}
		i := random.IntN(len(bodies))
		body, to := bodies[i], path+"/modify"
		if i == 0 {
			to = "/sm-contexts"
		}
		if how := random.IntN(4); how < 2 && body.Parts != nil {
			part := body.Parts[0]
			part.Data = recorded.Damage(random, part.Data)
			body.Parts = []sbi.Part{part}
		} else if text := recorded.Damage(random, must(json.Marshal(body.JSON))); how == 2 && json.Valid(text) {
			body.JSON = json.RawMessage(text)
		}
		got, location := c.post(to, body)
		if answers[got] = true; !strings.HasPrefix(got, "20") && !strings.HasPrefix(got, "40") {
			t.Fatalf("round %d, %+v: %s", round, body, got)
		} else if location != "" {
			path = location
		}
		if random.IntN(8) == 0 {
			c.upf.reportData()
			c.upf.reportError(1)
		}
	}
	if len(answers) < 25 {
		t.Errorf("the damage reached little: %v", answers)
	}
}

// FuzzN1AndN2 replaces the NAS or NGAP part of a request, which then comes for a session that is up.
func FuzzN1AndN2(f *testing.F) {
	c := newCore(f, slow)
	bodies := c.everyRequest()
	for i, body := range bodies {
		if body.Parts != nil {
			f.Add(uint8(i), body.Parts[0].Data)
		}
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, i uint8, data []byte) {
		i %= uint8(len(bodies))
		body, to := bodies[i], "/sm-contexts"
		if body.Parts == nil {
			return
		}
		body.Parts = slices.Clone(body.Parts)
		body.Parts[0].Data = data
		if i > 0 {
			_, path := c.postWithin(t.Context(), to, bodies[0])
			to = path + "/modify"
			c.postWithin(t.Context(), to, bodies[1])
		}
		if got, _ := c.postWithin(t.Context(), to, body); !strings.HasPrefix(got, "20") && !strings.HasPrefix(got, "4") {
			t.Error(got)
		}
		for _, lines := range []chan string{c.told, c.upf.asked} {
			for range len(lines) {
				<-lines
			}
		}
	}))
}

// BenchmarkIdleAndBack shows that the time of a request does not grow with the sessions that are held.
func BenchmarkIdleAndBack(b *testing.B) {
	for _, held := range []int{1, 10000} {
		b.Run(fmt.Sprint(held, " sessions"), func(b *testing.B) {
			c := newCore(b, slow)
			for i := range held - 1 {
				c.post("/sm-contexts", c.creation(request(1), func(m *sbi.SMContextCreate) { m.SUPI = fmt.Sprintf("imsi-00102%010d", i) }))
				<-c.upf.asked
				<-c.told
			}
			h := c.open(1)
			for b.Loop() {
				h.idle()
				h.update(update{UPState: sbi.UPActivating}, nil, "200 ACTIVATING PDU_RES_SETUP_REQ")
				h.setUp(1)
			}
		})
	}
}
