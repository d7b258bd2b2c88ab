package e2ap

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pq5g/emulators/internal/per"
	"pq5g/internal/fuzztest"
)

// examples has every type of message, with every optional element.
func examples() []Message {
	gnb := GNB{PLMN{0x00, 0xf1, 0x10}, 0x2abcde, 22}
	subject := Subject{RequestID{1, 65535}, 4095}
	ng, xn, f1 := ComponentID{Interface: NG, Name: "amf"}, ComponentID{Interface: Xn, GNB: gnb}, ComponentID{Interface: F1, Unit: maxUnit}
	return []Message{
		&SetupRequest{255, Node{GNB: gnb, IsDU: true, DU: 7}, []Function{{2, []byte{1}, 1, "1.2"}},
			[]Component{{ng, []byte{1}, []byte{2}}, {xn, []byte{1}, []byte{2}}, {f1, []byte{1}, []byte{2}}}},
		&SetupResponse{1, RIC{gnb.PLMN, 1<<20 - 1}, []Accepted{{2, 1}}, []Refused{{142, FunctionNotSupported}}, []ComponentAck{{ng, 0}, {f1, 1}}},
		&SetupFailure{1, RICResourceLimit, new(TimeToWait(5))},
		&ResetRequest{3, Unspecified},
		&ResetResponse{3},
		&ErrorIndication{new(4), &subject.Request, &subject.Function, TransferSyntaxError},
		&SubscriptionRequest{subject, []byte{1}, []Action{{1, Report, []byte{2}}, {2, 1, nil}}},
		&SubscriptionResponse{subject, []uint8{1}, []Refused{{2, ActionNotSupported}}},
		&SubscriptionFailure{subject, TriggerNotSupported},
		&DeleteRequest{subject},
		&DeleteResponse{subject},
		&DeleteFailure{subject, RequestUnknown},
		&Indication{subject, 1, new(uint16(9)), Report, []byte{1}, []byte{2}, []byte{3}},
		&ControlRequest{subject, []byte{3}, []byte{1}, []byte{2}, new(Ack)},
		&ControlAcknowledge{subject, []byte{3}, []byte{4}},
		&ControlFailure{subject, []byte{3}, ControlFailed, []byte{4}},
	}
}

func encode(t testing.TB, m Message) []byte {
	t.Helper()
	pdu, err := Encode(m)
	if err != nil {
		t.Fatal(err)
	}
	return pdu
}

func TestRoundTrip(t *testing.T) {
	all := examples()
	if len(all) != len(kinds) {
		t.Errorf("%d examples for %d types", len(all), len(kinds))
	}
	for _, size := range []int{16383, 16384, 40000} { // lengths from 16384 come in fragments
		all = append(all, &Indication{Header: []byte{1}, Message: bytes.Repeat([]byte{7}, size)})
	}
	for _, want := range all {
		pdu := encode(t, want)
		if got, err := Decode(pdu); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s comes back as %+v, %v", Name(want), got, err)
		}
		for n := range min(len(pdu), 200) {
			if _, err := Decode(pdu[:n]); err == nil {
				t.Errorf("%d of the %d bytes of %s are read", n, len(pdu), Name(want))
			}
		}
	}
}

func TestFaults(t *testing.T) {
	good, err := pack((&ResetRequest{1, Unspecified}).fields())
	if err != nil {
		t.Fatal(err)
	}
	reset := header{initiating, codeReset, reject}
	with := func(e element) container { return append(slices.Clone(good), e) }
	for name, tc := range map[string]struct {
		header
		container
		cause  Cause
		silent bool
	}{
		"an unknown element to ignore":   {reset, with(element{999, ignore, []byte{0}}), Cause{}, false},
		"a missing element to ignore":    {reset, good[:1], Cause{}, false},
		"an unknown element to reject":   {reset, with(element{999, reject, []byte{0}}), AbstractSyntaxError, false},
		"a missing element to reject":    {reset, good[1:], AbstractSyntaxError, false},
		"a repeated element":             {reset, with(good[0]), FalselyConstructed, false},
		"a short element":                {reset, container{{idTransaction, reject, []byte{0}}}, TransferSyntaxError, false},
		"an unknown procedure to reject": {header{initiating, 99, reject}, good, AbstractSyntaxError, false},
		"an unknown procedure to ignore": {header{initiating, 99, ignore}, good, AbstractSyntaxError, true},
		"a bad Error Indication":         {header{initiating, codeErrorIndication, ignore}, with(good[0]), FalselyConstructed, true},
	} {
		pdu, err := per.Marshal(func(c *per.Codec) {
			tc.header.describe(c)
			c.Nested(tc.container.describe)
		})
		if err != nil {
			t.Fatal(err)
		}
		var got Fault
		if _, err := Decode(pdu); err != nil {
			fault, _ := errors.AsType[*Fault](err)
			got = *fault
		}
		if got.Cause != tc.cause || got.Silent != tc.silent {
			t.Errorf("%s: got %+v; want %s, silent %t", name, got, tc.cause, tc.silent)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, m := range examples() {
		f.Add(encode(f, m))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, pdu []byte) {
		m, err := Decode(pdu)
		if err != nil {
			if fault, ok := errors.AsType[*Fault](err); !ok || fault.Cause == (Cause{}) {
				t.Fatalf("%v has no cause", err)
			}
			return
		}
		if setup, ok := m.(*SetupRequest); ok {
			_ = setup.Node.String()
		}
		if pdu, err = Encode(m); err != nil {
			return // a cause that was left out cannot be written
		}
		if again, err := Decode(pdu); err != nil || Name(again) != Name(m) {
			t.Errorf("%+v comes back as %+v, %v", m, again, err)
		}
	}))
}
