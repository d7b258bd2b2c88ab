package dirlock

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOneHolderAtATime(t *testing.T) {
	dir := t.TempDir()
	must := func(held io.Closer, err error) io.Closer {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return held
	}
	first := must(Try(dir))
	if _, err := Try(dir + string(filepath.Separator) + "."); !errors.Is(err, ErrHeld) {
		t.Errorf("a second lock: %v", err)
	}
	must(Try(t.TempDir())).Close()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the folder has %v, %v", entries, err)
	}
	go first.Close()
	defer must(Wait(dir)).Close()
	if _, err := Try(dir); !errors.Is(err, ErrHeld) {
		t.Errorf("after the wait: %v", err)
	}
	if _, err := Try(filepath.Join(dir, "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no folder: %v", err)
	}
}
