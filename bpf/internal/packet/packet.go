// Package packet sorts frames into classes and finds what the decoders read.
//
// The eBPF program does the same in the kernel. The two must agree on every frame, and a test of package probe compares them.
package packet

import (
	"encoding/binary"
	"net/netip"
	"time"

	"pq5g/internal/document"
	"pq5g/internal/ike"
	"pq5g/internal/ports"
)

// Class is a field of document.Packets. The eBPF program uses the same numbers.
type Class uint8

// The classes.
const (
	ESP Class = iota
	IKE
	SCTP
	GTPU
	PFCP
	TCP
	Fragment
	OtherIP
	NotIP
	classes
)

// Counts holds the number of packets in each class.
type Counts [classes]uint64

// Document returns the counts by name.
func (c Counts) Document() document.Packets {
	return document.Packets{
		ESP: c[ESP], IKE: c[IKE], SCTP: c[SCTP], GTPU: c[GTPU], PFCP: c[PFCP], TCP: c[TCP],
		Fragments: c[Fragment], OtherIP: c[OtherIP], NotIP: c[NotIP],
	}
}

// Flags are those of TCP that open and close a stream, and More.
type Flags uint8

// The flags. Those of TCP have their values on the wire.
const (
	FIN Flags = 0x01
	SYN Flags = 0x02
	RST Flags = 0x04
	ACK Flags = 0x10
	// More says that another fragment of the datagram follows.
	More Flags = 0x80
)

// Packet is a classified packet. Only TCP, IKE and Fragment have a payload.
type Packet struct {
	Time  time.Time
	Class Class
	// Service leaves out the SBI, which Tally.Add tells by its ports.
	Service  Service
	Protocol uint8          // IP's
	Size     int            // from the IP header on
	Src, Dst netip.AddrPort // with ports for TCP only
	Flags    Flags
	// Position is TCP's sequence number, or the offset of Payload in its datagram.
	Position uint32
	// Datagram is the identification that the fragments of a datagram share.
	Datagram uint32
	// Payload is the data of a whole TCP segment, or else all that follows the IP headers.
	Payload []byte
	// Cut says that the capture kept too little of the packet to fill Payload, or to tell its class.
	Cut bool
	// Exposed says that it crossed the protected interface of the index Device in clear.
	Exposed bool
	Device  int
}

// The IP protocols whose fragments are put together.
const (
	ProtocolTCP = 6
	ProtocolUDP = 17
)

const (
	protocolHopByHop    = 0
	protocolRouting     = 43
	protocolFragment    = 44
	protocolESP         = 50
	protocolDestination = 60
	protocolSCTP        = 132

	maxExtensionHeaders = 6

	// UDPHeaderSize is the size of the header with which the payload of an IKE packet begins.
	UDPHeaderSize = 8
)

func u16(b []byte) uint16 { return binary.BigEndian.Uint16(b) }
func u32(b []byte) uint32 { return binary.BigEndian.Uint32(b) }

// Parse classifies a frame. The result refers to the frame's data.
func Parse(f Frame) Packet {
	version, b := f.Network()
	p := Packet{Time: f.Time, Class: OtherIP, Size: len(b) + max(0, f.Length-len(f.Data)), Cut: len(f.Data) < f.Length}
	switch version {
	case 4:
		p.ipv4(b)
	case 6:
		p.ipv6(b)
	default:
		return Packet{Class: NotIP, Cut: p.Cut && !f.showsNetwork()}
	}
	return p
}

// Reassembled returns the packet that holds all of the datagram of which p is a fragment.
func (p *Packet) Reassembled(datagram []byte) Packet {
	whole := Packet{Time: p.Time, Class: OtherIP, Src: netip.AddrPortFrom(p.Src.Addr(), 0), Dst: netip.AddrPortFrom(p.Dst.Addr(), 0)}
	whole.transport(p.Protocol, datagram)
	return whole
}

// trim removes a link's padding from b, which begins at that offset of the packet and claims that length.
// Segmentation offload may leave the length zero.
func (p *Packet) trim(b []byte, offset, length int) []byte {
	if length != 0 {
		p.Size = min(p.Size, offset+length)
	}
	if length == 0 || length > len(b) {
		return b
	}
	p.Cut = false
	return b[:length]
}

func (p *Packet) setAddresses(src, dst []byte) {
	s, _ := netip.AddrFromSlice(src)
	d, _ := netip.AddrFromSlice(dst)
	p.Src, p.Dst = netip.AddrPortFrom(s, 0), netip.AddrPortFrom(d, 0)
}

