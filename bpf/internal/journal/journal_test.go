package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/document"
	"pq5g/internal/fuzztest"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

var session = document.WatchRecord{Kind: document.RecordSession, Session: &document.Session{Client: `","hash":"`}}

// write logs a whole run, in files of about four records, and returns the head.
func write(t testing.TB, dir string, files, sessions int) string {
	t.Helper()
	j, err := Open(dir, 1400, files)
	must(t, err)
	must(t, j.Append(document.WatchRecord{Kind: document.RecordStart}))
	for range sessions {
		must(t, j.Append(session))
	}
	must(t, j.Append(document.WatchRecord{Kind: document.RecordStop}), j.Close())
	return j.Head()
}

func verify(t *testing.T, dir, head string) document.WatchLog {
	t.Helper()
	log, err := Verify(t.Context(), dir, head)
	must(t, err)
	return log
}

func TestRolling(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, 3, 10)
	head := write(t, dir, 3, 18)
	if log := verify(t, dir, head); !log.Intact || log.Files != 3 || log.First <= 1 || log.Last != 32 || log.Head != head || log.Unfinished != 0 {
		t.Errorf("%+v", log)
	}
}

func TestTamperingShows(t *testing.T) {
	type lines = [][]byte
	for _, c := range []struct {
		name   string
		file   int // from the oldest
		change func(lines) lines
		want   string
	}{
		{"a changed byte", 1, func(l lines) lines { l[1] = bytes.Replace(l[1], []byte("false"), []byte("true"), 1); return l }, ":2: the record does not match its hash"},
		{"a record sealed anew", 1, func(l lines) lines {
			r, _ := unseal(bytes.TrimSpace(l[1]))
			r.Session.PQOffered = true
			l[1], _ = seal(&r)
			return l
		}, ":3: the record does not hold the hash"},
		{"a line removed", 1, func(l lines) lines { return slices.Delete(l, 1, 2) }, "follows record"},
		{"lines swapped", 1, func(l lines) lines { l[0], l[1] = l[1], l[0]; return l }, "follows record"},
		{"the first line removed", 0, func(l lines) lines { return l[1:] }, "records before"},
		{"the oldest file emptied", 0, func(l lines) lines { return l[:0] }, "holds no record"},
		{"the oldest file removed", 0, func(lines) lines { return nil }, "was not rolled away"},
		{"a file removed", 1, func(lines) lines { return nil }, "is missing"},
		{"a file cut", 1, func(l lines) lines { return append(l[:1], l[1][:9]) }, "ends within a line"},
		{"converted", 0, func(l lines) lines { l[0] = append(bytes.TrimSpace(l[0]), '\r', '\n'); return l }, "CR LF"},
		{"the end cut", 2, func(l lines) lines { return l[:len(l)-1] }, "no record has the hash"},
	} {
		dir := t.TempDir()
		head := write(t, dir, 3, 21)
		numbers, err := fileNumbers(dir)
		must(t, err)
		name := fileName(dir, numbers[c.file])
		content, err := os.ReadFile(name)
		must(t, err, os.Remove(name))
		if changed := c.change(slices.Collect(bytes.Lines(content))); changed != nil {
			must(t, os.WriteFile(name, bytes.Join(changed, nil), 0o600))
		}
		if log := verify(t, dir, head); log.Intact || !strings.Contains(log.Flaw, c.want) {
			t.Errorf("%s: %+v, want %q", c.name, log, c.want)
		}
	}
}

func TestTornLineIsRemoved(t *testing.T) {
	for _, file := range []int{1, 2} { // the second is all that a new file holds
		dir := t.TempDir()
		write(t, dir, 0, 1)
		f, err := os.OpenFile(fileName(dir, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		must(t, err)
		_, err = f.WriteString(`{"schema":`)
		must(t, err, f.Close())
		if log := verify(t, dir, ""); !log.Intact || log.TornBytes != 10 {
			t.Errorf("before: %+v", log)
		}
		write(t, dir, 0, 1)
		content, err := os.ReadFile(fileName(dir, file))
		must(t, err)
		if log := verify(t, dir, ""); !log.Intact || log.TornBytes != 0 || log.Last != 6 || !bytes.Contains(content, []byte(`"torn_bytes":10`)) {
			t.Errorf("after: %+v\n%s", log, content)
		}
	}
}

// TestSurvivesAKill runs itself as a writer, which prints the hash of each record that it has appended.
func TestSurvivesAKill(t *testing.T) {
	const variable, records = "JOURNAL_TEST_DIR", 50
	if dir := os.Getenv(variable); dir != "" {
		j, err := Open(dir, 1<<14, 0)
		must(t, err)
		for { // the pipe holds it up, if nothing else does
			must(t, j.Append(session))
			fmt.Fprintln(os.Stdout, j.Head())
		}
	}
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSurvivesAKill$")
	writer.Env = append(os.Environ(), variable+"="+dir)
	out, err := writer.StdoutPipe()
	must(t, err, writer.Start())
	hashes := bufio.NewScanner(out)
	for range records {
		hashes.Scan()
	}
	if _, err := Open(dir, 1, 0); err == nil || !strings.Contains(err.Error(), "another watch") {
		t.Errorf("a second writer got %v", err)
	}
	must(t, writer.Process.Kill())
	last := hashes.Text()
	for hashes.Scan() {
		last = hashes.Text()
	}
	_ = writer.Wait() // it was killed

	write(t, dir, 0, 0)
	if log := verify(t, dir, last); !log.Intact || log.Sessions < records || log.Unfinished != 1 {
		t.Errorf("%+v", log)
	}
}

func FuzzUnseal(f *testing.F) {
	r := session
	r.Schema = document.WatchRecordSchema
	line, err := seal(&r)
	must(f, err)
	line = bytes.TrimSpace(line)
	f.Add(line)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, changed []byte) {
		if _, err := unseal(changed); (err == nil) != bytes.Equal(changed, line) {
			t.Fatalf("%q: %v", changed, err)
		}
	}))
}

// FuzzVerify replaces a part of a log, which then is intact only if all that it held is still there.
func FuzzVerify(f *testing.F) {
	dir := f.TempDir()
	head := write(f, dir, 0, 1)
	content, err := os.ReadFile(fileName(dir, 1))
	must(f, err)
	f.Add(uint16(0), uint16(0), []byte{})
	f.Add(uint16(20), uint16(1), []byte("\n"))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, at, size uint16, part []byte) {
		from := min(int(at), len(content))
		changed := slices.Concat(content[:from], part, content[min(from+int(size), len(content)):])
		must(t, os.WriteFile(fileName(dir, 1), changed, 0o600))
		torn, kept := bytes.CutPrefix(changed, content)
		if log := verify(t, dir, head); log.Intact != (kept && !bytes.Contains(torn, []byte("\n"))) {
			t.Fatalf("%q: %+v", changed, log)
		}
	}))
}
