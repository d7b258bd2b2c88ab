// Package ipv4 reads and builds the users' IP packets, without allocating for those that it reads.
package ipv4

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"net/netip"
)

// Lengths, without options, and protocol numbers.
const (
	HeaderLength    = 20
	UDPHeaderLength = 8
	TCP             = 6
	UDP             = 17
	ESP             = 50
	SCTP            = 132
)

const (
	dontFragment = 0x4000
	offsetMask   = 0x1fff
)

// Packet is a whole IPv4 packet, whose lengths agree.
type Packet []byte

// Parse checks the version and the lengths.
func Parse(b []byte) (Packet, bool) {
	if len(b) < HeaderLength || b[0]>>4 != 4 || int(binary.BigEndian.Uint16(b[2:])) != len(b) {
		return nil, false
	}
	header := int(b[0]&0x0f) * 4
	return b, header >= HeaderLength && header <= len(b)
}

// Source is the sender's address.
func (p Packet) Source() netip.Addr { return netip.AddrFrom4([4]byte(p[12:])) }

// Destination is the receiver's address.
func (p Packet) Destination() netip.Addr { return netip.AddrFrom4([4]byte(p[16:])) }

// Protocol is the number of what the packet carries.
func (p Packet) Protocol() uint8 { return p[9] }

// TOS is the type of service octet.
func (p Packet) TOS() uint8 { return p[1] }

// Header includes the options.
func (p Packet) Header() []byte { return p[:int(p[0]&0x0f)*4] }

// Transport is what follows the header, or nil in a fragment other than the first.
func (p Packet) Transport() []byte {
	if binary.BigEndian.Uint16(p[6:])&offsetMask != 0 {
		return nil
	}
	return p[len(p.Header()):]
}

// Fragment tells a part of a datagram from a whole one.
func (p Packet) Fragment() bool { return binary.BigEndian.Uint16(p[6:])&^dontFragment != 0 }

// Seal sets the total length and the header's checksum.
func (p Packet) Seal() {
	binary.BigEndian.PutUint16(p[2:], uint16(len(p)))
	p[10], p[11] = 0, 0
	binary.BigEndian.PutUint16(p[10:], ^Sum(p.Header(), 0))
}

// Sound reports whether the header's checksum is right.
func (p Packet) Sound() bool { return Sum(p.Header(), 0) == 0xffff }

// PseudoSum is the sum of TCP's or UDP's pseudo-header.
func (p Packet) PseudoSum() uint16 {
	return Sum(p[12:20], uint32(p.Protocol())+uint32(len(p)-len(p.Header())))
}

// TransportChecksum is TCP's or UDP's checksum of a whole datagram. It is zero over one that holds its own.
func (p Packet) TransportChecksum() uint16 { return ^Sum(p.Transport(), uint32(p.PseudoSum())) }

// Sum is the ones' complement sum of RFC 1071, which does not depend on the byte order that it is taken in.
func Sum(b []byte, initial uint32) uint16 {
	var sum, carry uint64
	for ; len(b) >= 32; b = b[32:] {
		sum, carry = bits.Add64(sum, binary.LittleEndian.Uint64(b), 0)
		sum, carry = bits.Add64(sum, binary.LittleEndian.Uint64(b[8:]), carry)
		sum, carry = bits.Add64(sum, binary.LittleEndian.Uint64(b[16:]), carry)
		sum, carry = bits.Add64(sum, binary.LittleEndian.Uint64(b[24:]), carry)
		sum, _ = bits.Add64(sum, 0, carry)
	}
	sum = sum>>32 + sum&0xffffffff + uint64(bits.ReverseBytes32(initial))
	for ; len(b) >= 2; b = b[2:] {
		sum += uint64(binary.LittleEndian.Uint16(b))
	}
	if len(b) == 1 {
		sum += uint64(b[0])
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return bits.ReverseBytes16(uint16(sum))
}

// Datagram builds a UDP packet that must not be fragmented.
func Datagram(from, to netip.AddrPort, id uint16, payload []byte) Packet {
	p := make(Packet, HeaderLength+UDPHeaderLength+len(payload))
	udp, put := p[HeaderLength:], binary.BigEndian.PutUint16
	p[0], p[8], p[9] = 0x45, 64, UDP
	put(p[4:], id)
	put(p[6:], dontFragment)
	copy(p[12:16], from.Addr().AsSlice())
	copy(p[16:20], to.Addr().AsSlice())
	p.Seal()
	put(udp, from.Port())
	put(udp[2:], to.Port())
	put(udp[4:], uint16(len(udp)))
	copy(udp[UDPHeaderLength:], payload)
	put(udp[6:], cmp.Or(p.TransportChecksum(), 0xffff))
	return p
}

// PayloadOf returns the payload of a whole and sound UDP packet between two ends, and otherwise nil.
func PayloadOf(b []byte, from, to netip.AddrPort) []byte {
	p, ok := Parse(b)
	if !ok || p.Protocol() != UDP || p.Fragment() || !p.Sound() || len(p.Transport()) < UDPHeaderLength {
		return nil
	}
	udp, get := p.Transport(), binary.BigEndian.Uint16
	if netip.AddrPortFrom(p.Source(), get(udp)) != from || netip.AddrPortFrom(p.Destination(), get(udp[2:])) != to ||
		int(get(udp[4:])) != len(udp) || (get(udp[6:]) != 0 && p.TransportChecksum() != 0) {
		return nil
	}
	return udp[UDPHeaderLength:]
}

// Hop lowers the time to live as a router does, or reports that the packet may go no further.
func (p Packet) Hop() bool {
	if p[8] <= 1 || !p.Sound() {
		return false
	}
	p[8]--
	p.Seal()
	return true
}
