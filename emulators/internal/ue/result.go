package ue

import (
	"errors"
	"fmt"
	"time"

	"github.com/free5gc/nas/ie"

	"pq5g/emulators/internal/nas"
	"pq5g/internal/document"
)

// failure is an error with the word under which a document counts it.
type failure struct {
	error
	cause string
}

func (f failure) Unwrap() error { return f.error }

// Failf makes an error that CauseOf knows.
func Failf(cause, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), cause}
}

// CauseOf returns the outermost cause in err.
func CauseOf(err error) string {
	if f, ok := errors.AsType[failure](err); ok {
		return f.cause
	}
	return document.CauseProtocol
}

func mmFailure(what string, c *ie.Cause5GMM) error {
	return Failf(fmt.Sprint("5gmm-", c.Value), "%s with %s", what, nas.MMCause(c))
}

func smFailure(what string, c *ie.Cause5GSM) error {
	return Failf(fmt.Sprint("5gsm-", c.Value), "%s with %s", what, nas.SMCause(c))
}

type stopwatch struct {
	leg        string    // the one in progress
	due, first time.Time // when the procedure was to start, and when its first leg did
}

// Begin names the leg that a failure from now on belongs to, and when it was scheduled to start, if it was.
func (u *UE) Begin(leg string, due time.Time) { u.stopwatch = stopwatch{leg: leg, due: due} }

// Record adds a leg that completed. One that begins a scheduled procedure counts from the schedule.
func (u *UE) Record(name string, from, to time.Time) {
	leg := document.Leg{Name: name, MS: document.Milliseconds(to.Sub(from))}
	if u.first.IsZero() {
		u.first = from
	}
	if !u.due.IsZero() && from.Equal(u.first) {
		leg.MS, leg.ServiceMS = document.Milliseconds(to.Sub(u.due)), leg.MS
	}
	u.Result.Legs = append(u.Result.Legs, leg)
}

// Untimed runs procedures that are only a part of the present leg, without legs of their own.
func (u *UE) Untimed(procedures func() error) error {
	watch, legs := u.stopwatch, len(u.Result.Legs)
	defer func() { u.stopwatch, u.Result.Legs = watch, u.Result.Legs[:legs] }()
	return procedures()
}

// Fail records a failure, unless there is one already.
func (u *UE) Fail(err error) {
	if u.Result.FailedLeg == "" {
		u.Result.FailedLeg, u.Result.Error, u.Result.Cause = u.leg, err.Error(), CauseOf(err)
	}
}
