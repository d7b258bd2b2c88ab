// Package charon drives a running IKE daemon over VICI.
package charon

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/strongswan/govici/vici"

	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// Daemon is a connection to charon.
type Daemon struct {
	session *vici.Session
	socket  string
	name    string
	plugins []string

	// Of the tunnels that this connection initiated.
	setupMS  map[string]*float64
	failures []document.TunnelFailure
}

// Dial connects to charon, and asks what it is and which plugins it loaded.
func Dial(ctx context.Context, socket string) (*Daemon, error) {
	session, err := vici.NewSession(vici.WithSocketPath(socket))
	if err != nil {
		return nil, fmt.Errorf("no IKE daemon answers: %w", err)
	}
	d := &Daemon{session: session, socket: socket, setupMS: map[string]*float64{}}
	version, versionErr := ask[struct {
		Daemon  string `vici:"daemon"`
		Version string `vici:"version"`
	}](ctx, d, "version")
	stats, statsErr := ask[struct {
		Plugins []string `vici:"plugins"`
	}](ctx, d, "stats")
	if err := errors.Join(versionErr, statsErr); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	d.name, d.plugins = version.Daemon+" "+version.Version, stats.Plugins
	return d, nil
}

// Close leaves the daemon and its tunnels running.
func (d *Daemon) Close() error { return d.session.Close() }

// call always sets a deadline, without which govici waits only five seconds.
func call(ctx context.Context, session *vici.Session, command string, request *vici.Message) (*vici.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*initiateTimeout)
	defer cancel()
	return session.Call(ctx, command, request)
}

// stream returns the events of a command. govici's own CallStreaming, in v0.8.0, may take the response before events
// that preceded it, and so loses SAs at random. Events that are subscribed to are delivered before the response is.
// It uses a watcher, because the events of a command that is cancelled go on, and would deadlock an unsubscription.
func (d *Daemon) stream(ctx context.Context, command, event string, request *vici.Message) ([]*vici.Message, error) {
	w, err := d.watch(event)
	if err != nil {
		return nil, err
	}
	defer w.stop()
	_, err = call(ctx, w.session, command, request)
	if len(w.events) == maxEvents {
		return nil, fmt.Errorf("%s gave more than the %d events that are read", command, maxEvents-1)
	}
	var messages []*vici.Message
	for range len(w.events) {
		messages = append(messages, (<-w.events).Message)
	}
	return messages, err
}

const maxEvents = 10001

func ask[Reply any](ctx context.Context, d *Daemon, command string) (Reply, error) {
	var reply Reply
	message, err := call(ctx, d.session, command, nil)
	if err == nil {
		err = vici.UnmarshalMessage(message, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("asking charon for %s: %w", command, err)
	}
	return reply, nil
}

func tell[Request any](ctx context.Context, d *Daemon, command string, request Request) error {
	message, err := vici.MarshalMessage(request)
	if err == nil {
		_, err = call(ctx, d.session, command, message)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}

// Initiate brings up, one after another, the tunnels that this end initiates and that are not up.
func (d *Daemon) Initiate(ctx context.Context, tunnels []nodeconfig.Tunnel) error {
	live, err := d.sas(ctx)
	if err != nil {
		return err
	}
	var up []string
	for _, t := range live {
		if t.Up() {
			up = append(up, t.Name)
		}
	}
	var failures []error
	for _, t := range tunnels {
		if t.Initiator && !slices.Contains(up, t.Name) {
			_, err := d.initiate(ctx, t.Name)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

const initiateTimeout = 30 * time.Second

var errorNotify = regexp.MustCompile(`received ([A-Z_]+) notify`)

// initiate returns, beside an error, what the daemon logged.
func (d *Daemon) initiate(ctx context.Context, name string) ([]string, error) {
	request, err := vici.MarshalMessage(struct {
		IKE      string `vici:"ike"`
		Child    string `vici:"child"`
		Timeout  int64  `vici:"timeout"`
		LogLevel int    `vici:"loglevel"`
	}{name, name, initiateTimeout.Milliseconds(), 1})
	if err != nil {
		return nil, err
	}
	start := time.Now()
	log, err := d.stream(ctx, "initiate", "control-log", request)
	if err != nil {
		cause := err.Error()
		var lines []string
		for _, event := range log {
			line := text(event, "msg")
			lines = append(lines, line)
			if m := errorNotify.FindStringSubmatch(line); m != nil {
				cause = m[1]
			}
		}
		d.failures = append(d.failures, document.TunnelFailure{Name: name, Cause: cause})
		return lines, fmt.Errorf("%s: IKE failed with %s", name, cause)
	}
	d.setupMS[name] = new(document.Milliseconds(time.Since(start)))
	return nil, nil
}
