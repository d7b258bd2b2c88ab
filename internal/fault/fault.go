// Package fault sorts errors into the classes that the exit codes report.
package fault

import (
	"errors"
	"fmt"
	"runtime"
)

// Class is a kind of failure. Its value is the exit code.
type Class int

// The classes. An error that has none could not run.
const (
	None        Class = 0
	Failed      Class = 1 // a gate or an expectation failed
	BadInput    Class = 2 // bad usage or input
	CouldNotRun Class = 3 // an unreachable target, or a host that lacks something
)

type classified struct {
	class Class
	error
}

func (c classified) Unwrap() error { return c.error }

// Wrap gives err a class, which overrides any that it had. It returns nil for nil.
func Wrap(class Class, err error) error {
	if err == nil {
		return nil
	}
	return classified{class, err}
}

// Failedf reports a gate or an expectation that failed.
func Failedf(format string, args ...any) error {
	return Wrap(Failed, fmt.Errorf(format, args...))
}

// BadInputf reports bad usage or input.
func BadInputf(format string, args ...any) error {
	return Wrap(BadInput, fmt.Errorf(format, args...))
}

// NeedsLinux reports something that this operating system cannot do.
func NeedsLinux(what string) error {
	return Wrap(CouldNotRun, fmt.Errorf("%s needs Linux, and this is %s: use a Linux host, virtual machine or container", what, runtime.GOOS))
}

// Of returns the outermost class of err.
func Of(err error) Class {
	if err == nil {
		return None
	}
	if c, ok := errors.AsType[classified](err); ok {
		return c.class
	}
	return CouldNotRun
}
