// Package pfcp is the framing of PFCP (TS 29.244 7.2) that the SMF and the UPF share.
package pfcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/wmnsk/go-pfcp/ie"
	"github.com/wmnsk/go-pfcp/message"

	"pq5g/emulators/internal/sockbuf"
	"pq5g/internal/fault"
	"pq5g/internal/ports"
)

const (
	// Port is PFCP's UDP port.
	Port = ports.PFCP
	// MaxMessage bounds a message. The library's time to parse grows with the square of the nesting.
	MaxMessage = 8192
)

// The flags of Apply Action (8.2.26).
const (
	ActionDrop    = 0x01
	ActionForward = 0x02
	ActionBuffer  = 0x04
)

// Flags and values of other IEs.
const (
	FTEIDV4          = 0x01   // F-TEID (8.2.3)
	UEAddressV4      = 0x02   // UE IP Address (8.2.62)
	UEAddressIsDest  = 0x04   // the same, in a PDI
	CreateGTPUOverV4 = 0x0100 // Outer Header Creation (8.2.56)
	RemoveGTPUOverV4 = 0      // Outer Header Removal (8.2.64)
)

// The errors of Parse.
var (
	ErrNoHeader = errors.New("no PFCP header")
	ErrVersion  = errors.New("not PFCP version 1")
	ErrLength   = errors.New("the lengths in a PFCP message disagree")
)

// IEs are the information elements of a message or of a grouped IE.
type IEs []*ie.IE

// Find returns the first IE of a type, or nil.
func (ies IEs) Find(kind uint16) *ie.IE {
	if i := slices.IndexFunc(ies, func(e *ie.IE) bool { return e.Type == kind }); i >= 0 {
		return ies[i]
	}
	return nil
}

// All returns every IE of a type.
func (ies IEs) All(kind uint16) IEs {
	return slices.DeleteFunc(slices.Clone(ies), func(e *ie.IE) bool { return e.Type != kind })
}

// Message is one PFCP message.
type Message struct {
	Type     uint8
	SEID     uint64 // only in a session's messages
	Sequence uint32
	IEs      IEs
}

// AboutSession tells a session's message from a node's.
func (m Message) AboutSession() bool { return m.Type >= message.MsgTypeSessionEstablishmentRequest }

// Marshal returns the message as a datagram.
func (m Message) Marshal() ([]byte, error) {
	if m.AboutSession() {
		return message.NewGeneric(m.Type, m.SEID, m.Sequence, m.IEs...).Marshal()
	}
	return message.NewGenericWithoutSEID(m.Type, m.Sequence, m.IEs...).Marshal()
}

// Parse reads a datagram, which it does not keep. With ErrVersion and ErrLength it still returns the header's fields.
func Parse(datagram []byte) (Message, error) {
	header, err := message.ParseHeader(slices.Clone(datagram))
	if err != nil {
		return Message{}, ErrNoHeader
	}
	m := Message{Type: header.Type, SEID: header.SEID, Sequence: header.SequenceNumber}
	if header.Flags>>5 != 1 {
		return m, ErrVersion
	}
	if header.HasSEID() != m.AboutSession() {
		return Message{}, ErrNoHeader
	}
	const uncounted = 4
	if int(header.Length)+uncounted != len(datagram) || len(datagram) > MaxMessage {
		return m, ErrLength
	}
	if m.IEs, err = ie.ParseMultiIEs(header.Payload); err != nil {
		return m, ErrLength
	}
	return m, nil
}

// Listen opens PFCP's port on an address, which is also the node's ID.
func Listen(addr netip.Addr) (*net.UDPConn, error) {
	if !addr.Is4() || addr.IsUnspecified() {
		return nil, fault.BadInputf("PFCP needs a specific IPv4 address, not %s", addr)
	}
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, Port)))
	if err != nil {
		return nil, fmt.Errorf("PFCP: %w", err)
	}
	sockbuf.Grow(conn)
	return conn, nil
}

// NodeID names a node by its IPv4 address.
func NodeID(addr netip.Addr) *ie.IE { return ie.NewNodeID(addr.String(), "", "") }
