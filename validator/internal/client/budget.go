package client

import (
	"context"
	"sync"
	"time"
)

// WithBudget is WithTimeout with a limit that extend can raise, counted from the start.
func WithBudget(ctx context.Context, limit time.Duration) (_ context.Context, extend func(to time.Duration), _ context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var mu sync.Mutex
	start := time.Now()
	timer := time.AfterFunc(limit, func() {
		mu.Lock()
		defer mu.Unlock()
		cancel(timeoutError(limit))
	})
	extend = func(to time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		if to > limit && timer.Stop() {
			limit = to
			timer.Reset(to - time.Since(start))
		}
	}
	return ctx, extend, func() {
		timer.Stop()
		cancel(nil)
	}
}
