package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/ports"
	"pq5g/internal/subscribers"
)

func (f *gnbFlags) network(n *nodeconfig.Network) error {
	override(f, "dnn", &n.DNN, f.dnn)
	if f.applies("tac") {
		digits, isHex := strings.CutPrefix(strings.ToLower(f.tac), "0x")
		base := 10
		if isHex || len(digits) == 6 {
			base = 16
		}
		tac, err := strconv.ParseUint(digits, base, 24)
		if err != nil {
			return fault.BadInputf("--tac is %q: want a number of 24 bits, as 26, 0x1a or 00001a", f.tac)
		}
		n.TAC = fmt.Sprintf("%06x", tac)
	}
	if !f.applies("slice") {
		return nil
	}
	if len(f.slices) == 0 {
		return fault.BadInputf("--slice is empty: want SST[:SD][/DNN]")
	}
	var all []nodeconfig.Slice
	for _, text := range f.slices {
		slice, dnn, _ := strings.Cut(text, "/")
		sst, sd, _ := strings.Cut(slice, ":")
		number, err := strconv.ParseUint(sst, 10, 8)
		if sd = strings.TrimPrefix(sd, "0x"); err != nil || sd != "" && len(sd) != 6 || len(dnn) == 6 && sd == "" && subscribers.IsSUPI(dnn) {
			return fault.BadInputf("--slice is %q: want SST[:SD][/DNN] with six hex digits of SD, as 1, 1:010203 or 1:010203/internet", text)
		}
		all = append(all, nodeconfig.Slice{SST: uint8(number), SD: sd, DNN: cmp.Or(dnn, n.DNN)})
	}
	n.SST, n.SD, n.DNN, n.Slices = all[0].SST, all[0].SD, all[0].DNN, all[1:]
	return nil
}

func (f *gnbFlags) call(ctx context.Context, node *nodeconfig.Node) error {
	g := node.GNB
	override(f, "concurrency", &g.Concurrency, f.concurrency)
	override(f, "rate", &g.Rate, f.rate)
	override(f, "gnbs", &g.Count, f.gnbs)
	override(f, "gnb-id", &g.ID, f.id)
	override(f, "tun", &g.TUN, f.tun)
	override(f, "tun-namespaces", &g.TUNNamespaces, f.namespaces)
	override(f, "allow-loss", &g.AllowLoss, f.allowLoss)
	override(f, "timer-scale", &g.TimerScale, f.timerScale)
	g.TUN = g.TUN || f.namespaces
	switch { // in a file, 0 stands for the default
	case f.gnbs < 1:
		return fault.BadInputf("--gnbs is %d: want at least 1", f.gnbs)
	case f.id == 0:
		return fault.BadInputf("--gnb-id is 0: want at least 1")
	case f.timerScale == 0:
		return fault.BadInputf("--timer-scale is 0: want a factor above zero")
	}
	if g.SUCI == (nodeconfig.SUCI{}) { // a key without a scheme stays an error
		g.SUCI.Scheme = "null"
	}
	if g.Concurrency == 0 && g.Rate == 0 {
		g.Concurrency = f.concurrency
	}
	if err := cmp.Or(
		f.refuse("is for testing a UPF alone, with --upf and no AMF", "upf", "pool", "upf-n3", "n4", "skip"),
		f.people(node), f.concealment(&g.SUCI), f.steps(g),
		f.address(ctx, "n2", f.n2, &g.N2), f.address(ctx, "n3", f.n3, &g.N3),
	); err != nil {
		return err
	}
	if err := cmp.Or(f.endpoint(ctx, "amf", f.amf, ports.NGAP, &g.AMF), f.traffic(ctx, &g.Echo, &g.Packets, &g.PacketSize)); err != nil {
		return err
	}
	if f.elsewhere {
		g.N2 = g.AMF.Addr() // any of its family passes the checks
	}
	if err := routeSource(g.AMF, &g.N2); err != nil {
		return err
	}
	if !g.N3.IsValid() {
		g.N3 = g.N2
	}
	if !f.set.Changed("ric") {
		return nil
	}
	node.E2 = cmp.Or(node.E2, new(nodeconfig.E2))
	if err := f.endpoint(ctx, "ric", f.ric, ports.E2APCommon, &node.E2.RIC); err != nil {
		return err
	}
	return routeSource(node.E2.RIC, &node.E2.Local)
}

