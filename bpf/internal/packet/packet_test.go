package packet_test

import (
	"bytes"
	"slices"
	"testing"

	"pq5g/bpf/internal/packet"
	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/fuzztest"
)

func TestClasses(t *testing.T) {
	for _, s := range wiretest.Samples() {
		etherType, rest := s.Frame[12:14], s.Frame[14:]
		frames := map[packet.Link][]byte{
			packet.Ethernet: s.Frame,
			packet.Cooked:   slices.Concat(make([]byte, 14), etherType, rest),
			packet.Cooked2:  slices.Concat(etherType, make([]byte, 18), rest),
		}
		if _, ip := (packet.Frame{Link: packet.Ethernet, Data: s.Frame}).Network(); ip != nil {
			frames[packet.Raw], frames[packet.Null] = ip, append(make([]byte, 4), ip...)
		}
		for link, data := range frames {
			if p := packet.Parse(packet.Frame{Link: link, Data: data, Length: len(data)}); p.Class != s.Class || p.Cut {
				t.Errorf("%s on link %d: class %d, cut %v; want class %d", s.Name, link, p.Class, p.Cut, s.Class)
			}
		}
	}
}

func TestServices(t *testing.T) {
	sbi, err := packet.ParsePorts([]string{"8000", "29500-29600"})
	if err != nil {
		t.Fatal(err)
	}
	var tally packet.Tally
	for _, s := range wiretest.Samples() {
		tally.Add(new(packet.Parse(packet.Frame{Link: packet.Ethernet, Data: s.Frame, Length: len(s.Frame)})), sbi)
	}
	// Each sample comes in two versions of IP and with three sets of tags.
	want := map[string]uint64{"sbi": 6, "ngap": 6, "e2ap": 6, "gtpu": 24, "pfcp": 15, "ike": 12, "esp_plain": 6, "esp_in_udp": 6, "other": 39}
	for _, v := range tally.Traffic.Document().Volumes() {
		if v.Packets != want[v.Name] {
			t.Errorf("%s: %d packets, want %d", v.Name, v.Packets, want[v.Name])
		}
	}
	for _, bad := range []string{"", "0", "65536", "9-8", "http", "1-2-3"} {
		if _, err := packet.ParsePorts([]string{bad}); err == nil {
			t.Errorf("port %q was accepted", bad)
		}
	}
}

func TestCutFrameIsRightOrMarked(t *testing.T) {
	for _, s := range wiretest.Samples() {
		for n := range len(s.Frame) {
			p := packet.Parse(packet.Frame{Link: packet.Ethernet, Data: s.Frame[:n], Length: len(s.Frame)})
			if whole := packet.Parse(packet.Frame{Link: packet.Ethernet, Data: s.Frame}); (p.Class != s.Class || p.Service != whole.Service) && !p.Cut {
				t.Errorf("%s cut to %d bytes passes for class %d and service %d", s.Name, n, p.Class, p.Service)
			}
		}
	}
}

// FuzzParse holds a frame that a capture has cut against the whole one.
func FuzzParse(f *testing.F) {
	for _, s := range wiretest.Samples() {
		f.Add(uint16(packet.Ethernet), s.Frame, uint16(50))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, link uint16, data []byte, kept uint16) {
		frame := packet.Frame{Link: packet.Link(link), Data: data, Length: len(data)}
		whole := packet.Parse(frame)
		if whole.Cut || whole.Size > len(data) || len(whole.Payload) > whole.Size || !bytes.Contains(data, whole.Payload) {
			t.Fatalf("%+v", whole)
		}
		frame.Data = data[:min(len(data), int(kept))]
		if cut := packet.Parse(frame); !cut.Cut && (cut.Class != whole.Class || cut.Service != whole.Service || !bytes.Equal(cut.Payload, whole.Payload)) {
			t.Fatalf("cut to %d bytes, %+v passes for %+v", kept, whole, cut)
		}
	}))
}
