package bpf

import (
	"context"
	"errors"
	"io"

	"pq5g/bpf/internal/device"
	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/pcap"
	"pq5g/bpf/internal/tap"
	"pq5g/internal/document"
)

// Recorder is a packet socket whose packets are ready to be written.
type Recorder struct {
	tap *tap.Tap
}

// Capture starts to queue packets of the calling thread's network namespace.
func Capture(o CaptureOptions) (*Recorder, error) {
	devices, err := device.Find(o.Interfaces)
	if err != nil {
		return nil, err
	}
	t, err := tap.Open(tap.Options{Devices: devices, Inbound: o.Inbound, IPOnly: true, To: o.To})
	if err != nil {
		return nil, err
	}
	return &Recorder{t}, nil
}

// Run writes a pcap file of raw IP to w until ctx ends and all that is queued is written. It flushes whenever the
// queue is empty. The document holds what was counted even if there is an error. Run can be called once.
func (r *Recorder) Run(ctx context.Context, w io.Writer) (document.Capture, error) {
	doc := document.Capture{Schema: document.CaptureSchema}
	file := pcap.NewWriter(w)
	runErr := r.tap.Run(ctx, func(f packet.Frame) error {
		written, err := file.Write(f)
		if written {
			doc.Packets++
		}
		return err
	}, file.Flush)
	var err error
	doc.Dropped, err = r.tap.Dropped()
	return doc, errors.Join(runErr, err)
}

// Close closes the socket. It must not be called during Run.
func (r *Recorder) Close() error { return r.tap.Close() }
