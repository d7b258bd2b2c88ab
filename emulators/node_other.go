//go:build !linux

package emulators

import (
	"context"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// Call needs Linux's SCTP and TUN devices.
func Call(context.Context, *nodeconfig.Node, Options) (document.Call, error) {
	return document.Call{}, fault.NeedsLinux("the gNB")
}

// Serve needs Linux.
func Serve(_ context.Context, role string, _ *nodeconfig.Node, _ Options) (document.Function, error) {
	return document.Function{}, fault.NeedsLinux("the role " + role)
}

// ResolveSCTP needs Linux.
func ResolveSCTP(string) (string, error) { return "", fault.NeedsLinux("SCTP") }

// CheckCall needs Linux.
func CheckCall(*nodeconfig.Node) error { return fault.NeedsLinux("the gNB") }
