package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf/link"
)

// eventually polls for what gives no notice.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// procText returns the files of /proc that match, joined. Processes come and go, so a missing file is no error.
func procText(pattern string, args ...any) string {
	var text strings.Builder
	files, _ := filepath.Glob("/proc/" + fmt.Sprintf(pattern, args...))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		text.Write(data)
	}
	return text.String()
}

// family returns a process and all its descendants.
func family(pid int) []int {
	all := []int{pid}
	for field := range strings.FieldsSeq(procText("%d/task/*/children", pid)) {
		if child, err := strconv.Atoi(field); err == nil {
			all = append(all, family(child)...)
		}
	}
	return all
}

// descendant finds the job's own process whose arguments, joined by zero bytes, contain text.
func descendant(t testing.TB, j *job, text string) int {
	t.Helper()
	for _, pid := range family(j.cmd.Process.Pid) {
		if strings.Contains(procText("%d/cmdline", pid), text) {
			return pid
		}
	}
	t.Fatalf("no process with %q", text)
	return 0
}

// showsNothingOnItsHost checks a job that was started in an empty network namespace.
func (u *user) showsNothingOnItsHost(j *job) {
	u.t.Helper()
	pid := j.cmd.Process.Pid
	if network := procText("%d/net/dev", pid) + procText("%d/net/fib_trie", pid); regexp.MustCompile(`transport|sbi|veth|br0|10\.\d+\.`).MatchString(network) {
		u.t.Errorf("the lab shows in its host's interfaces or routes:\n%s", network)
	}
	if mounts := procText("%d/mountinfo", pid); strings.Contains(mounts, u.state) || strings.Contains(mounts, u.dir) {
		u.t.Errorf("the lab shows in its host's mounts:\n%s", mounts)
	}
}

// holdings are what a running lab has of the kernel. Only its processes hold its namespaces, and those hold its mounts.
type holdings struct {
	processes []int
	links     []link.ID
}

// heldSoFar is for a lab that may be coming up or going down.
func heldSoFar(j *job) holdings {
	h := holdings{processes: family(j.cmd.Process.Pid)}
	linkID := regexp.MustCompile(`link_id:\s+(\d+)`)
	for _, pid := range h.processes {
		for _, m := range linkID.FindAllStringSubmatch(procText("%d/fdinfo/*", pid), -1) {
			id, _ := strconv.Atoi(m[1])
			h.links = append(h.links, link.ID(id))
		}
	}
	return h
}

func holdingsOf(t testing.TB, j *job) holdings {
	t.Helper()
	h := heldSoFar(j)
	networks := map[string]bool{}
	for _, pid := range h.processes {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
		if networks[name] = true; strings.Contains(procText("self/mountinfo"), " "+name+" ") {
			t.Errorf("%s has a name on the host, which would outlive the lab", name)
		}
	}
	usesBPF := strings.Contains(procText("%d/cmdline", descendant(t, j, "\x00watch\x00")), "ebpf")
	if len(h.processes) < 20 || len(networks) < 14 || usesBPF && len(h.links) == 0 {
		t.Fatalf("a lab holds more than this: %+v in %d network namespaces", h, len(networks))
	}
	return h
}

func (h holdings) awaitRelease(t testing.TB) {
	t.Helper()
	for _, pid := range h.processes {
		eventually(t, fmt.Sprint("the end of process ", pid), func() bool { return procText("%d/cmdline", pid) == "" })
	}
	for _, id := range h.links {
		eventually(t, fmt.Sprint("the end of BPF link ", id), func() bool {
			l, err := link.NewFromID(id)
			if err == nil {
				_ = l.Close()
			}
			return err != nil
		})
	}
}
