package ngap

import (
	"encoding/hex"
	"fmt"

	"github.com/free5gc/ngap/aper"
	"github.com/free5gc/ngap/ie"

	"pq5g/emulators/internal/ident"
)

// octets decodes hex that has been checked. Other text gives too few octets, which the codec refuses.
func octets(text string) []byte {
	b, _ := hex.DecodeString(text)
	return b
}

// Bits is a bit string of the first n bits of b.
func Bits(n uint64, b ...byte) aper.BitString { return aper.BitString{Bytes: b, BitLength: n} }

// PLMNIdentity encodes p. Unlike in NAS, a three-digit MNC keeps its order (TS 38.413 9.3.3.5).
func PLMNIdentity(p ident.PLMN) *ie.PLMNIdentity {
	if len(p.MNC) == 3 {
		return &ie.PLMNIdentity{Value: ident.PackDigits(p.MCC + p.MNC)}
	}
	return &ie.PLMNIdentity{Value: append(ident.PackDigits(p.MCC), ident.PackDigits(p.MNC)...)}
}

// PLMN undoes PLMNIdentity.
func PLMN(id *ie.PLMNIdentity) ident.PLMN {
	digits := ident.UnpackDigits(id.Value)
	switch {
	case len(digits) < 5:
		return ident.PLMN{MCC: digits}
	case digits[3] == 'f':
		return ident.PLMN{MCC: digits[:3], MNC: digits[4:]}
	}
	return ident.PLMN{MCC: digits[:3], MNC: digits[3:]}
}

// TAC encodes a tracking area's code.
func TAC(t ident.TAI) *ie.TAC { return &ie.TAC{Value: octets(t.TAC)} }

// TAI decodes a tracking area.
func TAI(plmn *ie.PLMNIdentity, tac *ie.TAC) ident.TAI {
	return ident.TAI{PLMN: PLMN(plmn), TAC: hex.EncodeToString(tac.Value)}
}

// SNSSAI encodes a slice.
func SNSSAI(s ident.Slice) *ie.SNSSAI {
	encoded := &ie.SNSSAI{SST: &ie.SST{Value: []byte{s.SST}}}
	if s.SD != "" {
		encoded.SD = &ie.SD{Value: octets(s.SD)}
	}
	return encoded
}

// SliceSupport encodes a list.
func SliceSupport(all ...ident.Slice) *ie.SliceSupportList {
	list := new(ie.SliceSupportList)
	for _, s := range all {
		list.List = append(list.List, ie.SliceSupportItem{SNSSAI: SNSSAI(s)})
	}
	return list
}

// Slices decodes a list.
func Slices(list *ie.SliceSupportList) []ident.Slice {
	var all []ident.Slice
	for _, item := range list.List {
		s := ident.Slice{SST: item.SNSSAI.SST.Value[0]}
		if item.SNSSAI.SD != nil {
			s.SD = hex.EncodeToString(item.SNSSAI.SD.Value)
		}
		all = append(all, s)
	}
	return all
}

// GUAMI encodes an AMF's identity, which must be well formed.
func GUAMI(g ident.GUAMI) *ie.GUAMI {
	id := octets(g.AMFID)
	return &ie.GUAMI{
		PLMNIdentity: PLMNIdentity(g.PLMN),
		AMFRegionID:  &ie.AMFRegionID{Value: Bits(8, id[0])},
		AMFSetID:     &ie.AMFSetID{Value: Bits(10, id[1], id[2]&0xc0)},
		AMFPointer:   &ie.AMFPointer{Value: Bits(6, id[2]<<2)},
	}
}

// NASCause is a cause of the NAS group.
func NASCause(v aper.Enumerated) *ie.Cause { return &ie.Cause{Choice: &ie.CauseNas{Value: v}} }

// RadioCause is a cause of the radio network group.
func RadioCause(v aper.Enumerated) *ie.Cause {
	return &ie.Cause{Choice: &ie.CauseRadioNetwork{Value: v}}
}

