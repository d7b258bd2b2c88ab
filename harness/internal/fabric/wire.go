//go:build linux

package fabric

import (
	"errors"
	"fmt"
	"strings"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"pq5g/harness/internal/blueprint"
)

// The offloads, by the start or the end of the kernel's names for them.
const (
	scatterGather = "tx-scatter-gather"
	sctpChecksum  = "tx-checksum-sctp"
	anyChecksum   = "tx-checksum-"
	segmentation  = "-segmentation"
	segmentList   = "tx-gso-list"
)

func (f *Fabric) connect(w blueprint.Wire, shaper string) error {
	a, aErr := f.Node(w.Ends[0].Node)
	b, bErr := f.Node(w.Ends[1].Node)
	if err := errors.Join(aErr, bErr, w.Shape.Check()); err != nil {
		return err
	}
	if !w.Shape.Plain() {
		return f.connectShaped([2]*Node{a, b}, w, shaper)
	}
	if err := addVeth(a, w.Ends[0].Interface, b, w.Ends[1].Interface, w.MTU); err != nil {
		return err
	}
	return errors.Join(a.plug(w.Ends[0]), b.plug(w.Ends[1]))
}

func addVeth(a *Node, name string, b *Node, peer string, mtu int) error {
	veth := netlink.NewVeth(linkAttrs(name))
	veth.MTU, veth.PeerName, veth.PeerNamespace = mtu, peer, netlink.NsPid(b.tid)
	if err := a.Do(func() error { return netlink.LinkAdd(veth) }); err != nil {
		return fmt.Errorf("adding a veth pair: %w", err)
	}
	return nil
}

// plug brings an interface up, without the offloads that are named.
func (n *Node) plug(end blueprint.End, without ...string) error {
	if n.spec.Router {
		// With scatter-gather, a forwarded packet shares pages with the one that a capture has queued. XFRM at the
		// far end decrypts them in place, and the capture shows plaintext that was never on the wire.
		without = append(without, scatterGather)
	}
	if end.NoSCTPOffload {
		without = append(without, sctpChecksum)
	}
	return n.Do(func() error {
		link, err := netlink.LinkByName(end.Interface)
		if err != nil {
			return err
		}
		if n.spec.Switch {
			err = netlink.LinkSetMaster(link, &netlink.Bridge{LinkAttrs: linkAttrs(bridgeName)})
		} else {
			err = netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(end.Address)})
		}
		if err == nil && without != nil {
			err = turnOff(end.Interface, without)
		}
		if err != nil {
			return err
		}
		return netlink.LinkSetUp(link)
	})
}

func turnOff(name string, offloads []string) error {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return err
	}
	defer tool.Close()
	features, err := tool.Features(name)
	if err != nil {
		return fmt.Errorf("reading the offloads of %s: %w", name, err)
	}
	change := map[string]bool{}
	for feature, on := range features {
		for _, offload := range offloads {
			if on && (strings.HasPrefix(feature, offload) || strings.HasSuffix(feature, offload)) {
				change[feature] = false
			}
		}
	}
	if err := tool.Change(name, change); err != nil {
		return fmt.Errorf("turning offloads of %s off: %w", name, err)
	}
	return nil
}
