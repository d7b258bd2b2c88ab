package n4test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/n4"
	"pq5g/internal/document"
)

const qfi = 1

// ue is a session, with the gNB's and the SMF's part in it.
type ue struct {
	*test
	result    *document.UE
	number    uint32
	address   netip.Addr
	leg       string    // in progress
	scheduled time.Time // zero without a rate, and after the first leg

	session  *n4.Session
	host     *n3.Host
	tunnel   tunnel
	reported signal
}

// signal holds the time of something that has happened.
type signal chan time.Time

func (s signal) raise() {
	select {
	case s <- time.Now():
	default:
	}
}

// tunnel is a downlink tunnel, with a group of its own to count what comes on it.
type tunnel struct {
	*n3.Bearer
	group *n3.Group
	ended signal
}

func (t tunnel) packets() uint64 { return t.group.Counters().DownlinkPackets }

// failure is an error with its cause in a word.
type failure struct {
	cause string
	error
}

func (f failure) Unwrap() error { return f.error }

func causeOf(err error) string {
	f, named := errors.AsType[failure](err)
	refusal, refused := errors.AsType[n4.Refusal](err)
	switch {
	case errors.Is(err, errInterrupted), errors.Is(err, context.Canceled):
		return document.CauseInterrupted
	case named:
		return f.cause
	case refused:
		return fmt.Sprintf("pfcp-%d", uint8(refusal))
	case errors.Is(err, n4.ErrLost):
		return document.CauseAssociationLost
	case errors.Is(err, n4.ErrNoAnswer):
		return document.CauseTimeout
	case errors.Is(err, n4.ErrMalformed):
		return document.CauseProtocol
	case errors.Is(err, n3.ErrNoEcho):
		return document.CausePacketLost
	}
	return document.CauseLocal
}

// fail keeps the UE's first failure. A UPF that is silent or has restarted ends the run.
func (u *ue) fail(err error) {
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(u.aborted(), err)
	}
	cause := causeOf(err)
	if cause == document.CauseTimeout || cause == document.CauseAssociationLost {
		u.abort(err)
	}
	if u.result.FailedLeg == "" {
		u.result.FailedLeg, u.result.Error, u.result.Cause = u.leg, err.Error(), cause
	}
}

func (u *ue) record(began, ended time.Time) {
	leg := document.Leg{Name: u.leg, MS: document.Milliseconds(ended.Sub(began))}
	if !u.scheduled.IsZero() {
		leg.MS, leg.ServiceMS, u.scheduled = document.Milliseconds(ended.Sub(u.scheduled)), leg.MS, time.Time{}
	}
	u.result.Legs = append(u.result.Legs, leg)
}

// timed runs a leg that is one request.
func (u *ue) timed(leg string, request func() error) error {
	u.leg = leg
	began := time.Now()
	err := request()
	if err == nil {
		u.record(began, time.Now())
	}
	return err
}

func (u *ue) await(ctx context.Context, s signal, cause, what string) (time.Time, error) {
	select {
	case at := <-s:
		return at, nil
	case <-time.After(u.patience.delivery):
		return time.Time{}, failure{cause, fmt.Errorf("no %s within %s", what, u.patience.delivery)}
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	}
}

// move gives the UE a new tunnel, of which the UPF is yet to be told, and returns the one that it had.
func (u *ue) move() (old tunnel) {
	old, u.tunnel = u.tunnel, tunnel{group: u.n3.NewGroup(), ended: make(signal, 1)}
	u.tunnel.Bearer = u.tunnel.group.NewBearer(n3.Events{EndMarker: u.tunnel.ended.raise})
	u.tunnel.SetUplink(n3.Tunnel{Addr: u.session.Uplink.Addr, TEID: u.session.Uplink.TEID}, qfi)
	u.host.Attach(u.tunnel.Bearer)
	return old
}

func (u *ue) forward(ctx context.Context) error {
	return u.session.Forward(ctx, u.N3, u.tunnel.Downlink().TEID)
}

