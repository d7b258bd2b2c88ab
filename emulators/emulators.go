// Package emulators runs one node of the emulated 5G system: the gNB with its UEs, a function of the core, or a host of
// the data network.
package emulators

import (
	"context"
	"log/slog"

	"pq5g/internal/fault"
)

const roleRIC = "ric"

// RoleGNB is the role that Call runs. Serve runs all the others.
const RoleGNB = "gnb"

// Roles lists what can be emulated.
func Roles() []string {
	return []string{RoleGNB, "nrf", "amf", "smf", "ausf", "udm", "udr", "pcf", "nssf", "upf", "dn", roleRIC}
}

// Options are what a node needs besides its configuration.
type Options struct {
	SCTP string // auto, kernel or user
	Log  *slog.Logger
	// Gate, if set, holds each procedure of a call back until it returns, and hears of its end. It keeps shards in step.
	Gate func(ctx context.Context, stage string) (done func())
}

func missing(section string) error { return fault.BadInputf("the section %q is missing", section) }
