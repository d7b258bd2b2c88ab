//go:build !linux

package harness

import (
	"context"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// SCTPChecksum needs Linux.
func SCTPChecksum(context.Context) (*document.SCTPChecksum, error) {
	return nil, fault.NeedsLinux("kernel SCTP")
}
