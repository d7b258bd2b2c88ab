package n4

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/pfcp"
	"pq5g/emulators/internal/recorded"
	"pq5g/internal/fuzztest"
)

const (
	setup         = message.MsgTypeAssociationSetupRequest
	establishment = message.MsgTypeSessionEstablishmentRequest
	modification  = message.MsgTypeSessionModificationRequest
)

var (
	boot    = time.Now()
	created = pfcp.IEs{yes, ie.NewFSEID(42, upf.AsSlice(), nil), ie.NewCreatedPDR(ie.NewPDRID(1), ie.NewFTEID(pfcp.FTEIDV4, 77, upf.AsSlice(), nil, 0))}
	reports = []pfcp.IEs{
		{ie.NewReportType(0, 0, 0, 1), ie.NewDownlinkDataReport(ie.NewPDRID(downlink))},
		{ie.NewReportType(0, 1, 0, 0), ie.NewErrorIndicationReport(ie.NewFTEID(pfcp.FTEIDV4, 9, smf.AsSlice(), nil, 0))},
	}
)

// withSession gives a session whose own SEID is 1, and its events.
func withSession(t *testing.T, config Config, r retry) (*Session, peer, chan Event) {
	p, events, watched := newPeer(t, upf), make(chan Event, 1<<12), rules
	config.Local, config.UPF, config.Log, watched.Notify = smf, upf, quiet, func(e Event) { events <- e }
	wait := later(t, func() (*Session, error) {
		client, err := start(t.Context(), config, r)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = client.Close() })
		return client.Establish(t.Context(), watched)
	})
	p.answer(p.await(setup), yes, ie.NewRecoveryTimeStamp(boot), ie.NewUPFunctionFeatures(featureFTUP, 0))
	p.answer(p.await(establishment), created...)
	s, err := wait()
	must(t, err)
	return s, p, events
}

func TestReports(t *testing.T) {
	_, p, events := withSession(t, Config{}, patient)
	for _, c := range []struct {
		seid     uint64
		sequence uint32
		ies      pfcp.IEs
		cause    uint8
	}{
		{1, 1, reports[0], ie.CauseRequestAccepted},
		{1, 1, reports[0], ie.CauseRequestAccepted},
		{1, 2, reports[1], ie.CauseRequestAccepted},
		{2, 3, reports[0], ie.CauseSessionContextNotFound},
		{1, 4, reports[0][1:], ie.CauseMandatoryIEMissing},
		{1, 5, reports[1][:1], ie.CauseConditionalIEMissing},
	} {
		p.send(pfcp.Message{Type: message.MsgTypeSessionReportRequest, SEID: c.seid, Sequence: c.sequence, IEs: c.ies})
		if m := p.await(message.MsgTypeSessionReportResponse); m.Sequence != c.sequence || m.SEID != 42*(2-c.seid) || m.IEs.Find(ie.Cause).Payload[0] != c.cause {
			t.Errorf("%+v got %+v", c, m)
		}
	}
	if len(events) != 2 || <-events != (Event{Kind: DownlinkData}) || <-events != (Event{ErrorIndication, Tunnel{smf, 9}}) {
		t.Error("each report is not one event")
	}
}

func TestALostAssociationIsReplaced(t *testing.T) {
	restarted := ie.NewRecoveryTimeStamp(boot.Add(time.Minute))
	for name, lose := range map[string]func(*Session, peer){
		"a response to a heartbeat": func(_ *Session, p peer) { p.answer(p.await(message.MsgTypeHeartbeatRequest), restarted) },
		"a heartbeat": func(_ *Session, p peer) {
			p.send(pfcp.Message{Type: message.MsgTypeHeartbeatRequest, IEs: pfcp.IEs{restarted}})
		},
		"a refusal": func(s *Session, p peer) {
			later(p.t, func() (*Session, error) { return nil, s.Buffer(p.t.Context()) })
			p.answer(p.await(modification), ie.NewCause(ie.CauseNoEstablishedPFCPAssociation))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, events := withSession(t, Config{Heartbeat: time.Millisecond}, retry{interval: 10 * time.Millisecond})
			lose(s, p)
			if e, err := <-events, s.Delete(t.Context()); e.Kind != Lost || !errors.Is(err, ErrLost) {
				t.Errorf("got %+v and %v", e, err)
			}
			wait := later(t, func() (*Session, error) { return s.client.Establish(t.Context(), rules) })
			p.answer(p.await(setup), yes, restarted)
			p.answer(p.await(establishment), created...)
			_, err := wait()
			must(t, err)
		})
	}
}

