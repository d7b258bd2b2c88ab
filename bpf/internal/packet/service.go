package packet

import (
	"strconv"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/ports"
)

// Service is a field of document.Traffic. The eBPF programs use the same numbers.
type Service uint8

// The services.
const (
	NoService Service = iota
	ServiceSBI
	ServiceNGAP
	ServiceE2AP
	ServiceGTPU
	ServicePFCP
	ServiceIKE
	ServiceESP
	ServiceESPInUDP
	services
)

// Traffic holds what was seen of each service.
type Traffic [services]document.Volume

// Document returns the volumes by name.
func (t Traffic) Document() *document.Traffic {
	return &document.Traffic{
		SBI: t[ServiceSBI], NGAP: t[ServiceNGAP], E2AP: t[ServiceE2AP], GTPU: t[ServiceGTPU], PFCP: t[ServicePFCP],
		IKE: t[ServiceIKE], ESP: t[ServiceESP], ESPInUDP: t[ServiceESPInUDP], Other: t[NoService],
	}
}

// Tally is what a source has counted.
type Tally struct {
	Counts  Counts
	Traffic Traffic
	Lost    uint64
	// As in document.Protection.
	Cleartext, Decrypted, Presumed uint64
}

// Add counts a packet.
func (t *Tally) Add(p *Packet, sbi *Ports) {
	service := p.Service
	if p.Class == TCP && (sbi.has(p.Src.Port()) || sbi.has(p.Dst.Port())) {
		service = ServiceSBI
	}
	t.Counts[p.Class]++
	if p.Class != NotIP {
		t.Traffic[service].Packets++
		t.Traffic[service].Bytes += uint64(p.Size)
	}
}

// Ports is a set with one bit for each port.
type Ports [1 << 16 / 8]byte

func (s *Ports) has(port uint16) bool { return s[port/8]>>(port%8)&1 != 0 }

// ParsePorts reads ports and ranges such as 29500-29600.
func ParsePorts(list []string) (*Ports, error) {
	s := new(Ports)
	for _, text := range list {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || last < first {
			return nil, fault.BadInputf("port %q: want a number from 1 to 65535, or a range such as 29500-29600", text)
		}
		for port := first; port <= last; port++ {
			s[port/8] |= 1 << (port % 8)
		}
	}
	return s, nil
}

const (
	payloadNGAP    = 60
	payloadE2First = 70 // E2-CP, E2-UP and E2-DU
	payloadE2Last  = 72

	sctpHeaderSize = 12
	dataHeaderSize = 16
	maxChunks      = 3
)

// sctpService goes by port, and else by the payload protocol of the first DATA chunk (RFC 9260 3.3.1), which a node
// port leaves as it is.
func sctpService(b []byte) Service {
	switch {
	case len(b) < sctpHeaderSize:
		return NoService
	case usesPort(b, ports.NGAP):
		return ServiceNGAP
	case usesPort(b, ports.E2AP), usesPort(b, ports.E2APCommon):
		return ServiceE2AP
	}
	b = b[sctpHeaderSize:]
	for i := 0; i < maxChunks && len(b) >= dataHeaderSize; i++ {
		switch payload := u32(b[12:]); {
		case b[0] != 0:
			b = b[min(len(b), (int(u16(b[2:]))+3)&^3):]
		case payload == payloadNGAP:
			return ServiceNGAP
		case payloadE2First <= payload && payload <= payloadE2Last:
			return ServiceE2AP
		default:
			return NoService
		}
	}
	return NoService
}

func usesPort(header []byte, port uint16) bool { return u16(header) == port || u16(header[2:]) == port }
