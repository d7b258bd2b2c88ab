package e2e

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The runs end by the emulators' own timers, and mostly wait, so they all go at once.
func TestCuttingEachLinkDuringUse(t *testing.T) {
	var all sync.WaitGroup
	for link, c := range map[string]struct{ node, cut, ends string }{
		"n2":  {"transit", "ip link set amf down", "gnb gets no answer to a ping from amf"},
		"n3":  {"transit", "ip rule add from 10.0.1.2 to 10.0.4.2 blackhole", "gnb gets no answer to a ping from upf"}, // N4 shares its wire
		"n4":  {"smf", "ip link set transport down", "smf gets no answer to a ping from upf"},
		"e2":  {"transit", "ip route add blackhole 10.0.6.2", "gnb gets no answer to a ping from ric"},
		"n6":  {"upf", "ip link set n6 down", "dn gets no answer to a ping from upf"},
		"sbi": {"switch", "ip link set udm down", "scanner gets no answer to a ping from udm"},
	} {
		all.Go(func() {
			t.Run(link, func(t *testing.T) {
				u := newAudited(t)
				j := start(t, u.audit(smallLab("--set=e2.period_ms=200", "--set=e2.indications=150",
					u.experiment("{kind: call, procedures: [register, session, churn, deregister], hold_seconds: 30, rate: 2}"))...))
				j.await("call: ")
				u.awaitLog("call.gnb", "packets returned")
				held := holdingsOf(t, j)
				u.pq5g(0, append([]string{"exec", c.node, "--"}, strings.Fields(c.cut)...)...)
				out := j.exits(1).stderr.String()
				reason := u.latest().want("failed", "up=passed", "call=failed").Reason
				for _, text := range []string{out, reason} {
					contains(t, text, "the link "+link+" carries nothing: "+c.ends)
				}
				if blamed := regexp.MustCompile(`the link \w+|crashed|within its timeout`).FindAllString(reason, -1); !slices.Equal(blamed, []string{"the link " + link}) {
					t.Errorf("the blame is on %q:\n%s", blamed, reason)
				}
				contains(t, u.latest().text("csv/legs.csv"), "call,registration,4,")
				held.awaitRelease(t)
				u.leftNothing()
				u.keptItsResults()
				u.canRunAgain()
			})
		})
	}
	all.Wait()
}
