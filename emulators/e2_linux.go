package emulators

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"pq5g/emulators/internal/e2agent"
	"pq5g/emulators/internal/gnb"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/ric"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/xapp"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
)

// serveRIC runs the near-RT RIC with its xApp.
func serveRIC(ctx context.Context, node *nodeconfig.Node, o Options) (document.Function, error) {
	doc := document.Function{Schema: document.FunctionSchema, Role: roleRIC, Served: []document.Served{}}
	network, err := ident.ParseNetwork(node.Network)
	if err != nil {
		return doc, fault.Wrap(fault.BadInput, err)
	}
	if node.RIC == nil {
		return doc, missing(roleRIC)
	}
	app, err := xapp.New(node.RIC.XApp)
	if err != nil {
		return doc, err
	}
	served, e2, err := ric.Run(ctx, node.RIC.Listen, network.PLMN, app, sctp.Backend(o.SCTP), o.Log)
	doc.Served, doc.E2 = append(doc.Served, served...), e2
	return doc, err
}

// callWithE2 runs a call once the RIC has subscribed to every gNB.
func callWithE2(ctx context.Context, g *gnb.GNB, node *nodeconfig.Node, plmn ident.PLMN, o Options) (document.Call, error) {
	call := document.Call{Schema: document.CallSchema, UEs: []document.UE{}}
	agents, err := e2agent.Start(*node.E2, plmn, radio{g, node.GNB.AMF.Addr()}, sctp.Backend(o.SCTP), o.Log)
	if err != nil {
		call.Error = err.Error()
		return call, err
	}
	e2Err := agents.AwaitSubscriptions(ctx)
	if e2Err == nil {
		if call, err = g.Run(ctx, sctp.Backend(o.SCTP)); err == nil {
			e2Err = agents.AwaitIndications(ctx)
		}
		agents.AwaitCoverage()
	}
	call.E2 = agents.Stop()
	call.SCTP = call.E2.SCTP
	if e2Err != nil {
		call.Error = e2Err.Error()
	}
	return call, cmp.Or(err, e2Err)
}

// radio shows the gNBs to their agents.
type radio struct {
	gnb *gnb.GNB
	amf netip.Addr
}

func (r radio) IDs() []uint32 { return r.gnb.IDs() }

// AMF is its address. E2 Setup comes before NG Setup, which would tell its name.
func (r radio) AMF() string { return r.amf.WithZone("").String() }

func (r radio) Counters(id uint32) e2agent.Counters {
	c := r.gnb.Counters(id)
	return e2agent.Counters{UEs: c.UEs, Sessions: c.Sessions, UplinkBytes: c.UplinkBytes, DownlinkBytes: c.DownlinkBytes}
}

func (r radio) HandOver(ctx context.Context, ue int64, from, to uint32) error {
	for _, c := range r.gnb.Connected(from) {
		if c.AMFID != ue {
			continue
		}
		if from == to {
			return nil
		}
		moved, err := r.gnb.HandOver(ctx, from, to, c.SUPI)
		if err == nil && moved == 0 {
			return fmt.Errorf("the UE with AMF UE NGAP ID %d did not move", ue)
		}
		return err
	}
	return fmt.Errorf("no UE has AMF UE NGAP ID %d", ue)
}
