package amf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/ngap"
	"pq5g/emulators/internal/sbi"
)

// node is what a gNB has said of itself. It does not change once it is shared.
type node struct {
	id     nodeID
	name   string
	slices map[ident.TAI][]ident.Slice // only those that the AMF serves too
}

// nodeID is a Global gNB ID. It is zero for other kinds of node, which cannot be the target of a handover.
type nodeID struct {
	plmn ident.PLMN
	gnb  sbi.GNBID
}

func idOf(global *ie.GlobalRANNodeID) nodeID {
	gnb, ok := global.Choice.(*ie.GlobalGNBID)
	if !ok {
		return nodeID{}
	}
	id, ok := gnb.GNBID.Choice.(*ie.GNBIDForGNBID)
	if !ok {
		return nodeID{}
	}
	var padded [4]byte
	copy(padded[:], id.Value.Bytes)
	bits := int(id.Value.BitLength)
	value := fmt.Sprintf("%0*x", (bits+3)/4, binary.BigEndian.Uint32(padded[:])>>(32-bits))
	return nodeID{ngap.PLMN(gnb.PLMNIdentity), sbi.GNBID{Bits: bits, Value: value}}
}

// setUp runs TS 38.413 8.7.1. A new setup ends the connections of the one before.
func (g *association) setUp(m *message.NGSetupRequest) (err error) {
	g.retire("its gNB set up again")
	n := node{id: idOf(m.GlobalRANNodeID)}
	if m.RANNodeName != nil {
		n.name = string(m.RANNodeName.Value)
	}
	if n.slices, err = g.shared(m.SupportedTAList); err != nil {
		return fmt.Errorf("NG Setup refused: %w", err)
	}
	g.mu.Lock()
	g.node.Store(&n)
	g.gnbs = append(g.gnbs, g)
	g.mu.Unlock()

	supported := ngap.SliceSupport(g.Network.Slices()...)
	g.Log.Info("NG Setup", "gnb", n.id.gnb.Value, "name", n.name, "areas", slices.Collect(maps.Keys(n.slices)))
	g.send(ngap.CommonStream, &message.NGSetupResponse{
		AMFName:             &ie.AMFName{Value: "pq5g-amf"},
		ServedGUAMIList:     &ie.ServedGUAMIList{List: []ie.ServedGUAMIItem{{GUAMI: ngap.GUAMI(g.guami)}}},
		RelativeAMFCapacity: &ie.RelativeAMFCapacity{Value: 255},
		PLMNSupportList:     &ie.PLMNSupportList{List: []ie.PLMNSupportItem{{PLMNIdentity: ngap.PLMNIdentity(g.Network.PLMN), SliceSupportList: supported}}},
	})
	return nil
}

// shared returns the tracking areas and slices that both the gNB and the AMF serve. There must be some.
func (g *association) shared(list *ie.SupportedTAList) (map[ident.TAI][]ident.Slice, error) {
	const mostNamed = 8
	both := map[ident.TAI][]ident.Slice{}
	var otherAreas []ident.TAI
	var otherSlices []ident.Slice
	for _, item := range list.List {
		for _, broadcast := range item.BroadcastPLMNList.List {
			area, offered := ngap.TAI(broadcast.PLMNIdentity, item.TAC), ngap.Slices(broadcast.TAISliceSupportList)
			if !slices.Contains(g.areas, area) {
				otherAreas = append(otherAreas, area)
			} else if common := within(g.Network.Slices(), offered); len(common) > 0 {
				both[area] = common
			} else {
				otherSlices = offered
			}
		}
	}
	switch {
	case len(both) > 0:
		return both, nil
	case len(otherSlices) > 0:
		return nil, refusef(ngap.RadioCause(ie.CauseRadioNetworkPresentSliceNotSupported),
			"the AMF serves %v, and the gNB offers %v", g.Network.Slices(), otherSlices[:min(len(otherSlices), mostNamed)])
	}
	return nil, refusef(ngap.MiscCause(ie.CauseMiscPresentUnknownPLMNOrSNPN),
		"the AMF serves %v, and the gNB offers %v", g.areas, otherAreas[:min(len(otherAreas), mostNamed)])
}

