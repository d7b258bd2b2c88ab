package nodeconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Procedure is a step that a gNB takes all its UEs through.
type Procedure string

// The procedures.
const (
	Register            Procedure = "register"        // by SUCI
	Session             Procedure = "session"         // one for each of the network's services
	Traffic             Procedure = "traffic"         // echoes over each session
	ReleaseSession      Procedure = "release-session" // all of them
	Idle                Procedure = "idle"
	ServiceRequest      Procedure = "service-request"
	Paging              Procedure = "paging"
	XnHandover          Procedure = "xn-handover" // to the next gNB
	N2Handover          Procedure = "n2-handover"
	GUTIRegister        Procedure = "guti-register" // initial after a deregistration, and otherwise an update from idle
	Reset               Procedure = "reset"         // NG Reset, which leaves the UEs idle
	Hold                Procedure = "hold"
	Churn               Procedure = "churn" // half of the UEs stay and pass traffic, while the others leave and come back
	Deregister          Procedure = "deregister"
	SwitchOff           Procedure = "switch-off"
	AwaitDeregistration Procedure = "await-deregistration" // by the network
	AwaitRestart        Procedure = "await-restart"        // of the AMF; the UEs get their registration and sessions back
)

// Lasts reports whether a procedure goes on for the time of a hold.
func (p Procedure) Lasts() bool { return p == Hold || p == Churn }

// MaxGNBs is the most gNBs in one process.
const MaxGNBs = 256

// Paced reports whether the UEs begin it one by one, at the rate offered. The others happen to all of them at once.
func (p Procedure) Paced() bool {
	return p != Reset && !p.Lasts() && p != AwaitDeregistration && p != AwaitRestart
}

// HasRate reports whether its UEs over its time say how fast the core is. The others last as long as they are made to.
func (p Procedure) HasRate() bool { return p.Paced() || p == Reset }

// DefaultProcedures are a plain call.
func DefaultProcedures() []Procedure { return []Procedure{Register, Session, Traffic, Deregister} }

// state is a set of what is true of a UE between two procedures.
type state uint

const (
	deregistered state = 1 << iota
	registered
	hasGUTI
	connected
	idle
	noSession
	hasSession
	twoGNBs
)

type rule struct {
	name               Procedure
	needs, ends, makes state
}

func rules() []rule {
	const attached, detached = registered | connected | idle | hasSession, deregistered | noSession
	return []rule{
		{Register, deregistered, deregistered, registered | hasGUTI | connected},
		{Session, registered | connected | noSession, noSession, hasSession},
		{Traffic, registered | connected | hasSession, 0, 0},
		{ReleaseSession, registered | connected | hasSession, hasSession, noSession},
		{Idle, registered | connected, connected, idle},
		{ServiceRequest, registered | idle, idle, connected},
		{Paging, registered | idle | hasSession, idle, connected},
		{XnHandover, registered | connected | hasSession | twoGNBs, 0, 0},
		{N2Handover, registered | connected | hasSession | twoGNBs, 0, 0},
		{GUTIRegister, hasGUTI, deregistered | idle, registered | connected},
		{Reset, registered | connected, connected, idle},
		{Hold, 0, 0, 0},
		{Churn, registered | connected | hasSession, 0, 0},
		{Deregister, registered, attached, detached},
		{SwitchOff, registered, attached, detached},
		{AwaitDeregistration, registered, attached, detached},
		{AwaitRestart, registered, idle, connected},
	}
}

// Procedures lists them all.
func Procedures() (all []Procedure) {
	for _, r := range rules() {
		all = append(all, r.name)
	}
	return all
}

func lacks(missing state) string {
	switch {
	case missing&deregistered != 0:
		return "the UEs are registered already"
	case missing&(registered|hasGUTI) != 0:
		return "the UEs are not registered: put register before it"
	case missing&hasSession != 0:
		return "the UEs have no session: put session before it"
	case missing&noSession != 0:
		return "the UEs have their sessions already"
	case missing&connected != 0:
		return "the UEs are idle: put service-request or paging before it"
	case missing&idle != 0:
		return "the UEs are not idle: put idle before it"
	}
	return "it needs at least two gNBs"
}

// CheckProcedures reports the first of a list that is unknown, or cannot follow those before it with so many gNBs.
// A nil list stands for DefaultProcedures. The error begins with "procedures".
func CheckProcedures(list []Procedure, gnbs int) error {
	if list != nil && len(list) == 0 {
		return errors.New("procedures is empty: name some, or leave the key out")
	}
	now, known := deregistered|noSession, rules()
	if gnbs > 1 {
		now |= twoGNBs
	}
	for i, p := range list {
		at := slices.IndexFunc(known, func(r rule) bool { return r.name == p })
		if at < 0 {
			var names []string
			for _, r := range known {
				names = append(names, string(r.name))
			}
			return fmt.Errorf("procedures[%d] is %.40q: want one of %s", i, p, strings.Join(names, ", "))
		}
		r := known[at]
		if missing := r.needs &^ now; missing != 0 {
			return fmt.Errorf("procedures[%d] is %s, but %s", i, p, lacks(missing))
		}
		now = now&^r.ends | r.makes
	}
	return nil
}
