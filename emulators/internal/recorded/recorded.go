// Package recorded gives tests what others made: three calls between UERANSIM and free5GC, and 3GPP's test data.
package recorded

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"pq5g/internal/nodeconfig"
	"pq5g/internal/ports"
	"pq5g/internal/testenv"
)

// The subscriber and the home network's key of all three calls, which are free5GC's published samples.
const (
	SUPI       = "imsi-208930000000001"
	K          = "8baf473f2f8fd09487cccbd7097c6862"
	OPc        = "8e27b6af0e692e750f32667a3b14605d"
	PrivateKey = "c53c22208b61860b06c62e5406a7b330c2b577aa5558981510d128247d38bd1d"
)

// Network is that of all three calls.
func Network() nodeconfig.Network {
	return nodeconfig.Network{MCC: "208", MNC: "93", TAC: "000001", SST: 1, SD: "010203", DNN: "internet"}
}

// Call names a capture, with keys that other code derived from it.
type Call struct{ Name, KAUSF, KSEAF, KAMF string }

// Calls lists them.
func Calls() []Call {
	return []Call{{
		"null-nea0",
		"e284b10f78116e11b8271dd49ccbeddc0ca60964255167487821facf4812fbe5",
		"8414687d1a8154d2f186a0b98a78545818dff79170c7b29de38ab6749c87803e",
		"390ae80d190122e8fc43030ed2c07058d21952dc6e6b7513a867b9a516f80501",
	}, {
		"profilea-nea2",
		"ae5172fdeb67813bb4e0e4643ce041785433d9952e9faf06e57367d660597a3d",
		"56a22d529669b1615744b50a342c9197b97e75f559ba506a283592c2708d47fd",
		"13bf4c8cd984945dfbfe1d4d2537a271929dc20698ef431f10137eff24ec638e",
	}, {
		"resync",
		"0d8508a0c543bc79face1c711af899da531361f5b50206150f7f1784a7aa48c6",
		"f65f96b99cd7389a704d8ebfa3a9e6f1c28ae30ac546c690efd19a43d3879dc3",
		"73ba6b5f06712a75582835049ff354d14072b6600371b5813a59214fc83f1b36",
	}}
}

// Message is one NGAP message.
type Message struct {
	Uplink bool
	Raw    []byte
	NGAP   message.Message
	NAS    []byte // nil where it carries none
}

// N2 returns a call's messages in order, without SCTP's retransmissions.
func (c Call) N2(t testing.TB) []Message {
	t.Helper()
	file, err := os.ReadFile(testenv.Shared(t, "captures/free5gc/"+c.Name+"-n2.pcap"))
	check(t, err)
	reader, err := pcapgo.NewReader(bytes.NewReader(file))
	check(t, err)
	var all []Message
	seen := map[string]bool{}
	for {
		frame, _, err := reader.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return all
		}
		check(t, err)
		sctp := gopacket.NewPacket(frame, reader.LinkType(), gopacket.Default).Layer(layers.LayerTypeSCTP).(*layers.SCTP)
		for chunks := sctp.Payload; len(chunks) > 0; {
			length := int(binary.BigEndian.Uint16(chunks[2:]))
			if chunk := chunks[:length]; layers.SCTPChunkType(chunk[0]) == layers.SCTPChunkTypeData && !seen[string(chunk[4:])] {
				seen[string(chunk[4:])] = true
				m, err := message.Parse(chunk[16:])
				check(t, err)
				all = append(all, Message{sctp.DstPort == ports.NGAP, chunk[16:], m, NAS(m)})
			}
			chunks = chunks[min((length+3)&^3, len(chunks)):]
		}
	}
}

// NAS returns the NAS message inside m, or nil.
func NAS(m message.Message) []byte {
	var pdu *ie.NASPDU
	switch m := m.(type) {
	case *message.InitialUEMessage:
		pdu = m.NASPDU
	case *message.UplinkNASTransport:
		pdu = m.NASPDU
	case *message.DownlinkNASTransport:
		pdu = m.NASPDU
	case *message.InitialContextSetupRequest:
		pdu = m.NASPDU
	case *message.PDUSessionResourceSetupRequest:
		pdu = m.PDUSessionResourceSetupListSUReq.List[0].PDUSessionNASPDU
	}
	if pdu == nil {
		return nil
	}
	return pdu.Value
}

// Hex is bytes that a test or a JSON file gives in hex.
type Hex []byte

// UnmarshalText decodes them.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

// Vectors decodes a file of published 3GPP test data.
func Vectors[T any](t testing.TB, name string) T {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, "vectors/3gpp/"+name))
	check(t, err)
	var file struct{ Tests T }
	check(t, json.Unmarshal(data, &file))
	return file.Tests
}

// Damage returns a copy of data with a few bits flipped, cut short, or both.
func Damage(random *rand.Rand, data []byte) []byte {
	data = bytes.Clone(data)
	for range 1 + random.IntN(3) {
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
	}
	if random.IntN(8) == 0 {
		return data[:1+random.IntN(len(data))]
	}
	return data
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
