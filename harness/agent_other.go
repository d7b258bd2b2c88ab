//go:build !linux

package harness

import (
	"context"
	"io"

	"pq5g/internal/fault"
)

// AgentContext is pq5g's part inside a lab, which is always on Linux.
func AgentContext(context.Context, []string, io.Writer) error {
	return fault.BadInputf("the agent is started only by a lab")
}
