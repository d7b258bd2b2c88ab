package host

import "golang.org/x/sys/windows"

func freeBytes(dir string) (free uint64, known bool) {
	name, err := windows.UTF16PtrFromString(dir)
	known = err == nil && windows.GetDiskFreeSpaceEx(name, &free, nil, nil) == nil
	return free, known
}
