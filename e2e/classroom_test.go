package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pq5g/internal/testenv"
)

// class is a machine on which pq5g is installed for all.
type class struct {
	t   testing.TB
	dir string
}

func newClass(t testing.TB) class {
	t.Helper()
	testenv.Root(t)
	dir, err := os.MkdirTemp("", "class") // short, for it holds sockets
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755), exec.Command("cp", built(t, "pq5g"), dir).Run())
	return class{t, dir}
}

// student has no privilege, and no account but a number.
func (c class) student(uid uint32) *user {
	c.t.Helper()
	home := filepath.Join(c.dir, fmt.Sprint(uid))
	check(c.t, os.Mkdir(home, 0o700), os.Chown(home, int(uid), int(uid)))
	u := &user{t: c.t, binary: filepath.Join(c.dir, "pq5g"), dir: home, as: &syscall.Credential{Uid: uid, Gid: uid}}
	u.env = []string{"HOME=" + home, "PATH=" + c.dir + ":/usr/bin:/bin", "PQ5G_CACHE=" + os.Getenv("PQ5G_CACHE"), "PQ5G_ROOTLESS=1"}
	c.t.Cleanup(func() {
		if out, err := u.command("down", "--all").CombinedOutput(); err != nil {
			c.t.Errorf("down --all: %v\n%s", err, out)
		}
	})
	return u
}

func (u *user) shell(script string) *exec.Cmd {
	cmd := u.command()
	cmd.Path, cmd.Args = "/bin/bash", []string{"bash", "-ec", script}
	return cmd
}

// repair sees that the check fails, follows the instructor's answer, and returns its fault.
func (u *user) repair(exercise string) string {
	u.t.Helper()
	type handIn struct {
		Repaired bool
		Fault    string
	}
	if in := parse[handIn](u.t, u.pq5g(1, "lab", "check", "--format=json").stdout.String()); in.Repaired || in.Fault != "" {
		u.t.Errorf("before the repair: %+v", in)
	}
	answer := parse[struct {
		Fault  string
		Repair []string
	}](u.t, u.pq5g(0, "lab", "answer", exercise, "--format=json").stdout.String())
	u.t.Log(answer)
	start(u.t, u.shell(strings.Join(answer.Repair, "\n"))).exits(0)
	return answer.Fault
}

func (u *user) handedIn(exercise, fault string) {
	u.t.Helper()
	text, err := os.ReadFile(filepath.Join(u.dir, fmt.Sprintf("%s-%d.json", exercise, u.as.Uid)))
	check(u.t, err)
	contains(u.t, string(text), `"repaired": true`, fault)
}

func TestStudentsNeedNoRootAndKeepToTheirOwn(t *testing.T) {
	c := newClass(t)
	first, second := c.student(61001), c.student(61002)
	for _, u := range []*user{first, second} {
		u.pq5g(0, "lab", "start", "downgrade")
	}
	contains(t, first.latest().text("manifest.json"), `"rootless": true`, `"exercise": "downgrade"`)
	contains(t, first.pq5g(2, "lab", "start", "registration").stderr.String(), "lab-files leads to a lab that is up")
	first.pq5g(0, "down", "--all")
	if m := parse[manifest](t, first.latest().text("manifest.json")); m.Backends.Wire != "socket" || len(first.status().Labs) != 0 {
		t.Errorf("the first student had %+v, and has %v", m, first.status())
	}

	// A file that cannot be read costs nothing but that function, until it is mended.
	start(t, second.shell("mv lab-files/udr/node.json . && echo '{' >lab-files/udr/node.json")).exits(0)
	contains(t, second.pq5g(3, "lab", "restart", "udr").stderr.String(), "node.json")
	start(t, second.shell("mv node.json lab-files/udr/ && pq5g lab restart udr")).exits(0)
	contains(t, second.pq5g(2, "lab", "restart", "udx").stderr.String(), "did you mean")

	fault := second.repair("downgrade")
	second.pq5g(0, "lab", "check")
	second.handedIn("downgrade", fault)
	second.pq5g(0, "down")
	second.pq5g(0, "verify", "results/latest")
}

var (
	sheetBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	sheetNote  = regexp.MustCompile(`  # (fails|may fail)?(?:, and )?(?:shows: (.*))?$`)
)

