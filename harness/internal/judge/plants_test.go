package judge

import (
	"slices"
	"strings"
	"testing"

	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
)

// checked is the last reading of the recorded run, with checks that all pass but those named as "place id verdict".
func checked(t *testing.T, changes ...string) (*plan.Plan, *results.Measured) {
	t.Helper()
	p, m := recorded(t)
	lastTunnel(m)
	checks := func(place string, ids ...string) (all []document.Check) {
		for _, id := range ids {
			c := document.Check{ID: id, Verdict: document.Pass, Severity: document.Critical}
			for _, change := range changes {
				if verdict, ok := strings.CutPrefix(change, place+" "+id+" "); ok {
					c.Verdict = document.Verdict(verdict)
				}
			}
			all = append(all, c)
		}
		return slices.DeleteFunc(all, func(c document.Check) bool { return c.Verdict == "absent" })
	}
	for _, f := range p.Functions {
		m.Target(f).Checks = checks(f.Role, "tls_cert_validity", "other")
	}
	for _, from := range m.Tunnels {
		from.Doc.Checks = checks(from.Node, "ipsec_esp_aead", "ipsec_other")
	}
	return p, m
}

func wantVerdict(t *testing.T, v results.Verdict, status results.Status, text string) {
	t.Helper()
	if v.Status != status || !strings.Contains(strings.Join(slices.Concat([]string{v.Result}, v.Details, v.Findings), "\n"), text) {
		t.Errorf("got %+v, want %s with %q", v, status, text)
	}
}

func TestAStepOfPlantsPassesOnlyIfEachIsCaughtAndCleared(t *testing.T) {
	leaf, esp := plan.Plant{Failure: "leaf-expired", Where: "udm"}, plan.Plant{Failure: "esp-cbc", Where: "n3"}
	const expired = "udm tls_cert_validity fail"
	p, _ := recorded(t)
	scans := map[string]*results.Measured{}
	scan := func(changes string) *results.Measured {
		if scans[changes] == nil {
			_, scans[changes] = checked(t, strings.Split(changes, ",")...)
		}
		return scans[changes]
	}
	for _, c := range []struct {
		plant                          plan.Plant
		clean, planted, restored, last string
		status                         results.Status
		want                           string
	}{
		{leaf, "", expired, "", "", results.Passed, "1 of 1 planted failures caught"},
		{leaf, "", "", "", "", results.Failed, "leaf-expired was missed"},
		{leaf, "", "udm other fail", "", "", results.Failed, "leaf-expired was missed"},
		{leaf, "", "udr tls_cert_validity fail", "", "", results.Failed, "leaf-expired was missed"},
		{leaf, "", "udm tls_cert_validity absent", "", "", results.Failed, "gave no verdict"},
		{leaf, "", "udm tls_cert_validity inconclusive", "", "", results.Inconclusive, "0 of 1 planted"},
		{leaf, expired, expired, "", "", results.Failed, "0 of 1 planted"},
		{leaf, "pcf tls_cert_validity fail", expired, "", "", results.Failed, "before the plants: pcf: tls_cert_validity failed"},
		{leaf, "", expired, expired, "", results.Failed, "was not cleared"},
		{leaf, "", expired, "udm other fail", "", results.Failed, "these now fail: other"},
		{leaf, "", expired, "", "nrf other fail", results.Failed, "after the plants: nrf: other failed"},
		{leaf, "udm other fail", expired + ",udm other fail", "udm other fail", "udm other fail", results.Passed, "clean again after 1"},
		{esp, "", "gnb ipsec_esp_aead fail,upf ipsec_esp_aead fail", "", "", results.Passed, "esp-cbc in n3: caught by ipsec_esp_aead"},
		{esp, "", "gnb ipsec_esp_aead fail", "", "", results.Failed, "esp-cbc was missed"},
		{esp, "smf ipsec_other fail", "gnb ipsec_esp_aead fail,upf ipsec_esp_aead fail", "", "", results.Failed, "before the plants: smf-charon"},
	} {
		j := NewPlanting(p, []string{c.plant.Failure}, scan(c.clean))
		untried, _ := j.Result()
		wantVerdict(t, untried, results.Failed, "1 of 1 failures were not tried")
		j.Add(c.plant, scan(c.planted), scan(c.restored))
		j.End(scan(c.last))
		v, _ := j.Result()
		wantVerdict(t, v, c.status, c.want)
	}
}

func TestOnlyAPlantedFallbackMayShowOnTheWire(t *testing.T) {
	for scan, status := range map[string]results.Status{"plant/ike-classical": results.Passed, "plant/esp-cbc": results.Failed} {
		p, m := recorded(t)
		session := m.Transit.Sessions[0]
		session.InitiatorSPI, session.KeyExchanges, session.PostQuantum = "01", []string{"X25519"}, new(false)
		m.Transit.Sessions = append(m.Transit.Sessions, session)
		m.Transit.Summary.Sessions++
		sa := m.Tunnels[0].Doc.Tunnels[0]
		sa.InitiatorSPI, sa.ResponderSPI, sa.KeyExchanges, sa.PostQuantum, sa.SetupMS = "01", session.ResponderSPI, session.KeyExchanges, false, new(1.0)
		m.Renegotiations = []results.From[document.Tunnels]{{Step: scan, Doc: &document.Tunnels{Tunnels: []document.Tunnel{sa}}}}
		wantVerdict(t, wireVerdict(p, m), status, "4 of 4 IKE sessions agree")
	}
}