// open does what an SMF does for a new session (TS 23.502 4.3.2.2.1, steps 10 and 16).
func (u *ue) open(ctx context.Context) error {
	u.reported = make(signal, 1)
	rules := n4.Rules{UE: u.address, UPFN3: u.UPFN3, UplinkTEID: u.number, QFI: qfi, DNN: u.dnn, Notify: func(e n4.Event) {
		if e.Kind == n4.DownlinkData {
			u.reported.raise()
		}
	}}
	if err := u.timed(document.LegN4Establishment, func() (err error) {
		u.session, err = u.upf.Establish(ctx, rules)
		return err
	}); err != nil {
		return err
	}
	u.result.Address, u.host = u.address.String(), n3.NewHost(u.address, 0, nil)
	u.move()
	return u.timed(document.LegN4Modification, func() error { return u.forward(ctx) })
}

func (u *ue) send(ctx context.Context, packets int) (time.Duration, error) {
	outcome, err := u.host.Exchange(ctx, n3.Traffic{Echo: u.Echo, Packets: packets, Size: u.PacketSize, Timeout: u.patience.delivery})
	u.result.PacketsSent += outcome.Sent
	u.result.PacketsReturned += outcome.Returned
	return outcome.RoundTrip, err
}

func (u *ue) exchange(ctx context.Context) error {
	trip, err := u.send(ctx, u.Packets)
	if err == nil {
		u.result.Legs = append(u.result.Legs, document.Leg{Name: u.leg, MS: document.Milliseconds(trip)})
	}
	return err
}

// buffer plays an idle UE that is paged (TS 23.502 4.2.3.3). The uplink stays open, so that the UE's own echo can be the
// packet that waits.
func (u *ue) buffer(ctx context.Context) error {
	select {
	case <-u.reported:
		return failure{document.CauseProtocol, errors.New("the UPF reported downlink data before it was asked to")}
	default:
	}
	if err := u.session.Buffer(ctx); err != nil {
		return err
	}
	before, began := u.tunnel.packets(), time.Now()
	echo, err := u.host.RequestEcho(u.Echo)
	if err != nil {
		return err
	}
	defer echo.Cancel()
	u.result.PacketsSent++
	at, err := u.await(ctx, u.reported, document.CauseNoReport, "report of downlink data")
	if u.tunnel.packets() != before {
		return failure{document.CauseWrongTunnel, errors.New("the UPF forwarded a packet that it was to buffer")}
	} else if err != nil {
		return err
	}
	u.record(began, at)

	u.leg = document.LegN4Flush
	old := u.move()
	defer old.Close()
	began = time.Now()
	if err := u.forward(ctx); err != nil {
		return err
	}
	if _, err := echo.Wait(ctx, u.patience.delivery); err != nil {
		return fmt.Errorf("the buffered packet: %w", err)
	}
	if old.packets() != before {
		return failure{document.CauseWrongTunnel, errors.New("the buffered packet came on the old tunnel")}
	}
	u.result.PacketsReturned++
	u.record(began, time.Now())
	return nil
}

// switchTunnel plays a handover (TS 23.502 4.9.1.2.2): the old tunnel gets an end marker, and nothing after it.
func (u *ue) switchTunnel(ctx context.Context) error {
	old := u.move()
	defer old.Close()
	began := time.Now()
	if err := u.session.Switch(ctx, u.N3, u.tunnel.Downlink().TEID); err != nil {
		return err
	}
	at, err := u.await(ctx, old.ended, document.CauseNoEndMarker, "end marker on the old tunnel")
	if err != nil {
		return err
	}
	if before := old.packets(); u.Echo.IsValid() {
		if _, err := u.send(ctx, 1); err != nil {
			return fmt.Errorf("after the end marker: %w", err)
		}
		if old.packets() != before {
			return failure{document.CauseWrongTunnel, errors.New("a packet came on the old tunnel after its end marker")}
		}
	}
	u.record(began, at)
	return nil
}

func (u *ue) close(ctx context.Context) error {
	defer u.tunnel.Close()
	return u.timed(document.LegN4Deletion, func() error { return u.session.Delete(ctx) })
}
