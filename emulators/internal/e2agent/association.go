package e2agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/e2ap"
	"pq5g/emulators/internal/e2ledger"
	"pq5g/emulators/internal/e2sm"
	"pq5g/emulators/internal/sctp"
	"pq5g/internal/document"
)

// The RAN functions. The numbers are the node's choice, and FlexRIC expects these.
const (
	kpmFunction = 2
	rcFunction  = 3
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = time.Second
	// maxDial starts a handshake afresh before SCTP's own back-off grows long.
	maxDial = 5 * time.Second
)

var (
	errNoSCTP  = errors.New("no answer over SCTP")
	errNoSetup = errors.New("no answer to E2 Setup Request")
)

// agent is one gNB on E2.
type agent struct {
	*Agents
	node    e2ap.Node
	account *e2ledger.Node
	log     *slog.Logger

	state       e2ledger.Monitor // guards the rest
	setUp       bool
	period      time.Duration // the shortest of the subscriptions, or 0 without any
	sent        int
	firstSent   time.Time
	covered     time.Time // when the counters of the latest indication were read
	open        e2ledger.Open
	answered    bool // whether any loop was closed
	controlling int  // the controls that have no answer yet
	quiet       bool // no more indications are sent
}

func (a *agent) run(ctx context.Context) {
	retry := firstRetry
	for transaction := 0; ; transaction = (transaction + 1) % 256 {
		s := &association{agent: a, subscriptions: map[e2ap.RequestID]*subscription{}}
		err := s.run(ctx, transaction)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the RIC ended the association")
		}
		a.account.Update(func(d *document.E2Node) { d.Error = err.Error() })
		if !s.began.IsZero() {
			retry = firstRetry
		}
		if retry == firstRetry {
			a.log.Warn("no E2 association; trying again", "error", err)
		}
		select {
		case <-time.After(max(retry, s.holdBack)):
		case <-ctx.Done():
			return
		}
		retry = min(2*retry, lastRetry)
	}
}

// association is one connection to the RIC. Only the goroutine that receives changes it.
type association struct {
	*agent
	conn          *e2ap.Conn
	end           context.CancelCauseFunc
	began         time.Time     // when E2 Setup succeeded
	holdBack      time.Duration // what a refusal asked for
	subscriptions map[e2ap.RequestID]*subscription
	handovers     sync.WaitGroup
}

func (s *association) run(ctx context.Context, transaction int) error {
	s.waitingFor(errNoSCTP)
	dialing, cancel := context.WithTimeout(ctx, maxDial)
	conn, err := sctp.Dial(dialing, s.backend, s.config.Local, s.config.RIC)
	cancel()
	if errors.Is(err, context.DeadlineExceeded) {
		return errNoSCTP
	} else if err != nil {
		return err
	}
	s.conn = e2ap.NewConn(conn, s.log, s.account.ErrorIndication)
	ctx, s.end = context.WithCancelCause(ctx)
	var closing sync.WaitGroup
	closing.Go(func() {
		<-ctx.Done()
		_ = conn.Close() // which ends Receive
	})

	if err = s.setup(transaction); err == nil {
		err = s.serve(ctx)
	}
	s.end(err)
	closing.Wait()
	s.forget()
	s.handovers.Wait()
	s.state.Do(func() { s.setUp = false })
	return context.Cause(ctx)
}

// waitingFor notes what would be to blame if the wait for the first E2 Setup ended now, unless more is known.
func (s *association) waitingFor(silence error) {
	s.account.Update(func(d *document.E2Node) {
		if d.Setups == 0 && (d.Error == "" || d.Error == errNoSCTP.Error()) {
			d.Error = silence.Error()
		}
	})
}

// setup runs E2 Setup.
func (s *association) setup(transaction int) error {
	kpm, kpmErr := e2sm.Encode(&e2sm.KPMDefinition{Measurements: Measurements()})
	rc, rcErr := e2sm.Encode(&e2sm.RCDefinition{})
	ng, ngErr := s.component()
	if err := errors.Join(kpmErr, rcErr, ngErr); err != nil {
		return err
	}
	s.waitingFor(errNoSetup)
	defer time.AfterFunc(s.timeout, func() { s.end(errNoSetup) }).Stop()
	sent := time.Now()
	if err := s.conn.Send(&e2ap.SetupRequest{
		Transaction: transaction, Node: s.node,
		Functions: []e2ap.Function{
			{ID: kpmFunction, Definition: kpm, Revision: 1, OID: e2sm.KPMOID},
			{ID: rcFunction, Definition: rc, Revision: 1, OID: e2sm.RCOID},
		},
		Components: []e2ap.Component{ng},
	}); err != nil {
		return err
	}
	for {
		m, err := s.conn.Receive()
		if err != nil {
			return err
		}
		switch m := m.(type) {
		case *e2ap.SetupResponse: // its transaction is not compared: an association has only this one
			s.accepted(sent)
			return nil
		case *e2ap.SetupFailure:
			if m.Wait != nil {
				s.holdBack = m.Wait.Duration()
			}
			err := fmt.Errorf("the RIC refused E2 Setup: %s", m.Cause)
			s.account.Fail(err)
			return err
		}
		if err := s.conn.Unexpected(m); err != nil {
			return err
		}
	}
}

// component is the NG interface. E2 Setup must quote a request and a response of it, but comes before NG Setup.
// So it quotes the one pair that is well-formed and claims nothing: an empty RAN Configuration Update.
func (s *association) component() (e2ap.Component, error) {
	request, requestErr := new(message.RANConfigurationUpdate).MarshalBinary()
	response, responseErr := new(message.RANConfigurationUpdateAcknowledge).MarshalBinary()
	id := e2ap.ComponentID{Interface: e2ap.NG, Name: s.ran.AMF()}
	return e2ap.Component{ComponentID: id, Request: request, Response: response}, errors.Join(requestErr, responseErr)
}

func (s *association) accepted(sent time.Time) {
	s.began = time.Now()
	s.account.Update(func(d *document.E2Node) {
		if d.Setups++; d.SetupMS == nil {
			d.SetupMS, d.Error = new(document.Milliseconds(s.began.Sub(sent))), ""
		}
	})
	s.state.Do(func() { s.setUp = true })
	s.log.Info("E2 is set up", "ric", s.config.RIC)
}

func (s *association) serve(ctx context.Context) error {
	for {
		m, err := s.conn.Receive()
		if err != nil {
			return err
		}
		arrived := time.Now()
		switch m := m.(type) {
		case *e2ap.ControlRequest:
			err = s.control(ctx, m, arrived)
		case *e2ap.SubscriptionRequest:
			err = s.subscribe(ctx, m, arrived)
		case *e2ap.DeleteRequest:
			err = s.unsubscribe(m)
		case *e2ap.ResetRequest:
			s.forget()
			err = s.conn.Send(&e2ap.ResetResponse{Transaction: m.Transaction})
		default:
			err = s.conn.Unexpected(m)
		}
		if err != nil {
			return err
		}
	}
}

// refuse sends a procedure's failure message.
func (s *association) refuse(m e2ap.Message, cause e2ap.Cause, reason error) error {
	err := fmt.Errorf("sent %s (%s): %w", e2ap.Name(m), cause, reason)
	s.account.Fail(err)
	s.conn.Warn(err)
	return s.conn.Send(m)
}
