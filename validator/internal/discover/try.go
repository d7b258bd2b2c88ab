package discover

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/net/http2"

	"pq5g/internal/document"
)

// Dial opens a connection to one port.
type Dial func(context.Context) (net.Conn, error)

// errUnreached marks a port to which no connection came about.
var errUnreached = errors.New("cannot connect")

// try finds what a port speaks by its answer to a ClientHello, and if that is not TLS, to HTTP/2's preface. Any TLS
// record counts, since a server that has only post-quantum groups answers with an alert.
func try(ctx context.Context, dial Dial, name string, limit time.Duration) (speaks string, err error) {
	const alert, handshake, major = 21, 22, 3
	first, err := exchange(ctx, dial, limit, func(conn net.Conn) {
		config := &tls.Config{ServerName: name, MinVersion: tls.VersionTLS10, CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256}}
		_ = tls.Client(writeOnly{conn}, config).Handshake() // which ends after the hello
	})
	if errors.Is(err, errUnreached) {
		return "", err
	}
	if len(first) > 1 && (first[0] == alert || first[0] == handshake) && first[1] == major {
		return document.SpeaksTLS, nil
	}
	second, _ := exchange(ctx, dial, limit, func(conn net.Conn) {
		_, _ = io.WriteString(conn, http2.ClientPreface)
		_ = http2.NewFramer(conn, nil).WriteSettings()
	})
	switch {
	case len(second) > 1 && second[0] == alert && second[1] == major:
		return document.SpeaksTLS, nil
	case len(second) > 3 && second[0] == 0 && http2.FrameType(second[3]) == http2.FrameSettings:
		return document.SpeaksH2C, nil
	case len(first) > 0 || len(second) > 0 && !errors.Is(err, os.ErrDeadlineExceeded):
		return document.SpeaksOther, nil
	case errors.Is(err, os.ErrDeadlineExceeded): // it may be slow to sign, whatever it says to the preface
		return "", fmt.Errorf("no answer to a ClientHello within %s", limit)
	}
	return "", fmt.Errorf("no answer to a ClientHello: %w", err)
}

// exchange returns the first bytes of the answer.
func exchange(ctx context.Context, dial Dial, limit time.Duration, send func(net.Conn)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreached, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	send(conn)
	answer := make([]byte, 5)
	n, err := io.ReadFull(conn, answer)
	return answer[:n], err
}

// writeOnly leaves the answer for someone else to read.
type writeOnly struct{ net.Conn }

func (writeOnly) Read([]byte) (int, error) { return 0, io.EOF }
