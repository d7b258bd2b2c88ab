package sequence

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/harness/internal/dissect"
	"pq5g/internal/ports"
)

type pfcpPDU struct {
	Message
	*message.Header
	// own is the SEID that its sender chose, and teids are the ends of tunnels at the UPF.
	own   uint64
	teids []uint32
}

// readN4 knows the UE's sessions by the uplink tunnels that N2 named, whichever of the SMF and the UPF chose those.
func (f *follower) readN4() {
	if len(f.uplinks) == 0 {
		return
	}
	var all []*pfcpPDU
	f.eachPacket("n4", func(p dissect.Packet) bool {
		if data := p.Datagram(ports.PFCP); len(data) > 0 && !p.Time.Before(f.from) && p.Time.Before(f.until) {
			if pdu := parsePFCP(slices.Clone(data)); pdu != nil {
				pdu.at, all = p.Time, append(all, pdu)
			}
		}
		return p.Time.Before(f.until)
	})
	slices.SortStableFunc(all, func(a, b *pfcpPDU) int { return a.at.Compare(b.at) })
	for _, uplink := range f.uplinks {
		session, found := sessionOf(all, uplink)
		if !found {
			f.notef("N4 has no session with the tunnel that N2 named.")
			continue
		}
		var atUPF uint64
		for _, p := range all {
			isOwn := p.Answer && p.SEID == session || !p.Answer && p.own == session || !p.Answer && p.own == 0 && atUPF != 0 && p.SEID == atUPF
			if !isOwn {
				continue
			}
			if p.Answer && p.own != 0 {
				atUPF = p.own
			}
			f.chart.Messages = append(f.chart.Messages, p.described())
		}
	}
}

// sessionOf returns the SMF's SEID for the session that last got that tunnel before N2 told of it.
func sessionOf(all []*pfcpPDU, uplink tunnel) (seid uint64, found bool) {
	for _, p := range slices.Backward(all) {
		if p.at.Before(uplink.at) && p.own != 0 && slices.Contains(p.teids, uplink.teid) {
			if p.Answer {
				return p.SEID, true
			}
			return p.own, true
		}
	}
	return 0, false
}

// parsePFCP takes a session's establishment and modification (TS 29.244 7.3).
func parsePFCP(data []byte) *pfcpPDU {
	p := new(pfcpPDU)
	name := map[byte]string{50: "Establishment Request", 51: "Establishment Response", 52: "Modification Request", 53: "Modification Response"}[data[min(1, len(data)-1)]]
	if name == "" || !decoding(func() (err error) { p.Header, err = message.ParseHeader(data); return err }) {
		return nil
	}
	p.Message = Message{Interface: "n4", From: "smf", To: "upf", Name: "Session " + name, Answer: p.Type%2 == 1, Bytes: len(data)}
	if p.Answer {
		p.From, p.To = p.To, p.From
	}
	p.each(func(e *ie.IE) {
		if seid, err := e.FSEID(); e.Type == ie.FSEID && err == nil {
			p.own = seid.SEID
		}
		if e.Type == ie.FTEID {
			if end, err := e.FTEID(); err == nil && !end.HasCh() {
				p.teids = append(p.teids, end.TEID)
			}
		}
	})
	return p
}

func (p *pfcpPDU) each(visit func(*ie.IE)) {
	var walk func([]*ie.IE)
	walk = func(elements []*ie.IE) {
		for _, e := range elements {
			visit(e)
			walk(e.ChildIEs)
		}
	}
	decoding(func() error {
		elements, err := ie.ParseMultiIEs(p.Payload)
		walk(elements)
		return err
	})
}

func (p *pfcpPDU) described() Message {
	m := p.Message
	if p.own != 0 {
		m.add("Sender's SEID", fmt.Sprint(p.own))
	}
	if p.SEID != 0 {
		m.add("Receiver's SEID", fmt.Sprint(p.SEID))
	}
	p.each(func(e *ie.IE) {
		switch e.Type {
		case ie.Cause:
			if m.Failure = e.Payload[0] != ie.CauseRequestAccepted; m.Failure {
				m.add("Cause", fmt.Sprint(e.Payload[0]))
			} else {
				m.add("Cause", "accepted")
			}
		case ie.UEIPAddress:
			if address, err := e.UEIPAddress(); err == nil && address.IPv4Address != nil {
				m.add("UE address", address.IPv4Address.String())
			}
		case ie.FTEID:
			if end, err := e.FTEID(); err == nil && !end.HasCh() {
				m.add("GTP-U tunnel to the UPF", fmt.Sprintf("%s, TEID %d", end.IPv4Address, end.TEID))
			}
		case ie.OuterHeaderCreation:
			if end, err := e.OuterHeaderCreation(); err == nil {
				m.add("GTP-U tunnel to the gNB", fmt.Sprintf("%s, TEID %d", end.IPv4Address, end.TEID))
			}
		case ie.CreateFAR, ie.UpdateFAR:
			id, _ := e.FARID() // it is mandatory, and shows as 0 if it is missing
			flags, _ := e.ApplyAction()
			var actions []string
			for bit, action := range []string{"drop", "forward", "buffer", "notify"} {
				if len(flags) > 0 && flags[0]>>bit&1 == 1 {
					actions = append(actions, action)
				}
			}
			m.add(fmt.Sprint("Forwarding rule ", id), strings.Join(actions, ", "))
		}
	})
	return m
}

// readN3 adds the first packet in each direction of the UE's first session.
func (f *follower) readN3() {
	if len(f.uplinks) == 0 || len(f.downlinks) == 0 {
		return
	}
	link := f.link("n3")
	for _, way := range []struct {
		tunnel
		from, to string
	}{{f.uplinks[0], "gnb", "upf"}, {f.downlinks[0], "upf", "gnb"}} {
		found := false
		f.eachPacket("n3", func(p dissect.Packet) bool {
			data := p.Datagram(ports.GTPU)
			isOwn := len(data) > 8 && data[1] == 0xff && binary.BigEndian.Uint32(data[4:]) == way.teid && (p.To == link.Responder.Address) == (way.to == "upf")
			if isOwn && !found && p.Time.After(f.uplinks[0].at) {
				found = true
				m := Message{at: p.Time, Interface: "n3", From: way.from, To: way.to, Name: "First user packet", Carrier: "G-PDU", Answer: way.to == "gnb", Bytes: len(data)}
				m.add("TEID", fmt.Sprint(way.teid))
				if inner, ok := dissect.ParseIP(userPacket(data)); ok {
					m.add("IP packet", fmt.Sprintf("%s to %s, %d bytes", inner.From, inner.To, inner.Size))
				}
				f.chart.Messages = append(f.chart.Messages, m)
			}
			return !found && p.Time.Before(f.until)
		})
	}
}

// userPacket skips GTP-U's header and its extensions (TS 29.281 5.1, 5.2).
func userPacket(data []byte) []byte {
	if data[0]&7 == 0 {
		return data[8:]
	}
	at := 12
	for data[0]&4 != 0 && at < len(data) && data[at-1] != 0 && data[at] != 0 {
		at += 4 * int(data[at])
	}
	return data[min(at, len(data)):]
}
