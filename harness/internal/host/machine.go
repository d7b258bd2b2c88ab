package host

import (
	"cmp"
	"os"
	"regexp"
	"runtime"
	"strconv"
)

// Machine describes the host.
type Machine struct {
	OS       string `json:"os"`
	Kernel   string `json:"kernel"`
	Arch     string `json:"arch"`
	CPU      string `json:"cpu"`
	CPUs     int    `json:"cpus"`
	MemoryMB uint64 `json:"memory_mb"`
}

// Describe leaves empty what it cannot find out.
func Describe() Machine {
	m := Machine{
		OS:     cmp.Or(find("/etc/os-release", `(?m)^PRETTY_NAME="?([^"\n]*)`), runtime.GOOS),
		CPU:    find("/proc/cpuinfo", `(?m)^model name\s*: (.*)`),
		Kernel: find("/proc/sys/kernel/osrelease", `(.*)`),
		Arch:   runtime.GOARCH, CPUs: runtime.NumCPU(),
	}
	kilobytes, _ := strconv.ParseUint(find("/proc/meminfo", `MemTotal: *(\d+) kB`), 10, 64)
	m.MemoryMB = kilobytes >> 10
	return m
}

func find(file, pattern string) string {
	text, _ := os.ReadFile(file)
	if m := regexp.MustCompile(pattern).FindSubmatch(text); m != nil {
		return string(m[1])
	}
	return ""
}
