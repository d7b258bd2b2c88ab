// Command packaging makes the release archives and Debian packages of binaries that make cross has built.
// make dist runs it at the top of the repository.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pq5g/internal/release"
)

const out = "dist"

func main() {
	seconds := flag.Int64("time", 0, "of every file, in seconds since 1970")
	host := flag.String("host", "bin/pq5g", "a pq5g that runs here, to print the completion scripts")
	flag.Parse()
	if err := run(*host, flag.Args(), time.Unix(*seconds, 0).UTC()); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

// run takes targets such as linux-amd64.
func run(host string, targets []string, when time.Time) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	manual, err := readManual()
	if err != nil {
		return err
	}
	scripts, err := completionScripts(host)
	if err != nil {
		return err
	}
	sums := map[string][sha256.Size]byte{}
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "-")
		c := contents{manual: manual, completions: scripts}
		if err := c.addPrograms(system, arch); err != nil {
			return err
		}
		for name, pack := range packers(system, arch) {
			fmt.Fprintln(os.Stderr, "packing", filepath.Join(out, name))
			data, err := pack(c, when)
			if err == nil {
				err = os.WriteFile(filepath.Join(out, name), data, 0o644)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			sums[name] = sha256.Sum256(data)
		}
	}
	var list bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(&list, "%x  %s\n", sums[name], name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), list.Bytes(), 0o644)
}

type packer func(contents, time.Time) ([]byte, error)

// packers returns a target's files by name.
func packers(system, arch string) map[string]packer {
	folder := fmt.Sprintf("pq5g-%s-%s-%s", release.Version, system, arch)
	if system == "windows" {
		return map[string]packer{folder + ".zip": func(c contents, when time.Time) ([]byte, error) { return zipOf(c.archive(folder), when) }}
	}
	all := map[string]packer{folder + ".tar.gz": func(c contents, when time.Time) ([]byte, error) { return tarOf(c.archive(folder), when) }}
	if system == "linux" {
		all[fmt.Sprintf("pq5g_%s_%s.deb", release.Version, arch)] = func(c contents, when time.Time) ([]byte, error) { return debOf(c, arch, when) }
	}
	return all
}
