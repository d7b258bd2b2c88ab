package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ServeGuest is the agent of the guest runtime, started by the initrd inside the root tree.
// Its connection is the guest's one virtio serial port. When it returns the kernel panics, and so QEMU ends.
func ServeGuest() error {
	if err := checkFirstProcess(); err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	if err := errors.Join(mount("proc", "/proc", 0), makeDevices(""), prepareRoot()); err != nil {
		return err
	}
	// Only a lab with images has this share. Its absence shows when a node needs one.
	_ = unix.Mount("images", imagesDir, "9p", unix.MS_RDONLY, "trans=virtio,version=9p2000.L,msize=512000,cache=loose")
	return serve(port, newOwnNodes(nil))
}

// openPort polls, since a port appears some time after its driver loads and nothing here hears of new devices.
func openPort() (*os.File, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ports, _ := filepath.Glob("/dev/vport*"); len(ports) > 0 {
			return os.OpenFile(ports[0], os.O_RDWR, 0)
		}
	}
	return nil, fmt.Errorf("no virtio serial port: %w", os.ErrNotExist)
}
