//go:build !linux

package strongswan

import (
	"context"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

var errDaemon = fault.NeedsLinux("driving strongSwan")

// ResolveESP needs Linux.
func ResolveESP(string) (string, error) { return "", errDaemon }

// Tunnels needs Linux.
func Tunnels(context.Context, TunnelOptions) (*document.Tunnels, error) { return nil, errDaemon }

// Gateway exists only on Linux.
type Gateway struct{}

// NewGateway needs Linux.
func NewGateway(context.Context, GatewayOptions, Trials) (*Gateway, error) { return nil, errDaemon }

// Connect needs Linux.
func (*Gateway) Connect(context.Context, string) (*document.Tunnels, error) { return nil, errDaemon }
