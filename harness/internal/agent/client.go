package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/hashicorp/yamux"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/usage"
)

// Client opens a stream to an agent.
type Client func() (net.Conn, error)

// Connect takes over the owner's end of an agent's connection. Closing the closer ends the agent.
func Connect(conn io.ReadWriteCloser) (Client, io.Closer, error) {
	session, err := yamux.Client(conn, muxConfig())
	if err != nil {
		return nil, nil, err
	}
	return session.Open, session, nil
}

// ErrGone reports an agent that ended while it was needed.
var ErrGone = errors.New("the lab is gone")

func (open Client) request(ctx context.Context, r request) (*stream, frame, error) {
	var reply frame
	conn, err := open()
	if err != nil {
		return nil, reply, fmt.Errorf("%w: %w", ErrGone, err)
	}
	s := newStream(conn)
	defer context.AfterFunc(ctx, s.abort)()
	if err = s.enc.Encode(r); err == nil {
		reply, err = s.receive()
	}
	if err == nil && reply.Error == "" {
		return s, reply, nil
	}
	s.abort()
	if err != nil {
		return nil, reply, cmp.Or(context.Cause(ctx), ErrGone)
	}
	return nil, reply, errors.New(reply.Error)
}

// Build makes the nodes and wires.
func (open Client) Build(ctx context.Context, n blueprint.Network) error {
	s, _, err := open.request(ctx, request{Build: &n})
	if err != nil {
		return err
	}
	return s.Close()
}

// ShowCgroup returns the folders, as a node now sees them, of the cgroups that hold the lab's processes.
// It fails unless sock_ops can attach there.
func (open Client) ShowCgroup(ctx context.Context, node string) ([]string, error) {
	s, reply, err := open.request(ctx, request{ShowCgroup: node})
	if err != nil {
		return nil, err
	}
	return reply.Folders, s.Close()
}

// ChecksumErrors returns how many SCTP packets a node's kernel has dropped for their checksums.
func (open Client) ChecksumErrors(ctx context.Context, node string) (uint64, error) {
	s, reply, err := open.request(ctx, request{ChecksumErrors: node})
	if err != nil {
		return 0, err
	}
	return reply.Count, s.Close()
}

// Usage returns what the agent itself holds.
func (open Client) Usage(ctx context.Context) (usage.Usage, error) {
	s, reply, err := open.request(ctx, request{Usage: true})
	if err != nil {
		return usage.Usage{}, err
	}
	return reply.Usage, s.Close()
}

// Process is a command that runs in a node.
type Process struct {
	PID    int // as the nodes see it
	stream *stream
	done   chan struct{}
	taken  chan struct{}
	err    error
}

// Start starts a command. ctx bounds only the starting. The process's input stays open until Feed ends it.
func (open Client) Start(ctx context.Context, c blueprint.Command, stdout, stderr io.Writer) (*Process, error) {
	s, reply, err := open.request(ctx, request{Run: &c})
	if err != nil {
		return nil, err
	}
	p := &Process{PID: reply.PID, stream: s, done: make(chan struct{}), taken: make(chan struct{}, 1)}
	go func() {
		defer close(p.done)
		defer s.Close()
		p.err = p.follow(stdout, stderr)
	}()
	return p, nil
}

// Run runs a command to its end, or until ctx ends. Its error has what the command printed on standard error.
func (open Client) Run(ctx context.Context, c blueprint.Command, stdin io.Reader, stdout io.Writer) error {
	var stderr bytes.Buffer
	p, err := open.Start(ctx, c, stdout, &stderr)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Abandon)()
	p.Feed(cmp.Or[io.Reader](stdin, strings.NewReader("")))
	if err := p.Wait(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", err, strings.TrimPrefix(strings.TrimSpace(stderr.String()), "pq5g: ")))
	}
	return nil
}

func (p *Process) follow(stdout, stderr io.Writer) error {
	for {
		f, err := p.stream.receive()
		switch {
		case err != nil:
			return ErrGone
		case f.Exited && f.Exit.Code != 0:
			return f.Exit
		case f.Exited:
			return nil
		case f.StdinTaken:
			p.taken <- struct{}{}
		case len(f.Stdout) > 0:
			_, err = stdout.Write(f.Stdout)
		default:
			_, err = stderr.Write(f.Stderr)
		}
		if err != nil {
			return fmt.Errorf("saving its output: %w", err)
		}
	}
}

// Feed copies input to the process, until either ends. It sends a piece only once the last is taken,
// so that a signal never queues behind input that the process does not read.
func (p *Process) Feed(input io.Reader) {
	// Errors mean that the process is over, which Wait reports.
	_, _ = io.Copy(stdinWriter{p}, struct{ io.Reader }{input}) // hiding WriteTo keeps the pieces small
	_ = p.stream.send(frame{StdinEnd: true})
}

type stdinWriter struct{ *Process }

func (w stdinWriter) Write(piece []byte) (int, error) {
	if err := w.stream.send(frame{Stdin: piece}); err != nil {
		return 0, err
	}
	select {
	case <-w.taken:
		return len(piece), nil
	case <-w.done:
		return 0, io.ErrClosedPipe
	}
}

// Signal signals the process and its children, if it still runs.
func (p *Process) Signal(s syscall.Signal) { _ = p.stream.send(frame{Signal: s}) }

// Abandon kills the process, and makes Wait return without hearing from the agent.
func (p *Process) Abandon() { p.stream.abort() }

// Done is closed when the process has ended and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns nil if the process exited with 0, and an ExitError if it ended otherwise.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}