// update runs TS 38.413 8.7.2. After a refusal the old configuration stands.
func (g *association) update(m *message.RANConfigurationUpdate) (err error) {
	n := *g.node.Load()
	if m.GlobalRANNodeID != nil {
		n.id = idOf(m.GlobalRANNodeID)
	}
	if m.RANNodeName != nil {
		n.name = string(m.RANNodeName.Value)
	}
	if m.SupportedTAList != nil {
		if n.slices, err = g.shared(m.SupportedTAList); err != nil {
			return fmt.Errorf("RAN configuration update refused: %w", err)
		}
	}
	g.node.Store(&n)
	g.Log.Info("RAN configuration updated", "gnb", n.id.gnb.Value, "name", n.name, "areas", slices.Collect(maps.Keys(n.slices)))
	g.send(ngap.CommonStream, &message.RANConfigurationUpdateAcknowledge{})
	return nil
}

// reset runs TS 38.413 8.7.4.2.2. The acknowledgement lists the connections as they were named, known or not.
func (g *association) reset(m *message.NGReset) error {
	reason := "NG Reset with " + ngap.Cause(m.Cause)
	var answer message.NGResetAcknowledge
	switch part := m.ResetType.Choice.(type) {
	case *ie.ResetAll:
		g.loseAll(reason)
	case *ie.UEAssociatedLogicalNGConnectionList:
		for _, item := range part.List {
			if l := g.named(item.AMFUENGAPID, item.RANUENGAPID); l != nil {
				l.lose(reason)
			}
		}
		answer.UEAssociatedLogicalNGConnectionList = part
	default:
		return refusef(ngap.ProtocolCause(ie.CauseProtocolPresentAbstractSyntaxErrorReject), "NG Reset of an unknown type")
	}
	g.Log.Info("NG Reset", "whole", answer.UEAssociatedLogicalNGConnectionList == nil, "reason", ngap.Cause(m.Cause))
	g.send(ngap.CommonStream, &answer)
	return nil
}

// retire undoes NG Setup.
func (g *association) retire(reason string) {
	g.mu.Lock()
	g.node.Store(nil)
	g.gnbs = slices.DeleteFunc(g.gnbs, func(other *association) bool { return other == g })
	g.mu.Unlock()
	g.loseAll(reason)
}

// gnb returns the association of a gNB, or nil. One that has restarted may still have an older one too.
func (a *amf) gnb(id nodeID) *association {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, g := range slices.Backward(a.gnbs) {
		if id != (nodeID{}) && g.node.Load().id == id {
			return g
		}
	}
	return nil
}

// covering returns the gNBs of a tracking area.
func (a *amf) covering(area ident.TAI) []*association {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.gnbs), func(g *association) bool { return len(g.slicesIn(area)) == 0 })
}

func (g *association) slicesIn(area ident.TAI) []ident.Slice {
	if n := g.node.Load(); n != nil {
		return n.slices[area]
	}
	return nil
}

// relayConfiguration passes on what gNBs tell each other to set Xn up (TS 38.413 8.8.1).
func (g *association) relayConfiguration(m *message.UplinkRANConfigurationTransfer) error {
	transfer := m.SONConfigurationTransferUL
	if transfer == nil {
		return nil
	}
	target := g.gnb(idOf(transfer.TargetRANNodeIDSON.GlobalRANNodeID))
	if target == nil {
		return errors.New("a configuration transfer for an unknown gNB")
	}
	target.send(ngap.CommonStream, &message.DownlinkRANConfigurationTransfer{SONConfigurationTransferDL: transfer})
	return nil
}
