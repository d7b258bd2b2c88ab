package emulators

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"pq5g/emulators/internal/amf"
	"pq5g/emulators/internal/ausf"
	"pq5g/emulators/internal/dn"
	"pq5g/emulators/internal/gnb"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/n4test"
	"pq5g/emulators/internal/nrf"
	"pq5g/emulators/internal/nssf"
	"pq5g/emulators/internal/pcf"
	"pq5g/emulators/internal/sbi"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/smf"
	"pq5g/emulators/internal/udm"
	"pq5g/emulators/internal/udr"
	"pq5g/emulators/internal/upf"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// Call runs the gNB: each of its UEs registers, opens a session, sends its packets and deregisters.
// Unless the error is of the class fault.BadInput, the document holds what was measured.
func Call(ctx context.Context, node *nodeconfig.Node, o Options) (document.Call, error) {
	network, err := ident.ParseNetwork(node.Network)
	if err != nil {
		return document.Call{}, fault.Wrap(fault.BadInput, err)
	}
	if node.N4Test != nil {
		if node.GNB != nil {
			return document.Call{}, fault.BadInputf(`the sections "gnb" and "n4test" exclude each other`)
		}
		return n4test.Run(ctx, *node.N4Test, network.DNN, o.Log)
	}
	if node.GNB == nil {
		return document.Call{}, missing(RoleGNB)
	}
	g, err := gnb.New(*node.GNB, network, o.Log)
	if err != nil {
		return document.Call{}, err
	}
	if g.Gate = o.Gate; node.E2 != nil {
		return callWithE2(ctx, g, node, network.PLMN, o)
	}
	return g.Run(ctx, sctp.Backend(o.SCTP))
}

// CheckCall refuses the gNB's configuration that Call would refuse. It sends nothing.
func CheckCall(node *nodeconfig.Node) error {
	network, err := ident.ParseNetwork(node.Network)
	if err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	if node.GNB == nil {
		return missing(RoleGNB)
	}
	_, err = gnb.New(*node.GNB, network, slog.New(slog.DiscardHandler))
	return err
}

// Serve runs any other role until ctx ends, which is no error. It logs "ready" once the node is.
func Serve(ctx context.Context, role string, node *nodeconfig.Node, o Options) (document.Function, error) {
	if role == roleRIC {
		return serveRIC(ctx, node, o)
	}
	served, err := serve(ctx, role, node, o)
	return document.Function{Schema: document.FunctionSchema, Role: role, Served: append([]document.Served{}, served...)}, err
}

func serve(ctx context.Context, role string, node *nodeconfig.Node, o Options) ([]document.Served, error) {
	switch {
	case role == RoleGNB || !slices.Contains(Roles(), role):
		return nil, fault.BadInputf("%q is no role that serves", role)
	case role == "upf" && node.UPF != nil:
		return upf.Run(ctx, *node.UPF, o.Log)
	case role == "dn" && node.DN != nil:
		return dn.Run(ctx, *node.DN, o.Log)
	case role == "upf", role == "dn", role == "amf" && node.AMF == nil, role == "smf" && node.SMF == nil,
		role == "udm" && node.UDM == nil, role == "udr" && node.UDR == nil:
		return nil, missing(role)
	case node.SBI == nil:
		return nil, missing("sbi")
	}
	network, err := ident.ParseNetwork(node.Network)
	if err != nil {
		return nil, fault.Wrap(fault.BadInput, err)
	}
	f, err := sbi.New(sbi.Kind(strings.ToUpper(role)), *node.SBI, network, o.Log)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = run(ctx, f, node, sctp.Backend(o.SCTP))
	return f.Served(), err
}

func run(ctx context.Context, f *sbi.Function, node *nodeconfig.Node, backend sctp.Backend) (err error) {
	switch f.Profile.Type {
	case sbi.AMF:
		return amf.Run(ctx, f, *node.AMF, backend)
	case sbi.SMF:
		return smf.Run(ctx, f, *node.SMF)
	case sbi.NRF:
		err = nrf.Mount(f, *cmp.Or(node.NRF, &nodeconfig.NRF{}))
	case sbi.AUSF:
		ausf.Mount(f)
	case sbi.PCF:
		err = pcf.Mount(f, *cmp.Or(node.PCF, &nodeconfig.PCF{}))
	case sbi.NSSF:
		nssf.Mount(f)
	case sbi.UDM:
		err = udm.Mount(f, *node.UDM)
	case sbi.UDR:
		err = udr.Mount(f, *node.UDR)
	}
	if err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	return f.Run(ctx)
}
