package n4

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/fuzztest"
)

// FuzzPFCP takes a session through its life. The datagram comes in the middle of it, and also ahead of the first answer
// of its type. Whatever that does to the session, the SMF must be able to establish the next.
func FuzzPFCP(f *testing.F) {
	stamp, restarted := ie.NewRecoveryTimeStamp(time.Unix(1e9, 0)), ie.NewRecoveryTimeStamp(time.Unix(1e9+60, 0))
	good := append(slices.Clone(created), stamp, ie.NewUPFunctionFeatures(featureFTUP, 0))
	for _, m := range []pfcp.Message{
		{Type: setup + 1, IEs: good},
		{Type: establishment + 1, IEs: created},
		{Type: establishment + 1, IEs: pfcp.IEs{ie.NewCause(ie.CauseInvalidFTEIDAllocationOption)}},
		{Type: modification + 1, IEs: pfcp.IEs{ie.NewCause(ie.CauseNoEstablishedPFCPAssociation)}},
		{Type: message.MsgTypeSessionDeletionResponse, IEs: pfcp.IEs{ie.NewCause(ie.CauseSessionContextNotFound)}},
		{Type: message.MsgTypeSessionReportRequest, SEID: 1, IEs: reports[0]},
		{Type: message.MsgTypeSessionReportRequest, SEID: 1, IEs: reports[1]},
		{Type: message.MsgTypeHeartbeatRequest, IEs: pfcp.IEs{restarted}},
		{Type: setup, IEs: pfcp.IEs{pfcp.NodeID(upf), stamp}},
	} {
		datagram, err := m.Marshal()
		must(f, err)
		f.Add(datagram)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, datagram []byte) {
		answerWith(t, good, slices.Clone(datagram[:min(len(datagram), 2*pfcp.MaxMessage)]))
		client, err := start(t.Context(), Config{Local: smf, UPF: upf, LetChoose: true, Log: quiet}, retry{time.Hour, 1})
		if err != nil {
			return
		}
		defer client.Close()
		if s, err := client.Establish(t.Context(), rules); err == nil {
			_ = s.Forward(t.Context(), smf, 7) // either may be refused
			client.receive(datagram, netip.AddrPortFrom(upf.Next(), 9))
			_ = s.Delete(t.Context())
		}
		if _, err := client.Establish(t.Context(), rules); err != nil {
			t.Error(err)
		}
	}))
}

// answerWith plays a UPF that answers every request with good, and sends odd ahead of the first answer of its type.
func answerWith(t *testing.T, good pfcp.IEs, odd []byte) {
	p := newPeer(t, upf)
	// The socket may be closed by the time of the last answer.
	write := func(datagram []byte) { _, _ = p.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(smf, pfcp.Port)) }
	later(t, func() (struct{}, error) {
		for buffer := make([]byte, pfcp.MaxMessage); ; {
			n, err := p.conn.Read(buffer)
			if err != nil {
				return struct{}{}, nil
			}
			request, err := pfcp.Parse(buffer[:n])
			if err != nil {
				t.Errorf("the SMF sent % x: %v", buffer[:n], err)
			}
			at := map[bool]int{false: 4, true: 12}[request.AboutSession()]
			if len(odd) >= at+3 && odd[1] == request.Type+1 {
				copy(odd[at:at+3], buffer[at:]) // the sequence number
				write(odd)
				odd = nil
			}
			if slices.Contains([]uint8{setup, establishment, modification, message.MsgTypeSessionDeletionRequest}, request.Type) {
				answer, _ := pfcp.Message{Type: request.Type + 1, Sequence: request.Sequence, IEs: good}.Marshal()
				write(answer)
			}
		}
	})
	t.Cleanup(func() { _ = p.conn.Close() })
}