func (f *gnbFlags) n4Test(ctx context.Context, t *nodeconfig.N4Test) (err error) {
	if err := f.refuse("has no meaning in the test of a UPF alone", "amf", "subscribers", "k", "opc", "op", "sqn", "mnc-digits", "tac", "slice",
		"suci", "suci-key", "suci-key-id", "procedures", "hold", "tun", "tun-namespaces", "allow-loss", "timer-scale", "gnbs", "gnb-id", "n2", "ric"); err != nil {
		return err
	}
	override(f, "count", &t.Count, f.count)
	override(f, "rate", &t.Rate, f.rate)
	override(f, "concurrency", &t.Concurrency, f.concurrency)
	override(f, "skip", &t.Skip, f.skip)
	if f.applies("pool") {
		if t.Pool, err = netip.ParsePrefix(f.pool); err != nil {
			return fault.BadInputf("--pool is %q: want the UEs' addresses that the UPF routes, as 10.60.0.0/16", f.pool)
		}
	}
	return cmp.Or(
		f.address(ctx, "upf", f.upf, &t.UPF), f.address(ctx, "upf-n3", f.upfN3, &t.UPFN3),
		f.address(ctx, "n4", f.n4, &t.N4), f.address(ctx, "n3", f.n3, &t.N3), f.traffic(ctx, &t.Echo, &t.Packets, &t.PacketSize),
	)
}

func (f *gnbFlags) readKeys() (keys subscribers.Keys, err error) {
	keys = f.keys
	for _, key := range []*string{&keys.K, &keys.OPc, &keys.OP} {
		if path, inFile := strings.CutPrefix(*key, "@"); inFile {
			if *key, err = subscribers.ReadKey(path); err != nil {
				return keys, err
			}
		}
	}
	if keys, err = keys.Clean(); err != nil {
		return keys, fault.BadInputf("--%w", err)
	}
	return keys, nil
}

// people sets the subscribers, and from them the PLMN.
func (f *gnbFlags) people(node *nodeconfig.Node) error {
	keys, err := f.readKeys()
	list := node.GNB.Subscribers
	switch {
	case err != nil:
	case !f.applies("subscribers"):
		if keys != (subscribers.Keys{}) {
			err = subscribers.Rekey(list, keys)
		}
	case f.subscribers == "":
		err = fault.BadInputf("--subscribers is missing: give the first SUPI of a range with --k and --opc, or a CSV or YAML file")
	case subscribers.IsSUPI(f.subscribers):
		if list, err = subscribers.Range(f.subscribers, max(f.count, 1), keys); err != nil {
			err = fmt.Errorf("--subscribers: %w", err)
		}
	default:
		if list, err = subscribers.Load(f.subscribers, keys); errors.Is(err, fs.ErrNotExist) {
			err = fault.BadInputf("--subscribers is %q, which is neither a file nor a SUPI such as imsi-001010000000001", f.subscribers)
		}
	}
	if err != nil {
		return err
	}
	if f.count > len(list) {
		return fault.BadInputf("--count is %d, but there are only %d subscribers", f.count, len(list))
	}
	list = list[:cmp.Or(f.count, len(list))]
	if node.GNB.Subscribers = list; !f.applies("mnc-digits") || len(list) == 0 {
		return nil
	}
	imsi := strings.TrimPrefix(list[0].SUPI, "imsi-")
	if f.mncDigits != 2 && f.mncDigits != 3 || len(imsi) < 3+f.mncDigits {
		return fault.BadInputf("--mnc-digits is %d: want 2 or 3, and a SUPI that has them", f.mncDigits)
	}
	n := &node.Network
	n.MCC, n.MNC = imsi[:3], imsi[3:3+f.mncDigits]
	for _, s := range list {
		if !strings.HasPrefix(s.SUPI, "imsi-"+n.MCC+n.MNC) {
			return fault.BadInputf("--subscribers: %s is not of the first one's PLMN, %s/%s", s.SUPI, n.MCC, n.MNC)
		}
	}
	return nil
}

