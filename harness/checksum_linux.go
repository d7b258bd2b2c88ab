package harness

import (
	"context"

	"pq5g/harness/internal/checksum"
	"pq5g/internal/document"
)

// SCTPChecksum tries kernel SCTP on each path to an AMF, with each cure for missing checksums. It needs root.
// Where a cell is inconclusive it returns the table beside the error.
func SCTPChecksum(ctx context.Context) (*document.SCTPChecksum, error) { return checksum.Measure(ctx) }
