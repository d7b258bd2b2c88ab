// Package spec loads and checks what users write: topologies and experiments.
package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pq5g/internal/fault"
	"pq5g/internal/strictyaml"
	"pq5g/internal/suggest"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// checker collects every fault of a file, so that the user mends them in one go.
type checker struct {
	src    *strictyaml.Source
	faults []error
	more   int // faults beyond those
}

const maxFaults = 50

func (c *checker) failf(path, format string, args ...any) {
	if len(c.faults) == maxFaults {
		c.more++
		return
	}
	c.faults = append(c.faults, c.src.Errorf(path, format, args...))
}

func (c *checker) err() error {
	if c.more > 0 {
		return fault.BadInputf("%w\nand %d more", errors.Join(c.faults...), c.more)
	}
	return errors.Join(c.faults...)
}

// oneOf corrects the case of a value that is among those known.
func oneOf[S ~string](c *checker, path string, value *S, known ...S) bool {
	i := slices.IndexFunc(known, func(k S) bool { return strings.EqualFold(string(k), string(*value)) })
	switch {
	case i >= 0:
		*value = known[i]
	case *value == "":
		c.failf(path, "missing; give one of %s", strings.Trim(fmt.Sprint(known), "[]"))
	default:
		c.failf(path, "%w", suggest.Unknown("value", *value, known))
	}
	return i >= 0
}

func (c *checker) between(path string, value, least, most int) {
	if value < least || value > most {
		c.failf(path, "want %d to %d, not %d", least, most, value)
	}
}

func (c *checker) within(path string, value, least, most float64) {
	if value < least || value > most {
		c.failf(path, "want %g to %g, not %g", least, most, value)
	}
}

func (c *checker) matches(path, value, pattern, want string) {
	if !regexp.MustCompile(pattern).MatchString(value) {
		c.failf(path, "want %s, not %q", want, value)
	}
}

func (c *checker) name(path, value string) {
	c.matches(path, value, validName.String(), "up to 40 letters, digits, dashes and underscores")
}
