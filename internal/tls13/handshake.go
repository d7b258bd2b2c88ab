package tls13

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/clock"
)

// handshake is the state and the steps that both roles share.
type handshake struct {
	*Conn
	config *Config
	trace  *Trace
	start  time.Time

	// The transcript is kept whole until the ServerHello, since binders hash part of it, with a hash of their own.
	earlyTranscript []byte
	transcript      hash.Hash
	secrets         Secrets
	encoded         []byte // room for the message being composed
	unsent          []byte // messages not yet in records
	awaited         MessageType
	sentCCS         bool
}

func newHandshake(transport net.Conn, config *Config, isClient bool) *handshake {
	conn := &Conn{transport: transport, isClient: isClient, helloSeen: isClient, in: reader{source: transport}}
	return &handshake{Conn: conn, config: config, trace: &Trace{}}
}

// run owns the transport while steps run, and closes it if they fail or ctx ends. If they succeed it calls after,
// which the trace does not cover.
func (h *handshake) run(ctx context.Context, steps func() error, after func()) (*Conn, *Trace, error) {
	defer h.borrow()()
	stop := context.AfterFunc(ctx, func() { h.transport.Close() })
	err := errors.Join(h.config.Check(), ctx.Err())
	h.start = clock.Now()
	if err == nil {
		err = steps()
	}
	h.trace.Total = clock.Since(h.start)
	h.report(err)
	h.trace.BytesSent, h.trace.BytesReceived = h.written, h.in.total
	h.trace.RecordsSent, h.trace.RecordsReceived = h.recordsWritten, h.in.records
	if err == nil {
		h.trace.BytesReceived -= len(h.in.unread())
		after()
	}
	if h.config.KeepSecrets {
		h.trace.Secrets = new(h.secrets)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		h.transport.Close()
		if h.awaited != 0 {
			err = fmt.Errorf("reading %s: %w", h.awaited, err)
		}
		return nil, h.trace, err
	}
	h.established = true
	return h.Conn, h.trace, nil
}

func (h *handshake) draw(size int) ([]byte, error) {
	b := make([]byte, size)
	if _, err := io.ReadFull(h.config.random(), b); err != nil {
		return nil, LocalAlert{InternalError, err}
	}
	return b, nil
}

func (h *handshake) addToTranscript(m Message) {
	if h.transcript == nil {
		h.earlyTranscript = append(h.earlyTranscript, m...)
	} else {
		h.transcript.Write(m)
	}
}

// noteRetry replaces the first ClientHello, which is all the transcript, with its hash (RFC 8446 4.4.1).
func (h *handshake) noteRetry() (err error) {
	h.trace.Retried = true
	h.earlyTranscript, err = encode(messageHash(h.keys().sum(h.earlyTranscript)))
	return err
}

func (h *handshake) startTranscript() {
	h.transcript = h.trace.Suite.Hash.New()
	h.transcript.Write(h.earlyTranscript)
}

func (h *handshake) keep(m Message, sent bool) {
	if !h.config.KeepMessages {
		return
	}
	if sent {
		m = slices.Clone(m) // out of the borrowed buffer
	}
	h.trace.Messages = append(h.trace.Messages, TracedMessage{sent, m, clock.Since(h.start)})
}

// compose encodes a message and lets Rewrite see it. The result is valid until the next call.
func (h *handshake) compose(m outgoing) (Message, error) {
	encoded, err := encodeOver(h.encoded, m)
	if err == nil && h.config.Rewrite != nil {
		encoded = h.config.Rewrite(slices.Clone(encoded))
	}
	return encoded, err
}

func (h *handshake) send(m outgoing) error {
	encoded, err := h.compose(m)
	if err == nil {
		h.sendEncoded(encoded)
	}
	return err
}

func (h *handshake) sendEncoded(m Message) {
	h.keep(m, true)
	h.addToTranscript(m)
	if h.config.RecordSize == 0 {
		h.queue(handshakeContent, m)
	} else {
		h.unsent = append(h.unsent, m...)
	}
}

// endRecord must come before anything but another message under the same keys.
func (h *handshake) endRecord() {
	for content := range slices.Chunk(h.unsent, max(h.config.RecordSize, 1)) {
		h.queue(handshakeContent, content)
	}
	h.unsent = h.unsent[:0]
}

func (h *handshake) endFlight() error {
	h.endRecord()
	return h.flush()
}

// sendCCS sends, once, the record that middleboxes expect of a hello with a session ID (RFC 8446 D.4).
func (h *handshake) sendCCS(hello *clientHello) {
	if !h.sentCCS && len(hello.sessionID) > 0 {
		h.sentCCS = true
		h.endRecord()
		h.queue(changeCipherSpec, []byte{1})
	}
}

// next reads a message of one of the kinds, and leaves the transcript alone.
func (h *handshake) next(kinds ...MessageType) (Message, error) {
	h.awaited = kinds[0]
	for {
		m, err := h.takeMessage()
		if err != nil {
			return nil, err
		}
		if m == nil {
			if err := h.readRecord(); err != nil {
				return nil, err
			}
			continue
		}
		h.keep(m, false)
		if !slices.Contains(kinds, m.Type()) {
			return nil, abort(UnexpectedMessage, "got %s", m.Type())
		}
		h.awaited = 0
		return m, nil
	}
}

// receive reads a message into the transcript and parses it.
func receive[M outgoing](h *handshake, parse func(cryptobyte.String) (M, error)) (M, error) {
	var none M
	m, err := h.next(none.kind())
	if err != nil {
		return none, err
	}
	h.addToTranscript(m)
	return parse(m.body())
}
