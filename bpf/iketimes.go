package bpf

import (
	"errors"
	"fmt"
	"io"
	"time"

	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/pcap"
	"pq5g/internal/document"
	"pq5g/internal/ike"
)

// setUp is an IKE SA on its way up.
type setUp struct {
	document.IKESetUp
	began    map[ike.Exchange]time.Time
	answered time.Time
}

// TimeIKE times the exchanges that set IKE SAs up in a capture that has each packet once. It leaves out a set-up whose
// beginning or end is missing. A message in IP fragments is timed by its first, and only that is counted.
func TimeIKE(capture io.Reader) (*document.IKETimes, error) {
	reader, err := pcap.NewReader(capture)
	if err != nil {
		return nil, err
	}
	var order []*setUp
	bySPI := map[uint64]*setUp{}
	for {
		frame, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, pcap.ErrTruncated) {
			break
		} else if err != nil {
			return nil, err
		}
		p := packet.Parse(frame)
		m, ok := ikeHeader(p)
		if !ok || m.Exchange != ike.ExchangeInit && m.Exchange != ike.ExchangeIntermediate && m.Exchange != ike.ExchangeAuth {
			continue
		}
		s := bySPI[m.InitiatorSPI]
		if s == nil {
			s = &setUp{IKESetUp: document.IKESetUp{InitiatorSPI: fmt.Sprintf("%016x", m.InitiatorSPI)}, began: map[ike.Exchange]time.Time{}}
			bySPI[m.InitiatorSPI], order = s, append(order, s)
		}
		s.Packets, s.Bytes = s.Packets+1, s.Bytes+p.Size
		if m.Response && m.Exchange == ike.ExchangeAuth {
			s.answered = p.Time
		} else if !m.Response && s.began[m.Exchange].IsZero() {
			s.began[m.Exchange] = p.Time
		}
	}
	doc := &document.IKETimes{Schema: document.IKETimesSchema, SetUps: []document.IKESetUp{}}
	for _, s := range order {
		if s.finish() {
			doc.SetUps = append(doc.SetUps, s.IKESetUp)
		}
	}
	return doc, nil
}

func ikeHeader(p packet.Packet) (ike.Message, bool) {
	if p.Class != packet.IKE {
		return ike.Message{}, false
	}
	_, _, message := p.IKEMessage()
	m, _, err := ike.ParseHeader(message)
	return m, err == nil
}

func (s *setUp) finish() bool {
	first, middle, last := s.began[ike.ExchangeInit], s.began[ike.ExchangeIntermediate], s.began[ike.ExchangeAuth]
	if first.IsZero() || last.IsZero() || s.answered.IsZero() {
		return false
	}
	s.InitMS, s.AuthMS = document.Milliseconds(last.Sub(first)), document.Milliseconds(s.answered.Sub(last))
	if !middle.IsZero() {
		s.InitMS, s.IntermediateMS = document.Milliseconds(middle.Sub(first)), new(document.Milliseconds(last.Sub(middle)))
	}
	return true
}
