package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// User is the person for whom pq5g works.
type User struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// Caller returns the user who typed sudo, or else the current one.
func Caller() User {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() != 0 || uidErr != nil || gidErr != nil {
		return User{os.Getuid(), os.Getgid()}
	}
	return User{uid, gid}
}

// Give hands path and all below it to the user, following no link.
func (u User) Give(path string) error {
	if u.UID == os.Geteuid() {
		return nil
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Base(path)
	if info, err := root.Lstat(name); err != nil {
		return err
	} else if !info.IsDir() {
		return root.Lchown(name, u.UID, u.GID)
	}
	return fs.WalkDir(root.FS(), name, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(name, u.UID, u.GID)
	})
}

// MkdirAll makes a directory, and gives the user those levels of it that did not exist.
func (u User) MkdirAll(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if err := u.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return u.Give(path)
}
