package pcap

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/bpf/internal/packet"
	"pq5g/internal/fuzztest"
)

// bigEndianFiles each hold the first 3 of 9 bytes of one packet, seen at 1.5 s.
func bigEndianFiles(t testing.TB) (files [][]byte) {
	for _, text := range []string{
		`a1b2c3d4 0002 0004 00000000 00000000 00000003 00000065
		 00000001 0007a120 00000003 00000009 450001`,
		`0a0d0d0a 0000001c 1a2b3c4d 0001 0000 ffffffffffffffff 0000001c
		 00000001 00000028 0065 0000 00000003 0002 0001 61000000 0009 0001 81000000 00000000 00000028
		 00000bad 0000000c 0000000c
		 00000006 00000024 00000000 00000000 00000003 00000003 00000009 45000100 00000024`,
	} {
		files = append(files, unhex(t, text))
	}
	return files
}

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func readAll(file []byte) (frames []packet.Frame, err error) {
	r, err := NewReader(bytes.NewReader(file))
	for err == nil {
		var f packet.Frame
		if f, err = r.Next(); err == nil {
			f.Data = bytes.Clone(f.Data)
			frames = append(frames, f)
		}
	}
	return frames, err
}

func TestBigEndian(t *testing.T) {
	want := []packet.Frame{{Time: time.Unix(1, 5e8), Link: packet.Raw, Data: []byte{0x45, 0, 1}, Length: 9}}
	for _, file := range bigEndianFiles(t) {
		got, err := readAll(file)
		if diff := cmp.Diff(want, got); diff != "" || !errors.Is(err, io.EOF) {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
		if got, err := readAll(file[:len(file)-1]); len(got) > 0 || !errors.Is(err, ErrTruncated) {
			t.Errorf("without its last byte: %v, %v", got, err)
		}
	}
}

func TestOtherBlocks(t *testing.T) {
	const (
		usb        = "00000001 00000014 00dc 0000 00000000 00000014"
		onUSB      = "00000006 00000020 00000001 00000000 00000000 00000000 00000000 00000020"
		simple     = "00000003 00000014 00000009 45000100 00000014"
		obsolete   = "00000002 00000024 0000 ffff 00000000 00000003 00000003 00000009 45000100 00000024"
		statistics = "00000005 00000024 00000000 00000000 00000000 0005 0008 00000000000000%s 00000024"
	)
	for name, c := range map[string]struct {
		blocks  string
		frames  int
		dropped uint64
		err     error
	}{
		"older packet blocks":         {simple + obsolete, 3, 0, io.EOF},
		"a foreign interface":         {usb + onUSB + onUSB + simple, 2, 2, ErrLink},
		"the writer's count of drops": {fmt.Sprintf(statistics+statistics, "03", "07"), 1, 7, io.EOF},
		"lengths that differ":         {strings.TrimSuffix(simple, "14") + "18", 1, 0, errBlock},
	} {
		r, err := NewReader(bytes.NewReader(append(bigEndianFiles(t)[1], unhex(t, c.blocks)...)))
		frames := -1
		for ; err == nil; frames++ {
			var f packet.Frame
			if f, err = r.Next(); err == nil && (string(f.Data) != "\x45\x00\x01" || f.Length != 9) {
				t.Errorf("%s: %+v", name, f)
			}
		}
		if frames != c.frames || r.Dropped() != c.dropped || !errors.Is(err, c.err) {
			t.Errorf("%s: %d frames, %d dropped, %v", name, frames, r.Dropped(), err)
		}
	}
}

func TestGzip(t *testing.T) {
	for _, file := range bigEndianFiles(t) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(file); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		if got, err := readAll(packed.Bytes()); len(got) != 1 || !errors.Is(err, io.EOF) {
			t.Errorf("%v, %v", got, err)
		}
		for n := range packed.Len() {
			if _, err := readAll(packed.Bytes()[:n]); !errors.Is(err, ErrTruncated) {
				t.Errorf("cut to %d bytes: %v", n, err)
			}
		}
	}
}

func FuzzPcap(f *testing.F)   { fuzzReader(f, bigEndianFiles(f)[0]) }
func FuzzPcapng(f *testing.F) { fuzzReader(f, bigEndianFiles(f)[1]) }

func fuzzReader(f *testing.F, seed []byte) {
	f.Add(seed)
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, file []byte) {
		frames, _ := readAll(file)
		for _, frame := range frames {
			if !frame.Link.Known() || !bytes.HasPrefix(file, []byte(magicGzip)) && !bytes.Contains(file, frame.Data) {
				t.Errorf("made up %+v", frame)
			}
			packet.Parse(frame)
		}
	}))
}
