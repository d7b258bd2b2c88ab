// Package manual holds README.md and docs/ against the repository.
package manual

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func filesIn(t *testing.T, suffix string, folders ...string) (names []string) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(repository, folder, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, suffix) {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`([^`\n]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors names a page's headings as GitHub does.
func anchors(page string) (all []string) {
	for _, m := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		plain := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		anchor := plain
		for n := 1; slices.Contains(all, anchor); n++ {
			anchor = plain + "-" + strconv.Itoa(n)
		}
		all = append(all, anchor)
	}
	return all
}

func TestLinksResolveAndReachEveryPage(t *testing.T) {
	pages, listed := filesIn(t, ".md", "README.md", "docs"), map[string]bool{"README.md": true}
	for _, page := range pages {
		prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "code")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			to, err := url.Parse(m[1])
			if err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			} else if to.Scheme != "" {
				continue
			}
			target := page
			if to.Path != "" {
				target = path.Join(path.Dir(page), to.Path)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, which is not there", page, m[1])
			} else if to.Fragment != "" && !slices.Contains(anchors(read(t, target)), to.Fragment) {
				t.Errorf("%s links to %s, which has no such heading", page, m[1])
			}
			listed[target] = listed[target] || path.Base(page) == "README.md"
		}
	}
	for _, page := range pages {
		if !listed[page] {
			t.Errorf("no README.md lists %s", page)
		}
	}
}

func TestNoPageHasAConflictLeftInIt(t *testing.T) {
	for _, page := range filesIn(t, ".md", "README.md", "docs") {
		if strings.Contains(read(t, page), "\n<<<<<<< ") {
			t.Error(page)
		}
	}
}

func TestContributingNamesRealFiles(t *testing.T) {
	paths := regexp.MustCompile("`(\\w+/[\\w/.]+)`").FindAllStringSubmatch(read(t, "docs/contributing.md"), -1)
	if len(paths) == 0 {
		t.Fatal("it names none")
	}
	for _, m := range paths {
		if _, err := fs.Stat(repository, m[1]); err != nil {
			t.Error(err)
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var code strings.Builder
	for _, name := range filesIn(t, ".go", "bpf", "cmd", "emulators", "harness", "internal", "strongswan", "validator") {
		if !strings.HasSuffix(name, "_test.go") {
			code.WriteString(read(t, name))
		}
	}
	messages, _, _ := strings.Cut(read(t, "docs/troubleshooting.md"), "| Symptom |")
	cells := regexp.MustCompile("(?m)^\\| (`[^|]+)").FindAllString(messages, -1)
	if len(cells) == 0 {
		t.Fatal("it quotes none")
	}
	for _, m := range codeSpan.FindAllStringSubmatch(strings.Join(cells, "\n"), -1) {
		if !strings.Contains(code.String(), m[1]) {
			t.Errorf("the code does not say %q", m[1])
		}
	}
}