func TestASilentUPFIsAskedForAnotherAssociation(t *testing.T) {
	p := newPeer(t, upf)
	wait := later(t, func() (*Client, error) {
		return start(t.Context(), Config{Local: smf, UPF: upf, Heartbeat: time.Millisecond, Log: quiet}, retry{time.Millisecond, 2})
	})
	first := p.await(setup)
	p.answer(first, yes)
	client, err := wait()
	must(t, err)
	for p.await(setup).Sequence == first.Sequence { //nolint:revive // retransmissions
	}
	if _, err := client.Establish(t.Context(), rules); !errors.Is(err, ErrNoAnswer) {
		t.Errorf("got %v", err)
	}
	must(t, client.Close())
}

func TestWhoChoosesTheTunnel(t *testing.T) {
	t.Run("a UPF that offers to", func(t *testing.T) {
		if s, _, _ := withSession(t, Config{LetChoose: true}, patient); s.Uplink != (Tunnel{upf, 77}) {
			t.Errorf("got %+v", s.Uplink)
		}
	})
	t.Run("a UPF that insists", func(t *testing.T) {
		own, p, _ := withSession(t, Config{}, retry{time.Hour, 1})
		wait := later(t, func() (*Session, error) { return own.client.Establish(t.Context(), rules) })
		p.answer(p.await(establishment), ie.NewCause(ie.CauseInvalidFTEIDAllocationOption))
		again := p.await(establishment)
		p.answer(again, created...)
		s, err := wait()
		must(t, err)
		if f, err := again.IEs.Find(ie.CreatePDR).ChildIEs[2].FTEID(); err != nil || !f.HasCh() || own.Uplink.TEID != 1 || s.Uplink.TEID != 77 {
			t.Errorf("got %+v, then %+v: %v", own.Uplink, s.Uplink, err)
		}
	})
}

func TestDamagedMessages(t *testing.T) {
	s, p, _ := withSession(t, Config{LetChoose: true}, retry{time.Hour, 1})
	random, from := rand.New(rand.NewPCG(3, 4)), netip.AddrPortFrom(upf.Next(), 9)
	damaged := func(m pfcp.Message) []byte {
		datagram, err := m.Marshal()
		must(t, err)
		const header = 16
		return append(datagram[:header], recorded.Damage(random, datagram[header:])...)
	}
	for i := range uint32(2000) {
		s.client.receive(damaged(pfcp.Message{Type: message.MsgTypeSessionReportRequest, SEID: 1, Sequence: i, IEs: reports[i%2]}), from)
	}
	later(t, func() (*Client, error) {
		for buffer := make([]byte, pfcp.MaxMessage); ; {
			n, err := p.conn.Read(buffer)
			if err != nil {
				return nil, nil
			}
			request, _ := pfcp.Parse(buffer[:n])
			answer := pfcp.Message{Type: request.Type + 1, Sequence: request.Sequence, IEs: created}
			p.write(damaged(answer))
			p.send(answer) // in case that was dropped
		}
	})
	defer p.conn.Close()
	failed := 0
	for range 500 {
		if _, err := s.client.Establish(t.Context(), rules); err != nil {
			failed++
		}
	}
	if failed == 0 || failed == 500 {
		t.Errorf("%d of 500 failed", failed)
	}
}

func FuzzTunnelIn(f *testing.F) {
	f.Add(created[2].ChildIEs[1].Payload)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, payload []byte) {
		if tunnel, ok := tunnelIn(ie.NewCreatedPDR(ie.New(ie.FTEID, payload))); ok != tunnel.Addr.Is4() {
			t.Errorf("got %+v, %t", tunnel, ok)
		}
	}))
}
