package study

import (
	"os"
	"path/filepath"
	"testing"

	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/results"
)

func TestOnlyASealedFailureIsAResult(t *testing.T) {
	sealed, unsealed := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(sealed, results.SumsFile), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, status := range []results.Status{results.Failed, results.Passed, results.Interrupted} {
		for _, dir := range []string{sealed, unsealed} {
			got := isResult(&lab.Outcome{Summary: results.Summary{Status: status}, Directory: dir, Report: results.ReportFile})
			if got != (status == results.Failed && dir == sealed) {
				t.Errorf("%s, sealed %t: got %t", status, dir == sealed, got)
			}
		}
	}
}
