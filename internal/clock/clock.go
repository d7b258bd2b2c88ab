// Package clock times what is short. On Windows time.Now moves in ticks of up to 16 ms, many times a handshake.
package clock

import (
	"context"
	"time"
)

// Since returns the time that has passed since t, which must come from Now.
func Since(t time.Time) time.Duration { return since(t) }

// Now returns an instant to measure from. It is not for deadlines or dates, and must not be mixed with time.Now.
func Now() time.Time { return now() }

// Pause waits for d, or until ctx ends. It returns the cause if ctx has ended.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
