package sctp

import (
	"net"
	"net/netip"

	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
)

// keepOnly has the kernel drop the packets for other ports. A raw socket gets all of its address, so without this each of
// many gNBs would read the packets of them all. The reader checks the port anyway, so a failure costs only time.
func keepOnly(socket *net.IPConn, local netip.AddrPort) {
	if !local.Addr().Is4() {
		return
	}
	program, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadMemShift{}, // the length of the IP header
		bpf.LoadIndirect{Off: 2, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(local.Port()), SkipFalse: 1},
		bpf.RetConstant{Val: 1 << 16},
		bpf.RetConstant{},
	})
	if err == nil {
		_ = ipv4.NewPacketConn(socket).SetBPF(program)
	}
}
