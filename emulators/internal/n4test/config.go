package n4test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// The procedures, of which two can be skipped.
const (
	session   = "session"
	traffic   = "traffic"
	buffering = "buffering"
	endMarker = "end_marker"
	deletion  = "deletion"
)

const (
	maxCount = 1_000_000
	minRate  = 0.001
)

func isHost(a netip.Addr) bool { return a.Is4() && !a.IsUnspecified() && !a.IsMulticast() }

func check(c nodeconfig.N4Test) error {
	for _, a := range []struct {
		key  string
		addr netip.Addr
	}{{"upf", c.UPF}, {"upf_n3", c.UPFN3}, {"n4", cmp.Or(c.N4, c.UPF)}, {"n3", cmp.Or(c.N3, c.UPF)}} {
		if !isHost(a.addr) {
			return fmt.Errorf("n4test.%s: want the IPv4 address of a host", a.key)
		}
	}
	if i := slices.IndexFunc(c.Skip, func(name string) bool { return name != buffering && name != endMarker }); i >= 0 {
		return fmt.Errorf("n4test.skip has %.50q: want %s or %s", c.Skip[i], buffering, endMarker)
	}
	switch {
	case !c.Pool.Addr().Is4() || c.Pool.Bits() > 30 || c.Pool != c.Pool.Masked():
		return errors.New("n4test.pool: want an IPv4 network of /30 or larger, without host bits")
	case c.Count < 1 || c.Count > maxCount:
		return fmt.Errorf("n4test.count is %d: want 1 to %d", c.Count, maxCount)
	case int64(c.Count) > int64(1)<<(32-c.Pool.Bits())-2:
		return fmt.Errorf("n4test.count is %d: n4test.pool %s has too few addresses", c.Count, c.Pool)
	case c.Rate != 0 && !(c.Rate >= minRate && c.Rate <= maxCount):
		return fmt.Errorf("n4test.rate is %g: want %g to %d UEs a second", c.Rate, minRate, maxCount)
	case c.Concurrency < 1 || c.Concurrency > maxCount:
		return fmt.Errorf("n4test.concurrency is %d: want 1 to %d", c.Concurrency, maxCount)
	case !c.Echo.IsValid() && c.Packets != 0:
		return errors.New("n4test.echo is missing: n4test.packets need somewhere to go")
	case c.Echo.IsValid() && (!isHost(c.Echo.Addr()) || c.Echo.Port() == 0):
		return errors.New("n4test.echo: want the IPv4 address of a host, and a port")
	case c.Packets < 0 || c.Packets > n3.MaxPackets:
		return fmt.Errorf("n4test.packets is %d: want 1 to %d", c.Packets, n3.MaxPackets)
	case c.PacketSize < n3.MinPacket || c.PacketSize > n3.MaxPacket:
		return fmt.Errorf("n4test.packet_size is %d: want %d to %d", c.PacketSize, n3.MinPacket, n3.MaxPacket)
	}
	return nil
}

// complete checks c, and fills in its defaults.
func complete(c nodeconfig.N4Test) (_ nodeconfig.N4Test, err error) {
	c.UPFN3, c.Count, c.Concurrency, c.PacketSize = cmp.Or(c.UPFN3, c.UPF), cmp.Or(c.Count, 1), cmp.Or(c.Concurrency, 10), cmp.Or(c.PacketSize, 128)
	if c.Echo.IsValid() {
		c.Packets = cmp.Or(c.Packets, 5)
	}
	if err := check(c); err != nil {
		return c, fault.Wrap(fault.BadInput, err)
	}
	if c.N4, err = ownAddress("n4", c.N4, c.UPF); err == nil {
		c.N3, err = ownAddress("n3", c.N3, c.UPFN3)
	}
	return c, err
}

// ownAddress is the one given, or the one from which the UPF is reached.
func ownAddress(key string, own, upf netip.Addr) (netip.Addr, error) {
	if !own.IsValid() {
		conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(upf, pfcp.Port))) // sends nothing
		if err != nil {
			return own, fault.Wrap(fault.CouldNotRun, fmt.Errorf("no route to the UPF: %w", err))
		}
		defer conn.Close()
		if local, ok := conn.LocalAddr().(*net.UDPAddr); ok {
			own = local.AddrPort().Addr().Unmap()
		}
	}
	if own == upf {
		return own, fault.BadInputf("n4test.%s would be %s, as the UPF's address is: both need the same port, so name another of this host", key, own)
	}
	return own, nil
}
