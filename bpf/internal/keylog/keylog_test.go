package keylog

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
)

var line = "SERVER_HANDSHAKE_TRAFFIC_SECRET " + strings.Repeat("00", 32) + " " + strings.Repeat("ab", 48) + "\n"

func open(t *testing.T, content string) (*Log, string, error) {
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	l, err := Open(path)
	if err == nil {
		t.Cleanup(func() { l.Close() })
	}
	return l, path, err
}

func hasSecret(l *Log) bool {
	return bytes.Equal(l.Secret([32]byte{}, true), bytes.Repeat([]byte{0xab}, 48)) && l.Secret([32]byte{}, false) == nil
}

func TestForms(t *testing.T) {
	for _, content := range []string{line, "\ufeff# comment\r\n\r\n" + strings.TrimSpace(line) + "\r\n", "CLIENT_RANDOM 00 11\n" + strings.TrimSpace(line), line + line[:50]} {
		if l, _, err := open(t, content); err != nil || !hasSecret(l) {
			t.Errorf("%q gives no secret: %v", content, err)
		}
	}
}

func TestGrowingFile(t *testing.T) {
	l, path, err := open(t, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, written := range []int{40, len(line) - 33, len(line)} { // the second ends where a shorter secret would
		if err := os.WriteFile(path, []byte(line[:written]), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := l.Secret([32]byte{}, true); (got != nil) != (written == len(line)) {
			t.Errorf("after %d bytes: secret %x", written, got)
		}
	}
	if !hasSecret(l) {
		t.Error("the secret is wrong")
	}
}

func TestFlawsAreNamedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		line + "abab abab\n":                  ":2: want a label",
		"-----BEGIN PRIVATE KEY-----\nabab\n": ":1: want the client's random and the secret in hex",
		line[:len(line)-3] + "\n":             "not 32 and 47",
		strings.Repeat("ab", maxLine):         ":1: not a key log",
	} {
		if _, _, err := open(t, content); fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "abab") {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

// FuzzFile reads a file at the start, and again after it has grown.
func FuzzFile(f *testing.F) {
	f.Add("\ufeff# comment\r\n"+line[:40], line[40:])
	f.Add(line, line)
	f.Add("", strings.Repeat("x", 70000))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, content, more string) {
		l, path, err := open(t, content)
		if err != nil {
			if fault.Of(err) != fault.BadInput || strings.Contains(err.Error(), "abababab") {
				t.Fatal(err)
			}
			return
		}
		if err := os.WriteFile(path, []byte(content+more+"\n"+line), 0o600); err != nil {
			t.Fatal(err)
		}
		if secret := l.Secret([32]byte{}, true); len(secret) != 32 && len(secret) != 48 {
			t.Fatalf("a line that was added gives the secret %x", secret)
		}
	}))
}
