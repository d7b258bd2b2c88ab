package gnb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/ue"
	"pq5g/internal/document"
)

// How long a packet may take, before the timers' scale: ordinarily, and where loss is expected.
const (
	packetTimeout = 2500 * time.Millisecond
	lossyTimeout  = 500 * time.Millisecond
)

// exchange sends packets over each session in turn. It stops at the first that does not return.
func (c *call) exchange(ctx context.Context) error {
	config, result := c.gnb.config, &c.ue.Result
	if err := c.ensureServed(ctx); err != nil {
		return err
	}
	c.ue.Begin(document.LegRoundTrip, time.Time{}) // a median has no start
	for _, s := range c.sessions {
		if s.MTU != 0 && config.PacketSize > s.MTU {
			return ue.Failf(document.CauseMTU, "a packet of %d bytes exceeds the session's MTU of %d", config.PacketSize, s.MTU)
		}
		outcome, err := c.exchangeOn(ctx, s)
		result.PacketsSent += outcome.Sent
		result.PacketsReturned += outcome.Returned
		if err != nil {
			return packetFailure(ctx, c.locateLoss(ctx, s, err))
		}
		result.Legs = append(result.Legs, document.Leg{Name: document.LegRoundTrip, MS: document.Milliseconds(outcome.RoundTrip)})
	}
	c.gnb.log.Info("packets returned", "supi", c.supi, "packets", result.PacketsReturned, "bytes", config.PacketSize)
	return nil
}

// exchangeOn starts again if the very first packet of a tunnel is lost. Nothing tells a UE when the UPF has learnt its
// downlink, and free5GC's drops packets until then.
func (c *call) exchangeOn(ctx context.Context, s *session) (n3.Outcome, error) {
	g := c.gnb
	traffic := n3.Traffic{
		Echo: g.config.Echo, Packets: g.config.Packets, Size: g.config.PacketSize, AllowLoss: g.config.AllowLoss,
		Timeout: g.profile.Scaled(packetTimeout),
	}
	if traffic.AllowLoss {
		traffic.Timeout = g.profile.Scaled(lossyTimeout)
	}
	outcome, err := s.host.Exchange(ctx, traffic)
	early := false
	g.locked(func() { early, s.proven = !s.proven && !traffic.AllowLoss && outcome.Returned == 0, true })
	if !early || !errors.Is(err, n3.ErrNoEcho) {
		return outcome, err
	}
	if outcome, err = s.host.Exchange(ctx, traffic); outcome.Returned > 0 {
		g.locked(func() { g.doc.EarlyPackets++ })
	}
	return outcome, err
}

// locateLoss adds to the error of a lost packet whether N3 itself works (TS 29.281 7.2.1).
func (c *call) locateLoss(ctx context.Context, s *session, err error) error {
	g := c.gnb
	var upf n3.Tunnel
	g.locked(func() {
		if n := c.connection; n != nil && n.resource(s.ID) != nil {
			upf, _ = n.resource(s.ID).bearer.Uplink()
		}
	})
	if !errors.Is(err, n3.ErrNoEcho) || !upf.Addr.IsValid() {
		return err
	}
	limited, cancel := g.limit(ctx, lossyTimeout)
	defer cancel()
	if _, silence := g.endpoint.Echo(limited, upf.Addr); silence == nil {
		return fmt.Errorf("%w; the UPF answers a GTP-U echo, so small packets cross N3", err)
	} else if ctx.Err() == nil {
		return fmt.Errorf("%w; the UPF answers no GTP-U echo either", err)
	}
	return err
}

func packetFailure(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, n3.ErrNoEcho):
		return ue.Failf(document.CausePacketLost, "%w", err)
	case ctx.Err() == nil:
		return ue.Failf(document.CauseLocal, "%w", err)
	}
	return err
}
