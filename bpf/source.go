package bpf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/pcap"
	"pq5g/internal/fault"
)

// source hands packets to the decoders.
type source interface {
	// Run ends with ctx or with the input, after all that is pending has been handled.
	Run(ctx context.Context, handle func(packet.Packet)) error
	// Tally may be called during Run.
	Tally() (packet.Tally, error)
	Close() error
}

// sorter does in user space what the eBPF program does in the kernel.
type sorter struct {
	sbi       *packet.Ports
	protected map[int]string
	guard     packet.Guard

	mu    sync.Mutex
	tally packet.Tally
}

func (s *sorter) sort(f packet.Frame, handle func(packet.Packet)) {
	p := packet.Parse(f)
	s.mu.Lock()
	s.tally.Add(&p, s.sbi)
	if _, ok := s.protected[f.Device]; ok {
		s.guard.Check(&p, f, &s.tally)
	}
	s.mu.Unlock()
	handle(p)
}

// lose adds to the losses, and returns the tally.
func (s *sorter) lose(packets uint64) packet.Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Lost += packets
	return s.tally
}

// openCapture knows standard input by the same name on every system.
func openCapture(path string) (*os.File, error) {
	if runtime.GOOS == "windows" && path == "/dev/stdin" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

type fileSource struct {
	*os.File
	*sorter
}

func (s fileSource) Run(ctx context.Context, handle func(packet.Packet)) error {
	// The file may be a pipe, on which a read waits. Other files have no deadlines and need none.
	defer context.AfterFunc(ctx, func() { _ = s.SetReadDeadline(time.Now()) })()

	reader, err := pcap.NewReader(s.File)
	if err == nil {
		defer func() { s.lose(reader.Dropped()) }()
	}
	for packets := 0; err == nil && ctx.Err() == nil; packets++ {
		var f packet.Frame
		switch f, err = reader.Next(); {
		case err == nil:
			s.sort(f, handle)
		case errors.Is(err, io.EOF), ctx.Err() != nil:
			return nil
		case errors.Is(err, pcap.ErrLink):
			err = fmt.Errorf("%w; the %d packets of other interfaces were read", err, packets)
		default:
			s.lose(1)
			err = fmt.Errorf("%w; the %d packets before that were read", err, packets)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fault.BadInputf("%s: %w", s.Name(), err)
}

func (s fileSource) Tally() (packet.Tally, error) { return s.lose(0), nil }
