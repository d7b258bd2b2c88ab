package gnb

import (
	"context"
	"errors"
	"time"

	"pq5g/emulators/internal/ue"
	"pq5g/internal/clock"
	"pq5g/internal/document"
)

// Before the timers' scale, each attempt to reconnect has dialTimeout, and the next follows after redialPause.
const (
	dialTimeout = 2 * time.Second
	redialPause = 125 * time.Millisecond
)

// recover sets the association up again, and brings back the UEs that camp here.
func (c *cell) recover(reason error) {
	g, lost := c.gnb, time.Now()
	defer g.locked(func() {
		c.recovering--
		g.announce()
	})
	g.log.Warn("reconnecting", "gnb", c.id, "reason", reason)
	for {
		if clock.Pause(g.ctx, g.profile.Scaled(redialPause)) != nil {
			return
		}
		if _, err := c.associate(g.ctx, dialTimeout); err == nil {
			break
		}
	}
	var campers []*call
	g.locked(func() {
		g.doc.Reconnections++
		for _, call := range g.calls {
			if call.cell == c && (call.registered || call.stranded) {
				campers = append(campers, call)
			}
		}
	})
	g.pace(campers, 0, max(1, g.width()/len(g.cells)), func(call *call, _ time.Time) { call.recover(lost) })
	g.log.Info("recovered", "gnb", c.id, "ues", len(campers))
}

func (c *call) recover(lost time.Time) {
	c.take()
	defer c.yield()
	if c.Connected() && c.ue.Registered() && !c.stranded {
		return
	}
	c.ue.Begin(document.LegRecovery, time.Time{})
	if err := c.restore(); err == nil {
		c.ue.Record(document.LegRecovery, lost, time.Now())
		c.gnb.log.Info("registered again", "supi", c.supi)
	} else if !c.overtaken(err) {
		c.fail(err)
	}
}

// overtaken reports whether err is a loss of the association, from which another recovery will bring the UE back.
func (c *call) overtaken(err error) bool {
	return errors.Is(err, errNoAssociation) && c.gnb.ctx.Err() == nil
}

// restore gets the UE registered with its sessions. A core that has just started may need several attempts.
func (c *call) restore() (err error) {
	ctx := c.gnb.ctx
	for n := 1; ; n++ {
		err = c.ue.Untimed(func() error { return c.reattach(ctx) })
		if err == nil || n == ue.Attempts || errors.Is(err, errNoAssociation) || ue.CauseOf(err) == document.CauseTimeout || c.ue.BackOff(ctx) != nil {
			break
		}
	}
	c.gnb.locked(func() { c.stranded = c.overtaken(err) })
	return err
}

func (c *call) reattach(ctx context.Context) error {
	if err := c.ue.Recover(ctx); err != nil {
		return err
	}
	if err := errors.Join(c.syncSessions(), c.awaitTunnels(ctx, c.ue.Sessions())); err != nil {
		return err
	}
	if c.wantsSessions {
		return c.openSessions(ctx)
	}
	return nil
}
