package results

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/plan"
	"pq5g/internal/document"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, parent string) Dir {
	t.Helper()
	d, err := Create(parent, "lab", time.Unix(0, 0), host.Caller())
	check(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func TestSumsHaveSlashesAndLatestIsNeverStale(t *testing.T) {
	parent := t.TempDir()
	check(t, create(t, parent).WriteText("raw/a/b.json", "old"))
	d := create(t, parent)
	check(t, d.WriteText("raw/a/b.json", "abc"))
	sums, err := d.Checksums()
	check(t, err)
	check(t, d.Seal(sums))
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  raw/a/b.json\n" // FIPS 180's example
	if got, err := d.ReadFile(SumsFile); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	got, err := os.ReadFile(filepath.Join(parent, "latest", SumsFile))
	_, noLink := os.Lstat(filepath.Join(parent, "latest"))
	if string(got) != want && (runtime.GOOS != "windows" || noLink == nil) {
		t.Errorf("through latest: %q, %v", got, err)
	}
}

func TestBacklogWaitsForWholeLines(t *testing.T) {
	d := create(t, t.TempDir())
	check(t, d.WriteText("raw/s/"+plan.ReferenceClient, fmt.Sprintf(
		`{"schema": %q, "results": [{"samples": [{"client_random": "a"}, {"client_random": "b"}, {"client_random": "c", "error": "x"}]}]}`, document.BenchSchema)))
	backlog, head := d.Backlog("s"), fmt.Sprintf(`{"schema": %q, "client_random": `, document.TraceSchema)
	if left := backlog.Left(); left != 2 {
		t.Errorf("%d left before the server has a file", left)
	}
	server, err := d.Append("raw/s/" + plan.ReferenceServer)
	check(t, err)
	defer server.Close()
	for _, c := range []struct {
		added string
		left  int
	}{{head + `"other"}` + "\n", 2}, {head + `"a"}` + "\n" + head, 1}, {"", 1}, {`"b"}` + "\n", 0}} {
		_, err := server.WriteString(c.added)
		if check(t, err); backlog.Left() != c.left {
			t.Errorf("after %q: want %d left", c.added, c.left)
		}
	}
}