func (f *gnbFlags) concealment(s *nodeconfig.SUCI) error {
	override(f, "suci", &s.Scheme, f.suci.Scheme)
	if s.Scheme == "null" {
		if f.set.Changed("suci") {
			*s = nodeconfig.SUCI{Scheme: s.Scheme}
		}
		return f.refuse("needs --suci profile-a or --suci profile-b", "suci-key", "suci-key-id")
	}
	if f.set.Changed("suci-key-id") || s.PublicKey == "" {
		s.KeyID = f.suci.KeyID
	}
	override(f, "suci-key", &s.PublicKey, f.suci.PublicKey)
	return nil
}

// steps sets the procedures. Unless they are named, --hold and --tun add a hold before the UEs leave.
func (f *gnbFlags) steps(g *nodeconfig.GNB) error {
	if f.set.Changed("procedures") {
		g.Procedures = []nodeconfig.Procedure{}
		for _, name := range f.procedures {
			g.Procedures = append(g.Procedures, nodeconfig.Procedure(strings.TrimSpace(name)))
		}
	}
	timed := f.set.Changed("hold")
	if timed && f.hold <= 0 {
		return fault.BadInputf("--hold is %s: want a time above zero", f.hold)
	}
	override(f, "hold", &g.HoldSeconds, f.hold.Seconds())
	switch {
	case !timed && !f.tun && !f.namespaces, slices.ContainsFunc(g.Procedures, nodeconfig.Procedure.Lasts):
	case g.Procedures == nil:
		plain := nodeconfig.DefaultProcedures()
		g.Procedures = slices.Insert(plain, len(plain)-1, nodeconfig.Hold)
	case timed:
		return fault.BadInputf("--hold has no effect: put hold among the procedures")
	}
	return nil
}

func (f *gnbFlags) traffic(ctx context.Context, echo *netip.AddrPort, packets, size *int) error {
	had := echo.IsValid()
	if err := f.endpoint(ctx, "echo", f.echo, ports.Echo, echo); err != nil {
		return err
	}
	if !echo.IsValid() && f.packets != 0 {
		return f.refuse("needs --echo, a UDP echo service in the data network", "packets", "packet-size")
	}
	if !had || f.set.Changed("packets") {
		*packets = f.packets
	}
	if !had || f.set.Changed("packet-size") {
		*size = f.size
	}
	return nil
}

// address sets into from a flag that was given. Of a name's addresses it takes the first of IPv4.
func (f *gnbFlags) address(ctx context.Context, flag, host string, into *netip.Addr) error {
	if !f.set.Changed(flag) {
		return nil
	}
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		*into = addr.Unmap()
		return nil
	}
	if strings.Trim(host, "0123456789.") == "" || strings.ContainsAny(host, ":/ ") {
		return fault.BadInputf("--%s is %q: want an IP address or a host's name", flag, host)
	}
	if f.elsewhere {
		*into = netip.AddrFrom4([4]byte{127, 0, 0, 1}) // only for the checks
		return nil
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	*into = found[0].Unmap()
	return nil
}

func (f *gnbFlags) endpoint(ctx context.Context, flag, text string, port uint16, into *netip.AddrPort) error {
	if host, digits, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || number == 0 {
			return fault.BadInputf("--%s is %q: want HOST or HOST:PORT, with a port from 1 to 65535", flag, text)
		}
		text, port = host, uint16(number)
	}
	var addr netip.Addr
	err := f.address(ctx, flag, text, &addr)
	if addr.IsValid() {
		*into = netip.AddrPortFrom(addr, port)
	}
	return err
}

// routeSource sets local, if it has no value, to the address from which this host reaches peer. It sends nothing.
func routeSource(peer netip.AddrPort, local *netip.Addr) error {
	if local.IsValid() || !peer.IsValid() {
		return nil
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(peer))
	if err != nil {
		return fmt.Errorf("this host has no route to %s: %w", peer.Addr(), errors.Unwrap(err))
	}
	*local = conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	return conn.Close()
}
