package lab

import (
	"runtime/debug"
	"testing"
)

func TestRecordedCommit(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "4e2bd05"}
	for want, settings := range map[string][]debug.BuildSetting{
		"unknown":       {{Key: "GOOS", Value: "linux"}},
		"4e2bd05":       {revision, {Key: "vcs.modified", Value: "false"}},
		"4e2bd05-dirty": {revision, {Key: "vcs.modified", Value: "true"}},
	} {
		if got := recordedCommit(settings); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
