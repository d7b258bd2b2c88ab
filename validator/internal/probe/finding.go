package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/internal/document"
	"pq5g/internal/tls13"
)

// finding is a verdict with what was seen.
type finding struct {
	verdict document.Verdict
	seen    string
	// severity, if set, replaces the case's.
	severity document.Severity
}

func found(verdict document.Verdict, format string, args ...any) finding {
	return finding{verdict: verdict, seen: fmt.Sprintf(format, args...)}
}

// of says which of a case's inputs the finding is about.
func (f finding) of(input string) finding {
	f.seen = input + ": " + f.seen
	return f
}

func (f finding) weight() int {
	weight := 2 * slices.Index([]document.Verdict{document.Skip, document.Pass, document.Info, document.Inconclusive, document.Fail}, f.verdict)
	if f.severity == document.Notice {
		weight--
	}
	return weight
}

// worst joins the findings on a case's inputs, of which there is one at least.
func worst(findings ...finding) finding {
	joined := slices.MaxFunc(findings, func(a, b finding) int { return cmp.Compare(a.weight(), b.weight()) })
	var seen []string
	for _, f := range findings {
		seen = append(seen, f.seen)
	}
	joined.seen = strings.Join(seen, "; ")
	return joined
}

// refusal judges the answer to an input that the server must refuse, in whatever words.
func refusal(a answer) finding {
	switch a.reaction {
	case alerted, closed, spokeHTTP:
		return found(document.Pass, "%s", a)
	case unheard, silent:
		return found(document.Inconclusive, "%s", a)
	}
	return found(document.Fail, "%s", a)
}

// abort judges the answer to an input on which the server must abort with an alert. By RFC 8446 6.2 that "means that
// the implementation MUST send alert X if it sends any alert": a bare close is allowed, and another alert is not.
// The input was refused all the same, so that failure has the lowest severity.
func abort(a answer, want tls13.Alert) finding {
	if a.reaction == alerted && a.alert != want || a.reaction == spokeHTTP {
		return finding{document.Fail, fmt.Sprintf("refused, but with %s in place of %s", a, want), document.Notice}
	}
	return refusal(a)
}

// progress judges the answer to a valid TLS 1.3 hello, which must be the wanted message for the given group.
func progress(a answer, want reaction, group uint16) finding {
	switch {
	case a.reaction == unheard || a.reaction == silent:
		return found(document.Inconclusive, "%s", a)
	case a.reaction != want || a.hello.Version != tls13Version:
		return found(document.Fail, "%s", a)
	case a.hello.Group != group:
		return found(document.Fail, "the server chose the group %#04x, not %#04x", a.hello.Group, group)
	}
	return found(document.Pass, "%s", a)
}
