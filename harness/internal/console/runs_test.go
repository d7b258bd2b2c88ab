package console

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/compare"
)

const frozen = "../../testdata/v1"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withFrozen returns a results folder that has the runs "result" and "study".
func withFrozen(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "results")
	must(t, os.CopyFS(dir, os.DirFS(frozen)))
	return dir
}

func TestPastRuns(t *testing.T) {
	dir := withFrozen(t)
	s := serveFolder(t, dir)
	list := func(query string) (found []string) {
		for _, e := range decoded[Runs](s.call("GET", "/runs"+query, "")).Runs {
			found = append(found, e.ID+" "+e.Status)
		}
		return found
	}
	expect := func(query string, want ...string) {
		t.Helper()
		if got := list(query); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	expect("", "study passed", "result passed")
	expect("?limit=1&offset=1", "result passed")
	expect("?q=PASSED+stud", "study passed")
	s.call("GET", "/runs?limit=0", "").refused(400, "limit: want 1 to 1000")

	study := decoded[Run](s.call("GET", "/runs/study", ""))
	inner := decoded[Run](s.call("GET", "/runs/study~"+strings.ReplaceAll(study.Steps[0].Directory, "/", nesting), ""))
	if !study.Study || inner.Study || !slices.Contains(inner.Files, "raw/call/gnb.json") {
		t.Errorf("the study %+v has %+v", study.Entry, inner)
	}
	if c := decoded[compare.Comparison](s.call("GET", "/compare?old=result&new=result", "")); c.Regression || c.Facts == 0 {
		t.Errorf("a run against itself: %+v", c)
	}
	data := s.call("GET", "/runs/result/archive", "").body
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if files := decoded[Run](s.call("GET", "/runs/result", "")).Files; len(archive.File) != len(files) || archive.File[0].Name != "result/"+files[0] {
		t.Errorf("the archive has %d of %d files", len(archive.File), len(files))
	}

	must(t, os.WriteFile(filepath.Join(dir, "result", "summary.json"), []byte("{"), 0o644))
	expect("", "study passed", "result unreadable")
	s.call("GET", "/runs/result", "").refused(422, "summary.json")
}

func TestNothingOutsideTheResultsIsRead(t *testing.T) {
	dir := withFrozen(t)
	outside := filepath.Join(filepath.Dir(dir), "outside")
	must(t, os.CopyFS(outside, os.DirFS(frozen+"/result")))
	must(t, errors.Join(
		os.Symlink(outside, filepath.Join(dir, "linked")), os.Symlink("../outside", filepath.Join(dir, "relative")), os.Symlink("result", filepath.Join(dir, "latest")),
		os.Symlink("../../outside/summary.json", filepath.Join(dir, "result", "link.json")),
		os.WriteFile(filepath.Join(dir, "result", "report.html"), []byte("<script></script>"), 0o644)))
	s := serveFolder(t, dir)
	for _, path := range []string{
		"/runs/linked", "/runs/relative/archive", "/runs/..%2Foutside", "/runs/result~..~..~outside", "/runs/result/files/link.json", "/runs/result/files/raw",
		"/runs/result/files/..%2F..%2Foutside%2Fsummary.json", "/runs/result/files/..%2Fstudy%2Fsummary.json", "/compare?old=result&new=linked", "/events?run=linked",
	} {
		s.call("GET", path, "").refused(404, "")
	}
	run := decoded[Run](s.call("GET", "/runs/latest", ""))
	page := s.as("").fetch("GET", run.FilesURL+"report.html", "")
	if policy := page.header.Get("Content-Security-Policy"); page.status != 200 || !strings.HasPrefix(policy, "sandbox") || strings.Contains(policy, "script") {
		t.Errorf("a run's page: %d, with the policy %q", page.status, policy)
	}
	s.as("").fetch("GET", strings.Replace(run.FilesURL, "/result/", "/study/", 1)+"summary.json", "").refused(401, "not for that run")
}

// BenchmarkRunList lists 1,000 runs: at first, again, and beside a plain reading of the files that the list is made from.
func BenchmarkRunList(b *testing.B) {
	dir := b.TempDir()
	var files []string
	for _, name := range []string{"manifest.json", "summary.json"} {
		data, err := os.ReadFile(filepath.Join(frozen, "result", name))
		must(b, err)
		for i := range 1000 {
			file := filepath.Join(dir, fmt.Sprint("run-", i), name)
			must(b, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, data, 0o644)))
			files = append(files, file)
		}
	}
	for _, when := range []string{"first", "again"} {
		b.Run(when, func(b *testing.B) {
			s := serveFolder(b, dir)
			s.fetch("GET", apiRoot+"/runs", "")
			for b.Loop() {
				if when == "first" {
					s.console.folder.entries = nil
				}
				if page := decoded[Runs](s.fetch("GET", apiRoot+"/runs", "")); page.Total != 1000 {
					b.Fatalf("%d runs", page.Total)
				}
			}
		})
	}
	b.Run("reading-the-files", func(b *testing.B) {
		for b.Loop() {
			for _, file := range files {
				_, err := os.ReadFile(file)
				must(b, err)
			}
		}
	})
}
