//go:build linux

package shaper

import (
	"cmp"
	"math"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// The attributes of linux/pkt_sched.h that the netlink library lacks. Kernels before 6.6 ignore the seed.
const (
	netemLatency64 = 10
	netemJitter64  = 11
	netemSeed      = 14
)

// boundless is a rate at which no frame takes a nanosecond. Only with a rate does netem keep frames in order.
const boundless = 1 << 50

// Netem makes the kernel apply the rules to what leaves an interface of the calling thread's network namespace.
func Netem(index int, r Rules) error {
	options := nl.TcNetemQopt{Limit: uint32(r.limit), Loss: uint32(math.Round(r.loss * math.MaxUint32))}
	attributes := nl.NewRtAttr(nl.TCA_OPTIONS, options.Serialize())
	attributes.AddRtAttr(nl.TCA_NETEM_RATE, make([]byte, 16)) // no overhead; the kernel takes the greater of the two rates
	for _, a := range []struct {
		kind  int
		value uint64
	}{
		{nl.TCA_NETEM_RATE64, cmp.Or(r.bytesPerSecond, boundless)},
		{netemLatency64, uint64(r.delay)}, {netemJitter64, uint64(r.jitter)}, {netemSeed, r.seed},
	} {
		attributes.AddRtAttr(a.kind, nl.Uint64Attr(a.value))
	}
	request := nl.NewNetlinkRequest(unix.RTM_NEWQDISC, unix.NLM_F_CREATE|unix.NLM_F_EXCL|unix.NLM_F_ACK)
	request.AddData(&nl.TcMsg{Ifindex: int32(index), Parent: netlink.HANDLE_ROOT})
	request.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated("netem")))
	request.AddData(attributes)
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}
