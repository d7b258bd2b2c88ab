package ue

import (
	"bytes"
	"context"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/free5gc/nas/message"
	ngapmsg "github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/aka"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/nas"
	"pq5g/emulators/internal/recorded"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// replay plays free5GC's side of a recorded call.
type replay struct {
	downlink, theirs, ours [][]byte
	key                    []byte
}

func newReplay(messages []recorded.Message) (*replay, *UE) {
	r := new(replay)
	for _, m := range messages {
		if setup, ok := m.NGAP.(*ngapmsg.InitialContextSetupRequest); ok {
			r.key = bytes.Clone(setup.SecurityKey.Value.Bytes)
		}
		if m.NAS != nil && m.Uplink {
			r.theirs = append(r.theirs, m.NAS)
		} else if m.NAS != nil {
			r.downlink = append(r.downlink, bytes.Clone(m.NAS))
		}
	}
	u := newUE(r)
	u.offered = must(nas.Decode(r.theirs[0])).(*message.RegReq).UESecCapability // which the AMF replays
	return r, u
}

func newUE(r Radio) *UE {
	usim := aka.USIM{Credentials: must(aka.ParseCredentials(recorded.K, recorded.OPc))}
	return New(recorded.SUPI, usim, &Profile{Network: must(ident.ParseNetwork(recorded.Network())), TimerScale: 1}, r)
}

func (r *replay) Connect(pdu []byte, _ Reason, _ *STMSI) error { return r.Send(pdu) }
func (r *replay) Connected() bool                              { return true }
func (r *replay) Abandon()                                     {}
func (r *replay) Listen(STMSI)                                 {}
func (r *replay) Expired() error                               { return nil }
func (r *replay) Key() []byte                                  { return r.key }

func (r *replay) Send(pdu []byte) error {
	r.ours = append(r.ours, pdu)
	return nil
}

func (r *replay) Receive(context.Context) ([]byte, time.Time, error) {
	if len(r.downlink) == 0 {
		return nil, time.Time{}, io.EOF
	}
	pdu := r.downlink[0]
	r.downlink = r.downlink[1:]
	return pdu, time.Now(), nil
}

func TestAgainstRecordedFree5GC(t *testing.T) {
	for _, call := range recorded.Calls() {
		t.Run(call.Name, func(t *testing.T) {
			r, u := newReplay(call.N2(t))
			if err := u.Register(t.Context()); err != nil {
				t.Fatal(err)
			}
			err := u.OpenSession(t.Context(), 1, u.Network.Services()[0])
			if session, _ := u.Session(1); session != (Session{ID: 1, Address: netip.MustParseAddr("10.60.0.1"), QFI: 1}) {
				t.Fatalf("got %+v, %v", session, err)
			}
			if call.Name == "resync" {
				_, err = u.SwitchOff()
			} else {
				err = u.Deregister(t.Context())
			}

			// Where both UEs have the same to say, the bytes are the same, MAC and ciphering included.
			same, resynchronisations := []int{0, 1, 3, 5}, 0
			switch call.Name {
			case "profilea-nea2":
				same = same[1:]
			case "resync":
				same, resynchronisations = []int{0, 1, 2, 4, 6}, 1
			}
			if err != nil || len(r.ours) != len(r.theirs) || u.Result.Resynchronisations != resynchronisations {
				t.Fatalf("sent %d messages of %d, with %+v and %v", len(r.ours), len(r.theirs), u.Result, err)
			}
			for _, i := range same {
				if !bytes.Equal(r.ours[i], r.theirs[i]) {
					t.Errorf("message %d is %x, and UERANSIM's %x", i, r.ours[i], r.theirs[i])
				}
			}
		})
	}
}

func TestRefusesABadNetwork(t *testing.T) {
	const challenge, command, accept = 0, 1, 2
	flipLast := func(b []byte) { b[len(b)-1] ^= 1 }
	for want, spoil := range map[string]func(*replay, *UE){
		"the MAC in AUTN does not verify":            func(r *replay, _ *UE) { flipLast(r.downlink[challenge]) },
		"security mode: the NAS MAC does not verify": func(r *replay, _ *UE) { r.downlink[command][2] ^= 1 },
		"it did not offer NEA0/NIA0":                 func(r *replay, _ *UE) { r.downlink[command][10] = 0 },
		"the capabilities that the AMF replays":      func(_ *replay, u *UE) { u.offered = nas.Capability() },
		"another K_gNB":                              func(r *replay, _ *UE) { flipLast(r.key) },
		"the NAS MAC does not verify at count 1":     func(r *replay, _ *UE) { r.downlink = r.downlink[:accept+1]; flipLast(r.downlink[accept]) },
		"security header type 0, where 2 is due":     func(r *replay, _ *UE) { r.downlink = append(r.downlink[:accept], r.downlink[accept][7:]) },
	} {
		r, u := newReplay(recorded.Calls()[0].N2(t))
		spoil(r, u)
		if err := u.Register(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
