//go:build linux

package shaper

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Relay carries frames from one non-blocking descriptor to another by the rules, until the descriptor stop can be read
// or hangs up. It takes over its goroutine's thread, because Go's timers are good only to a millisecond.
func Relay(from, to, stop int, r Rules) {
	runtime.LockOSThread() // for good, so that no other goroutine inherits these settings
	// Without these it is only less punctual. Like the kernel's own work on packets, it goes before the nodes' programs,
	// and from Linux 6.12 a short time slice lets it interrupt them.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Nice: -20, Runtime: uint64(100 * time.Microsecond)}, 0)

	q, start, buffer := newQueue(r), time.Now(), make([]byte, 1<<16+ethernetHeader)
	for {
		// One frame each way a turn, so that neither a burst that arrives nor one that leaves holds up the other.
		n, err := unix.Read(from, buffer)
		now := time.Since(start)
		if err == nil {
			q.add(buffer[:n], now)
		} else if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return // the device was deleted
		}
		if data := q.take(now); data != nil {
			_, _ = unix.Write(to, data) // an interface that is down loses it
		} else if err != nil && !wait(from, stop, q, now) {
			return
		}
	}
}

// wait returns when there may be a frame to read or one is due, and false if it is time to stop.
func wait(from, stop int, q *queue, now time.Duration) bool {
	var timeout *unix.Timespec
	if due, ok := q.next(); ok {
		timeout = new(unix.NsecToTimespec(int64(due - now)))
	}
	events := []unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
	if _, _ = unix.Ppoll(events, timeout, nil); events[0].Revents&unix.POLLERR != 0 {
		// A TAP device that is down always polls as an error.
		_, _ = unix.Poll(events[1:], 1)
	}
	return events[1].Revents == 0
}
