package n3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pq5g/emulators/internal/gtpu"
	"pq5g/emulators/internal/ipv4"
	"pq5g/internal/stats"
)

// MaxPackets bounds what one UE is asked to send.
const MaxPackets = 100_000_000

const (
	// MinPacket leaves enough random bytes to tell one packet from another.
	MinPacket = ipv4.HeaderLength + ipv4.UDPHeaderLength + tagLength
	// MaxPacket is the largest that GTP-U carries.
	MaxPacket = gtpu.MaxPayload

	tagLength      = 8
	sourcePort     = 49152
	defaultTimeout = 5 * time.Second
)

// ErrNoEcho is in the error of an echo that did not return in time.
var ErrNoEcho = errors.New("no echo")

// Traffic is what a UE sends to a UDP echo service.
type Traffic struct {
	Echo    netip.AddrPort
	Packets int
	Size    int           // of each IP packet
	Timeout time.Duration // for each packet; 5 s if zero
	// AllowLoss goes on after a packet that does not return. The exchange then fails only if none does.
	AllowLoss bool
}

// Outcome is what came of Traffic.
type Outcome struct {
	Sent, Returned int
	RoundTrip      time.Duration // the median of those that returned
}

// Exchange sends packets one after another, each when the last has returned. Its counts hold also with an error.
func (h *Host) Exchange(ctx context.Context, t Traffic) (Outcome, error) {
	var outcome Outcome
	if h.mtu != 0 && t.Size > h.mtu {
		return outcome, fmt.Errorf("a packet of %d bytes exceeds the session's MTU of %d", t.Size, h.mtu)
	}
	if t.Size < MinPacket || t.Size > MaxPacket {
		return outcome, fmt.Errorf("a packet has %d to %d bytes, not %d", MinPacket, MaxPacket, t.Size)
	}
	payload := make([]byte, t.Size-ipv4.HeaderLength-ipv4.UDPHeaderLength)
	var trips []float64
	for n := 1; n <= t.Packets; n++ {
		rand.Read(payload)
		echo, err := h.request(t.Echo, uint16(n), payload)
		if err != nil {
			return outcome, fmt.Errorf("packet %d: %w", n, err)
		}
		outcome.Sent++
		trip, err := echo.Wait(ctx, cmp.Or(t.Timeout, defaultTimeout))
		if err == nil {
			outcome.Returned++
			trips = append(trips, float64(trip))
		} else if !t.AllowLoss || !errors.Is(err, ErrNoEcho) || (n == t.Packets && outcome.Returned == 0) {
			return outcome, fmt.Errorf("packet %d of %d bytes to %s%s: %w", n, t.Size, t.Echo, h.route(), err)
		}
	}
	if len(trips) > 0 {
		outcome.RoundTrip = time.Duration(*stats.Summarise(trips).Median)
	}
	return outcome, nil
}

func (h *Host) route() string {
	h.sending.Lock()
	defer h.sending.Unlock()
	if h.bearer == nil {
		return " without a bearer"
	}
	upf, _ := h.bearer.Uplink()
	return " through the UPF at " + upf.Addr.String()
}

// Echo is a packet that was sent to an echo service. It may return on another bearer.
type Echo struct {
	host     *Host
	service  netip.AddrPort
	payload  []byte
	sent     time.Time
	others   int
	returned chan time.Time
}

// RequestEcho sends one small packet. The caller must call Wait or Cancel.
func (h *Host) RequestEcho(service netip.AddrPort) (*Echo, error) {
	tag := make([]byte, tagLength)
	rand.Read(tag)
	return h.request(service, 0, tag)
}

func (h *Host) request(service netip.AddrPort, id uint16, payload []byte) (*Echo, error) {
	if !h.address.Is4() || !service.Addr().Is4() {
		return nil, fmt.Errorf("an echo needs IPv4 addresses, not %s and %s", h.address, service.Addr())
	}
	packet := ipv4.Datagram(netip.AddrPortFrom(h.address, sourcePort), service, id, payload)
	e := &Echo{host: h, service: service, payload: payload, returned: make(chan time.Time, 1)}
	h.mu.Lock()
	h.awaited, e.others = append(h.awaited, e), h.others
	h.mu.Unlock()
	e.sent = time.Now()
	if err := h.Send(packet); err != nil {
		e.Cancel()
		return nil, err
	}
	return e, nil
}

// Wait returns the time from the request to the echo's arrival, which may have been before the call.
func (e *Echo) Wait(ctx context.Context, timeout time.Duration) (time.Duration, error) {
	defer e.Cancel()
	select {
	case at := <-e.returned:
		return at.Sub(e.sent), nil
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case <-time.After(timeout):
	}
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	if others := e.host.others - e.others; others > 0 {
		return 0, fmt.Errorf("%w within %s, but %d other packets", ErrNoEcho, timeout, others)
	}
	return 0, fmt.Errorf("%w within %s", ErrNoEcho, timeout)
}

// Cancel stops looking for the echo.
func (e *Echo) Cancel() {
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	e.host.awaited = slices.DeleteFunc(e.host.awaited, func(other *Echo) bool { return other == e })
}

func (h *Host) takeEcho(packet []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, e := range h.awaited {
		if bytes.Equal(ipv4.PayloadOf(packet, e.service, netip.AddrPortFrom(h.address, sourcePort)), e.payload) {
			e.returned <- time.Now()
			h.awaited = slices.Delete(h.awaited, i, i+1)
			return true
		}
	}
	h.others++
	return false
}
