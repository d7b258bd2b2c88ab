// Package dissect reads a run's captures: IP packets, SCTP's messages, and HTTP/2 inside TLS 1.3.
//
// It takes the files as pq5g capture writes them, which may still be growing. It shares no code with the emulators.
package dissect

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/netip"
	"time"
)

// The IP protocols.
const (
	TCP  = 6
	UDP  = 17
	ESP  = 50
	SCTP = 132
)

// Packet is an IPv4 packet. Its Payload follows the IP header, and is valid only until the next packet is read.
type Packet struct {
	Time     time.Time
	From, To netip.Addr
	Protocol uint8
	Size     int
	// Later marks a fragment after the first, which has no ports.
	Later   bool
	Payload []byte
}

// Ports returns those of TCP, UDP or SCTP, and zeros where there are none.
func (p Packet) Ports() (from, to uint16) {
	if p.Later || len(p.Payload) < 8 || p.Protocol != TCP && p.Protocol != UDP && p.Protocol != SCTP {
		return 0, 0
	}
	return binary.BigEndian.Uint16(p.Payload), binary.BigEndian.Uint16(p.Payload[2:])
}

// Datagram returns what UDP carries to or from a port, or nil.
func (p Packet) Datagram(port uint16) []byte {
	if from, to := p.Ports(); p.Protocol == UDP && (from == port || to == port) {
		return p.Payload[8:]
	}
	return nil
}

// IsESP reports whether the packet is ESP, plain or in UDP (RFC 3948 2).
func (p Packet) IsESP() bool {
	inner := p.Datagram(4500)
	return p.Protocol == ESP || len(inner) >= 8 && binary.BigEndian.Uint32(inner) != 0
}

// ParseIP reads an IPv4 packet, which may be cut short.
func ParseIP(data []byte) (Packet, bool) {
	if len(data) < 20 || data[0]>>4 != 4 {
		return Packet{}, false
	}
	header, size := int(data[0]&15)*4, int(binary.BigEndian.Uint16(data[2:]))
	if size == 0 { // segmentation offload, beyond 64 KiB
		size = len(data)
	}
	if header < 20 || header > min(size, len(data)) {
		return Packet{}, false
	}
	return Packet{
		From: netip.AddrFrom4([4]byte(data[12:])), To: netip.AddrFrom4([4]byte(data[16:])), Protocol: data[9], Size: size,
		Later: binary.BigEndian.Uint16(data[6:])&0x1fff != 0, Payload: data[header:min(size, len(data))],
	}, true
}

// Reader reads the captures of one result directory, and remembers what was wrong with them.
type Reader struct {
	Files fs.FS
	// Flaws has a line for each file that is there but could not be read to its end.
	Flaws []string
}

// Has reports whether there is such a file.
func (r *Reader) Has(name string) bool {
	info, err := fs.Stat(r.Files, name)
	return err == nil && info.Mode().IsRegular()
}

// Packets yields a file's packets. A missing file has none, and one that is cut short has those before the cut.
func (r *Reader) Packets(name string) iter.Seq[Packet] {
	return func(yield func(Packet) bool) {
		if !r.Has(name) {
			return
		}
		if err := r.read(name, yield); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			r.Flaws = append(r.Flaws, fmt.Sprintf("%s: %v", name, err))
		}
	}
}

func (r *Reader) read(name string, yield func(Packet) bool) error {
	const magicNanoseconds, rawIP, maxPacket = 0xa1b23c4d, 101, 1 << 20
	file, err := r.Files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	in, head, word := bufio.NewReaderSize(file, 128<<10), make([]byte, 24), binary.LittleEndian.Uint32
	if _, err := io.ReadFull(in, head); err != nil {
		return err
	}
	if word(head) != magicNanoseconds || word(head[20:]) != rawIP {
		return errors.New("it is not a capture as pq5g writes them")
	}
	var data []byte
	for {
		if _, err := io.ReadFull(in, head[:16]); err != nil {
			return err
		}
		size := word(head[8:])
		if size > maxPacket {
			return fmt.Errorf("a packet claims %d bytes", size)
		}
		if int(size) > len(data) {
			data = make([]byte, size)
		}
		if _, err := io.ReadFull(in, data[:size]); err != nil {
			return err
		}
		if p, ok := ParseIP(data[:size]); ok {
			if p.Time = time.Unix(int64(word(head)), int64(word(head[4:]))).UTC(); !yield(p) {
				return nil
			}
		}
	}
}
