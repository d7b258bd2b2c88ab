// Package headroom makes the garbage collector run less often in a process that keeps little and allocates fast.
package headroom

import (
	"os"
	"runtime"
)

// size is the garbage of some 250 handshakes.
const size = 16 << 20

// Reserve lets the heap grow by 16 MiB more between collections, until release is called. Unlike a higher GOGC it does
// not multiply a large heap, and it changes no setting of the process. The resident size grows by as much, so it is not for
// a process whose memory is reported.
func Reserve() (release func()) {
	reserve, room := make([]byte, size), make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() { // or whatever is measured first would pay for the fresh pages
		room[i] = 1
	}
	runtime.GC()
	return func() { runtime.KeepAlive(reserve) }
}
