package h2

import (
	"fmt"
	"math"
	"strconv"

	"golang.org/x/net/http2"
)

// take acts on a frame. It ignores those of a stream that is gone, since they may have crossed its reset.
func (c *conn) take(frame http2.Frame) error {
	s := c.streams[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		return c.takeHeaders(s, f)
	case *http2.DataFrame:
		return c.takeData(s, f)
	case *http2.SettingsFrame:
		return c.takeSettings(f)
	case *http2.WindowUpdateFrame:
		return c.takeWindow(s, f)
	case *http2.RSTStreamFrame:
		if s != nil {
			c.drop(s, fmt.Errorf("the peer reset the stream with %s", f.ErrCode))
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.framer.WritePing(true, f.Data)
			c.flushLater()
		}
	case *http2.GoAwayFrame:
		c.role.goAway(f)
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func malformed(id uint32) error { return http2.StreamError{StreamID: id, Code: http2.ErrCodeProtocol} }

func (c *conn) takeHeaders(s *stream, f *http2.MetaHeadersFrame) (err error) {
	switch {
	case s == nil || s.in.Fields == nil:
		if s, err = c.role.begin(f); s == nil {
			return err
		}
		s.in.Fields = f.Fields
	case s.ended:
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeStreamClosed}
	case !f.StreamEnded() || len(f.PseudoFields()) > 0: // these are trailers, which nobody reads
		return malformed(s.id)
	}
	return c.progress(s, f.StreamEnded())
}

func (c *conn) takeData(s *stream, f *http2.DataFrame) error {
	if c.unacknowledged += f.Length; c.unacknowledged >= window/2 {
		_ = c.framer.WriteWindowUpdate(0, c.unacknowledged)
		c.unacknowledged = 0
		c.flushLater()
	}
	switch {
	case s == nil || s.err != nil:
		return nil
	case s.ended:
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeStreamClosed}
	case s.in.Fields == nil:
		return malformed(s.id)
	case !s.received:
		data := f.Data()[:min(len(f.Data()), MaxBody+1-len(s.in.Body))]
		if !c.role.admit(len(data)) {
			return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeRefusedStream}
		}
		s.in.Body = append(s.in.Body, data...)
	}
	return c.progress(s, f.StreamEnded())
}

// progress delivers a message that has ended, or that is too large to wait for.
func (c *conn) progress(s *stream, ended bool) error {
	tooLarge := len(s.in.Body) > MaxBody
	if s.ended = ended; s.received || s.err != nil || !ended && !tooLarge {
		return nil
	}
	if declared := s.in.Get("content-length"); declared != "" && !tooLarge { // RFC 9113 8.1.1
		if n, err := strconv.Atoi(declared); err != nil || n != len(s.in.Body) {
			return malformed(s.id)
		}
	}
	s.received = true
	c.role.deliver(s)
	return nil
}

func (c *conn) takeSettings(f *http2.SettingsFrame) error {
	const most = 100 // each can cost a pass over all streams
	if f.IsAck() {
		return nil
	} else if f.NumSettings() > most {
		return http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
	}
	if err := f.ForeachSetting(c.takeSetting); err != nil {
		return err
	}
	_ = c.framer.WriteSettingsAck()
	c.flushLater()
	c.announce()
	c.role.settled()
	return nil
}

func (c *conn) takeSetting(setting http2.Setting) error {
	if err := setting.Valid(); err != nil {
		return err
	}
	switch setting.ID {
	case http2.SettingHeaderTableSize:
		c.encoder.SetMaxDynamicTableSize(setting.Val)
	case http2.SettingMaxConcurrentStreams:
		c.peerStreams = setting.Val
	case http2.SettingInitialWindowSize: // RFC 9113 6.9.2
		for _, s := range c.streams {
			if s.window += int64(setting.Val) - c.streamWindow; s.window > math.MaxInt32 {
				return http2.ConnectionError(http2.ErrCodeFlowControl)
			}
		}
		c.streamWindow = int64(setting.Val)
	}
	return nil
}

func (c *conn) takeWindow(s *stream, f *http2.WindowUpdateFrame) error {
	defer c.announce()
	if f.StreamID == 0 {
		if c.sendWindow += int64(f.Increment); c.sendWindow > math.MaxInt32 {
			return http2.ConnectionError(http2.ErrCodeFlowControl)
		}
	} else if s != nil {
		if s.window += int64(f.Increment); s.window > math.MaxInt32 {
			return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeFlowControl}
		}
	}
	return nil
}
