package host

import "testing"

func TestTheRoomOnADiskIsKnown(t *testing.T) {
	if _, known := freeBytes(t.TempDir()); !known {
		t.Error("it is unknown")
	}
}
