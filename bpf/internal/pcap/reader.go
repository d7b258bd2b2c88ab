// Package pcap reads pcap and pcapng files, and writes pcap.
//
// It stands in for gopacket's pcapgo, which would link all of gopacket's protocol tables into each process of a lab.
package pcap

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"pq5g/bpf/internal/packet"
)

const (
	magicMicroseconds = 0xa1b2c3d4
	magicNanoseconds  = 0xa1b23c4d
	magicGzip         = "\x1f\x8b"

	bufferSize = 64 << 10
)

// ErrTruncated reports a file that ends in the middle of a record, as that of a killed capture may.
var ErrTruncated = errors.New("the file is cut short")

// ErrLink reports packets whose framing is not known.
var ErrLink = errors.New("cannot be read: want Ethernet, raw IP, Linux cooked or loopback")

// Reader reads frames from a file in bounded memory.
type Reader struct {
	r      *bufio.Reader
	order  binary.ByteOrder
	next   func() (packet.Frame, error)
	buffer []byte
	// sources are the file's interfaces. Classic pcap has one.
	sources []source
	dropped uint64
	// unreadable is why packets of a pcapng file were passed over.
	unreadable error
}

type source struct {
	link      packet.Link
	perSecond uint64 // ticks of its timestamps
	snapshot  uint32 // the most that is kept of a packet, or 0
	dropped   uint64
}

// NewReader reads the header of a file, which may be compressed with gzip.
func NewReader(file io.Reader) (*Reader, error) {
	r := &Reader{r: bufio.NewReaderSize(file, bufferSize)}
	magic, err := r.r.Peek(4)
	if bytes.HasPrefix(magic, []byte(magicGzip)) {
		var plain *gzip.Reader
		if plain, err = gzip.NewReader(r.r); err == nil {
			r.r = bufio.NewReaderSize(plain, bufferSize)
			magic, err = r.r.Peek(4)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: it has no header", ErrTruncated)
	} else if err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(magic) == blockSection {
		r.order, r.next = binary.BigEndian, r.nextBlock
		return r, nil
	}
	for _, r.order = range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		switch r.order.Uint32(magic) {
		case magicMicroseconds:
			return r, r.readHeader(1e6)
		case magicNanoseconds:
			return r, r.readHeader(1e9)
		}
	}
	return nil, fmt.Errorf("not a pcap or pcapng file: it begins with %x", magic)
}

func (r *Reader) readHeader(perSecond uint64) error {
	header, err := r.read(24)
	if err != nil {
		return fmt.Errorf("%w, in its header", err)
	}
	r.next = r.nextRecord
	r.sources = []source{{link: packet.Link(r.order.Uint32(header[20:])), perSecond: perSecond}} // the upper bits are not the link type
	return r.sources[0].check()
}

func (s source) check() error {
	if !s.link.Known() {
		return fmt.Errorf("link type %d %w", s.link, ErrLink)
	}
	return nil
}

// Next returns the next frame, whose data is valid until the next call, or io.EOF.
func (r *Reader) Next() (packet.Frame, error) { return r.next() }

// Dropped returns the packets that were passed over so far, and those that the file says its writer has dropped.
func (r *Reader) Dropped() uint64 { return r.dropped }

// more returns io.EOF at the end of the file.
func (r *Reader) more() error {
	_, err := r.r.Peek(1)
	if errors.Is(err, io.ErrUnexpectedEOF) { // of gzip
		return ErrTruncated
	}
	return err
}

// read makes room as the bytes come, since a damaged file may claim far more than it has.
func (r *Reader) read(n int) (_ []byte, err error) {
	for r.buffer = r.buffer[:0]; len(r.buffer) < n && err == nil; {
		have := len(r.buffer)
		part := min(n-have, max(have, bufferSize))
		r.buffer = slices.Grow(r.buffer, part)[:have+part]
		_, err = io.ReadFull(r.r, r.buffer[have:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrTruncated
	}
	return r.buffer, err
}

func (r *Reader) nextRecord() (packet.Frame, error) {
	if err := r.more(); err != nil {
		return packet.Frame{}, err
	}
	header, err := r.read(16)
	if err != nil {
		return packet.Frame{}, err
	}
	s := r.sources[0]
	f := packet.Frame{
		Time:   time.Unix(int64(r.order.Uint32(header)), int64(r.order.Uint32(header[4:]))*int64(1e9/s.perSecond)),
		Link:   s.link,
		Length: int(r.order.Uint32(header[12:])),
	}
	size := r.order.Uint32(header[8:])
	if size > packet.MaxFrame {
		return packet.Frame{}, fmt.Errorf("the file is damaged: a record claims %d bytes", size)
	}
	f.Data, err = r.read(int(size))
	return f, err
}
