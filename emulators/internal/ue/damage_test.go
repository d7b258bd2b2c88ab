package ue

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/free5gc/nas/ie"
	"github.com/free5gc/nas/message"

	"pq5g/emulators/internal/nas"
	"pq5g/emulators/internal/recorded"
	"pq5g/internal/fuzztest"
)

// said is a message of the network's, before it is sealed.
type said struct {
	header message.SecHdrType
	plain  []byte
}

// script is what the network said in a call without ciphering.
func script(messages []recorded.Message) (all []said) {
	r, _ := newReplay(messages)
	for _, pdu := range r.downlink {
		header := nas.Header(pdu)
		if header != nas.Plain {
			pdu = pdu[7:]
		}
		all = append(all, said{header, pdu})
	}
	return all
}

// play runs the call with another script. It seals that under the right keys, so that damage reaches the code behind the MAC.
func play(t *testing.T, messages []recorded.Message, lines []said) error {
	r, u := newReplay(messages)
	amf := nas.NewSecurity(must(hex.DecodeString(recorded.Calls()[0].KAMF)), nas.Algorithms{Integrity: 2}, nas.Downlink)
	r.downlink = nil
	for _, line := range lines {
		if line.header != nas.Plain {
			line.plain = must(amf.Seal(line.plain, line.header))
		}
		r.downlink = append(r.downlink, line.plain)
	}
	err := u.Register(t.Context())
	if err == nil {
		err = u.OpenSession(t.Context(), 1, u.Network.Services()[0])
	}
	if err == nil {
		err = u.Deregister(t.Context())
	}
	if requests := 3; len(r.ours) > requests+len(lines) || err == nil && u.Registered() {
		t.Errorf("the UE sent %d messages for %d, and registered is %t", len(r.ours), len(lines), u.Registered())
	}
	return err
}

func TestSurvivesDamagedMessages(t *testing.T) {
	messages, random, outcomes := recorded.Calls()[0].N2(t), rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for range 1000 {
		lines := script(messages)
		target := &lines[random.IntN(len(lines))]
		target.plain = recorded.Damage(random, target.plain)
		outcomes[play(t, messages, lines) == nil]++
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("the damage should sometimes matter and sometimes not: %v", outcomes)
	}
}

// FuzzNAS puts a message in the place of one of the call's, or before it.
func FuzzNAS(f *testing.F) {
	messages := recorded.Calls()[0].N2(f)
	lines := script(messages)
	for i, line := range lines {
		f.Add(uint8(i), false, line.plain)
	}
	inside := func(m message.Message) message.Message {
		transport := &message.DLNASTransport{PDUSessID: &ie.PDUSessId2{Value: 1}}
		transport.PayloadCntrType, transport.PayloadCntr = nas.SessionPayload(must(nas.Encode(m)))
		return transport
	}
	mm, sm := &ie.Cause5GMM{Value: ie.Cause5GMM_IllegalUE}, &ie.Cause5GSM{Value: ie.Cause5GSM_RegularDeactivation}
	for _, m := range []message.Message{
		&message.IdReq{IdType: &ie.IdType5GS{IdType: ie.IdType_5GS_IMEI}}, &message.RegRej{Cause5GMM: mm}, &message.SvcRej{Cause5GMM: mm},
		new(message.SvcAccept), &message.Status5GMM{Cause5GMM: mm}, &message.DeregReqUETerm{DeregType: &ie.DeregType{AccessType: ie.AccessType_3gpp}},
		inside(&message.PDUSessModCmd{PDUSessId: 1}), inside(&message.PDUSessRelCmd{PDUSessId: 1, Cause5GSM: sm}),
		inside(&message.PDUSessEstRej{PDUSessId: 1, PTI: 1, Cause5GSM: sm}),
	} {
		f.Add(uint8(2), true, must(nas.Encode(m)))
		f.Add(uint8(len(lines)-1), true, must(nas.Encode(m)))
	}
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, at uint8, before bool, plain []byte) {
		if len(plain) == 0 {
			return
		}
		i, changed := int(at)%len(lines), slices.Clone(lines)
		if before {
			changed = slices.Insert(changed, i, lines[i])
		}
		changed[i].plain = slices.Clone(plain)
		_ = play(t, messages, changed) // the call may fail
	}))
}
