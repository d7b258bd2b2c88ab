package n4

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/wmnsk/go-pfcp/ie"

	"pq5g/emulators/internal/pfcp"
)

// retry is when a request is sent again, and given up (T1 and N1 of TS 29.244 6.4).
type retry struct {
	interval time.Duration
	attempts int // zero for no limit
}

// patient gives up before a UE (T3580) or a caller on the SBI does.
var patient = retry{time.Second, 15}

const sequenceMask = 1<<24 - 1

// transaction identifies a response.
type transaction struct {
	kind     uint8
	sequence uint32
}

// The failures of a request, besides a Refusal.
var (
	ErrNoAnswer  = errors.New("no answer from the UPF")
	ErrLost      = errors.New("the PFCP association was lost")
	ErrMalformed = errors.New("the UPF's response is malformed")
)

// Refusal is the cause in a response that does not accept its request (TS 29.244 8.2.1).
type Refusal uint8

func (r Refusal) Error() string {
	name := "see TS 29.244 8.2.1"
	switch uint8(r) {
	case ie.CauseRequestRejected:
		name = "request rejected"
	case ie.CauseSessionContextNotFound:
		name = "session context not found"
	case ie.CauseMandatoryIEMissing, ie.CauseConditionalIEMissing:
		name = "an IE is missing"
	case ie.CauseMandatoryIEIncorrect:
		name = "an IE is incorrect"
	case ie.CauseInvalidFTEIDAllocationOption:
		name = "invalid F-TEID allocation option"
	case ie.CauseNoEstablishedPFCPAssociation:
		name = "no established PFCP association"
	case ie.CauseRuleCreationModificationFailure:
		name = "rule creation or modification failure"
	case ie.CauseNoResourcesAvailable:
		name = "no resources available"
	}
	return fmt.Sprintf("the UPF refused with cause %d (%s)", uint8(r), name)
}

// take ends the wait for a response, and returns where it should go, if anywhere.
func (c *Client) take(t transaction) chan<- pfcp.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := c.waiting[t]
	delete(c.waiting, t)
	return response
}

// exchange returns the IEs of the response. It ends with the association, because a UPF that has restarted may give a
// session's SEID to another.
func (c *Client) exchange(ctx context.Context, a *association, r retry, m pfcp.Message) (pfcp.IEs, error) {
	if err := errors.Join(ctx.Err(), context.Cause(a.life)); err != nil {
		return nil, err
	}
	m.Sequence = c.sequence.Add(1) & sequenceMask
	datagram, err := m.Marshal()
	if err != nil {
		return nil, err
	}
	t, response := transaction{m.Type + 1, m.Sequence}, make(chan pfcp.Message, 1)
	c.mu.Lock()
	c.waiting[t] = response
	c.mu.Unlock()
	defer c.take(t)

	var sendErr error
	for attempt := 0; r.attempts == 0 || attempt < r.attempts; attempt++ {
		// A tunnel that is not up yet refuses the datagram, which is then as good as lost.
		sendErr = c.sendWithin(a, datagram)
		select {
		case answer := <-response:
			return answer.IEs, nil
		case <-time.After(r.interval):
		case <-a.life.Done():
			return nil, context.Cause(a.life)
		case <-ctx.Done():
			return nil, unanswered(ctx.Err(), sendErr)
		}
	}
	return nil, unanswered(fmt.Errorf("gave up after %d attempts", r.attempts), sendErr)
}

// sendWithin sends nothing once the association has ended. A request that came behind the next one's set-up would be accepted,
// and its session, of which the client knows nothing, would stand in the way of its own repetition.
func (c *Client) sendWithin(a *association, datagram []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := context.Cause(a.life); err != nil {
		return err
	}
	_, err := c.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(c.UPF, pfcp.Port))
	return err
}

// request returns the IEs of a response that accepts the request.
func (c *Client) request(ctx context.Context, a *association, r retry, m pfcp.Message) (pfcp.IEs, error) {
	response, err := c.exchange(ctx, a, r, m)
	if err != nil {
		return nil, err
	}
	cause := response.Find(ie.Cause)
	if cause == nil || len(cause.Payload) == 0 {
		return nil, fmt.Errorf("%w: it has no cause", ErrMalformed)
	}
	value := cause.Payload[0]
	if value == ie.CauseRequestAccepted {
		return response, nil
	}
	if value == ie.CauseNoEstablishedPFCPAssociation && m.AboutSession() {
		c.lose(a, "the UPF does not know it")
	}
	return nil, Refusal(value)
}

func unanswered(why, sendErr error) error {
	if sendErr != nil {
		return fmt.Errorf("%w, to which nothing can be sent (%w): %w", ErrNoAnswer, sendErr, why)
	}
	return fmt.Errorf("%w: %w", ErrNoAnswer, why)
}
