package gnb

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/free5gc/ngap/aper"
	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/n3"
	"pq5g/emulators/internal/ngap"
	"pq5g/emulators/internal/sctp"
	"pq5g/emulators/internal/ue"
	"pq5g/internal/document"
)

// deadAfter is how long, before the timers' scale, UEs may go on timing out on an AMF that sends nothing at all.
// Then its association counts as lost, so that the others do not each wait in turn.
const deadAfter = 10 * time.Second

// cell is one gNB, which has one cell.
type cell struct {
	gnb *GNB
	id  uint32

	bearers     *n3.Group
	association *association // nil while there is none
	lastID      uint32
	byRANID     map[int64]*connection
	byAMFID     map[int64]*connection
	lastToken   uint16    // of an N2 handover
	suspected   time.Time // the first timeout since the AMF last sent a message
	reset       *outcome  // of the NG Reset in progress
	recovering  int       // tasks that bring back the association or the UEs
	lostAt      time.Time // the latest loss
}

// association is a cell's SCTP association.
type association struct {
	sctp.Conn
	close func()
	setup outcome
}

// outcome is the AMF's answer to a request. Its time is zero until there is one.
type outcome struct {
	at  time.Time
	err error
}

func (o *outcome) known() bool { return !o.at.IsZero() }

func (o *outcome) conclude(at time.Time, err error) {
	if !o.known() {
		o.at, o.err = at, err
	}
}

func newCell(g *GNB, id uint32) *cell {
	return &cell{gnb: g, id: id, byRANID: map[int64]*connection{}, byAMFID: map[int64]*connection{}}
}

// bits returns the gNB's identity in n bits: 32 for itself, and 36 for its cell 0.
func (c *cell) bits(n uint64) aper.BitString {
	return ngap.Bits(n, append(binary.BigEndian.AppendUint32(nil, c.id), 0)[:(n+7)/8]...)
}

func (c *cell) plmn() *ie.PLMNIdentity { return ngap.PLMNIdentity(c.gnb.profile.Network.PLMN) }

func (c *cell) tai() *ie.TAI {
	return &ie.TAI{PLMNIdentity: c.plmn(), TAC: ngap.TAC(c.gnb.profile.Network.TAI)}
}

func (c *cell) cgi() *ie.NRCGI {
	return &ie.NRCGI{PLMNIdentity: c.plmn(), NRCellIdentity: &ie.NRCellIdentity{Value: c.bits(36)}}
}

func (c *cell) location() *ie.UserLocationInformation {
	return &ie.UserLocationInformation{Choice: &ie.UserLocationInformationNR{NRCGI: c.cgi(), TAI: c.tai()}}
}

func (c *cell) globalID() *ie.GlobalRANNodeID {
	return &ie.GlobalRANNodeID{Choice: &ie.GlobalGNBID{PLMNIdentity: c.plmn(), GNBID: &ie.GNBID{Choice: &ie.GNBIDForGNBID{Value: c.bits(32)}}}}
}

// refused makes the error of an NGAP cause.
func refused(what string, cause *ie.Cause) error {
	name := ngap.Cause(cause)
	return ue.Failf("ngap-"+strings.ReplaceAll(strings.TrimPrefix(name, "cause "), " ", "-"), "%s with %s", what, name)
}

// associate connects to the AMF within a time, and returns how long NG Setup then took.
func (c *cell) associate(ctx context.Context, patience time.Duration) (time.Duration, error) {
	g := c.gnb
	limited, cancel := g.limit(ctx, patience)
	defer cancel()
	conn, err := g.dial(limited, g.backend)
	if err != nil {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", context.Cause(limited), err)
		}
		return 0, ue.Failf(document.CauseNoAssociation, "no association with the AMF at %s: %w", g.config.AMF, err)
	}
	a := &association{Conn: conn, close: sync.OnceFunc(func() { conn.Close() })}
	started := false
	g.locked(func() { c.association, started = a, g.spawn(func() { c.read(a) }) })
	if !started {
		a.close()
		return 0, errNoAssociation
	}
	took, err := c.setUp(ctx, a)
	if err != nil {
		a.close()
		return 0, fmt.Errorf("NG Setup with %s: %w", g.config.AMF, err)
	}
	g.log.Info("NG Setup", "gnb", c.id, "amf", g.config.AMF, "sctp", g.backend)
	return took, nil
}

