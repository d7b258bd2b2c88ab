package clock

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel    = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel.NewProc("QueryPerformanceCounter")
	frequency = query(kernel.NewProc("QueryPerformanceFrequency"))

	origin, originTicks = time.Now(), query(counter)
)

func query(function *windows.LazyProc) (value int64) {
	_, _, _ = function.Call(uintptr(unsafe.Pointer(&value))) // neither fails on any Windows that Go runs on
	return value
}

func now() time.Time {
	ticks := query(counter) - originTicks
	return origin.Add(time.Duration(ticks/frequency)*time.Second + time.Duration(ticks%frequency*int64(time.Second)/frequency))
}

func since(t time.Time) time.Duration { return now().Sub(t) }
