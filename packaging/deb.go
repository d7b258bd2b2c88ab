package main

import (
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"pq5g/internal/release"
)

// The binary is static, so it depends on nothing. The recommended packages are what a first lab would install.
const control = `Package: pq5g
Version: %s
Architecture: %s
Maintainer: The pq5g authors
Installed-Size: %d
Section: net
Priority: optional
Recommends: mmdebstrap, gpg, mount, debian-archive-keyring
Suggests: bash-completion, docker.io, qemu-system-x86
Description: reproducible post-quantum 5G lab
 Starts a 5G core and a gNB joined by ML-KEM IPsec, drives NGAP, PFCP and
 GTP-U through them, and reports what a TLS validator and eBPF probes find.
 The manual begins at /usr/share/doc/pq5g/README.md.
`

func (c contents) installed() tree {
	const doc = "usr/share/doc/pq5g"
	t := tree{
		"usr/share/bash-completion/completions/pq5g":    c.completions["pq5g.bash"],
		"usr/share/zsh/vendor-completions/_pq5g":        c.completions["_pq5g"],
		"usr/share/fish/vendor_completions.d/pq5g.fish": c.completions["pq5g.fish"],

		doc + "/copyright": plain(slices.Concat(c.manual["LICENSE"].data, []byte("\n"), c.licences.data)),
	}
	t.add("usr/bin", c.programs)
	t.add(doc, c.manual)
	return t
}

func debOf(c contents, arch string, when time.Time) ([]byte, error) {
	t := c.installed()
	var sums []byte
	kibibytes := 0
	for _, name := range slices.Sorted(maps.Keys(t)) {
		sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(t[name].data), name) // for dpkg --verify
		kibibytes += (len(t[name].data) + 1023) / 1024
	}
	t["DEBIAN/md5sums"] = plain(sums)
	t["DEBIAN/control"] = plain(fmt.Appendf(nil, control, release.Version, arch, kibibytes))

	work, err := os.MkdirTemp("", "pq5g-deb")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	staged := tree{}
	staged.add("root", t)
	if err := staged.write(work); err != nil {
		return nil, err
	}
	deb := filepath.Join(work, "pq5g.deb")
	if _, err := output([]string{fmt.Sprint("SOURCE_DATE_EPOCH=", when.Unix())},
		"dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", filepath.Join(work, "root"), deb); err != nil {
		return nil, err
	}
	return os.ReadFile(deb)
}

// write sets each mode itself, so that the umask does not reach the package.
func (t tree) write(folder string) error {
	for _, name := range t.sorted() {
		to := filepath.Join(folder, name)
		var err error
		if t.mode(name).IsDir() {
			err = os.Mkdir(to, 0o700)
		} else {
			err = os.WriteFile(to, t[name].data, 0o600)
		}
		if err := errors.Join(err, os.Chmod(to, t.mode(name))); err != nil {
			return err
		}
	}
	return nil
}
