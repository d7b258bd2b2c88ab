package tls13

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"pq5g/internal/tlstest"
)

// heldFinished keeps a client's second flight back, so that it arrives in one piece with the first data.
type heldFinished struct {
	net.Conn
	writes int
	held   []byte
}

func (c *heldFinished) Write(p []byte) (int, error) {
	if c.writes++; c.writes == 2 {
		c.held = bytes.Clone(p)
		return len(p), nil
	}
	_, err := c.Conn.Write(append(c.held, p...))
	c.held = nil
	return len(p), err
}

func TestNothingKeptIsInBorrowedBuffers(t *testing.T) {
	config := mutual(tlstest.NewCredentials(t, "ML-DSA-44"), "X25519MLKEM768")
	config.KeepMessages = true
	a, b := socketPair(t)
	var c, s outcome
	both(func() {
		if c = role(Client).run(t, &heldFinished{Conn: a}, config); c.err == nil {
			_, c.err = c.conn.Write([]byte("hello"))
		}
	}, func() { s = role(Server).run(t, b, config) })
	if err := errors.Join(c.err, s.err); err != nil {
		t.Fatal(err)
	}
	kept := func() string {
		return fmt.Sprintf("%v %v %x %x", *c.trace, *s.trace, c.trace.Chain[0].Raw, s.trace.Chain[0].Raw)
	}
	before := kept()
	for range 8 {
		connect(t, config, config)
	}
	if kept() != before {
		t.Error("later handshakes changed a trace")
	}
	for i, m := range c.trace.Messages {
		if !bytes.Equal(m.Message, s.trace.Messages[i].Message) {
			t.Errorf("the two sides kept a different %s", m.Message.Name())
		}
	}
	c.conn.Close()
	if got, err := io.ReadAll(s.conn); string(got) != "hello" || err != nil {
		t.Errorf("read %q: %v", got, err)
	}
}