// setUp runs TS 38.413 8.7.1.
func (c *cell) setUp(ctx context.Context, a *association) (time.Duration, error) {
	name, supported := "pq5g-gnb", ngap.SliceSupport(c.gnb.profile.Network.Slices()...)
	if c.id != 1 {
		name += fmt.Sprint("-", c.id)
	}
	start := time.Now()
	if err := c.sendOn(a, ngap.CommonStream, &message.NGSetupRequest{
		GlobalRANNodeID: c.globalID(),
		RANNodeName:     &ie.RANNodeName{Value: aper.PrintableString(name)},
		SupportedTAList: &ie.SupportedTAList{List: []ie.SupportedTAItem{{
			TAC:               c.tai().TAC,
			BroadcastPLMNList: &ie.BroadcastPLMNList{List: []ie.BroadcastPLMNItem{{PLMNIdentity: c.plmn(), TAISliceSupportList: supported}}},
		}}},
		DefaultPagingDRX: &ie.PagingDRX{Value: ie.PagingDRXPresentV128},
	}); err != nil {
		return 0, err
	}
	at, err := c.await(ctx, &a.setup)
	if errors.Is(err, errNoAnswer) {
		err = fmt.Errorf("%w; %s, and free5GC stays silent if its PLMN or TAC is another", err, c.offer())
	}
	return at.Sub(start), err
}

func (c *cell) offer() string {
	network := c.gnb.profile.Network
	return fmt.Sprintf("the gNB offers %s and %s", network.TAI, network.Slices())
}

// await waits for the answer to a request that is about no UE.
func (c *cell) await(ctx context.Context, o *outcome) (at time.Time, err error) {
	ctx, cancel := c.gnb.limit(ctx, answerTimeout)
	defer cancel()
	err = c.gnb.until(ctx, o.known)
	c.gnb.locked(func() {
		o.conclude(time.Now(), err)
		at, err = o.at, o.err
	})
	return at, err
}

// up needs the lock.
func (c *cell) up() bool {
	return c.association != nil && c.association.setup.known() && c.association.setup.err == nil
}

var errNoAssociation = ue.Failf(document.CauseAssociationLost, "the association was lost")

func (c *cell) send(stream uint16, m message.Message) error {
	var a *association
	c.gnb.locked(func() {
		if c.up() {
			a = c.association
		}
	})
	if a == nil {
		return errNoAssociation
	}
	return c.sendOn(a, stream, m)
}

func (c *cell) sendOn(a *association, stream uint16, m message.Message) error {
	pdu, err := m.MarshalBinary()
	if err != nil {
		return fmt.Errorf("encoding %s: %w", ngap.Name(m), err)
	}
	if err := a.Send(sctp.Message{Stream: stream, PPID: ngap.PPID, Data: pdu}); err != nil {
		return c.lose(a, err)
	}
	return nil
}

// suspect takes note of a timeout. Its error is that of an association that now counts as lost.
func (c *cell) suspect() error {
	var dead *association
	c.gnb.locked(func() {
		if c.suspected.IsZero() {
			c.suspected = time.Now()
		} else if time.Since(c.suspected) > c.gnb.profile.Scaled(deadAfter) {
			dead = c.association
		}
	})
	if dead == nil {
		return nil
	}
	return c.lose(dead, errors.New("the AMF has sent nothing since an earlier timeout"))
}

// lose gives an association up, with all connections on it. That ends the run, unless the UEs are waiting.
func (c *cell) lose(a *association, reason error) error {
	g, err := c.gnb, fmt.Errorf("%w: %w", errNoAssociation, reason)
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.association != a {
		return err
	}
	wasUp := c.up()
	c.association, c.suspected = nil, time.Time{}
	a.setup.conclude(time.Now(), err)
	g.spawn(a.close)
	switch {
	case !wasUp:
	case g.patient() && g.ctx.Err() == nil:
		c.lostAt = time.Now()
		c.recovering++
		g.spawn(func() { c.recover(err) })
	default:
		g.abort(err)
	}
	if g.ctx.Err() != nil {
		err = context.Cause(g.ctx)
	}
	c.dropAll(err)
	g.announce()
	return err
}
