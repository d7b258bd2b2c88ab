package classroom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/registry"
	"pq5g/internal/fault"
)

// FilesLink leads from the student's folder to the files of the lab's nodes.
const FilesLink = "lab-files"

// CheckLink refuses to replace anything of the student's.
func CheckLink() error {
	if info, err := os.Lstat(FilesLink); err == nil && info.Mode().Type() != fs.ModeSymlink {
		return fault.BadInputf("%s is in the way of the link to the lab's files: move it, or start in another folder", FilesLink)
	} else if _, err := os.Stat(FilesLink); err == nil {
		return fault.BadInputf("%s leads to a lab that is up: end that with pq5g down, or start in another folder", FilesLink)
	}
	return nil
}

// request goes from a student's command to the lab's owner. Without a field set, it asks for the captures.
type request struct {
	Check   bool
	Restart string
}

type reply struct {
	HandIn *HandIn
	Error  string
	Class  fault.Class
}

// Exercise is the owner's part.
func (a *Assignment) Exercise() *lab.Exercise {
	return &lab.Exercise{Name: a.Answer.Exercise, Begin: a.begin, Attend: a.attend}
}

func (a *Assignment) begin(ctx context.Context, h lab.Held) error {
	for _, c := range a.commands {
		if err := h.Run(ctx, c, io.Discard); err != nil {
			return fmt.Errorf("planting the fault: %w", err)
		}
	}
	if err := h.Start(ctx, a.processes...); err != nil {
		return err
	}
	return host.Repoint(FilesLink, h.Files())
}

func (a *Assignment) attend(ctx context.Context, h lab.Held, requests net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = requests.Close() })()
	defer func() {
		if target, _ := os.Readlink(FilesLink); target == h.Files() {
			_ = os.Remove(FilesLink)
		}
	}()
	started, attempts := time.Now(), 0
	for {
		conn, err := requests.Accept()
		if err != nil {
			<-ctx.Done()
			return
		}
		var (
			r      request
			answer reply
		)
		_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
		switch err = json.NewDecoder(conn).Decode(&r); {
		case err != nil:
		case r.Check:
			attempts++
			answer.HandIn, err = a.check(ctx, h, started, attempts)
		case r.Restart != "":
			err = h.Restart(ctx, r.Restart)
		default:
			err = h.JoinCaptures()
		}
		if err != nil {
			answer.Error, answer.Class = err.Error(), fault.Of(err)
		}
		_, _ = json.NewEncoder(conn).Encode(answer), conn.Close() // the student may have left
	}
}

func ask(ctx context.Context, l registry.Record, r request) (*HandIn, error) {
	if l.Exercise == "" {
		return nil, fault.BadInputf("the lab %s is no exercise: start one with pq5g lab start", l.Name)
	}
	conn, err := l.DialOwner()
	if err != nil {
		return nil, fmt.Errorf("the lab %s is not up, but %s", l.Name, l.State)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer reply
	if err := errors.Join(json.NewEncoder(conn).Encode(r), json.NewDecoder(conn).Decode(&answer)); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the lab %s has ended", l.Name))
	} else if answer.Error != "" {
		return nil, fault.Wrap(answer.Class, errors.New(answer.Error))
	}
	return answer.HandIn, nil
}

// Check has a lab's owner judge it.
func Check(ctx context.Context, l registry.Record) (*HandIn, error) {
	return ask(ctx, l, request{Check: true})
}

// Restart has it start a process again.
func Restart(ctx context.Context, l registry.Record, process string) error {
	if process == "" {
		return fault.BadInputf("name a process; pq5g status lists them")
	}
	_, err := ask(ctx, l, request{Restart: process})
	return err
}

// JoinCaptures has it bring the captures up to date.
func JoinCaptures(ctx context.Context, l registry.Record) error {
	_, err := ask(ctx, l, request{})
	return err
}
