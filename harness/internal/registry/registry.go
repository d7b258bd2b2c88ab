// Package registry keeps track of the host's labs, so that other commands can find them and clear up after them.
//
// Each lab has a folder, locked by its owner for as long as that lives. A folder without a lock was left by a kill.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"pq5g/harness/internal/host"
)

// State is where a lab is in its life.
type State string

// The states.
const (
	Starting State = "starting"
	Up       State = "up"
	Killed   State = "killed" // its owner is gone, and has not cleared up
)

// StatusSchema marks the output of pq5g status.
const StatusSchema = "pq5g.status/v1"

// Status lists labs.
type Status struct {
	Schema string   `json:"schema"`
	Labs   []Record `json:"labs"`
}

// NewStatus makes the document of some labs.
func NewStatus(labs ...Record) Status { return Status{StatusSchema, append([]Record{}, labs...)} }

// Status is the document of this lab alone.
func (r Record) Status() Status { return NewStatus(r) }

// Record describes a lab.
type Record struct {
	Name      string    `json:"name"`
	State     State     `json:"state"`
	Topology  string    `json:"topology"`
	Runtime   string    `json:"runtime"`
	Results   string    `json:"results"`
	User      host.User `json:"user"`
	Owner     int       `json:"owner_pid"`
	Processes []Process `json:"processes"`
	// Cgroup is the folder of the lab's cgroup on the host, if it has one.
	Cgroup string `json:"cgroup,omitempty"`
	// Exercise is set for a lab of pq5g lab start.
	Exercise string `json:"exercise,omitempty"`
	// Containers is set where an engine or a cluster holds the lab.
	Containers *Containers `json:"containers,omitempty"`
}

