package tls13

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdleRecords bounds a run of records that carry nothing.
	maxIdleRecords = 32
	// recordsPerKey stays under the limits for AES-GCM (RFC 8446 5.5) and AES-CCM (RFC 9147 4.5.3).
	recordsPerKey = 1 << 23
	// alertTimeout bounds the wait for a peer that does not read.
	alertTimeout = time.Second

	warningLevel = 1
	fatalLevel   = 2
)

// Conn is a connection whose handshake is complete. Its methods may be called concurrently.
// After a Write has timed out all later ones fail, but a Read may be tried again.
type Conn struct {
	transport net.Conn
	isClient  bool
	// The handshake sets these: after the first ClientHello, and before it hands out the Conn.
	helloSeen, established bool
	updateOwed             atomic.Bool

	readMu     sync.Mutex
	in         reader
	messages   []byte // handshake content not yet consumed
	data       []byte // application data not yet consumed: early data, or within in's buffer
	earlyLimit int64  // set while a server reads early data
	onTicket   func(*newSessionTicket)
	readErr    error

	writeMu                       sync.Mutex
	out                           protection
	flight                        []byte // records not yet written
	written                       int
	recordsQueued, recordsWritten int
	writeErr                      error
}

// LocalAddr is the transport's.
func (c *Conn) LocalAddr() net.Addr { return c.transport.LocalAddr() }

// RemoteAddr is the transport's.
func (c *Conn) RemoteAddr() net.Addr { return c.transport.RemoteAddr() }

// SetDeadline sets the transport's.
func (c *Conn) SetDeadline(t time.Time) error { return c.transport.SetDeadline(t) }

// SetReadDeadline sets the transport's.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.transport.SetReadDeadline(t) }

// SetWriteDeadline sets the transport's.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.transport.SetWriteDeadline(t) }

// Read returns io.EOF only after close_notify. A stream that just ends gives io.ErrUnexpectedEOF.
func (c *Conn) Read(p []byte) (int, error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if len(p) == 0 {
		return 0, nil
	}
	if err := c.awaitData(); err != nil {
		return 0, err
	}
	n := copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

// AwaitData is a Read that leaves the data for the next one.
func (c *Conn) AwaitData() error {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	return c.awaitData()
}

func (c *Conn) awaitData() error {
	for len(c.data) == 0 {
		if err := c.advance(); err != nil {
			return err
		}
	}
	return nil
}

// advance handles one record after the handshake.
func (c *Conn) advance() error {
	if c.readErr != nil {
		return c.readErr
	}
	err := c.readRecord()
	if err == nil {
		err = c.handleLateMessages()
	}
	switch {
	case err == nil || errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case errors.Is(err, PeerAlert{CloseNotify}):
		err = io.EOF
	case errors.Is(err, ErrClosed):
		err = io.ErrUnexpectedEOF
	default:
		c.report(err)
	}
	c.readErr = err
	return err
}

// readRecord adds the next record that carries something to c.messages or c.data.
func (c *Conn) readRecord() error {
	for range maxIdleRecords {
		kind, content, protected, err := c.in.next()
		if err != nil {
			return err
		}
		// A peer that fails on our hello has no keys, so its alert is in clear even when we have ours.
		earlyAlert := kind == alertContent && !c.established && c.in.sequence == 0
		switch {
		case kind == changeCipherSpec:
			if protected || !c.helloSeen || c.established || len(c.messages) > 0 || !slices.Equal(content, []byte{1}) {
				return abort(UnexpectedMessage, "unexpected change_cipher_spec")
			}
		case c.in.aead != nil && !protected && !earlyAlert:
			return abort(UnexpectedMessage, "a record of type %d is not encrypted", kind)
		case kind == alertContent:
			if len(content) != 2 {
				return abort(DecodeError, "malformed alert")
			}
			// Servers of earlier versions warn of a name that they do not know, and go on.
			alert := Alert(content[1])
			if alert != UserCanceled && (alert != UnrecognizedName || content[0] != warningLevel || protected) {
				return PeerAlert{alert}
			}
		case kind == handshakeContent && len(content) > 0:
			c.messages = append(c.messages, content...)
			return nil
		case kind != applicationData || !c.established && c.earlyLimit == 0 || len(c.messages) > 0:
			return abort(UnexpectedMessage, "unexpected record of type %d", kind)
		case len(content) > 0 && !c.established:
			if c.data = append(c.data, content...); int64(len(c.data)) > c.earlyLimit {
				return abort(UnexpectedMessage, "more early data than the ticket's %d bytes", c.earlyLimit)
			}
			return nil
		case len(content) > 0:
			c.data = content
			return nil
		}
	}
	return abort(UnexpectedMessage, "%d records in a row carried nothing", maxIdleRecords)
}

// takeMessage returns nil until a whole handshake message has come.
func (c *Conn) takeMessage() (Message, error) {
	if len(c.messages) < messageHeaderSize {
		return nil, nil
	}
	size := int(c.messages[1])<<16 | int(c.messages[2])<<8 | int(c.messages[3])
	if size > MaxMessageSize {
		return nil, abort(DecodeError, "a handshake message claims %d bytes, above the limit of %d", size, MaxMessageSize)
	}
	if size += messageHeaderSize; len(c.messages) < size {
		return nil, nil
	}
	m := Message(c.messages[:size:size])
	c.messages = c.messages[size:]
	return m, nil
}

// atRecordBoundary must hold wherever the peer's keys change (RFC 8446 5.1).
func (c *Conn) atRecordBoundary() error {
	if len(c.messages) > 0 {
		return abort(UnexpectedMessage, "a handshake record goes on past a change of keys")
	}
	return nil
}

// handleLateMessages follows RFC 8446 4.6.
func (c *Conn) handleLateMessages() error {
	for {
		m, err := c.takeMessage()
		switch {
		case m == nil:
			return err
		case m.Type() == NewSessionTicketType && c.isClient:
			ticket, err := parseNewSessionTicket(m.body())
			if err != nil {
				return err
			}
			if c.onTicket != nil {
				c.onTicket(ticket)
			}
		case m.Type() == KeyUpdateType:
			if err := c.handleKeyUpdate(m.body()); err != nil {
				return err
			}
		default:
			return abort(UnexpectedMessage, "%s after the handshake", m.Type())
		}
	}
}

func (c *Conn) handleKeyUpdate(body []byte) error {
	switch {
	case len(body) != 1:
		return malformed(KeyUpdateType)
	case body[0] > 1:
		return abort(IllegalParameter, "KeyUpdate with the request %d", body[0])
	case body[0] == 1:
		// The answer is due only before our next data, so a reader never waits for a writer.
		c.updateOwed.Store(true)
	}
	if err := c.atRecordBoundary(); err != nil {
		return err
	}
	return c.in.update()
}

func (c *Conn) Write(p []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.writeErr != nil {
		return 0, c.writeErr
	}
	done := 0
	for fragment := range slices.Chunk(p, maxPlaintext) {
		if c.updateOwed.Swap(false) || c.out.sequence >= recordsPerKey {
			if c.queueKeyUpdate(false); c.writeErr != nil {
				return done, c.writeErr
			}
		}
		c.queue(applicationData, fragment)
		if err := c.flush(); err != nil {
			return done, err
		}
		done += len(fragment)
	}
	return done, nil
}

// UpdateKeys moves to new sending keys (RFC 8446 4.6.3). With askPeer the peer must do likewise before its next data.
func (c *Conn) UpdateKeys(askPeer bool) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.writeErr == nil {
		c.queueKeyUpdate(askPeer)
	}
	return c.flush()
}

