package bench

import (
	"time"

	"golang.org/x/sys/windows"
)

// cpuTime is what this process has used, in the scheduler's ticks of about 16 ms.
func cpuTime() time.Duration {
	var created, ended, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &ended, &kernel, &user) // a process may ask about itself
	span := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100 * time.Nanosecond
	}
	return span(kernel) + span(user)
}
