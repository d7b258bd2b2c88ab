// Package usage measures what a process holds.
package usage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
)

// Usage is what a process holds at one moment. What cannot be told of it is 0.
type Usage struct {
	// Heap is the bytes that are live after a collection. Only pq5g's own processes have it, and Goroutines.
	Heap       int64 `json:"heap"`
	Goroutines int64 `json:"goroutines"`
	// Resident is the bytes of anonymous memory that are in RAM.
	Resident    int64 `json:"resident"`
	Descriptors int64 `json:"descriptors"`
}

// Self measures the calling process, after collecting its garbage.
func Self() Usage {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go only at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	u, _ := Of("self") // only Linux tells
	u.Heap, u.Goroutines = int64(stats.HeapAlloc), int64(runtime.NumGoroutine())
	return u
}

// Of measures a process from outside, by its name in /proc.
func Of(pid string) (u Usage, err error) {
	status, statusErr := os.ReadFile("/proc/" + pid + "/status")
	files, filesErr := os.ReadDir("/proc/" + pid + "/fd")
	if err := errors.Join(statusErr, filesErr); err != nil {
		return u, err
	}
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	if _, err := fmt.Sscan(rest, &u.Resident); err != nil {
		return u, fmt.Errorf("the process %s has no resident memory: %w", pid, err)
	}
	return Usage{Resident: u.Resident << 10, Descriptors: int64(len(files))}, nil
}

const (
	prefix = "usage: "
	format = prefix + "heap=%d goroutines=%d resident=%d descriptors=%d"
)

// String is the line that Parse reads.
func (u Usage) String() string {
	return fmt.Sprintf(format, u.Heap, u.Goroutines, u.Resident, u.Descriptors)
}

// Parse reports whether a line of a log is a Usage.
func Parse(line []byte) (u Usage, ok bool) {
	if !bytes.HasPrefix(line, []byte(prefix)) {
		return u, false
	}
	_, err := fmt.Sscanf(string(line), format, &u.Heap, &u.Goroutines, &u.Resident, &u.Descriptors)
	return u, err == nil
}
