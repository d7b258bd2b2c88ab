package e2e

import (
	"flag"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pq5g/internal/testenv"
)

var runs = flag.Int("runs", 100, "how many TestAHundredRuns makes")

func TestAHundredRuns(t *testing.T) {
	u := newAudited(t)
	var first string
	for n := range *runs {
		g := startGated(t, u.audit("run", "qore-ipsec"))
		g.reach("  tunnels-end")
		held := holdingsOf(t, g.job)
		g.exits(0)
		held.awaitRelease(t)
		u.leftNothing()
		r := u.latest()
		r.want("passed")
		u.pq5g(0, "verify", r.dir)
		if n == 0 {
			first = r.dir
			continue
		}
		compared := parse[struct {
			Facts   int
			Changes []struct{ ID, Old, New string }
		}](t, u.pq5g(0, "compare", first, r.dir, "--format=json").stdout.String())
		if compared.Facts < 100 || len(compared.Changes) > 0 {
			t.Errorf("against the first run: %+v", compared)
		}
		if check(t, os.RemoveAll(r.dir)); t.Failed() {
			t.Fatalf("that was run %d", n+1)
		}
	}
}

func TestTenMinutesOfChurn(t *testing.T) {
	u := newAudited(t)
	out := start(t, u.audit("run", "qore-ipsec", "--experiment=soak")).exits(0).stdout.String()
	t.Log(out)
	r := u.latest()
	call := r.call("churn")
	for _, phase := range call.Phases[1 : len(call.Phases)-1] {
		if phase.Sessions != len(call.UEs) {
			t.Errorf("%d UEs have %d sessions after %s", len(call.UEs), phase.Sessions, phase.Procedure)
		}
	}
	// A busy host may fall behind the offered 6,000 returns and 200 rekeys, but not to a half.
	if call.Returns < 3000 {
		t.Errorf("UEs came back %d times", call.Returns)
	}
	for _, link := range []string{"n2", "n3", "n4"} {
		m := regexp.MustCompile(link + `: rekeyed (\d+) times`).FindStringSubmatch(out)
		if m == nil {
			t.Fatalf("%s was not rekeyed", link)
		} else if n, _ := strconv.Atoi(m[1]); n < 100 {
			t.Error(m[0])
		}
	}
	measured := r.text("raw/churn/usage.json")
	for name := range strings.FieldsSeq("harness agent churn.gnb nrf amf smf ausf udm udr pcf nssf upf dn gnb-charon amf-charon smf-charon upf-charon switch-watch transit-watch") {
		contains(t, measured, strconv.Quote(name))
	}
	r.whole()
	u.leftNothing()
}

// Commands that stay, each with a connection to an IKE daemon, are a leak in that daemon and in the agent.
func TestGrowthFailsARun(t *testing.T) {
	testenv.Full(t)
	u := newUser(t)
	j := start(t, u.command("run", "qore-ipsec", "--set=ues.count=4", "--set=ues.rate=2",
		u.experiment("{kind: call, procedures: [register, session, churn, deregister], hold_seconds: 40, no_growth: true}")))
	j.await("measuring the processes")
	eventually(t, "half of the time to pass", func() bool {
		log, _ := os.ReadFile(u.latest().dir + "/logs/amf.log")
		return strings.Count(string(log), "usage: ") > 12
	})
	var leaks []*job
	for range 8 {
		leaks = append(leaks, start(t, u.command("exec", "upf", "--", "swanctl", "--log")))
	}
	out := j.exits(1).stderr.String()
	for _, leak := range leaks {
		_ = leak.cmd.Wait() // it has ended with the lab
	}
	for _, finding := range []string{`upf-charon grew from \d+ to \d+ descriptors`, `agent grew .* goroutines`, `agent grew .* descriptors`, `agent grew .* kB of memory`} {
		if !regexp.MustCompile(finding).MatchString(out) {
			t.Errorf("nothing like %q in:\n%s", finding, out)
		}
	}
	if innocent := regexp.MustCompile(`\b(amf|smf|udm|gnb-charon) grew .* (goroutines|descriptors)`).FindString(out); innocent != "" {
		t.Error(innocent)
	}
}