// ProtocolCause is a cause of the protocol group.
func ProtocolCause(v aper.Enumerated) *ie.Cause {
	return &ie.Cause{Choice: &ie.CauseProtocol{Value: v}}
}

// MiscCause is a cause of the miscellaneous group.
func MiscCause(v aper.Enumerated) *ie.Cause { return &ie.Cause{Choice: &ie.CauseMisc{Value: v}} }

// Cause names a cause, which may be nil (TS 38.413 9.3.1.2). The rarer ones appear by number.
func Cause(c *ie.Cause) string {
	type names = map[aper.Enumerated]string
	name := func(group string, v aper.Enumerated, known names) string {
		if text, ok := known[v]; ok {
			return "cause " + group + "/" + text
		}
		return fmt.Sprintf("cause %s/%d", group, v)
	}
	if c == nil {
		return "no cause"
	}
	switch c := c.Choice.(type) {
	case *ie.CauseRadioNetwork:
		return name("radioNetwork", c.Value, names{
			ie.CauseRadioNetworkPresentUnspecified:                                 "unspecified",
			ie.CauseRadioNetworkPresentUnknownLocalUENGAPID:                        "unknown-local-UE-NGAP-ID",
			ie.CauseRadioNetworkPresentSliceNotSupported:                           "slice-not-supported",
			ie.CauseRadioNetworkPresentInconsistentRemoteUENGAPID:                  "inconsistent-remote-UE-NGAP-ID",
			ie.CauseRadioNetworkPresentUnknownPDUSessionID:                         "unknown-PDU-session-ID",
			ie.CauseRadioNetworkPresentUserInactivity:                              "user-inactivity",
			ie.CauseRadioNetworkPresentRadioConnectionWithUeLost:                   "radio-connection-with-ue-lost",
			ie.CauseRadioNetworkPresentReleaseDueToCnDetectedMobility:              "release-due-to-cn-detected-mobility",
			ie.CauseRadioNetworkPresentSuccessfulHandover:                          "successful-handover",
			ie.CauseRadioNetworkPresentHandoverCancelled:                           "handover-cancelled",
			ie.CauseRadioNetworkPresentUnknownTargetID:                             "unknown-targetID",
			ie.CauseRadioNetworkPresentHoTargetNotAllowed:                          "ho-target-not-allowed",
			ie.CauseRadioNetworkPresentHoFailureInTarget5GCNgranNodeOrTargetSystem: "ho-failure-in-target-5GC-ngran-node-or-target-system",
		})
	case *ie.CauseTransport:
		return name("transport", c.Value, nil)
	case *ie.CauseNas:
		return name("nas", c.Value, names{
			ie.CauseNasPresentNormalRelease:         "normal-release",
			ie.CauseNasPresentAuthenticationFailure: "authentication-failure",
			ie.CauseNasPresentDeregister:            "deregister",
			ie.CauseNasPresentUnspecified:           "unspecified",
		})
	case *ie.CauseProtocol:
		return name("protocol", c.Value, names{
			ie.CauseProtocolPresentTransferSyntaxError:                   "transfer-syntax-error",
			ie.CauseProtocolPresentAbstractSyntaxErrorReject:             "abstract-syntax-error-reject",
			ie.CauseProtocolPresentMessageNotCompatibleWithReceiverState: "message-not-compatible-with-receiver-state",
			ie.CauseProtocolPresentUnspecified:                           "unspecified",
		})
	case *ie.CauseMisc:
		return name("misc", c.Value, names{
			ie.CauseMiscPresentControlProcessingOverload: "control-processing-overload",
			ie.CauseMiscPresentUnknownPLMNOrSNPN:         "unknown-PLMN-or-SNPN",
			ie.CauseMiscPresentUnspecified:               "unspecified",
		})
	}
	return "an unknown cause"
}
