// Package agent is a lab's first process, and the client that speaks to it.
//
// The agent is PID 1 of a PID namespace, or of a guest. It alone holds the nodes' namespaces, which have no names,
// and it ends when its connection closes. So however its owner ends, the kernel removes the whole lab.
//
// Among containers the agent is the hub. Each container runs a member, which hands the hub its network namespace to
// be wired, and then runs the commands that the hub passes on. The members end when the hub does.
//
// The connection is multiplexed. Each stream carries one request and then, for a command, frames both ways.
package agent

import (
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/usage"
)

// Greeting is what an agent sends first, once it is ready.
const Greeting = "pq5g agent\n"

// Itself stands for a node's name in a command that a hub runs in its own container.
const Itself = ""

// request has one of its fields set.
type request struct {
	Build *blueprint.Network
	Run   *blueprint.Command
	// ChecksumErrors and ShowCgroup name a node.
	ChecksumErrors, ShowCgroup string
	Usage                      bool
}

// frame is one message. The agent's first has Error if the request failed.
type frame struct {
	// To the agent.
	Stdin    []byte
	StdinEnd bool
	Signal   syscall.Signal

	// From the agent.
	Error          string
	Count          uint64
	PID            int
	Stdout, Stderr []byte
	StdinTaken     bool // the last Stdin is written, and the next may come
	Exited         bool
	Exit           ExitError // zero after exit code 0
	Folders        []string
	Usage          usage.Usage
}

// ExitError is the end of a process that did not exit with 0.
type ExitError struct {
	Code  int    // as a shell would report it
	Cause string // unless the process exited by itself
}

func (e ExitError) Error() string { return cmp.Or(e.Cause, fmt.Sprintf("exit code %d", e.Code)) }

// stream sends frames from any goroutine and receives them in one.
type stream struct {
	net.Conn
	mu  sync.Mutex
	enc *gob.Encoder
	dec *gob.Decoder
}

func newStream(c net.Conn) *stream {
	return &stream{Conn: c, enc: gob.NewEncoder(c), dec: gob.NewDecoder(c)}
}

func (s *stream) send(f frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.enc.Encode(f)
}

func (s *stream) receive() (frame, error) {
	var f frame
	err := s.dec.Decode(&f)
	return f, err
}

// abort closes the stream and fails a receive in progress, which closing alone does not.
func (s *stream) abort() {
	_ = s.SetDeadline(time.Now())
	_ = s.Close()
}

// frameWriter sends what is written to it as frames.
type frameWriter struct {
	stream *stream
	wrap   func([]byte) frame
}

func (w frameWriter) Write(p []byte) (int, error) { return len(p), w.stream.send(w.wrap(p)) }

// muxConfig has no timers to speak of: a suspended owner or a slow guest must not end a lab.
func muxConfig() *yamux.Config {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = 24 * time.Hour
	c.StreamOpenTimeout = 0
	c.LogOutput = io.Discard
	return c
}
