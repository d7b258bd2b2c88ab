// Package headroom makes the garbage collector run less often in a process that keeps little and allocates fast.
package headroom

import "runtime"

// size is the garbage of some 250 handshakes.
const size = 16 << 20

// Reserve lets the heap grow by 16 MiB more between collections, until release is called. Unlike a higher GOGC it does
// not multiply a large heap, and it changes no setting of the process. The reserve itself is never touched.
func Reserve() (release func()) {
	reserve := make([]byte, size)
	return func() { runtime.KeepAlive(reserve) }
}
