//go:build linux

package fabric

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
)

// uplink makes a device in the node that leads outside. It ends with the node's namespace, and takes along all that the
// host got: the other end of a veth pair, with its routes and neighbours.
func (f *Fabric) uplink(u blueprint.Uplink, outside func(func() error) error) error {
	n, err := f.Node(u.End.Node)
	if err != nil {
		return err
	}
	if outside == nil {
		return errors.New("this runtime has no way out")
	}
	var namespace *os.File // its ID would mean nothing out there
	if err := n.Do(func() (err error) { namespace, err = os.Open("/proc/thread-self/ns/net"); return err }); err != nil {
		return err
	}
	defer namespace.Close()

	d := uplinkDevice{Uplink: u, namespace: netlink.NsFd(namespace.Fd()), mac: randomMAC()}
	attach := d.attachMacvlan
	if u.Parent == "" {
		d.hostMAC = randomMAC()
		attach = d.attachVeth
	}
	if err := outside(d.checkUnused); err != nil {
		return err
	}
	if err := outside(attach); err != nil {
		return err
	}
	if err := n.Do(d.rename); err != nil {
		return err
	}
	if err := n.plug(u.End); err != nil {
		return err
	}
	return n.Do(d.routeOut)
}

type uplinkDevice struct {
	blueprint.Uplink
	namespace netlink.NsFd
	// hostMAC is that of the veth pair's other end.
	mac, hostMAC net.HardwareAddr
}

// randomMAC is unicast, and locally administered. udev leaves an address alone that it finds set.
func randomMAC() net.HardwareAddr {
	mac := make(net.HardwareAddr, 6)
	_, _ = rand.Read(mac) // never fails
	mac[0] = 0x02
	return mac
}

// name is the device's while it is made, and that of the host's end for good.
func (d uplinkDevice) name() string { return fmt.Sprintf("pq5g%x", []byte(d.mac[1:])) }

func (d uplinkDevice) own() []netip.Addr {
	return append([]netip.Addr{d.End.Address.Addr()}, d.Serves...)
}

// checkUnused also refuses a peer on the host itself behind a macvlan, which never reaches its parent.
func (d uplinkDevice) checkUnused() error {
	held, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return err
	}
	for _, h := range held {
		a, _ := netip.AddrFromSlice(h.IP.To4())
		if slices.Contains(d.own(), a) {
			return fmt.Errorf("the host has %s itself: give the uplink addresses that are unused", a)
		}
		if d.Parent != "" && slices.Contains(d.Peers, a) {
			return fmt.Errorf("the peer %s is this host, which cannot be reached through %s: leave the uplink's interface out", a, d.Parent)
		}
	}
	return nil
}

func (d uplinkDevice) attachMacvlan() error {
	parent, err := netlink.LinkByName(d.Parent)
	if err != nil {
		return fmt.Errorf("the host's interface %s: %w", d.Parent, err)
	}
	if parent.Attrs().Flags&net.FlagUp == 0 {
		return fmt.Errorf("the host's interface %s is down", d.Parent)
	}
	attrs := linkAttrs(d.name())
	attrs.ParentIndex, attrs.HardwareAddr, attrs.Namespace = parent.Attrs().Index, d.mac, d.namespace
	if err := netlink.LinkAdd(&netlink.Macvlan{LinkAttrs: attrs, Mode: netlink.MACVLAN_MODE_BRIDGE}); err != nil {
		return fmt.Errorf("adding a macvlan to %s, which must be Ethernet and no bridge's port: %w", d.Parent, err)
	}
	return nil
}

// attachVeth gives the host's end no address, so both ends are told their neighbours.
func (d uplinkDevice) attachVeth() error {
	veth := netlink.NewVeth(linkAttrs(d.name()))
	veth.HardwareAddr, veth.Flags = d.hostMAC, net.FlagUp
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = d.name(), d.mac, d.namespace
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("adding a veth pair: %w", err)
	}
	for _, a := range d.own() {
		err := errors.Join(netlink.NeighSet(neighbour(veth.Index, a, d.mac)), netlink.RouteAdd(onLink(veth.Index, a)))
		if errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("the host has a route to %s already, as it does while another lab has that address", a)
		} else if err != nil {
			return fmt.Errorf("the host's route to %s: %w", a, err)
		}
	}
	return nil
}

func (d uplinkDevice) rename() error {
	link, err := netlink.LinkByName(d.name())
	if err != nil {
		return err
	}
	return netlink.LinkSetName(link, d.End.Interface)
}

// routeOut routes to the peers alone. The strict reverse-path filter then drops what anyone else sends.
func (d uplinkDevice) routeOut() error {
	link, err := netlink.LinkByName(d.End.Interface)
	if err != nil {
		return err
	}
	index := link.Attrs().Index
	errs := []error{
		os.WriteFile("/proc/sys/net/ipv4/conf/"+d.End.Interface+"/rp_filter", []byte("1"), 0),
		os.WriteFile("/proc/sys/net/ipv4/neigh/"+d.End.Interface+"/proxy_delay", []byte("0"), 0),
	}
	if d.Via.IsValid() {
		errs = append(errs, netlink.RouteAdd(onLink(index, d.Via)))
	}
	for _, peer := range d.Peers {
		r := onLink(index, peer)
		switch {
		case peer == d.Via:
			continue
		case d.Via.IsValid():
			r.Scope, r.Gw = netlink.SCOPE_UNIVERSE, d.Via.AsSlice()
		case d.hostMAC != nil:
			errs = append(errs, netlink.NeighSet(neighbour(index, peer, d.hostMAC)))
		}
		errs = append(errs, netlink.RouteAdd(r))
	}
	for _, a := range d.Serves {
		errs = append(errs, netlink.NeighSet(&netlink.Neigh{LinkIndex: index, Family: netlink.FAMILY_V4, Flags: netlink.NTF_PROXY, IP: a.AsSlice()}))
	}
	return errors.Join(errs...)
}

func onLink(index int, to netip.Addr) *netlink.Route {
	return &netlink.Route{LinkIndex: index, Dst: netlink.NewIPNet(to.AsSlice()), Scope: netlink.SCOPE_LINK}
}

func neighbour(index int, a netip.Addr, mac net.HardwareAddr) *netlink.Neigh {
	return &netlink.Neigh{LinkIndex: index, Family: netlink.FAMILY_V4, State: netlink.NUD_PERMANENT, IP: a.AsSlice(), HardwareAddr: mac}
}
