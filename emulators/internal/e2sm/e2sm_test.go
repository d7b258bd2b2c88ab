package e2sm

import (
	"errors"
	"reflect"
	"testing"

	"pq5g/emulators/internal/e2ap"
	"pq5g/emulators/internal/per"
	"pq5g/internal/fuzztest"
)

// examples has every content that is read.
func examples() []Content {
	cell := FirstCell(e2ap.GNB{PLMN: e2ap.PLMN{0x00, 0xf1, 0x10}, ID: 1<<32 - 1, Bits: 32})
	names := []string{"RRC.ConnMean", "DRB.UEThpDl", "DRB.UEThpUl"}
	return []Content{
		&KPMDefinition{names},
		&Trigger{maxUint32},
		&Action{names, 10, &cell},
		&Report{[][]Value{{{Integer, maxUint32}, {Real, 0.1}, {NoValue, 0}}, {{Integer, 0}, {Real, -3}, {Real, 0}}}, names, 10},
		&Report{Records: [][]Value{{{Integer, 1}}}},
		&CallProcess{maxUint32},
		&ControlHeader{NoUE, cell.PLMN, MobilityStyle, HandoverAction},
		&Handover{cell},
	}
}

func encode(t testing.TB, v Content) []byte {
	t.Helper()
	data, err := Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func empty(like Content) Content {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(Content)
}

func TestRoundTrip(t *testing.T) {
	for _, want := range examples() {
		got := empty(want)
		if err := Decode(encode(t, want), got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v comes back as %+v, %v", want, got, err)
		}
	}
}

// A value for one slice or one cell's edge must not pass for that of the whole node.
func TestLabelsAndStylesAreRefused(t *testing.T) {
	for name, change := range map[string]func([]byte){
		"style 2":   func(action []byte) { action[2] = 2 },
		"label avg": func(action []byte) { action[len(action)-3] |= 0x02 },
	} {
		action := encode(t, &Action{Measurements: []string{"RRC.ConnMean"}, GranularityMS: 10})
		change(action)
		if err := Decode(action, new(Action)); !errors.Is(err, per.ErrUnsupported) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	all := examples()
	for i, v := range all {
		f.Add(uint8(i), encode(f, v))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, kind uint8, data []byte) {
		v := empty(all[int(kind)%len(all)])
		if Decode(data, v) != nil {
			return
		}
		if data, err := Encode(v); err == nil {
			if err := Decode(data, empty(v)); err != nil {
				t.Errorf("%+v is not read again: %v", v, err)
			}
		}
	}))
}
