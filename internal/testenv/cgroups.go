package testenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// RemoveCgroups removes each with those below it. The kernel takes a moment to count the last processes out.
func RemoveCgroups(roots ...string) (err error) {
	for range 50 {
		var folders []string
		for _, root := range roots {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					folders = append(folders, path)
				}
				return nil
			})
		}
		err = nil
		for _, folder := range slices.Backward(folders) {
			err = errors.Join(err, os.Remove(folder))
		}
		if err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
