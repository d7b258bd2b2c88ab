// Package initiator runs the key exchanges of an IKEv2 SA without credentials, and has the responder delete it again.
package initiator

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"pq5g/internal/document"
	"pq5g/internal/ike"
)

// Identity is what the gateway's log shows of us.
const Identity = "pq5g-probe.invalid"

// Result is how a handshake went.
type Result struct {
	document.IKEOffer
	// Chosen is the gateway's choice, and Methods are its key exchanges in their order.
	// After INVALID_KE_PAYLOAD and no more, Methods has the one that was asked for.
	Chosen  []ike.Transform
	Methods []uint16
	// Completed counts the key exchanges that gave a secret.
	Completed int
	// Response is the IKE_SA_INIT response with which the gateway made an SA.
	Response *ike.Message
	Cookie   bool
	// HalfOpen is set if the gateway may still hold the SA.
	HalfOpen bool
	// FaultSent is set once a Fault has been applied, and FaultTaken if the gateway answered it with a key share.
	FaultSent, FaultTaken bool
}

// Fault spoils the request of one key exchange. Each function may be nil.
type Fault struct {
	// Exchange is 0 for IKE_SA_INIT, and n for the nth IKE_INTERMEDIATE.
	Exchange  int
	Payloads  func([]ike.Payload) []ike.Payload
	Fragments func([]Fragment) []Fragment
	Datagram  func([]byte) []byte
}

// ending is an error that says how the handshake ended. Any other leaves it unfinished.
type ending struct {
	outcome document.IKEOutcome
	detail  string
}

func (e ending) Error() string { return e.detail }

type handshake struct {
	Result
	path  *Path
	offer Offer
	fault *Fault

	request ike.Request
	nonce   []byte
	suite   suite
	keys    *keys
}

// Handshake runs IKE_SA_INIT and each IKE_INTERMEDIATE exchange that the gateway chooses. fault may be nil.
func (p *Path) Handshake(ctx context.Context, offer Offer, fault *Fault) *Result {
	h := &handshake{path: p, offer: offer, fault: fault, nonce: random(32)}
	h.request = ike.Request{InitiatorSPI: binary.BigEndian.Uint64(random(8)) | 1, Exchange: ike.ExchangeInit}
	err := h.initiate(ctx)
	if err == nil {
		err = h.exchangeRest(ctx)
	}
	h.Outcome = document.IKEAccepted
	if err != nil {
		h.Outcome, h.Detail = document.IKEUnfinished, err.Error()
		if e, ok := errors.AsType[ending](err); ok {
			h.Outcome = e.outcome
		}
	}
	if h.HalfOpen && h.keys != nil {
		h.close(ctx)
	}
	for _, method := range h.Methods {
		h.KeyExchanges = append(h.KeyExchanges, MethodName(method))
	}
	return &h.Result
}

// initiate runs IKE_SA_INIT, again for each cookie (RFC 7296 2.6) and each other method (1.2) that the gateway asks for.
func (h *handshake) initiate(ctx context.Context) error {
	methods := h.offer.firstMethods()
	key, err := newEphemeral(methods[max(0, slices.IndexFunc(methods, CanPerform))])
	var cookie []byte
	const maxRounds = 5
	for round := 0; err == nil; round++ {
		if round == maxRounds {
			return errors.New("the gateway keeps asking for another cookie or method")
		}
		var m *ike.Message
		if m, err = h.sendInit(ctx, key.share, cookie); err != nil {
			break
		}
		if data, ok := notify(m, ike.NotifyCookie); ok && m.Proposals == nil {
			if len(data) == 0 || len(data) > 64 {
				return fmt.Errorf("the gateway's cookie has %d bytes", len(data))
			}
			cookie, h.Cookie = data, true
		} else if method, ok := methodAskedFor(m); !ok {
			return h.accept(m, key)
		} else if slices.Contains(methods, method) {
			h.Methods = []uint16{method}
			key, err = newEphemeral(method)
		} else {
			return ending{document.IKERefused, fmt.Sprintf("%s for %s, which was not offered", ike.NotifyInvalidKE, MethodName(method))}
		}
	}
	return err
}

