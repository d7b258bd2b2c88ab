package dirlock

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// event stands for the lock, since Windows locks no folder. It has the folder's name while a handle to it is open.
type event windows.Handle

func (e event) Close() error { return windows.CloseHandle(windows.Handle(e)) }

func lock(path string, wait bool) (io.Closer, error) {
	name, err := eventName(path)
	if err != nil {
		return nil, err
	}
	for {
		handle, err := windows.CreateEvent(nil, 0, 0, name)
		switch {
		case err == nil:
			return event(handle), nil
		case errors.Is(err, windows.ERROR_ALREADY_EXISTS):
			_ = event(handle).Close()
		case !errors.Is(err, windows.ERROR_ACCESS_DENIED): // which says that it is another user's
			return nil, err
		}
		if !wait {
			return nil, ErrHeld
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// eventName is the same for every path to a folder.
func eventName(path string) (*uint16, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	var id windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(folder.Fd()), &id); err != nil {
		return nil, err
	}
	return windows.UTF16PtrFromString(fmt.Sprintf(`Global\pq5g-%08x-%08x%08x`, id.VolumeSerialNumber, id.FileIndexHigh, id.FileIndexLow))
}
