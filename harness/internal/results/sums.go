package results

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Sums maps each file to its SHA-256, in hex.
type Sums map[string]string

// Checksums hashes every file but SHA256SUMS.
func (d Dir) Checksums() (Sums, error) {
	names, err := d.Files(".")
	if err != nil {
		return nil, err
	}
	sums := Sums{}
	for _, name := range names {
		f, err := d.Open(name)
		if err != nil {
			return nil, err
		}
		h := sha256.New()
		_, err = io.Copy(h, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		sums[name] = hex.EncodeToString(h.Sum(nil))
	}
	delete(sums, SumsFile)
	return sums, nil
}

// Seal writes SHA256SUMS, in the format of sha256sum.
func (d Dir) Seal(sums Sums) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(&text, "%s  %s\n", sums[name], name)
	}
	return d.WriteText(SumsFile, text.String())
}

// Conclude seals a run's directory, and saves its summary last of all: no kill or full disk leaves a pass without its files.
func (d Dir) Conclude(summary Summary) error {
	sums, err := d.Checksums()
	h := sha256.New()
	if err := errors.Join(err, encode(h, summary)); err != nil {
		return err
	}
	sums[SummaryFile] = hex.EncodeToString(h.Sum(nil))
	if err := d.Seal(sums); err != nil {
		return err
	}
	return WriteJSON(d, SummaryFile, summary)
}

// Sealed reads SHA256SUMS.
func (d Dir) Sealed() (Sums, error) {
	text, err := d.ReadFile(SumsFile)
	if err != nil {
		return nil, err
	}
	sums := Sums{}
	for line := range strings.Lines(string(text)) {
		sum, name, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "  ")
		if !ok {
			return nil, fmt.Errorf("%s: %q is no checksum line", SumsFile, line)
		}
		sums[name] = sum
	}
	return sums, nil
}

// Differences names each file that changed, went missing or was added since the sums were sealed.
func Differences(sealed, now Sums) []string {
	var found []string
	for name, sum := range sealed {
		if now[name] == "" {
			found = append(found, name+": missing")
		} else if now[name] != sum {
			found = append(found, name+": changed")
		}
	}
	for name := range now {
		if sealed[name] == "" {
			found = append(found, name+": added")
		}
	}
	slices.Sort(found)
	return found
}