func (h *handshake) sendInit(ctx context.Context, share ike.Share, cookie []byte) (*ike.Message, error) {
	fault := h.faultFor(0)
	payloads := apply(fault.Payloads, []ike.Payload{
		ike.SAPayload(h.offer.proposals()), share.Payload(), {Type: ike.PayloadNonce, Body: h.nonce},
		ike.Notify{Type: ike.NotifyFragmentationSupported}.Payload(),
		ike.Notify{Type: ike.NotifyIntermediateSupported}.Payload(),
		ike.Notify{Type: ike.NotifyUsePPK}.Payload(),
	})
	if cookie != nil {
		payloads = slices.Insert(payloads, 0, ike.Notify{Type: ike.NotifyCookie, Data: cookie}.Payload())
	}
	request := apply(fault.Datagram, h.request.Marshal(payloads))
	m, err := h.send(ctx, [][]byte{request}, func(m *ike.Message, _ []byte) (*ike.Message, error) {
		// Either may be a late answer to the request before this one.
		if data, ok := notify(m, ike.NotifyCookie); ok && m.Proposals == nil && cookie != nil && bytes.Equal(data, cookie) {
			return nil, errors.New("it asks for the cookie that was sent")
		}
		if method, ok := methodAskedFor(m); ok && method == share.Method {
			return nil, ending{document.IKERefused, ike.NotifyInvalidKE.String() + " for the method that was sent"}
		}
		return m, nil
	})
	const safePacket = 1280
	if e, _ := errors.AsType[ending](err); e.outcome == document.IKESilent && len(request) > h.path.room(safePacket) && !h.FaultSent {
		return nil, fmt.Errorf("no answer to %d bytes of IKE_SA_INIT, which a path that drops IP fragments would explain", len(request))
	}
	return m, err
}

// accept takes the last response of IKE_SA_INIT, and derives the first keys.
func (h *handshake) accept(m *ike.Message, key *ephemeral) error {
	if err := refusal(m); err != nil {
		return err
	}
	h.HalfOpen, h.FaultTaken = m.ResponderSPI != 0, h.FaultSent && m.Share != nil
	chosen, err := h.offer.check(m.Proposals)
	if err != nil {
		return err
	}
	methods, _ := chosen.Chosen()
	if m.ResponderSPI == 0 || len(m.Nonce) < 16 || len(m.Nonce) > 256 || len(methods) == 0 || methods[0] != key.share.Method {
		return errors.New("the response lacks an SPI or a valid nonce, or chooses another method than that of our share")
	}
	h.Response, h.Chosen, h.Methods, h.request.ResponderSPI = m, chosen.Transforms, methods, m.ResponderSPI
	secret, err := key.agree(m)
	if err != nil {
		return err
	}
	h.Completed++
	if h.suite, err = newSuite(chosen); err != nil {
		if len(methods) > 1 {
			return err
		}
		h.Detail = err.Error() // the one key exchange is complete, and only the closing needs a cipher
		return nil
	}
	h.Algorithms = h.suite.String()
	if len(methods) > 1 && !m.Has(ike.NotifyIntermediateSupported) {
		return fmt.Errorf("the gateway chose an additional exchange without %s", ike.NotifyIntermediateSupported)
	}
	return h.rekey(h.suite.prf.mac(slices.Concat(h.nonce, m.Nonce), secret))
}

// exchangeRest runs the additional key exchanges that remain (RFC 9370 2.2.2).
func (h *handshake) exchangeRest(ctx context.Context) error {
	for h.Completed < len(h.Methods) {
		key, err := newEphemeral(h.Methods[h.Completed])
		if err != nil {
			return err
		}
		m, err := h.sendEncrypted(ctx, ike.ExchangeIntermediate, h.faultFor(h.Completed), key.share.Payload())
		if err == nil {
			if err = refusal(m); err != nil {
				h.HalfOpen = false
			}
		}
		if err != nil {
			return fmt.Errorf("IKE_INTERMEDIATE with %s: %w", MethodName(key.share.Method), err)
		}
		h.FaultTaken = h.FaultTaken || h.fault != nil && h.FaultSent && m.Share != nil
		secret, err := key.agree(m)
		if err != nil {
			return err
		}
		h.Completed++
		if err := h.rekey(h.suite.prf.mac(h.keys.skD, secret, h.nonce, h.Response.Nonce)); err != nil {
			return err
		}
	}
	return nil
}

func (h *handshake) rekey(skeyseed []byte) error {
	seed := binary.BigEndian.AppendUint64(slices.Concat(h.nonce, h.Response.Nonce), h.request.InitiatorSPI)
	keys, err := h.suite.derive(skeyseed, binary.BigEndian.AppendUint64(seed, h.request.ResponderSPI))
	if err == nil {
		h.keys = keys
	}
	return err
}

