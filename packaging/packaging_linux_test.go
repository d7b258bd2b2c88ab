package main

import (
	"bytes"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"pq5g/internal/testenv"
)

func TestOnlyContentsAndTimeDecideTheBytes(t *testing.T) {
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		testenv.Missing(t, "dpkg-deb")
	}
	text := plain([]byte("text\n"))
	c := contents{
		programs: tree{"pq5g": {text.data, 0o755}}, manual: tree{"LICENSE": text, "docs/a.md": text, "docs/labs/b.md": text}, licences: text,
		completions: tree{"pq5g.bash": text, "_pq5g": text, "pq5g.fish": text},
	}
	for _, system := range []string{"linux", "windows"} {
		for name, pack := range packers(system, "amd64") {
			packed := func(umask int, seconds int64) []byte {
				defer syscall.Umask(syscall.Umask(umask))
				data, err := pack(c, time.Unix(seconds, 0).UTC())
				if err != nil {
					t.Fatal(err)
				}
				return data
			}
			if first := packed(0o022, 1e9); !bytes.Equal(first, packed(0o077, 1e9)) {
				t.Errorf("%s differs the second time", name)
			} else if bytes.Equal(first, packed(0o022, 1e9+60)) {
				t.Errorf("%s ignores the time that it is given", name)
			}
		}
	}
}