// Containers names what outlives a lab's owner, unless it is removed.
type Containers struct {
	// Engine is the variables that chose the Docker engine, and Project the Compose project there.
	Engine  []string `json:"engine,omitempty"`
	Project string   `json:"project,omitempty"`
	// Kind is a cluster made for the lab. Context, of Kubeconfig, is one that was there, in which only Namespace is the lab's.
	Kind       string `json:"kind,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
}

// Process is a process that a lab keeps running.
type Process struct {
	Name  string `json:"name"`
	Node  string `json:"node"`
	PID   int    `json:"pid"`             // as the nodes see it
	Ended string `json:"ended,omitempty"` // how, if it has
}

const rootsLabs = "/run/pq5g"

// root is a folder of the user's own for those who start containers without root.
func root() string {
	usual := rootsLabs
	if cache, err := os.UserCacheDir(); err == nil && (os.Geteuid() != 0 || runtime.GOOS != "linux") {
		machine := ""
		if runtime.GOOS == "linux" { // a classroom's machines may share their homes
			machine, _ = os.Hostname()
		}
		usual = filepath.Join(cache, "pq5g", strings.TrimSuffix(fmt.Sprintf("labs-%.20s", machine), "-"))
	}
	dir, _ := filepath.Abs(cmp.Or(os.Getenv("PQ5G_STATE"), usual))
	return dir
}

// Unprivileged names the labs that the user can reach without root.
func Unprivileged() (names []string) {
	entries, _ := os.ReadDir(root())
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(root(), entry.Name(), "lock")); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Privileged reports whether there may be labs that only root can reach, or a list of labs that only root can lock.
func Privileged() bool {
	dir := cmp.Or(os.Getenv("PQ5G_STATE"), rootsLabs)
	entries, err := os.ReadDir(dir)
	return errors.Is(err, fs.ErrPermission) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		f, err := os.Open(filepath.Join(dir, entry.Name()))
		_ = f.Close()
		return errors.Is(err, fs.ErrPermission) && (entry.IsDir() || dir == root())
	})
}

// Stop asks a lab's owner to end it.
func (r Record) Stop() {
	if r.State != Killed && r.Owner > 0 && !host.Terminate(r.Owner) {
		_ = os.WriteFile(r.path("stop"), nil, 0o600) // fails if the lab has just ended
	}
}

// UntilStopped returns a context that also ends with Stop, on a system that has no signal for that.
func (e *Entry) UntilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	if runtime.GOOS == "windows" {
		polling.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
				if _, err := os.Stat(e.Record().path("stop")); err == nil {
					cancel()
				}
			}
		})
	}
	return ctx, func() { cancel(); polling.Wait() }
}

func (r Record) path(name string) string { return filepath.Join(root(), r.Name, name) }

// exclusively keeps others from seeing a folder before its lock and record are in place.
func exclusively(f func() error) error {
	if err := os.MkdirAll(root(), 0o755); err != nil { // for Privileged; each lab's folder is closed
		return err
	}
	lock := flock.New(filepath.Join(root(), ".lock"))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	return f()
}

// Entry is a lab's own hold on its record.
type Entry struct {
	mu     sync.Mutex
	record Record
	lock   *flock.Flock
}

// Claim registers a lab under its topology's name, with a number added where that is taken.
func Claim(r Record) (*Entry, error) {
	e := &Entry{}
	err := exclusively(func() error {
		dir, err := host.MkdirFresh(filepath.Join(root(), r.Topology), 0o700)
		if err != nil {
			return err
		}
		r.Name, r.State, r.Owner, r.Processes = filepath.Base(dir), Starting, os.Getpid(), []Process{}
		e.lock = flock.New(r.path("lock"))
		if err = e.lock.Lock(); err == nil {
			err = e.Update(func(stored *Record) { *stored = r })
		}
		if err != nil {
			return errors.Join(err, e.lock.Close(), os.RemoveAll(dir))
		}
		return nil
	})
	if host.IsFull(err) {
		return nil, host.NoRoom(root())
	}
	return e, err
}

// Record returns the record as it stands.
func (e *Entry) Record() Record {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.record
}

// Dir is the lab's folder.
func (e *Entry) Dir() string { return e.Record().path("") }

// FilesDir is a place for the lab's files, its keys among them, that goes when the lab does.
func (e *Entry) FilesDir() string { return e.Record().path("files") }

// Update changes the record.
func (e *Entry) Update(change func(*Record)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.record)
	data, err := json.Marshal(e.record)
	if err != nil {
		return err
	}
	file := e.record.path("lab.json")
	if err := os.WriteFile(file+".part", data, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".part", file)
}

// Release removes the lab's cgroup and folder.
func (e *Entry) Release() error {
	return errors.Join(e.removeCgroup(), exclusively(func() error {
		// Neither NFS nor Windows removes a folder with an open file, and Reclaim must not find the lock free.
		_ = os.Remove(e.Record().path("lock"))
		return errors.Join(e.lock.Close(), os.RemoveAll(e.Record().path("")))
	}))
}

func (e *Entry) removeCgroup() error {
	dir := e.Record().Cgroup
	if _, err := os.Stat(dir); err != nil { // it was never made
		return nil
	}
	return host.RemoveCgroup(dir)
}

// Leave removes the lab's cgroup and files, and lets go of its folder, with a note for whoever reclaims it.
func (e *Entry) Leave(note []byte) error {
	return errors.Join(e.removeCgroup(), os.RemoveAll(e.FilesDir()), os.WriteFile(e.Record().path("note"), note, 0o600), e.lock.Close())
}

// Note returns what Leave was given, or nil.
func (e *Entry) Note() []byte {
	note, _ := os.ReadFile(e.Record().path("note"))
	return note
}

// List returns the user's labs, by name.
func List(user host.User) ([]Record, error) {
	var labs []Record
	err := exclusively(func() error {
		entries, err := os.ReadDir(root())
		for _, entry := range entries {
			r := Record{Name: entry.Name(), User: user, Processes: []Process{}}
			if _, err := os.Stat(r.path("lock")); err != nil {
				continue // no lab's folder
			}
			if data, err := os.ReadFile(r.path("lab.json")); err == nil {
				_ = json.Unmarshal(data, &r) // a lab killed before it had a record still needs clearing
			}
			lock := flock.New(r.path("lock"))
			if free, _ := lock.TryLock(); free {
				r.State = Killed
			}
			if err := lock.Close(); err != nil {
				return err
			}
			if r.User.UID == user.UID {
				labs = append(labs, r)
			}
		}
		return err
	})
	return labs, err
}

// Reclaim waits until the lab has no owner. If its folder is still there, it returns a hold on it, and otherwise nil.
func (r Record) Reclaim(ctx context.Context) (*Entry, error) {
	lock := flock.New(r.path("lock"), flock.SetFlag(os.O_RDONLY))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	if err == nil {
		_, err = os.Stat(r.path("lock"))
	}
	if err == nil {
		if data, err := os.ReadFile(r.path("lab.json")); err == nil {
			_ = json.Unmarshal(data, &r) // its owner may have added to it since it was listed
		}
		return &Entry{record: r, lock: lock}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = exclusively(func() error { return nil }) // Release may still be removing the rest of the folder
	}
	return nil, errors.Join(err, lock.Close())
}
