package registry

import (
	"io"
	"net"
	"sync"

	"pq5g/harness/internal/agent"
)

// Share lets other commands reach the lab's agent. The function that it returns stops that, once the agent is gone.
func (e *Entry) Share(open agent.Client) (stop func(), err error) {
	listener, err := net.Listen("unix", e.Record().path("agent"))
	if err != nil {
		return nil, err
	}
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relay(conn, open) })
		}
	})
	return func() { _ = listener.Close(); relays.Wait() }, nil
}

func relay(conn net.Conn, open agent.Client) {
	defer conn.Close()
	stream, err := open()
	if err != nil {
		return
	}
	// A copy ends when either side hangs up, and then ends the other.
	var up sync.WaitGroup
	up.Go(func() { _, _ = io.Copy(stream, conn); _ = stream.Close() })
	_, _ = io.Copy(conn, stream)
	_, _ = conn.Close(), stream.Close()
	up.Wait()
}

// Agent returns a client of a lab that another process owns.
func (r Record) Agent() agent.Client {
	return func() (net.Conn, error) { return net.Dial("unix", r.path("agent")) }
}

// Listen is for requests to the lab's owner.
func (e *Entry) Listen() (net.Listener, error) { return net.Listen("unix", e.Record().path("owner")) }

// DialOwner reaches that.
func (r Record) DialOwner() (net.Conn, error) { return net.Dial("unix", r.path("owner")) }
