package sequence

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/pcapgo"
	"golang.org/x/net/http2/hpack"

	"pq5g/harness/internal/dissect"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/fuzztest"
	"pq5g/internal/plaintext"
	"pq5g/internal/testenv"
)

type captured struct {
	link string
	at   time.Time
	ip   []byte
}

// recordedCall is one between UERANSIM and free5GC, without ciphering.
func recordedCall(t testing.TB) (packets []captured, m *results.Manifest) {
	m = new(results.Manifest)
	for _, link := range []string{"n2", "n4", "n3"} {
		file, err := os.ReadFile(testenv.Shared(t, "captures/free5gc/null-nea0-"+link+".pcap"))
		if err != nil {
			t.Fatal(err)
		}
		r, err := pcapgo.NewReader(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		first := len(packets)
		for frame, info, err := r.ReadPacketData(); err == nil; frame, info, err = r.ReadPacketData() {
			ip := gopacket.NewPacket(frame, r.LinkType(), gopacket.Default).NetworkLayer()
			packets = append(packets, captured{link, info.Timestamp, slices.Concat(ip.LayerContents(), ip.LayerPayload())})
		}
		p, _ := dissect.ParseIP(packets[first].ip)
		m.Links = append(m.Links, plan.Link{Name: link, Initiator: plan.End{Address: p.From}, Responder: plan.End{Address: p.To}})
	}
	return packets, m
}

func chartOf(packets []captured, m *results.Manifest) Chart {
	files, le := fstest.MapFS{}, binary.LittleEndian
	for _, p := range packets {
		name := plan.PcapPath(p.link)
		if files[name] == nil {
			files[name] = &fstest.MapFile{Data: le.AppendUint32(append(le.AppendUint32(nil, 0xa1b23c4d), make([]byte, 16)...), 101)}
		}
		for _, word := range []int{int(p.at.Unix()), p.at.Nanosecond(), len(p.ip), len(p.ip)} {
			files[name].Data = le.AppendUint32(files[name].Data, uint32(word))
		}
		files[name].Data = append(files[name].Data, p.ip...)
	}
	return Read(files, m, 1)
}

// wantText fails if a peer's bytes have got into a chart as anything but one line of text.
func wantText(t *testing.T, c Chart) {
	t.Helper()
	if _, err := json.Marshal(c); err != nil {
		t.Error(err)
	}
	for _, m := range c.Messages {
		texts := []string{c.SUPI, m.Name, m.Carrier}
		for _, field := range m.Fields {
			texts = append(texts, field.Name, field.Value)
		}
		if text := strings.Join(texts, " "); plaintext.Line(text) != text {
			t.Errorf("the chart has %q", text)
		}
	}
}

// FuzzCall replaces one packet of a call.
func FuzzCall(f *testing.F) {
	packets, m := recordedCall(f)
	for _, link := range m.Links {
		if c := chartOf(packets, m); !slices.ContainsFunc(c.Messages, func(m Message) bool { return m.Interface == link.Name }) {
			f.Fatalf("the seeds do not reach %s: %+v", link.Name, c)
		}
	}
	for i, p := range packets {
		f.Add(uint8(i), p.ip)
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, i uint8, ip []byte) {
		changed := slices.Clone(packets)
		changed[int(i)%len(changed)].ip = ip
		wantText(t, chartOf(changed, m))
	}))
}

func FuzzExchange(f *testing.F) {
	f.Add("/nausf-auth/v1/ue-authentications?a=%20", "application/json", []byte(`{"supi":"imsi-001010000000001","kseaf":"00","a":[{"b":1}]}`))
	f.Add("/nsmf-pdusession/v1/sm-contexts", "multipart/related; boundary=b",
		[]byte("--b\r\nContent-Type: application/json\r\n\r\n{\"a\":null}\r\n--b\r\nContent-Type: application/vnd.3gpp.5gnas\r\n\r\n..\r\n--b--\r\n"))
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, target, media string, body []byte) {
		part := dissect.Part{Time: time.Unix(1, 0), Body: body, Headers: []hpack.HeaderField{
			{Name: ":method", Value: "POST"}, {Name: ":path", Value: target}, {Name: "location", Value: target}, {Name: "content-type", Value: media},
		}}
		s := &sbiFollower{follower: new(follower), roles: map[netip.Addr]string{}, resources: []string{target}}
		if s.consider(&dissect.Exchange{Request: part, Response: part}); len(s.chart.Messages) != 2 {
			t.Errorf("an exchange is %d messages", len(s.chart.Messages))
		}
		wantText(t, s.chart)
	}))
}
