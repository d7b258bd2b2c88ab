package sequence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/free5gc/ngap/aper"
	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/harness/internal/dissect"
	"pq5g/internal/ports"
)

// The procedure codes of a registration and a session's establishment, and two elements' IDs (TS 38.413 9.4.7).
const (
	downlinkNAS  = 4
	contextSetup = 14
	initialUE    = 15
	sessionSetup = 29
	uplinkNAS    = 46

	nasElement   = 38
	ranIDElement = 85

	// lastWord is how long after its last message on N2 the core may still be working for a UE.
	lastWord = 5 * time.Second
)

// ngapPDU is a message with just enough decoded to tell whose it is, since a capture may hold 100,000.
type ngapPDU struct {
	dissect.Message
	procedure  byte
	ranID, nas []byte
}

func (p ngapPDU) uplink() bool { return p.To.Port() == ports.NGAP }

func (p ngapPDU) gnb() netip.AddrPort {
	if p.uplink() {
		return p.From
	}
	return p.To
}

// opened splits off a value that has its length before it (X.691 11.9), up to 16 KiB.
func opened(b []byte) (value, rest []byte) {
	size, header := 0, 1
	switch {
	case len(b) > 0 && b[0] < 0x80:
		size = int(b[0])
	case len(b) > 1 && b[0] < 0xc0:
		size, header = int(binary.BigEndian.Uint16(b)&0x3fff), 2
	}
	if size == 0 || header+size > len(b) {
		return nil, nil
	}
	return b[header : header+size], b[header+size:]
}

func skim(m dissect.Message) ngapPDU {
	p := ngapPDU{Message: m}
	if len(m.Data) < 4 {
		return p
	}
	p.procedure = m.Data[1]
	body, _ := opened(m.Data[3:])
	for rest := body[min(3, len(body)):]; len(rest) > 3; {
		id := binary.BigEndian.Uint16(rest)
		var value []byte
		switch value, rest = opened(rest[3:]); id {
		case ranIDElement:
			p.ranID = value
		case nasElement:
			p.nas, _ = opened(value)
		}
	}
	return p
}

// chooseUE returns the UE's messages on N2, up to the first of another procedure.
func (f *follower) chooseUE(n int) (own []ngapPDU) {
	var all []ngapPDU
	var associations dissect.Associations
	f.eachPacket("n2", func(p dissect.Packet) bool {
		for _, m := range associations.Add(p) {
			all = append(all, skim(m))
		}
		return true
	})
	slices.SortStableFunc(all, func(a, b ngapPDU) int { return a.Time.Compare(b.Time) })
	var firsts []int
	for i, p := range all {
		if p.procedure == initialUE && p.ranID != nil && isRegistration(p.nas) {
			firsts = append(firsts, i)
		}
	}
	if f.chart.UEs = len(firsts); n < 0 {
		n += len(firsts) + 1
	}
	if n < 1 || n > len(firsts) {
		return nil
	}
	first := all[firsts[n-1]]
	f.chart.UE, f.from, f.suci, own = n, first.Time, suciIn(first.nas), []ngapPDU{first}
	for _, p := range all[firsts[n-1]+1:] {
		isOwn := p.gnb() == first.gnb() && bytes.Equal(p.ranID, first.ranID)
		if p.Begins || p.Ends && p.gnb() == first.gnb() || isOwn && !slices.Contains([]byte{downlinkNAS, uplinkNAS, contextSetup, sessionSetup}, p.procedure) {
			f.until = p.Time // a new association may bring the same subscriber again
			break
		} else if isOwn {
			own = append(own, p)
		}
	}
	if latest := own[len(own)-1].Time.Add(lastWord); f.until.IsZero() || f.until.After(latest) {
		f.until = latest
	}
	return own
}

