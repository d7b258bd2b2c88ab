package gnb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"pq5g/emulators/internal/n3"
	"pq5g/internal/nodeconfig"
)

const (
	minRate       = 0.001
	maxRate       = 1_000_000
	maxAtOnce     = 1_000_000
	maxHold       = 1e9
	minTimerScale = 0.001
	maxTimerScale = 1000
)

func withDefaults(c nodeconfig.GNB) nodeconfig.GNB {
	c.ID, c.Count, c.TimerScale = cmp.Or(c.ID, 1), cmp.Or(c.Count, 1), cmp.Or(c.TimerScale, 2)
	if c.Procedures == nil {
		c.Procedures = nodeconfig.DefaultProcedures()
	}
	return c
}

// within is false for NaN.
func within(v, low, high float64) bool { return v >= low && v <= high }

func check(c nodeconfig.GNB) error {
	switch {
	case !c.N2.IsValid() || c.N2.IsUnspecified():
		return errors.New("n2: want the address of this host")
	case !c.N3.Is4() || c.N3.IsUnspecified():
		return errors.New("n3: want the IPv4 address of this host")
	case !c.AMF.IsValid() || c.AMF.Addr().IsUnspecified() || c.AMF.Port() == 0 || c.AMF.Addr().Is4() != c.N2.Is4():
		return errors.New("amf: want an address of the same family as n2, and a port")
	case len(c.Subscribers) == 0:
		return errors.New("subscribers is empty")
	case c.Count < 1 || c.Count > nodeconfig.MaxGNBs:
		return fmt.Errorf("count is %d: want 1 to %d", c.Count, nodeconfig.MaxGNBs)
	case c.ID > math.MaxUint32-uint32(c.Count-1):
		return fmt.Errorf("id is %d: the last of %d gNBs would need more than 32 bits", c.ID, c.Count)
	case c.Rate != 0 && !within(c.Rate, minRate, maxRate):
		return fmt.Errorf("rate is %v: want %v to %d UEs a second, or 0", c.Rate, minRate, maxRate)
	case c.Concurrency < 0 || c.Concurrency > maxAtOnce || (c.Concurrency == 0 && c.Rate == 0):
		return fmt.Errorf("concurrency is %d: want 1 to %d", c.Concurrency, maxAtOnce)
	case !within(c.HoldSeconds, 0, maxHold):
		return fmt.Errorf("hold_seconds is %v: want 0 to %.0f", c.HoldSeconds, maxHold)
	case c.HoldSeconds != 0 && !slices.ContainsFunc(c.Procedures, nodeconfig.Procedure.Lasts):
		return errors.New("hold_seconds is given, but hold is not among the procedures")
	case c.HoldSeconds == 0 && slices.Contains(c.Procedures, nodeconfig.Churn):
		return errors.New("hold_seconds is missing: it is the length of churn")
	case !within(c.TimerScale, minTimerScale, maxTimerScale):
		return fmt.Errorf("timer_scale is %v: want %v to %v", c.TimerScale, minTimerScale, maxTimerScale)
	case c.TUNNamespaces && !c.TUN:
		return errors.New("tun_namespaces needs tun")
	}
	return cmp.Or(nodeconfig.CheckProcedures(c.Procedures, c.Count), checkTraffic(c))
}

func checkTraffic(c nodeconfig.GNB) error {
	sends := c.Packets > 0 && (slices.Contains(c.Procedures, nodeconfig.Traffic) || slices.Contains(c.Procedures, nodeconfig.Churn))
	needsEcho := sends || slices.Contains(c.Procedures, nodeconfig.Paging)
	switch {
	case c.Packets < 0 || c.Packets > n3.MaxPackets:
		return fmt.Errorf("packets is %d: want 0 to %d", c.Packets, n3.MaxPackets)
	case needsEcho && (!c.Echo.Addr().Is4() || c.Echo.Addr().IsUnspecified() || c.Echo.Port() == 0):
		return errors.New("echo: want an IPv4 address and a port, for traffic and paging")
	case sends && (c.PacketSize < n3.MinPacket || c.PacketSize > n3.MaxPacket):
		return fmt.Errorf("packet_size is %d: want %d to %d", c.PacketSize, n3.MinPacket, n3.MaxPacket)
	}
	return nil
}
