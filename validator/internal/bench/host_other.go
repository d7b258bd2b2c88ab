//go:build !linux

package bench

import (
	"time"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

func nap(d time.Duration) { time.Sleep(d) }

func readUsage(int) (document.Usage, error) {
	return document.Usage{}, fault.NeedsLinux("measuring another process")
}
