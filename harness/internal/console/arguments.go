package console

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pq5g/internal/algo"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

// arguments builds a command line from a request, and collects what is wrong with that. Each value is joined to its
// flag by "=", and operands follow "--", so that no text of a request can be taken for a flag.
type arguments struct {
	words, operands []string
	// inputs are what the child reads from its descriptors 3 and up.
	inputs []string
	faults []error
}

func command(verb ...string) *arguments { return &arguments{words: verb} }

func (a *arguments) failf(field, format string, args ...any) {
	a.faults = append(a.faults, fmt.Errorf("%s: %w", field, fmt.Errorf(format, args...)))
}

// flag adds the flag that has the field's name, unless the value is empty.
func (a *arguments) flag(field, value string) {
	if value != "" {
		a.words = append(a.words, "--"+strings.ReplaceAll(field, "_", "-")+"="+value)
	}
}

func (a *arguments) known(field, value string, known []string) bool {
	if !slices.Contains(known, value) {
		a.failf(field, "%w", suggest.Unknown("value", value[:min(len(value), 80)], known))
		return false
	}
	return true
}

func (a *arguments) choice(field, value string, known ...string) {
	if value != "" && a.known(field, value, known) {
		a.flag(field, value)
	}
}

func (a *arguments) within(field string, n, most int) bool {
	if n < 0 || n > most {
		a.failf(field, "want 1 to %d, not %d", most, n)
	}
	return n > 0 && n <= most
}

func (a *arguments) count(field string, n, most int) {
	if a.within(field, n, most) {
		a.flag(field, strconv.Itoa(n))
	}
}

func (a *arguments) matching(field, value string, valid func(string) bool, want string) string {
	if !valid(value) {
		a.failf(field, "want %s, not %.80q", want, value)
	}
	return value
}

// matcher compiles its pattern at the first use. Those with large counts would cost every process of a lab over 1 MB.
func matcher(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	validTarget = matcher(`^(https?://[A-Za-z0-9_\[][A-Za-z0-9_.:\[\]-]{0,260}(/[!-~]{0,200})?|([A-Za-z0-9_][A-Za-z0-9_.-]{0,252}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5})$`)
	validName   = matcher(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
	validValue  = matcher(`^[A-Za-z0-9][A-Za-z0-9_.,+-]{0,255}$`)
)

func (a *arguments) target(field, value string) {
	a.operands = append(a.operands, a.matching(field, value, validTarget, "host:port, [v6]:port or a URL"))
}

// algorithms passes on the table's own names, and not the request's spelling.
func (a *arguments) algorithms(groups, signatures []string) {
	const most = 16
	if len(groups) > most || len(signatures) > most {
		a.failf("groups and signatures", "want at most %d of each", most)
		return
	}
	for _, name := range groups {
		if g, err := algo.GroupByName(name); err != nil {
			a.failf("groups", "%w", err)
		} else {
			a.flag("group", g.Name)
		}
	}
	for _, name := range signatures {
		if s, err := algo.SignatureByName(name); err != nil {
			a.failf("signatures", "%w", err)
		} else {
			a.flag("signature", s.Name)
		}
	}
}

// pem hands text to the child through a pipe, so that it is never a path, and a key is never on disk or in the job.
func (a *arguments) pem(field, text string) {
	switch {
	case text == "":
	case !strings.Contains(text, "-----BEGIN "):
		a.failf(field, "want the text of a PEM file, and not its name")
	default:
		a.flag(field, fmt.Sprint("/dev/fd/", 3+len(a.inputs)))
		a.inputs = append(a.inputs, text)
	}
}

func (a *arguments) err() error { return fault.Wrap(fault.BadInput, errors.Join(a.faults...)) }

// task ends the command line, which then prints JSON.
func (a *arguments) task() (task, error) {
	words := append(slices.Clone(a.words), "--format=json")
	if len(a.operands) > 0 {
		words = slices.Concat(words, []string{"--"}, a.operands)
	}
	return task{args: words, inputs: a.inputs}, a.err()
}
