//go:build linux

package fabric

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/shaper"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

// The two back ends of shaping.
const (
	Netem = "netem"
	User  = "user"
)

// ResolveShaper turns auto (or nothing), netem or user into one of the last two, by trying netem in a private namespace.
func ResolveShaper(choice string) (string, error) {
	switch choice {
	case User:
		return User, nil
	case Netem, "auto", "":
		err := probeNetem()
		if err == nil {
			return Netem, nil
		} else if choice == Netem {
			return "", fmt.Errorf("this kernel has no netem (%w): use the shaper auto or user, or the guest runtime", err)
		}
		return User, nil
	}
	return "", fault.Wrap(fault.BadInput, suggest.Unknown("shaper", choice, []string{"auto", Netem, User}))
}

func probeNetem() error {
	n, err := newNode(blueprint.Node{}, Hooks{})
	defer n.close()
	if err != nil {
		return err
	}
	const loopback = 1
	return n.Do(func() error { return shaper.Netem(loopback, shaper.For(blueprint.Wire{}, 0)) })
}

// connectShaped gives the ends no offloads, so that what is delayed, counted and lost is single, finished frames.
func (f *Fabric) connectShaped(nodes [2]*Node, w blueprint.Wire, backend string) error {
	join := f.joinByRelays
	if backend == Netem {
		join = f.joinByNetem
	}
	if err := join(nodes, w); err != nil {
		return err
	}
	var links [2]netlink.Link
	for i, n := range nodes {
		if err := n.plug(w.Ends[i], scatterGather, anyChecksum, segmentation, segmentList); err != nil {
			return err
		}
		if err := n.Do(func() (err error) { links[i], err = netlink.LinkByName(w.Ends[i].Interface); return err }); err != nil {
			return err
		}
	}
	if nodes[0].spec.Switch || nodes[1].spec.Switch {
		return nil
	}
	// ARP would add a round trip to the first packet, and a second's silence whenever it is lost.
	introduce := func(i int) error {
		return nodes[i].Do(func() error {
			return netlink.NeighSet(&netlink.Neigh{
				LinkIndex: links[i].Attrs().Index, State: netlink.NUD_PERMANENT,
				IP: net.IP(w.Ends[1-i].Address.Addr().AsSlice()), HardwareAddr: links[1-i].Attrs().HardwareAddr,
			})
		})
	}
	return errors.Join(introduce(0), introduce(1))
}

// joinByNetem puts a switch in the middle of the wire. On an end's own interface, netem would see whole bursts before
// they are segmented, and would report its drops to the sender's sockets.
func (f *Fabric) joinByNetem(nodes [2]*Node, w blueprint.Wire) error {
	middle, err := newNode(blueprint.Node{Switch: true}, Hooks{})
	if f.hidden = append(f.hidden, middle); err != nil {
		return err
	}
	for i, n := range nodes {
		port := fmt.Sprint("port", i)
		if err := addVeth(n, w.Ends[i].Interface, middle, port, w.MTU); err != nil {
			return err
		}
		err := middle.Do(func() error {
			link, err := netlink.LinkByName(port)
			if err != nil {
				return err
			}
			return shaper.Netem(link.Attrs().Index, shaper.For(w, 1-i))
		})
		if err != nil {
			return fmt.Errorf("adding netem: %w", err)
		}
		if err := middle.plug(blueprint.End{Interface: port}); err != nil {
			return err
		}
	}
	return nil
}

// joinByRelays makes each end a TAP device.
func (f *Fabric) joinByRelays(nodes [2]*Node, w blueprint.Wire) error {
	var taps [2]int
	for i, n := range nodes {
		if err := n.Do(func() (err error) { taps[i], err = f.addTAP(w.Ends[i].Interface, w.MTU); return err }); err != nil {
			return fmt.Errorf("adding a TAP device: %w", err)
		}
	}
	for i := range taps {
		f.relays.Go(func() { shaper.Relay(taps[i], taps[1-i], f.stop, shaper.For(w, i)) })
	}
	return nil
}

// tapFrames is how many frames wait for a relay that has not been scheduled yet.
const tapFrames = 16384

func (f *Fabric) addTAP(name string, mtu int) (int, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return 0, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	f.taps = append(f.taps, fd)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return 0, err
	}
	link, err := netlink.LinkByName(name)
	if err != nil {
		return 0, err
	}
	return fd, errors.Join(netlink.LinkSetMTU(link, mtu), netlink.LinkSetTxQLen(link, tapFrames))
}
