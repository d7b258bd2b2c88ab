//go:build !linux

package client

import (
	"context"
	"net"
	"net/netip"
)

func dialBlocking(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return dialPolled(ctx, address)
}
