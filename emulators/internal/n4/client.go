// Package n4 is the SMF's side of N4: it programs a UPF over PFCP (TS 29.244).
package n4

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"pq5g/emulators/internal/pfcp"
	"pq5g/internal/fault"
)

// Config is a client's part in an association.
type Config struct {
	Local, UPF netip.Addr
	// Heartbeat is the time between heartbeats. With zero it sends none.
	Heartbeat time.Duration
	// LetChoose leaves each uplink tunnel to a UPF that offers to choose it. One that insists gets to in any case.
	LetChoose bool
	Log       *slog.Logger
}

// Client keeps a PFCP association with one UPF, and sets up another when that is lost. It is safe for concurrent use.
type Client struct {
	Config
	conn     *net.UDPConn
	started  time.Time
	retry    retry
	sequence atomic.Uint32
	lastSEID atomic.Uint64
	life     context.Context
	stop     context.CancelCauseFunc
	tasks    sync.WaitGroup

	mu      sync.Mutex
	waiting map[transaction]chan pfcp.Message
	current *association // which may be yet to be set up

	// sending keeps the requests of one association before those of the next.
	sending sync.Mutex
}

// Start sets up an association (TS 29.244 6.2.6). It asks until the UPF answers or ctx ends, since the UPF may start
// later than the SMF. The client outlives ctx.
func Start(ctx context.Context, config Config) (*Client, error) { return start(ctx, config, patient) }

func start(ctx context.Context, config Config, r retry) (*Client, error) {
	if !config.UPF.Is4() || config.UPF.IsUnspecified() {
		return nil, fault.BadInputf("the UPF's N4 address must be a specific IPv4 address, not %s", config.UPF)
	}
	conn, err := pfcp.Listen(config.Local)
	if err != nil {
		return nil, err
	}
	c := &Client{Config: config, conn: conn, started: time.Now(), retry: r, waiting: map[transaction]chan pfcp.Message{}}
	c.life, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	c.current = newAssociation(c.life)
	c.sequence.Store(rand.Uint32()) // so that a restarted SMF's requests do not look like retransmissions
	first := c.current
	c.tasks.Go(c.read)
	if err := c.setUp(ctx, first); err != nil {
		return nil, errors.Join(fmt.Errorf("PFCP association with %s: %w", c.UPF, err), c.Close())
	}
	c.tasks.Go(func() { c.maintain(first) })
	return c, nil
}

// Close ends the requests in progress. The UPF keeps the sessions until this SMF associates again.
func (c *Client) Close() error {
	c.stop(net.ErrClosed)
	err := c.conn.Close()
	c.tasks.Wait()
	return err
}

func (c *Client) read() {
	buffer := make([]byte, pfcp.MaxMessage+1)
	for {
		n, from, err := c.conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && from.Addr() == c.UPF {
			c.receive(buffer[:n], from)
		}
	}
}

func (c *Client) receive(datagram []byte, from netip.AddrPort) {
	m, err := pfcp.Parse(datagram)
	if err != nil {
		c.Log.Debug("dropped a message from the UPF", "error", err)
		return
	}
	if response := c.take(transaction{m.Type, m.Sequence}); response != nil {
		response <- m
		return
	}
	answer, ok := c.answer(m)
	if !ok {
		return
	}
	answer.Type, answer.Sequence = m.Type+1, m.Sequence
	if datagram, err = answer.Marshal(); err == nil {
		_, err = c.conn.WriteToUDPAddrPort(datagram, from)
	}
	if err != nil {
		c.Log.Debug("could not answer the UPF", "error", err)
	}
}