// ipv4 follows RFC 791 3.1.
func (p *Packet) ipv4(b []byte) {
	if len(b) < 20 || b[0]>>4 != 4 || b[0]&0xf < 5 {
		return
	}
	p.setAddresses(b[12:16], b[16:20])
	p.Datagram, p.Position = uint32(u16(b[4:])), uint32(u16(b[6:])&0x1fff)*8
	if b[6]&0x20 != 0 {
		p.Flags = More
	}
	header, protocol := int(b[0]&0xf)*4, b[9]
	if b = p.trim(b, 0, int(u16(b[2:]))); header <= len(b) {
		p.transport(protocol, b[header:])
	}
}

// ipv6 follows RFC 8200 3 and 4.
func (p *Packet) ipv6(b []byte) {
	if len(b) < 40 || b[0]>>4 != 6 {
		return
	}
	p.setAddresses(b[8:24], b[24:40])
	next := b[6]
	b = p.trim(b[40:], 40, int(u16(b[4:])))
	for i := 0; i < maxExtensionHeaders && p.Position == 0 && isExtension(next); i++ {
		if len(b) < 8 {
			return
		}
		size := 8
		if next == protocolFragment {
			p.Datagram, p.Position, p.Flags = u32(b[4:]), uint32(u16(b[2:])&^7), Flags(b[3]&1)*More
		} else {
			size += int(b[1]) * 8
		}
		if size > len(b) {
			return
		}
		next, b = b[0], b[size:]
	}
	p.transport(next, b)
}

func isExtension(next uint8) bool {
	return next == protocolHopByHop || next == protocolRouting || next == protocolFragment || next == protocolDestination
}

func (p *Packet) transport(protocol uint8, b []byte) {
	switch p.Protocol = protocol; {
	case p.Position != 0:
		p.Class = Fragment
		if protocol == ProtocolUDP || protocol == ProtocolTCP {
			p.Payload = b
		}
	case protocol == ProtocolTCP:
		p.tcp(b)
	case protocol == ProtocolUDP:
		p.udp(b)
	case protocol == protocolESP:
		p.counted(ESP, ServiceESP)
	case protocol == protocolSCTP:
		p.Class, p.Service = SCTP, sctpService(b)
		p.Cut = p.Cut && p.Service == NoService // what was cut off may have named it
	default:
		p.counted(OtherIP, NoService)
	}
}

// counted classes a packet of which no decoder needs more.
func (p *Packet) counted(class Class, service Service) {
	p.Class, p.Service, p.Cut = class, service, false
}

// tcp follows RFC 9293 3.1.
func (p *Packet) tcp(b []byte) {
	p.Class = TCP
	if len(b) >= 20 {
		p.Src, p.Dst = netip.AddrPortFrom(p.Src.Addr(), u16(b)), netip.AddrPortFrom(p.Dst.Addr(), u16(b[2:]))
	}
	if p.Flags&More != 0 {
		p.Payload = b
		return
	}
	if p.Datagram = 0; len(b) < 20 {
		return
	}
	p.Position = u32(b[4:])
	if header := int(b[12]>>4) * 4; header >= 20 && header <= len(b) {
		p.Flags, p.Payload = Flags(b[13])&(FIN|SYN|RST|ACK), b[header:]
	}
}

// IKEMessage returns the ports of an IKE packet, and what follows its UDP header and any non-ESP marker (RFC 3948 2.2).
// The message is empty if the packet is too short.
func (p *Packet) IKEMessage() (src, dst uint16, message []byte) {
	if len(p.Payload) < UDPHeaderSize {
		return 0, 0, nil
	}
	const markerSize = 4
	if message = p.Payload[UDPHeaderSize:]; usesPort(p.Payload, ike.PortNATT) {
		message = message[min(markerSize, len(message)):]
	}
	return u16(p.Payload), u16(p.Payload[2:]), message
}

// udp tries the cleartext protocols first, so that a packet of theirs cannot pass as ESP by its other port.
func (p *Packet) udp(b []byte) {
	if len(b) < UDPHeaderSize {
		return
	}
	switch data := b[UDPHeaderSize:]; {
	case usesPort(b, ports.GTPU):
		p.counted(GTPU, ServiceGTPU)
	case usesPort(b, ports.PFCP):
		p.counted(PFCP, ServicePFCP)
	case usesPort(b, ike.PortNATT) && len(data) < 4: // a NAT keepalive (RFC 3948 2.3)
	case usesPort(b, ike.PortNATT) && u32(data) != 0:
		p.counted(ESP, ServiceESPInUDP)
	case usesPort(b, ike.PortNATT), usesPort(b, ike.Port):
		p.Class, p.Service, p.Payload = IKE, ServiceIKE, b
	default:
		p.counted(OtherIP, NoService)
	}
}
