package n4

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/nstest"
	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/testenv"
)

// The UPF's tests run this client against the UPF, and under tshark. These give it a scripted peer.
func TestMain(m *testing.M) { nstest.Main(m) }

var (
	smf   = netip.MustParseAddr("127.0.0.2")
	upf   = netip.MustParseAddr("127.0.0.3")
	rules = Rules{UE: netip.MustParseAddr("10.60.0.1"), UPFN3: upf, UplinkTEID: 1, QFI: 1, DNN: "internet"}
	quiet = slog.New(slog.DiscardHandler)
	yes   = ie.NewCause(ie.CauseRequestAccepted)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// later runs a call while the test plays the peer.
func later[T any](t *testing.T, call func() (T, error)) (wait func() (T, error)) {
	var group sync.WaitGroup
	var result T
	var err error
	group.Go(func() { result, err = call() })
	t.Cleanup(group.Wait)
	return func() (T, error) {
		group.Wait()
		return result, err
	}
}

type peer struct {
	t    *testing.T
	conn *net.UDPConn
}

func newPeer(t *testing.T, addr netip.Addr) peer {
	conn, err := pfcp.Listen(addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return peer{t, conn}
}

func (p peer) await(kind uint8) pfcp.Message {
	p.t.Helper()
	for buffer := make([]byte, pfcp.MaxMessage); ; {
		n, err := p.conn.Read(buffer)
		must(p.t, err)
		m, err := pfcp.Parse(buffer[:n])
		must(p.t, err)
		if m.Type == kind {
			return m
		}
	}
}

func (p peer) write(datagram []byte) {
	_, err := p.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(smf, pfcp.Port))
	must(p.t, err)
}

func (p peer) send(m pfcp.Message) {
	datagram, err := m.Marshal()
	must(p.t, err)
	p.write(datagram)
}

func (p peer) answer(request pfcp.Message, ies ...*ie.IE) {
	p.send(pfcp.Message{Type: request.Type + 1, Sequence: request.Sequence, IEs: ies})
}

func associated(t *testing.T) (*Client, peer) {
	p := newPeer(t, upf)
	wait := later(t, func() (*Client, error) { return Start(t.Context(), Config{Local: smf, UPF: upf, Log: quiet}) })
	p.answer(p.await(message.MsgTypeAssociationSetupRequest), yes)
	client, err := wait()
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, p
}

func TestAssociateWaitsForALateUPF(t *testing.T) {
	early := newPeer(t, upf)
	wait := later(t, func() (*Client, error) { return Start(t.Context(), Config{Local: smf, UPF: upf, Log: quiet}) })
	first := early.await(message.MsgTypeAssociationSetupRequest)
	must(t, early.conn.Close())

	// Wait until a request has met the closed port.
	icmp, err := net.ListenIP("ip4:icmp", &net.IPAddr{IP: smf.AsSlice()})
	must(t, err)
	defer icmp.Close()
	must(t, icmp.SetDeadline(time.Now().Add(time.Minute)))
	_, _, err = icmp.ReadFrom(make([]byte, 1500))
	must(t, err)

	late := newPeer(t, upf)
	again := late.await(message.MsgTypeAssociationSetupRequest)
	late.answer(again, yes)
	client, err := wait()
	must(t, err)
	must(t, client.Close())
	if again.Sequence != first.Sequence {
		t.Error("a retransmission has a new sequence number")
	}
}

func TestAssociateEndsWithItsContextAndFreesThePort(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, Config{Local: smf, UPF: upf, Log: quiet}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	newPeer(t, smf)
}

func TestHeartbeatIsAnswered(t *testing.T) {
	_, p := associated(t)
	p.send(pfcp.Message{Type: message.MsgTypeHeartbeatRequest, Sequence: 5, IEs: pfcp.IEs{ie.NewRecoveryTimeStamp(time.Now())}})
	if response := p.await(message.MsgTypeHeartbeatResponse); response.Sequence != 5 || response.IEs.Find(ie.RecoveryTimeStamp) == nil {
		t.Errorf("got %+v", response)
	}
}

func TestOnlyTheRightResponseEndsARequest(t *testing.T) {
	client, p := associated(t)
	client.retry = retry{interval: 10 * time.Millisecond}
	wait := later(t, func() (*Session, error) { return client.Establish(t.Context(), rules) })
	request := p.await(message.MsgTypeSessionEstablishmentRequest)
	no := ie.NewCause(ie.CauseRequestRejected)
	newPeer(t, upf.Next()).answer(request, no)
	p.answer(pfcp.Message{Type: request.Type, Sequence: request.Sequence + 1}, no)
	p.answer(pfcp.Message{Type: message.MsgTypeSessionDeletionRequest, Sequence: request.Sequence}, no)
	p.write([]byte{0x21, 51, 0xff, 0xff, 1, 2, 3})
	p.answer(p.await(request.Type), yes, ie.NewFSEID(42, upf.AsSlice(), nil))
	p.answer(request, no) // a late duplicate
	session, err := wait()
	if err != nil || session.seid != 42 {
		t.Fatalf("got %+v, %v", session, err)
	}

	wait = later(t, func() (*Session, error) { return nil, session.Delete(t.Context()) })
	p.await(message.MsgTypeSessionDeletionRequest)
	must(t, client.Close())
	if _, err := wait(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after close: %v", err)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for want, ies := range map[string]pfcp.IEs{
		"cause 75 (no resources available)": {ie.NewCause(ie.CauseNoResourcesAvailable)},
		"has no cause":                      {ie.New(ie.Cause, nil)},
		"no valid F-SEID":                   {yes, ie.New(ie.FSEID, []byte{2, 0, 0})},
	} {
		t.Run(want, func(t *testing.T) {
			client, p := associated(t)
			wait := later(t, func() (*Session, error) { return client.Establish(t.Context(), rules) })
			p.answer(p.await(message.MsgTypeSessionEstablishmentRequest), ies...)
			if _, err := wait(); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v", err)
			}
		})
	}
	client, _ := associated(t)
	client.retry = retry{time.Millisecond, 3}
	for want, r := range map[string]Rules{"after 3 attempts": rules, "needs IPv4": {}} {
		if _, err := client.Establish(t.Context(), r); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRealUPFsResponses(t *testing.T) {
	responses := map[uint8]pfcp.Message{}
	for _, d := range nstest.Datagrams(t, testenv.Shared(t, "captures/free5gc/null-nea0-n4.pcap")) {
		m, err := pfcp.Parse(d.Payload)
		must(t, err)
		responses[m.Type] = m
	}
	client, p := associated(t)
	wait := later(t, func() (*Session, error) {
		session, err := client.Establish(t.Context(), rules)
		if err != nil {
			return nil, err
		}
		return session, errors.Join(session.Forward(t.Context(), smf, 1), session.Delete(t.Context()))
	})
	for i, kind := range []uint8{message.MsgTypeSessionEstablishmentRequest, message.MsgTypeSessionModificationRequest, message.MsgTypeSessionDeletionRequest} {
		request := p.await(kind)
		if want := uint64(min(i, 1)); request.SEID != want {
			t.Errorf("request %d has SEID %d, want %d", kind, request.SEID, want)
		}
		p.answer(request, responses[kind+1].IEs...)
	}
	_, err := wait()
	must(t, err)
}