func (f *follower) decodeN2(own []ngapPDU) {
	nas, hasSession := &nasReader{follower: f}, false
	for _, p := range own {
		m := Message{at: p.Time, Interface: "n2", From: "amf", To: "gnb", Name: "Malformed NGAP", Bytes: len(p.Data), Answer: p.Data[0] != 0, Failure: p.Data[0] == 0x40}
		if p.uplink() {
			m.From, m.To = m.To, m.From
		}
		walk := &ngapWalk{follower: f, m: &m}
		decoding(func() error {
			decoded, err := message.Parse(p.Data)
			if err == nil {
				m.Name = reflect.TypeOf(decoded).Elem().Name()
				walk.value(reflect.ValueOf(decoded))
			}
			return err
		})
		outer := m.Fields
		if len(walk.nas) > 0 {
			m.Carrier, m.Fields = m.Name, nil
			// Without keys, what the UE sends after it has a session cannot be told from its deregistration.
			if kind := nas.read(&m, walk.nas[0], p.uplink()); beginsAnother(kind) || kind == 0 && hasSession && !setsUpMore(own, p) {
				f.until = p.Time
				return
			}
			for _, field := range outer {
				m.add(field.Name, field.Value)
			}
		}
		hasSession = hasSession || p.procedure == sessionSetup && m.Answer
		f.chart.Messages = append(f.chart.Messages, m)
	}
}

func setsUpMore(own []ngapPDU, after ngapPDU) bool {
	return slices.ContainsFunc(own, func(p ngapPDU) bool { return p.procedure == sessionSetup && !p.Time.Before(after.Time) })
}

// tunnel is one end of a GTP-U tunnel, and when N2 told of it.
type tunnel struct {
	teid uint32
	at   time.Time
}

// ngapWalk picks the elements worth showing from anywhere in a message.
type ngapWalk struct {
	*follower
	m   *Message
	nas [][]byte
}

func (w *ngapWalk) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			w.value(v.Elem())
		}
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			w.value(v.Index(i))
		}
	case reflect.Struct:
		w.element(v)
		for field, inner := range v.Fields() {
			if !field.IsExported() {
				continue
			}
			if raw, ok := reflect.TypeAssert[*aper.OctetString](inner); ok && raw != nil {
				w.transfer(field.Name, *raw)
			}
			w.value(inner)
		}
	}
}

func (w *ngapWalk) transfer(name string, raw []byte) {
	var request ie.PDUSessionResourceSetupRequestTransfer
	var response ie.PDUSessionResourceSetupResponseTransfer
	switch {
	case name == "PDUSessionResourceSetupRequestTransfer" && ie.UnmarshalBinary(raw, &request) == nil:
		w.value(reflect.ValueOf(request))
	case name == "PDUSessionResourceSetupResponseTransfer" && ie.UnmarshalBinary(raw, &response) == nil:
		w.value(reflect.ValueOf(response))
	}
}

func (w *ngapWalk) element(v reflect.Value) {
	switch e := v.Interface().(type) {
	case ie.NASPDU:
		w.nas = append(w.nas, e.Value)
	case ie.RANUENGAPID:
		w.m.add("RAN UE NGAP ID", fmt.Sprint(e.Value))
	case ie.AMFUENGAPID:
		w.m.add("AMF UE NGAP ID", fmt.Sprint(e.Value))
	case ie.TAC:
		w.m.add("Tracking area", fmt.Sprintf("%x", []byte(e.Value)))
	case ie.PDUSessionID:
		w.m.add("PDU session", fmt.Sprint(e.Value))
	case ie.QosFlowIdentifier:
		w.m.add("QoS flow", fmt.Sprint(e.Value))
	case ie.SecurityKey:
		w.m.add("K_gNB", hidden)
	case ie.SNSSAI:
		slice := fmt.Sprint("SST ", e.SST.Value[0])
		if e.SD != nil {
			slice += fmt.Sprintf(", SD %x", []byte(e.SD.Value))
		}
		w.m.add("Slice", slice)
	case ie.GTPTunnel:
		end, ends := tunnel{binary.BigEndian.Uint32(e.GTPTEID.Value), w.m.at}, &w.uplinks
		if w.m.From == "gnb" {
			ends = &w.downlinks
		}
		*ends = append(*ends, end)
		address, _ := netip.AddrFromSlice(e.TransportLayerAddress.Value.Bytes[:4])
		w.m.add("GTP-U tunnel to the "+strings.NewReplacer("amf", "UPF", "gnb", "gNB").Replace(w.m.From), fmt.Sprintf("%s, TEID %d", address, end.teid))
	}
}
