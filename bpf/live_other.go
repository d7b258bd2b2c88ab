//go:build !linux

package bpf

import (
	"context"
	"io"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// Only files can be watched here.
var errLive = fault.NeedsLinux("watching anything but a capture file")

// ResolveSource needs Linux.
func ResolveSource(string) (string, error) { return "", errLive }

func (w *Watcher) attach(*sorter) error { return errLive }

func (w *Watcher) attachInside() error {
	if w.options.Cgroup != "" || len(w.options.Processes) > 0 {
		return errLive
	}
	return nil
}

type probes struct{}

func (probes) startProbes(func(func(context.Context) error)) {}
func (probes) count(*document.WatchSummary) error            { return nil }
func (probes) replaced() string                              { return "" }
func (probes) closeProbes() error                            { return nil }

// Recorder exists only on Linux.
type Recorder struct{}

// Capture needs Linux.
func Capture(CaptureOptions) (*Recorder, error) { return nil, errLive }

// Run needs Linux.
func (*Recorder) Run(context.Context, io.Writer) (document.Capture, error) {
	return document.Capture{}, errLive
}

// Close needs Linux.
func (*Recorder) Close() error { return errLive }
