package ike

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"pq5g/internal/ports"
)

// The IP protocols that a Selector tells apart.
const (
	ProtocolAny    = 0
	ProtocolICMP   = 1
	ProtocolUDP    = 17
	ProtocolICMPv6 = 58
	ProtocolSCTP   = 132
	// ProtocolOther stands for any other that is given by name.
	ProtocolOther = 255
)

// Interface is a 5G interface that IPsec protects.
type Interface struct {
	Name     string
	Carries  string
	Protocol uint8
	Port     uint16
	Service  string // IANA's name for Port
	// BothListen is set where each end sends to Port, from a port of its choice. Otherwise one end connects to the other.
	BothListen bool
}

// Interfaces returns N2, N3 and N4.
func Interfaces() []Interface {
	return []Interface{
		{"n2", "NGAP", ProtocolSCTP, ports.NGAP, "ng-control", false},
		{"n3", "GTP-U", ProtocolUDP, ports.GTPU, "gtp-user", true},
		{"n4", "PFCP", ProtocolUDP, ports.PFCP, "pfcp", true},
	}
}

// Selector is a traffic selector (RFC 7296 3.13.1). Its ranges include their ends.
type Selector struct {
	From, To         netip.Addr
	Protocol         uint8
	FromPort, ToPort uint16
}

// ParseSelector reads an address, or a selector as strongSwan prints it: 10.0.0.0/8, 10.0.0.1..10.0.0.5[udp/2152].
// Ports that are not numbers and belong to none of Interfaces give an empty range.
func ParseSelector(text string) (Selector, error) {
	s := Selector{ToPort: math.MaxUint16}
	addresses, rest, narrowed := strings.Cut(text, "[")
	rest, closed := strings.CutSuffix(rest, "]")
	if !s.readAddresses(addresses) || narrowed != closed {
		return Selector{}, fmt.Errorf("%q is no address, subnet or traffic selector", text)
	}
	if !narrowed {
		return s, nil
	}
	protocol, ports, hasPorts := strings.Cut(rest, "/")
	s.Protocol = protocolNumber(protocol)
	if hasPorts {
		s.FromPort, s.ToPort = portRange(ports)
	}
	return s, nil
}

func (s *Selector) readAddresses(text string) bool {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		s.From = prefix.Masked().Addr()
		last := s.From.AsSlice()
		for bit := prefix.Bits(); bit < s.From.BitLen(); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		s.To, _ = netip.AddrFromSlice(last)
		return true
	}
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	s.From, _ = netip.ParseAddr(from)
	s.To, _ = netip.ParseAddr(to)
	return s.From.IsValid() && s.From.BitLen() == s.To.BitLen() && s.From.Compare(s.To) <= 0 && !strings.Contains(text, "%")
}

func protocolNumber(text string) uint8 {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil {
		return uint8(n)
	}
	if n, ok := map[string]uint8{"icmp": ProtocolICMP, "udp": ProtocolUDP, "ipv6-icmp": ProtocolICMPv6, "sctp": ProtocolSCTP}[text]; ok {
		return n
	}
	return ProtocolOther
}

func portRange(text string) (from, to uint16) {
	for _, i := range Interfaces() {
		if text == i.Service {
			return i.Port, i.Port
		}
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	if lowErr != nil || highErr != nil {
		return math.MaxUint16, 0 // OPAQUE, as RFC 7296 writes it
	}
	return uint16(low), uint16(high)
}

// String gives what ParseSelector reads.
func (s Selector) String() string {
	return fmt.Sprintf("%s..%s[%d/%d-%d]", s.From, s.To, s.Protocol, s.FromPort, s.ToPort)
}

// Contains reports whether s matches all that other does.
func (s Selector) Contains(other Selector) bool {
	return s.From.Compare(other.From) <= 0 && other.To.Compare(s.To) <= 0 &&
		(s.Protocol == ProtocolAny || s.Protocol == other.Protocol) && s.FromPort <= other.FromPort && other.ToPort <= s.ToPort
}

// Overlaps reports whether some packet matches both.
func (s Selector) Overlaps(other Selector) bool {
	return s.From.Compare(other.To) <= 0 && other.From.Compare(s.To) <= 0 &&
		(s.Protocol == ProtocolAny || other.Protocol == ProtocolAny || s.Protocol == other.Protocol) &&
		max(s.FromPort, other.FromPort) <= min(s.ToPort, other.ToPort)
}
