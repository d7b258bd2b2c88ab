package sequence

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strings"

	"github.com/free5gc/nas/ie"
	"github.com/free5gc/nas/message"
)

// The parts of a NAS message's header (TS 24.501 9.1.1).
const (
	mobilityProtocol = 0x7e
	sessionProtocol  = 0x2e
	macAt            = 2
	sequenceAt       = 6
	bodyAt           = 7
)

// nasName names the messages of a registration and a session's establishment (TS 24.501 9.7).
func nasName(kind byte) string {
	return map[byte]string{
		0x41: "Registration request", 0x42: "Registration accept", 0x43: "Registration complete", 0x44: "Registration reject",
		0x54: "Configuration update command", 0x55: "Configuration update complete",
		0x56: "Authentication request", 0x57: "Authentication response", 0x58: "Authentication reject", 0x59: "Authentication failure",
		0x5b: "Identity request", 0x5c: "Identity response",
		0x5d: "Security mode command", 0x5e: "Security mode complete", 0x5f: "Security mode reject",
		0x64: "5GMM status", 0x67: "UL NAS transport", 0x68: "DL NAS transport",
		0xc1: "PDU session establishment request", 0xc2: "PDU session establishment accept", 0xc3: "PDU session establishment reject",
	}[kind]
}

// beginsAnother reports whether a message is of some later procedure, such as a deregistration.
func beginsAnother(kind byte) bool { return kind != 0 && nasName(kind) == "" }

// isRegistration takes only a request in plain, which is that of a UE without a security context.
func isRegistration(pdu []byte) bool { return bytes.HasPrefix(pdu, []byte{mobilityProtocol, 0, 0x41}) }

func parseNAS(plain []byte) (m message.Message) {
	decoding(func() error {
		m, _ = message.Parse(plain, nil) // it gives what it could read, beside an error for the elements that it skipped
		return nil
	})
	return m
}

func suciIn(registration []byte) (suci string) {
	decoding(func() error {
		suci = parseNAS(registration).(*message.RegReq).MobileId5GS.SUCIStr()
		return nil
	})
	return suci
}

// nasReader follows a UE's security context from the anchor key, which the AUSF sends to the AMF over the SBI.
type nasReader struct {
	*follower
	abba []byte
	null bool // the cipher is NEA0
	keys *message.SecCtx
}

// derive is the key derivation function of TS 33.220 B.2.
func derive(key []byte, code byte, parameters ...[]byte) []byte {
	input := []byte{code}
	for _, p := range parameters {
		input = binary.BigEndian.AppendUint16(append(input, p...), uint16(len(p)))
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(input)
	return mac.Sum(nil)
}

// secure derives K_AMF and the NAS keys (TS 33.501 A.7, A.8).
func (n *nasReader) secure(a *ie.NASSecAlgos) {
	if n.null = a.CipheringAlgo == 0; n.kseaf != nil {
		kamf := derive(n.kseaf, 0x6d, []byte(strings.TrimPrefix(n.chart.SUPI, "imsi-")), n.abba)
		n.keys = message.NewSecCtx(message.UESide, message.Bearer3GPP, a.CipheringAlgo, a.MsgIntAlgo,
			derive(kamf, 0x69, []byte{1}, []byte{byte(a.CipheringAlgo)})[16:], derive(kamf, 0x69, []byte{2}, []byte{byte(a.MsgIntAlgo)})[16:])
	}
}

// decipher gives the plain message only if its MAC verifies. A chart ends long before the count overflows a byte.
func (n *nasReader) decipher(pdu []byte, uplink bool) (plain []byte) {
	if n.null {
		return pdu[bodyAt:]
	}
	direction := message.DirectionDownlink
	if uplink {
		direction = message.DirectionUplink
	}
	if n.keys != nil {
		n.keys.UplinkCount.Count, n.keys.DownlinkCount.Count = uint32(pdu[sequenceAt]), uint32(pdu[sequenceAt])
		if mac, err := n.keys.NASMacCalculate(direction, pdu[sequenceAt:]); err == nil && bytes.Equal(mac, pdu[macAt:sequenceAt]) {
			plain, _ = n.keys.NASEncrypt(direction, pdu[bodyAt:]) // a failure gives none
		}
	}
	return plain
}

// read names m after the innermost NAS message, and returns that one's type, or 0 if it could not be read.
func (n *nasReader) read(m *Message, pdu []byte, uplink bool) (kind byte) {
	protection := "none"
	if len(pdu) > bodyAt && pdu[0] == mobilityProtocol && pdu[1]&15 != 0 {
		if isCiphered := pdu[1]&1 == 0; !isCiphered {
			protection, pdu = "integrity", pdu[bodyAt:]
		} else if protection, pdu = "integrity and ciphering; deciphered with the K_SEAF on the SBI", n.decipher(pdu, uplink); n.null {
			protection = "integrity, and the null cipher"
		}
	}
	if len(pdu) < 3 {
		m.Name = "NAS, not readable"
		n.notef("Ciphered NAS is read with the anchor key on the SBI, and some could not be.")
		return 0
	}
	kind = n.describe(m, pdu)
	m.Name = cmp.Or(nasName(kind), "Unknown NAS")
	m.Failure = m.Failure || strings.HasSuffix(m.Name, "reject") || strings.HasSuffix(m.Name, "failure")
	m.add("NAS protection", protection)
	return kind
}

func (n *nasReader) describe(m *Message, plain []byte) (kind byte) {
	var inner []byte
	decoding(func() error {
		inner = n.fields(m, parseNAS(plain))
		return nil
	})
	if len(inner) > 3 && inner[0] == sessionProtocol {
		n.describe(m, inner)
		return inner[3]
	}
	return plain[2]
}

// fields returns the message that a transport carries. An element that must be there, and is not, makes it panic.
func (n *nasReader) fields(m *Message, decoded message.Message) (inner []byte) {
	switch d := decoded.(type) {
	case *message.RegReq:
		m.add("Identity", d.MobileId5GS.IdStr())
	case *message.AuthReq:
		n.abba = d.ABBA.Abba
		m.add("RAND", hex.EncodeToString(d.AuthParamRAND5GAuthChlg.Rand))
		m.add("AUTN", hex.EncodeToString(d.AuthParamAUTN5GAuthChlg.Autn))
	case *message.AuthRsp:
		m.add("RES*", hex.EncodeToString(d.AuthRspParam.Res))
	case *message.SecModeCmd:
		n.secure(d.SelectedNASSecAlgos)
		m.add("Algorithms", fmt.Sprintf("NEA%d, NIA%d", d.SelectedNASSecAlgos.CipheringAlgo, d.SelectedNASSecAlgos.MsgIntAlgo))
	case *message.RegAccept:
		m.add("5G-GUTI", d.GUTI5G.GUTIStr())
	case *message.RegRej:
		m.add("Cause", fmt.Sprintf("#%d (%s)", d.Cause5GMM.Value, d.Cause5GMM))
	case *message.ULNASTransport:
		if d.DNN != nil {
			m.add("Data network", d.DNN.Value)
		}
		return d.PayloadCntr.Contents
	case *message.DLNASTransport:
		return d.PayloadCntr.Contents
	case *message.PDUSessEstReq:
		m.add("PDU session", fmt.Sprint(d.PDUSessId))
	case *message.PDUSessEstAccept:
		if address, ok := netip.AddrFromSlice(d.PDUAddr.IPv4); ok {
			m.add("UE address", address.String())
		}
	case *message.PDUSessEstRej:
		m.add("Cause", fmt.Sprintf("#%d (%s)", d.Cause5GSM.Value, d.Cause5GSM))
	}
	return nil
}