// close sends an IKE_AUTH request that cannot succeed: its AUTH is all zeros. IKEv2 has no other way to end a half-open
// SA, of which a gateway allows one source only a few. The answer comes under the last keys, and so confirms them.
func (h *handshake) close(ctx context.Context) {
	if h.FaultSent && h.Outcome == document.IKESilent {
		// The gateway dropped the spoilt request, and may be waiting for a sound one.
		if h.fault = nil; h.exchangeRest(ctx) != nil {
			return
		}
	}
	const fqdn, sharedKey = 2, 2
	m, err := h.sendEncrypted(ctx, ike.ExchangeAuth, Fault{},
		ike.Payload{Type: ike.PayloadIDi, Body: append([]byte{fqdn, 0, 0, 0}, Identity...)},
		ike.Payload{Type: ike.PayloadAuth, Body: append([]byte{sharedKey, 0, 0, 0}, make([]byte, h.suite.prf.size())...)})
	if err == nil {
		h.KeysConfirmed, h.HalfOpen = h.Completed == len(h.Methods), refusal(m) == nil
	} else if h.Detail == "" {
		h.Detail = "the keys are not confirmed: IKE_AUTH: " + err.Error()
	}
}

func (h *handshake) sendEncrypted(ctx context.Context, exchange ike.Exchange, fault Fault, payloads ...ike.Payload) (*ike.Message, error) {
	h.request.Exchange, h.request.ID = exchange, uint32(h.Completed)
	limit := 0
	if h.Response.Has(ike.NotifyFragmentationSupported) {
		limit = h.path.room(h.path.FragmentSize)
	}
	var request [][]byte
	for _, f := range apply(fault.Fragments, split(h.keys.out, apply(fault.Payloads, payloads), limit)) {
		request = append(request, apply(fault.Datagram, f.seal(h.keys.out, h.request)))
	}
	var response reassembly
	m, err := h.send(ctx, request, func(m *ike.Message, datagram []byte) (*ike.Message, error) {
		return response.add(h.keys.in, m, datagram)
	})
	if len(request) > 1 {
		h.FragmentsSent += len(request)
	}
	if err == nil && len(response.pieces) > 1 {
		h.FragmentsReceived += len(response.pieces)
	}
	return m, err
}

// send waits for a response to the current request, from which read makes a message. Anyone can send a datagram, so one
// that is of no use does not end the wait. But the gateway is then not called silent.
func (h *handshake) send(ctx context.Context, request [][]byte, read func(*ike.Message, []byte) (*ike.Message, error)) (*ike.Message, error) {
	var answer *ike.Message
	var unusable error
	again, err := h.path.roundTrip(ctx, request, func(datagram []byte) bool {
		m, err := ike.Parse(datagram)
		if err == nil {
			if m.InitiatorSPI != h.request.InitiatorSPI || !m.Response || m.FromInitiator || m.ID != h.request.ID {
				return false
			}
			if answer, err = read(m, datagram); answer == nil && err == nil {
				err = errors.New("fragments of it are missing")
			}
		}
		unusable = err
		return answer != nil
	})
	h.Retransmissions += again
	switch {
	case err == nil:
		return answer, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case portClosed(err):
		return nil, ending{document.IKEUnreachable, "the port is closed"}
	case !errors.Is(err, errSilent):
		return nil, ending{document.IKEUnreachable, err.Error()}
	case unusable != nil:
		return nil, fmt.Errorf("an answer of no use: %w", unusable)
	}
	return nil, ending{document.IKESilent, fmt.Sprintf("no answer within %v", h.path.Timeout)}
}

func (h *handshake) faultFor(exchange int) Fault {
	if h.fault == nil || h.fault.Exchange != exchange {
		return Fault{}
	}
	h.FaultSent = true
	return *h.fault
}

func apply[T any](change func(T) T, v T) T {
	if change == nil {
		return v
	}
	return change(v)
}

func (e *ephemeral) agree(m *ike.Message) ([]byte, error) {
	if m.Share == nil || m.Share.Method != e.share.Method {
		return nil, fmt.Errorf("the response has no share of %s", MethodName(e.share.Method))
	}
	return e.secret(m.Share.Data)
}

func notify(m *ike.Message, kind ike.NotifyType) ([]byte, bool) {
	if i := slices.IndexFunc(m.Notifies, func(n ike.Notify) bool { return n.Type == kind }); i >= 0 {
		return m.Notifies[i].Data, true
	}
	return nil, false
}

func methodAskedFor(m *ike.Message) (uint16, bool) {
	if data, _ := notify(m, ike.NotifyInvalidKE); len(data) == 2 {
		return binary.BigEndian.Uint16(data), true
	}
	return 0, false
}

// refusal returns the first error that m notifies. A gateway that is only busy has refused nothing.
func refusal(m *ike.Message) error {
	for _, n := range m.Notifies {
		if n.Type == ike.NotifyTemporaryFailure {
			return errors.New(n.Type.String())
		} else if n.Type.IsError() {
			return ending{document.IKERefused, n.Type.String()}
		}
	}
	return nil
}
