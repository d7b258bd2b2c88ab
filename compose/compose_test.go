package compose

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// lists returns the words of each match's group.
func lists(t *testing.T, pattern, text string) (all [][]string) {
	t.Helper()
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, strings.Fields(m[1]))
	}
	if all == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return all
}

func TestTheImageIsTheRootTree(t *testing.T) {
	tree := strings.NewReplacer(",", " ", " out/", " /").Replace(read(t, "harness/internal/roottree/tree.sh"))
	makefile, module := read(t, "Makefile"), read(t, "go.mod")
	for _, c := range []struct{ what, source, there, here string }{
		{"packages", tree, `--include=([^\\\n]+)`, `--no-install-recommends \\\n([^\\\n]+)`},
		{"folders", tree, `mkdir -p (.+)`, `mkdir -p (.+)`},
		{"PATH", read(t, "harness/internal/blueprint/blueprint.go"), `SearchPath = "([^"]+)`, `ENV PATH=(.+)`},
		{"release", tree, `(\w+) out "\$@"`, `BASE=debian:(\w+)`},
		{"Go", module, `(?m)^go (\d+\.\d+)`, `GO=golang:([\d.]+)`},
		{"commit's variable", makefile, `(?s)\A.*?-X (\S+)=`, `-X (\S+)=`},
	} {
		if diff := cmp.Diff(lists(t, c.there, c.source), lists(t, c.here, dockerfile)); diff != "" {
			t.Errorf("%s (-elsewhere +Dockerfile):\n%s", c.what, diff)
		}
	}
}

func TestTheContextHasAllThatTheTreeCopies(t *testing.T) {
	before, rest, _ := strings.Cut(dockerfile, " AS "+TreeStage+"\n")
	stage, _, found := strings.Cut(rest, "\nFROM ")
	if !found || !strings.Contains(before, "ARG "+BaseArgument+"=") {
		t.Fatal("the stage or the argument is missing")
	}
	for _, copied := range lists(t, `(?m)^COPY ([^-].*) \S+$`, before+stage) {
		for _, path := range copied {
			if TreeContext()[path] != read(t, path) {
				t.Errorf("the context's %s is not the repository's", path)
			}
		}
	}
}