// TestTheSheetsCommands types each sheet as a student, who repairs the lab just before the check.
func TestTheSheetsCommands(t *testing.T) {
	testenv.Full(t)
	c := newClass(t)
	list := parse[struct{ Exercises []struct{ Name string } }](t, c.student(61000).pq5g(0, "lab", "list", "--format=json").stdout.String())
	for i, e := range list.Exercises {
		t.Run(e.Name, func(t *testing.T) {
			sheet, err := os.ReadFile(filepath.Join(testenv.Repository(t), "docs/labs", e.Name+".md"))
			check(t, err)
			u, functions, fault := class{t, c.dir}.student(61001+uint32(i)), "", "none, for the sheet has no check"
			for _, block := range sheetBlock.FindAllStringSubmatch(string(sheet), -1) {
				for line := range strings.SplitSeq(strings.TrimSpace(block[1]), "\n") {
					if strings.Contains(line, "() {") {
						functions += line + "\n"
					} else if line == "pq5g lab check" {
						fault = u.repair(e.Name)
					}
					note := append(sheetNote.FindStringSubmatch(line), "", "", "")
					out, err := u.shell(functions + line).CombinedOutput()
					if t.Logf("$ %s\n%.2500s", line, out); note[1] != "may fail" && (err != nil) != (note[1] == "fails") {
						t.Fatalf("it ended with %v", err)
					}
					contains(t, string(out), note[2])
				}
			}
			u.handedIn(e.Name, fault)
		})
	}
}

// Each kind of fault is caught, and its answer repairs it. The gateways of the checksum puzzle have tests of their own.
func TestOtherSeedsFaults(t *testing.T) {
	testenv.Full(t)
	c, uid := newClass(t), uint32(61100)
	for exercise, kinds := range map[string][]string{
		"registration":     {"its K", "its OPc", "its SUPI"},
		"hybrid-handshake": {"smf.*QORE", "nssf", "pcf", "only MLKEM768"},
		"downgrade":        {"^The amf.*n4", "^The smf.*n3"},
		"ike-mtu":          {"gnb", "amf", "upf"},
		"radio":            {"128f, ML-DSA-...$", "128f.$", "ML-DSA-87"},
	} {
		for _, kind := range kinds {
			t.Run(exercise+"/"+kind, func(t *testing.T) {
				for uid++; ; uid++ {
					out, err := exec.Command(built(t, "pq5g"), "lab", "answer", exercise, "--seed", fmt.Sprint(uid)).Output()
					if check(t, err); regexp.MustCompile("(?m)" + kind).Match(out[:bytes.IndexByte(out, '\n')]) {
						break
					}
				}
				u := class{t, c.dir}.student(uid)
				u.pq5g(0, "lab", "start", exercise)
				u.repair(exercise)
				u.pq5g(0, "lab", "check")
			})
		}
	}
}

// BenchmarkThirtyLabs has a class start the same exercise at once, repair it and check it. The memory is how much less the
// machine has available while all are up, and so includes the kernel's.
func BenchmarkThirtyLabs(b *testing.B) {
	available := func() float64 {
		kB, _ := strconv.ParseFloat(regexp.MustCompile(`MemAvailable:\s+(\d+)`).FindStringSubmatch(procText("meminfo"))[1], 64)
		return kB / (1 << 20)
	}
	c := newClass(b)
	var students []*user
	for i := range uint32(30) {
		students = append(students, c.student(61001+i))
	}
	together := func(script string) float64 {
		began, jobs := time.Now(), []*job{}
		for _, u := range students {
			jobs = append(jobs, start(b, u.shell(script)))
		}
		for _, j := range jobs {
			j.exits(0)
		}
		return time.Since(began).Seconds()
	}
	for b.Loop() {
		before := available()
		b.ReportMetric(together("pq5g lab start downgrade"), "s-all-up")
		b.ReportMetric(together("pq5g lab answer downgrade | tail -n +2 | sh -e >/dev/null && pq5g lab check"), "s-all-checked")
		b.ReportMetric(before-available(), "GiB(budget:24)")
		together("pq5g down")
	}
	b.ReportMetric(0, "ns/op")
}
