package probe

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/tls13"
	"pq5g/validator/internal/serverhello"
)

// reaction is the kind of an answer.
type reaction int

const (
	unheard   reaction = iota // the input could not be put to the server
	silent                    // nothing whole came in time
	closed                    // the connection ended without an error alert
	alerted                   // an error alert
	spokeHTTP                 // an HTTP error, as from a web server that took the input for a request in clear
	retried                   // HelloRetryRequest
	proceeded                 // ServerHello
	garbled                   // something that no TLS server may send here
)

// answer is what a server did about an input.
type answer struct {
	reaction reaction
	alert    tls13.Alert
	hello    serverhello.Message
	detail   string // replaces the usual description
}

func (a answer) String() string {
	switch {
	case a.detail != "":
		return a.detail
	case a.reaction == silent:
		return "no answer"
	case a.reaction == closed:
		return "closed without an alert"
	case a.reaction == alerted:
		return "alert " + a.alert.String()
	case a.reaction == retried:
		return fmt.Sprintf("HelloRetryRequest for the group %#04x", a.hello.Group)
	}
	return fmt.Sprintf("ServerHello for %s with %s", tls.VersionName(a.hello.Version), tls.CipherSuiteName(a.hello.Suite))
}

func notHeard(err error) answer { return answer{reaction: unheard, detail: err.Error()} }

func garbage(format string, args ...any) *answer {
	return &answer{reaction: garbled, detail: fmt.Sprintf(format, args...)}
}

// interrupted is the answer of a read that failed.
func interrupted(err error) *answer {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &answer{reaction: silent}
	}
	return &answer{reaction: closed}
}

// maxRead bounds what is read of one connection.
const maxRead = 2 * tls13.MaxMessageSize

// stream reads a server's handshake messages.
type stream struct {
	source  *bufio.Reader
	pending []byte
	// open, once set by TLS 1.2, decrypts the records after ChangeCipherSpec.
	open      func(kind byte, content []byte) ([]byte, error)
	protected bool
	// transcript has the messages read so far.
	transcript []byte
}

func newStream(r io.Reader) *stream {
	return &stream{source: bufio.NewReader(io.LimitReader(r, maxRead))}
}

// next returns a handshake message, or else the answer that came in its place.
func (s *stream) next() (kind byte, body []byte, instead *answer) {
	for {
		rest := cryptobyte.String(s.pending)
		if rest.ReadUint8(&kind) && rest.ReadUint24LengthPrefixed((*cryptobyte.String)(&body)) {
			s.transcript = append(s.transcript, s.pending[:len(s.pending)-len(rest)]...)
			s.pending = rest
			return kind, body, nil
		}
		if instead := s.readRecord(); instead != nil {
			return 0, nil, instead
		}
	}
}

func (s *stream) readRecord() *answer {
	first, err := s.source.Peek(1)
	if err != nil {
		return interrupted(err)
	}
	kind := first[0]
	if kind < changeCipherSpecRecord || kind > applicationRecord {
		const shown = 24
		sample, _ := s.source.Peek(min(shown, s.source.Buffered()))
		if bytes.HasPrefix(sample, []byte("HTTP/")) {
			return &answer{reaction: spokeHTTP, detail: fmt.Sprintf("the HTTP answer %q", sample)}
		}
		return garbage("not TLS: %q", sample)
	}
	var header [recordHeaderSize]byte
	if _, err := io.ReadFull(s.source, header[:]); err != nil {
		return interrupted(err)
	}
	content := make([]byte, binary.BigEndian.Uint16(header[3:]))
	if _, err := io.ReadFull(s.source, content); err != nil {
		return interrupted(err)
	}
	if s.protected {
		if content, err = s.open(kind, content); err != nil {
			return garbage("a record that does not decrypt")
		}
	}
	switch {
	case kind == handshakeRecord:
		s.pending = append(s.pending, content...)
	case kind == alertRecord && len(content) == 2:
		return alertAnswer(content[0], tls13.Alert(content[1]))
	case kind == changeCipherSpecRecord && s.open != nil:
		s.protected = true
	case kind != applicationRecord || !s.protected:
		return garbage("an unexpected record of type %d and %d bytes", kind, len(content))
	}
	return nil
}

// alertAnswer is nil for the warning of an unknown name, after which servers of earlier versions go on.
func alertAnswer(level byte, alert tls13.Alert) *answer {
	const warning = 1
	switch {
	case alert == tls13.UnrecognizedName && level == warning:
		return nil
	case alert == tls13.CloseNotify:
		return &answer{reaction: closed}
	}
	return &answer{reaction: alerted, alert: alert}
}

// hello reads the answer to a ClientHello.
func (s *stream) hello() answer {
	kind, body, instead := s.next()
	if instead != nil {
		return *instead
	}
	h, ok := serverhello.Parse(body)
	if kind != serverHelloType || !ok || h.Trailing {
		return *garbage("a handshake message of type %d that is no ServerHello", kind)
	}
	if h.Retry {
		return answer{reaction: retried, hello: h}
	}
	return answer{reaction: proceeded, hello: h}
}

// flight reads the answer to a ClientHello and, before TLS 1.3, the messages up to ServerHelloDone: such a server may
// send its ServerHello and then find that it cannot go on.
func (s *stream) flight() (answer, map[byte][]byte) {
	a := s.hello()
	messages := map[byte][]byte{}
	for a.reaction == proceeded && a.hello.Version < tls13Version {
		kind, body, instead := s.next()
		if instead != nil && instead.reaction == alerted {
			return *instead, nil
		}
		if instead != nil {
			break
		}
		if messages[kind] = body; kind == serverHelloDoneType {
			break
		}
	}
	return a, messages
}