// WriteMessage sends a handshake message after the handshake, whether or not TLS allows it there.
func (c *Conn) WriteMessage(m Message) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.queue(handshakeContent, m)
	return c.flush()
}

func (c *Conn) queueKeyUpdate(askPeer bool) {
	m := []byte{byte(KeyUpdateType), 0, 0, 1, 0}
	if askPeer {
		m[messageHeaderSize] = 1
	}
	c.queue(handshakeContent, m)
	c.writeErr = c.out.update()
}

func (c *Conn) queue(kind contentType, content []byte) {
	c.flight = c.out.seal(c.flight, kind, content)
	c.recordsQueued += (len(content) + maxPlaintext - 1) / maxPlaintext
}

func (c *Conn) flush() error {
	if c.writeErr == nil {
		var n int
		n, c.writeErr = c.transport.Write(c.flight)
		if c.written += n; c.writeErr == nil {
			c.recordsWritten = c.recordsQueued
		}
	}
	c.flight = c.flight[:0]
	return c.writeErr
}

// report tells the peer of err, if it is a fault that we found.
func (c *Conn) report(err error) {
	if local, ok := errors.AsType[LocalAlert](err); ok {
		c.sendLastAlert(fatalLevel, local.Alert, err)
	}
}

// sendLastAlert ends the writing side with the error after. It does its best: a Write in progress may be stuck, so it
// does not wait for one, and the peer may be gone already.
func (c *Conn) sendLastAlert(level byte, alert Alert, after error) {
	if !c.writeMu.TryLock() {
		return
	}
	defer c.writeMu.Unlock()
	if c.writeErr != nil {
		return
	}
	c.queue(alertContent, []byte{level, byte(alert)})
	_ = c.transport.SetWriteDeadline(time.Now().Add(alertTimeout))
	_ = c.flush()
	c.writeErr = after
}

// CloseWrite sends close_notify and leaves the reading side open.
func (c *Conn) CloseWrite() { c.sendLastAlert(warningLevel, CloseNotify, net.ErrClosed) }

// Close sends close_notify and closes the transport, which ends any Read or Write.
func (c *Conn) Close() error {
	c.CloseWrite()
	return c.transport.Close()
}

// AwaitVerdict tells a client whether the server accepted its certificate, or the lack of one: a client's handshake
// ends before the server has looked. It sends close_notify and waits for the server's next record. A ticket, data or
// close_notify is acceptance. Only Close is of use afterwards.
func (c *Conn) AwaitVerdict() error {
	c.CloseWrite()
	c.readMu.Lock()
	defer c.readMu.Unlock()
	switch err := c.advance(); {
	case err == nil || errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrClosed
	default:
		return err
	}
}
