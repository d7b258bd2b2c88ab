package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// study writes an experiment with the keys given, and returns the flag that selects it.
func (u *user) study(keys string) string {
	u.t.Helper()
	check(u.t, os.WriteFile(filepath.Join(u.dir, "study.yaml"), []byte("schema: pq5g.experiment/v1\n"+keys), 0o644))
	return "--experiment=study.yaml"
}

func (r result) runs() (directories []string) {
	for _, step := range parse[struct{ Steps []struct{ Directory string } }](r.t, r.text("summary.json")).Steps {
		if step.Directory != "" {
			directories = append(directories, step.Directory)
		}
	}
	return directories
}

// A registration crosses N2 six times, so a delay of 20 ms sets a floor under it.
const delaySweep = `
set: [ues.count=4]
steps: [{kind: call}]
repeats: 2
sweep: [{name: delay, key: links.n2.delay_ms, values: [0, 20]}]
show: [call/registration_ms]
expect:
  - {metric: call/registration_ms, statistic: min, above: 120, where: [delay=20]}
  - {fact: tunnels-end/n2/ppk, is: true}
`

func TestAStudyGoesOnAfterAKill(t *testing.T) {
	u := newUser(t)
	j := start(t, u.command("run", u.study(delaySweep)))
	j.await("[3/4]")
	contains(t, u.pq5g(2, "run", "--resume=results/latest").stderr.String(), "is still going")
	check(t, j.cmd.Process.Signal(syscall.SIGKILL))
	j.exits(-1)
	r := u.latest()
	r.want("interrupted", "expect-1=not-run")
	done := r.runs()

	raw := filepath.Join(r.dir, done[0], "raw/call/gnb.json")
	original := r.text(done[0] + "/raw/call/gnb.json")
	check(t, os.WriteFile(raw, []byte(original+" "), 0o644))
	contains(t, u.pq5g(2, "run", "--resume", r.dir).stderr.String(), "raw/call/gnb.json: changed")
	check(t, os.WriteFile(raw, []byte(original), 0o644))

	progress := u.pq5g(0, "run", "--resume=results/latest").stderr.String()
	r.want("passed", "expect-1=passed", "expect-2=passed")
	kept, err := os.ReadDir(filepath.Join(r.dir, "raw"))
	if all := r.runs(); err != nil || len(all) != 4 || len(kept) != 4 || !slices.Equal(all[:len(done)], done) || strings.Contains(progress, "[2/4]") {
		t.Errorf("it had %v, and now has %v in %v:\n%s", done, all, kept, progress)
	}
	u.pq5g(0, "down", "--all")
	r.whole()
	contains(t, r.text(r.runs()[0]+"/manifest.json"), `"seed": 1,`)
	contains(t, r.text(r.runs()[3]+"/manifest.json"), `"seed": 2,`)
	contains(t, u.pq5g(2, "run", "--resume", r.dir).stderr.String(), "has ended")

	rows := r.rows("call.registration_ms")
	if len(rows) != 2 || rows[1]["axis_delay"] != "20" || rows[1]["n"] != "8" || rows[1]["runs"] != "2" || rows[0]["difference"] != "" {
		t.Fatalf("got %v", rows)
	}
	number := func(row int, column string) float64 {
		v, err := strconv.ParseFloat(rows[row][column], 64)
		check(t, err)
		return v
	}
	if off := number(1, "run_median") - number(0, "run_median") - number(1, "difference"); off*off > 1e-5 || number(1, "difference_ci95_low") > number(1, "difference") {
		t.Errorf("got %v", rows)
	}
	sums := r.text("SHA256SUMS")
	for _, derived := range []string{"csv", "plots", "tables", "report.html"} {
		check(t, os.RemoveAll(filepath.Join(r.dir, derived)))
	}
	u.pq5g(1, "verify", r.dir)
	u.pq5g(0, "report", r.dir)
	if u.pq5g(0, "verify", r.dir); r.text("SHA256SUMS") != sums || !strings.Contains(sums, "  plots/call.registration_ms.pdf\n") {
		t.Error("the report is not rebuilt as it was")
	}
}

func TestAStudyGoesOnAfterAFullDisk(t *testing.T) {
	u := newUser(t)
	// The small disk is mounted in a namespace that ends with the script.
	const script = `set -e; mkdir small; mount -t tmpfs -o size=6m small small; cd small
		"$0" run free5gc --set ues.count=1 --experiment ../steps.yaml --repeats 5 || echo "exit $?"
		mount -o remount,size=100m .; "$0" run --resume results/latest; "$0" down --all; "$0" verify results/latest; cp -a results ..`
	u.experiment("kind: call", "{kind: command, node: gnb, command: [head, -c1500000, /dev/zero]}")
	cmd := u.command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", script, u.binary}
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	out := start(t, cmd).exits(0)
	contains(t, out.stdout.String(), "exit 3", "match their checksums")
	contains(t, out.stderr.String(), "is full", "run --resume")
	if u.latest().want("passed"); len(u.latest().runs()) != 5 || strings.Count(out.stderr.String(), "[1/5]") != 1 {
		t.Errorf("got %v:\n%s", u.latest().runs(), &out.stderr)
	}
}

func TestARepeatedRunIsAlikeAndADowngradeIsARegression(t *testing.T) {
	u := newUser(t)
	run := []string{"run", "pq-strict", "--seed=9", "--set=ues.count=2", u.experiment("kind: call", "kind: validate")}
	u.pq5g(0, run...)
	first := u.latest()
	u.pq5g(0, "run", "--from", first.dir)
	contains(t, u.latest().text("manifest.json"), `"seed": 9`)
	contains(t, u.pq5g(0, "compare", first.dir, "results/latest").stdout.String(), "Regressions: 0. Improvements: 0. Other changes: 0.", "--repeats 3")

	u.pq5g(0, append(run, "--set=core.groups=X25519", "--set=links.n3.proposal=aes256gcm16-prfsha384-x25519")...)
	u.pq5g(1, "compare", first.dir, "results/latest", "--markdown=c.md", "--junit=c.xml")
	here := result{t, u.dir}
	contains(t, here.text("c.md"), "| regression | validate/udm/level | full-pq | classical |", "| regression | tunnels-end/n3/key-exchange |", "the topologies differ")
	contains(t, here.text("c.xml"), `<failure message="from X25519MLKEM768 to X25519"`)
}

// BenchmarkCompare counts the alarms among ten pairs of identical studies, and among ten whose N2 is 30% slower.
func BenchmarkCompare(b *testing.B) {
	const pairs = 10
	u := newUser(b)
	experiment := u.study("set: [ues.count=30, captures=false]\nsteps: [{kind: call}, {kind: bench, count: 50}]\nrepeats: 5\nshow: [call/registration_ms]\n")
	run := func(delay float64) string {
		u.pq5g(0, "run", "pq-strict", experiment, fmt.Sprint("--set=links.n2.delay_ms=", delay))
		return u.latest().dir
	}
	var slow string
	alarms := func(before, after string) float64 {
		out, err := u.command("compare", before, after).Output()
		if err != nil {
			if contains(b, string(out), "regression  "); after != slow {
				b.Logf("a false alarm:\n%s", out)
			}
			return 1
		}
		return 0
	}
	var identical, slowed float64
	for b.Loop() {
		identical, slowed = 0, 0
		before := run(10)
		slow = run(13)
		for range pairs {
			after := run(10)
			identical, slowed, before = identical+alarms(before, after), slowed+alarms(after, slow), after
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(identical, "alarms/10-identical(target:0)")
	b.ReportMetric(slowed, "alarms/10-slowed(target:10)")
}
