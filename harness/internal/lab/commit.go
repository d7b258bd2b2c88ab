package lab

import "runtime/debug"

const unknownCommit = "unknown"

// commit is set by the Makefile.
var commit = unknownCommit

// Commit is that of this build: the Makefile's, or else the one that go build recorded.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == unknownCommit {
		return recordedCommit(info.Settings)
	}
	return commit
}

// recordedCommit has the form of the Makefile's, so that the two kinds of build can be compared.
func recordedCommit(settings []debug.BuildSetting) string {
	revision, suffix := unknownCommit, ""
	for _, s := range settings {
		switch {
		case s.Key == "vcs.revision":
			revision = s.Value
		case s.Key == "vcs.modified" && s.Value == "true":
			suffix = "-dirty"
		}
	}
	return revision + suffix
}
