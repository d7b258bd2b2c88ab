package bench

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/validator/internal/client"
)

// fetch makes a handshake and then the plan's requests, over HTTP/1.1. began is when it started to connect.
func (p Plan) fetch(ctx context.Context, offer client.Offer, began time.Time, sample *document.Handshake) client.Attempt {
	offer.ALPN = []string{"http/1.1"}
	conn, a := p.Client.Open(ctx, offer)
	if a.Err != nil {
		return a
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	answers := bufio.NewReaderSize(conn, 64<<10)
	size, err := p.get(conn, answers)
	sample.LastByteMS, sample.BodyBytes = document.Milliseconds(clock.Since(began)), size
	if err == nil && p.Again {
		began = clock.Now()
		size, err = p.get(conn, answers)
		if sample.ReusedMS = document.Milliseconds(clock.Since(began)); err == nil && size != sample.BodyBytes {
			err = fmt.Errorf("%d bytes, and then %d", sample.BodyBytes, size)
		}
	}
	if err != nil {
		a.Err = fmt.Errorf("GET %s: %w", p.Get, cmp.Or(context.Cause(ctx), err))
		a.Connection.Error = a.Err.Error()
	}
	return a
}

func (p Plan) get(conn net.Conn, answers *bufio.Reader) (size int64, err error) {
	request := &http.Request{Method: http.MethodGet, URL: p.Get, Host: p.Client.Name(), Header: http.Header{"User-Agent": {"pq5g"}}}
	if err := request.Write(conn); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(answers, request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the status is %d", response.StatusCode)
	}
	return io.Copy(io.Discard, response.Body)
}
