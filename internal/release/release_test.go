package release

import (
	"os"
	"strings"
	"testing"
)

func TestFilesCarryTheVersion(t *testing.T) {
	for _, name := range []string{"CITATION.cff", "compose/chart/Chart.yaml"} {
		text, err := os.ReadFile("../../" + name)
		if want := "\nversion: " + Version + "\n"; !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v)", name, want, err)
		}
	}
}
