package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/document"
)

type sequenceChart struct {
	UEs      int
	SUPI     string
	Notes    []string
	Messages []struct {
		Interface, Name, Carrier string
		Answer                   bool
		Fields                   []struct{ Name, Value string }
	}
}

// values counts those of a field on an interface.
func (c sequenceChart) values(on, field string) map[string]int {
	found := map[string]int{}
	for _, m := range c.Messages {
		for _, f := range m.Fields {
			if m.Interface == on && f.Name == field {
				found[f.Value]++
			}
		}
	}
	return found
}

func (c sequenceChart) names(on string) (all []string) {
	for _, m := range c.Messages {
		if m.Interface == on {
			all = append(all, m.Name)
		}
	}
	return all
}

// TestSequenceChart follows UEs that ran side by side, each with two sessions, and holds them against tshark and the gNB's own record.
func TestSequenceChart(t *testing.T) {
	u := newUser(t)
	topology := "schema: pq5g.topology/v1\ncore: {profile: pq-strict}\nues: {count: 6, procedures: [register, session, traffic]}\nnetwork: {slices: [{sst: 2, dnn: iot}]}\n"
	check(t, os.WriteFile(filepath.Join(u.dir, "two.yaml"), []byte(topology), 0o644))
	u.pq5g(0, "run", "two.yaml", u.experiment("kind: call"))
	r, s := u.latest(), startConsole(t, u.command())
	chartOf := func(n int) sequenceChart {
		return parse[sequenceChart](t, s.ask("GET", fmt.Sprint("/runs/latest/sequence?ue=", n), "", http.StatusOK))
	}
	// A chart ends with the gNB's association, after which the core deactivates the sessions.
	end := slices.Min(slices.Collect(maps.Keys(r.dissect("", "n2.pcap", "sctp.chunk_type in {6, 7}", "frame.time_epoch"))))
	paths := r.dissect("wireshark", "sbi.pcap", "http2.headers.path && frame.time_epoch < "+end, "http2.headers.path")
	perUE := r.dissect("", "n2.pcap", "ngap", "ngap.RAN_UE_NGAP_ID")
	ues := map[string]document.UE{}
	for _, ue := range r.call("call").UEs {
		ues[ue.SUPI] = ue
	}
	var first sequenceChart
	for n := range 6 {
		c := chartOf(n + 1)
		ue, ok := ues[c.SUPI]
		if delete(ues, c.SUPI); !ok || c.UEs != 6 {
			t.Fatalf("registration %d of %d is by %q", n+1, c.UEs, c.SUPI)
		} else if n == 0 {
			first = c
		}
		want, got := map[string]int{}, map[string]int{}
		for path, times := range paths {
			if path, _, _ = strings.Cut(path, "?"); strings.Contains(path, c.SUPI) {
				want[path] += times
			}
		}
		for _, m := range c.Messages {
			if _, path, _ := strings.Cut(m.Carrier, " "); m.Interface == "sbi" && !m.Answer && strings.Contains(path, c.SUPI) {
				got[path]++
			}
		}
		if len(want) < 10 || !maps.Equal(got, want) {
			t.Errorf("%s's requests:\n got %v\nwant %v", c.SUPI, got, want)
		}
		for id, messages := range c.values("n2", "RAN UE NGAP ID") {
			if messages != perUE[id] || messages != len(c.names("n2")) {
				t.Errorf("%s has %d messages on N2, and tshark finds %d", c.SUPI, messages, perUE[id])
			}
		}
		// The addresses on N2 are inside ciphered NAS.
		addresses := map[string]int{ue.Sessions[0].Address: 1, ue.Sessions[1].Address: 1}
		if n2, n4 := c.values("n2", "UE address"), c.values("n4", "UE address"); !maps.Equal(n2, addresses) || !maps.Equal(n4, addresses) || len(c.names("n4")) != 8 {
			t.Errorf("%s has %v; N2 says %v, and N4 %v in %q", c.SUPI, addresses, n2, n4, c.names("n4"))
		}
		for packet := range c.values("n3", "IP packet") {
			contains(t, packet, ue.Address)
		}
		if len(c.names("n3")) != 2 || len(c.values("sbi", "kseaf")) != 1 || c.values("sbi", "encPermanentKey")["(a key, not shown)"] != 1 {
			t.Errorf("%s: N3 has %q, and the keys are %v", c.SUPI, c.names("n3"), c.values("sbi", "encPermanentKey"))
		}
	}
	s.ask("GET", "/runs/latest/sequence?ue=7", "", http.StatusNotFound)
	before := r.text("report.html")
	contains(t, before, first.SUPI, "Security mode complete")
	if u.pq5g(0, "report", r.dir); r.text("report.html") != before {
		t.Error("the report changed when it was made again")
	}

	// Without the keys it says what it cannot read, and names nothing that it has not.
	check(t, os.Rename(filepath.Join(r.dir, "pcap/wireshark"), filepath.Join(u.dir, "keys")))
	blind := chartOf(1)
	if contains(t, strings.Join(blind.Notes, " "), "could not be read"); len(blind.names("sbi")) > 0 || slices.Contains(blind.names("n2"), "Registration accept") || len(blind.names("n4")) != 8 {
		t.Errorf("without keys: %q, %q", blind.names("n2"), blind.names("n4"))
	}
	check(t, os.Rename(filepath.Join(u.dir, "keys"), filepath.Join(r.dir, "pcap/wireshark")))

	// Damage may cost messages, and never the answer.
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"n2", "n3", "n4", "sbi"} {
		file, whole := filepath.Join(r.dir, "pcap", name+".pcap"), r.text("pcap/"+name+".pcap")
		for range 15 {
			damaged := []byte(whole)
			for range 60 {
				damaged[24+random.IntN(len(damaged)-24)] = byte(random.Uint32())
			}
			check(t, os.WriteFile(file, damaged[:len(damaged)-random.IntN(100)], 0o644))
			chartOf(1)
		}
		check(t, os.WriteFile(file, []byte(whole), 0o644))
	}
}
