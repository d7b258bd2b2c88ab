package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/fabric"
	"pq5g/internal/suggest"
)

// hub wires its members' namespaces, and passes commands on to them.
type hub struct {
	wiring
	// stop is called for a SIGTERM to any container.
	stop func()

	mu      sync.Mutex
	members map[string]joined
	news    chan struct{} // closed and replaced when one joins
}

type joined struct {
	Client
	namespace *os.File
	cgroup    []*os.File
}

// ServeHub is the agent of a lab of containers. It serves one owner, who comes through Attach, and ends when that leaves.
func ServeHub(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h, owners, err := newHub(cancel)
	if err != nil {
		return err
	}
	if err := MarkHealthy(); err != nil {
		return err
	}
	return h.serveOwner(ctx, owners)
}

func newHub(stop func()) (*hub, *net.UnixListener, error) {
	if err := checkFirstProcess(); err != nil {
		return nil, nil, err
	}
	h := &hub{wiring: wiring{reaper: startReaper()}, stop: stop, members: map[string]joined{}, news: make(chan struct{})}
	_ = unix.Unmount("/proc/sys", 0) // read-only, unless the container is privileged
	for _, earlier := range []string{membersSocket, ownerSocket, healthMark} {
		_ = os.Remove(earlier)
	}
	var outsideErr error
	h.outside, outsideErr = os.Open("/proc/self/ns/net")
	members, membersErr := net.ListenUnix("unix", &net.UnixAddr{Name: membersSocket})
	owners, ownersErr := net.ListenUnix("unix", &net.UnixAddr{Name: ownerSocket})
	if err := errors.Join(outsideErr, membersErr, ownersErr, os.Setenv("PATH", blueprint.SearchPath)); err != nil {
		return nil, nil, err
	}
	go func() { // ends with the process
		for {
			conn, err := members.AcceptUnix()
			if err != nil {
				return
			}
			go h.welcome(conn)
		}
	}()
	return h, owners, nil
}

// serveOwner gives up on an owner that does not come: it may have been killed while the containers started.
func (h *hub) serveOwner(ctx context.Context, owners *net.UnixListener) error {
	_ = owners.SetDeadline(time.Now().Add(hubWait))
	defer context.AfterFunc(ctx, func() { _ = owners.Close() })()
	conn, err := owners.Accept()
	if _ = owners.Close(); err != nil {
		return fmt.Errorf("waiting for the lab's owner: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return serve(conn, h)
}

func (h *hub) welcome(conn *net.UnixConn) {
	said, files, err := takeOver(conn)
	switch {
	case err != nil:
	case said.Stop:
		h.stop()
	case said.Cgroups:
		_ = handOver(conn, hello{}, h.cgroups()...)
	case len(files) > 0:
		if _, err := io.ReadFull(conn, make([]byte, len(Greeting))); err != nil {
			break
		}
		if client, _, err := Connect(conn); err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.members[said.Member] = joined{client, files[0], files[1:]}
			close(h.news)
			h.news = make(chan struct{})
			return
		}
	}
	_ = conn.Close()
}

// cgroups returns none unless each member has its own, since a shared one may hold other labs, whose addresses are the same.
func (h *hub) cgroups() (all []*os.File) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := map[uint64]bool{}
	for _, m := range h.members {
		var info unix.Stat_t
		if len(m.cgroup) == 0 || unix.Fstat(int(m.cgroup[0].Fd()), &info) != nil || seen[info.Ino] {
			return nil
		}
		seen[info.Ino], all = true, append(all, m.cgroup[0])
	}
	return all
}

// await returns the members once all of those names have joined.
func (h *hub) await(names []string) (map[string]joined, error) {
	for late := time.After(hubWait); ; {
		h.mu.Lock()
		members, news := maps.Clone(h.members), h.news
		h.mu.Unlock()
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return members[name].Client != nil })
		if len(missing) == 0 {
			return members, nil
		}
		select {
		case <-news:
		case <-late:
			return nil, fmt.Errorf("these containers did not start: %s", strings.Join(missing, ", "))
		}
	}
}

func (h *hub) build(network blueprint.Network) error {
	members, err := h.await(Members(network))
	if err != nil {
		return err
	}
	if err := h.wire(network, fabric.Hooks{Adopt: func(node string) *os.File { return members[node].namespace }}); err != nil {
		return err
	}
	for name, m := range members {
		if err := m.Build(context.Background(), blueprint.Network{}); err != nil {
			return fmt.Errorf("container %s: %w", name, err)
		}
	}
	return nil
}

func (h *hub) member(node string, inImage bool) (Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m, ok := h.members[MemberName(node, inImage)]; ok {
		return m.Client, nil
	} else if _, ok := h.members[node]; ok {
		return nil, noImage(node)
	}
	return nil, suggest.Unknown("node", node, slices.Sorted(maps.Keys(h.members)))
}

func (h *hub) showCgroup(node string) ([]string, error) {
	m, err := h.member(node, false)
	if err != nil {
		return nil, err
	}
	return m.ShowCgroup(context.Background(), node)
}

func (h *hub) run(owner *stream, c blueprint.Command) error {
	if c.Node == Itself {
		return h.reaper.run(owner, c, treePlace(), anyThread)
	}
	m, err := h.member(c.Node, c.InImage)
	if err != nil {
		return err
	}
	ended := "the container " + MemberName(c.Node, c.InImage) + " has ended"
	inner, f, err := m.request(context.Background(), request{Run: &c})
	if errors.Is(err, ErrGone) {
		return errors.New(ended)
	} else if err != nil {
		return err
	}
	defer inner.abort()
	go func() { // ends when handle closes the owner's stream
		defer inner.abort()
		for {
			if f, err := owner.receive(); err != nil || inner.send(f) != nil {
				return
			}
		}
	}()
	for owner.send(f) == nil && !f.Exited {
		if f, err = inner.receive(); err != nil {
			f = frame{Exited: true, Exit: ExitError{Code: 128 + int(unix.SIGKILL), Cause: ended}}
		}
	}
	return nil
}
