package observe

import (
	"maps"
	"math"
	"slices"
	"strings"

	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/stats"
)

// Key names a metric. Name ends in its unit, and Subject is a group or a link where there are several.
type Key struct{ Step, Name, Subject string }

func (k Key) String() string { return strings.TrimSuffix(k.Step+"/"+k.Name+"/"+k.Subject, "/") }

// Is takes an ID with a subject or without.
func (k Key) Is(id string) bool { return id == k.String() || id == k.Step+"/"+k.Name }

// The units.
const (
	Milliseconds = "milliseconds"
	microseconds = "microseconds"
	PerSecond    = "per second"
	megabits     = "Mbit/s"
	bytes        = "bytes"
	segments     = "segments"
)

// Unit is in words.
func (k Key) Unit() string {
	for _, u := range [][2]string{{"_ms", Milliseconds}, {"_us", microseconds}, {"per_second", PerSecond}, {"_mbit", megabits}, {"retransmissions", segments}} {
		if strings.HasSuffix(k.Name, u[0]) {
			return u[1]
		}
	}
	return bytes
}

// Timed is true of times and of rates, which depend on the host's speed.
func (k Key) Timed() bool { return k.Unit() != bytes && k.Unit() != segments }

// IsRate is true where more is faster.
func (k Key) IsRate() bool { return k.Unit() == PerSecond || k.Unit() == megabits }

// Metric has the samples of what succeeded, and counts what did not.
type Metric struct {
	Key
	Samples []float64
	Failed  int
	// Thinned says that the samples are an even choice from more.
	Thinned bool
}

// Describe gives no extremes of thinned samples, which may lack them.
func (m Metric) Describe() stats.Distribution {
	d := stats.Describe(m.Samples)
	if m.Thinned {
		d.Min, d.Max = nil, nil
	}
	return d
}

// table keeps metrics in the order in which they first came.
type table struct {
	metrics []Metric
	index   map[Key]int
}

func (t *table) add(k Key, failed int, samples ...float64) {
	if failed == 0 && len(samples) == 0 {
		return
	}
	i, known := t.index[k]
	if !known {
		i, t.index[k], t.metrics = len(t.metrics), len(t.metrics), append(t.metrics, Metric{Key: k})
	}
	m := &t.metrics[i]
	m.Samples, m.Failed = append(m.Samples, samples...), m.Failed+failed
}

func (t *table) markThinned(k Key, thinned bool) {
	if i, known := t.index[k]; known && thinned {
		t.metrics[i].Thinned = true
	}
}

// Metrics leaves out the times of an emulated processor.
func Metrics(m *results.Measured, emulated bool) []Metric {
	t := table{index: map[Key]int{}}
	for _, from := range slices.Concat(m.Tunnels, m.Rekeys) {
		t.tunnels(from)
		t.establishments(from, m.IKETimes)
	}
	for _, from := range m.Calls {
		t.call(from.Step, from.Doc)
		t.e2(from.Step, from.Doc.E2)
	}
	for _, from := range m.Benches {
		for _, r := range from.Doc.Results {
			t.bench(from.Step, r.Group, r)
		}
	}
	for _, from := range m.References {
		for _, r := range from.Client.Results {
			t.reference(from, r)
		}
		t.memory(from)
	}
	return slices.DeleteFunc(t.metrics, func(m Metric) bool { return emulated && m.Timed() })
}

func (t *table) tunnels(from results.From[document.Tunnels]) {
	for _, sa := range from.Doc.Tunnels {
		if from.Step == string(spec.Up) && sa.SetupMS != nil {
			t.add(Key{from.Step, "tunnel_ms", sa.Name}, 0, *sa.SetupMS)
		}
	}
	replaced := func(name, link string, r document.Replacement) {
		if r.Error != "" {
			t.add(Key{from.Step, name, link}, 1)
		} else {
			t.add(Key{from.Step, name, link}, 0, r.MS)
		}
	}
	for _, rekey := range from.Doc.Rekeys {
		replaced("ike-rekey_ms", rekey.Tunnel, rekey.IKE)
		for _, child := range rekey.Children {
			replaced("child-rekey_ms", rekey.Tunnel, child)
		}
	}
}

// establishments takes the exchanges' times from the wire, where there was a capture.
func (t *table) establishments(from results.From[document.Tunnels], wire *document.IKETimes) {
	seen := map[string]document.IKESetUp{}
	if wire != nil {
		for _, s := range wire.SetUps {
			seen[s.InitiatorSPI] = s
		}
	}
	for _, e := range from.Doc.Establishments {
		key := func(name string) Key { return Key{from.Step, name, e.Tunnel} }
		if e.Error != "" {
			t.add(key("tunnel_ms"), 1)
			continue
		}
		t.add(key("tunnel_ms"), 0, e.MS)
		if s, ok := seen[e.InitiatorSPI]; ok {
			t.add(key("ike-sa-init_ms"), 0, s.InitMS)
			whole := s.InitMS + s.AuthMS
			if s.IntermediateMS != nil {
				whole += *s.IntermediateMS
				t.add(key("ike-intermediate_ms"), 0, *s.IntermediateMS)
			}
			t.add(key("ike_ms"), 0, whole)
			t.add(key("ike-auth_ms"), 0, s.AuthMS)
			t.add(key("ike_bytes"), 0, float64(s.Bytes))
		}
	}
}

func (t *table) call(step string, call *document.Call) {
	leg := func(name string) Key { return Key{Step: step, Name: name + "_ms"} }
	if call.NGSetupMS != nil {
		t.add(leg(document.LegNGSetup), 0, *call.NGSetupMS)
	} else if slices.ContainsFunc(call.UEs, func(ue document.UE) bool { return ue.FailedLeg == document.LegNGSetup }) {
		t.add(leg(document.LegNGSetup), 1)
	}
	// The others last as long as the harness makes them.
	timed := func(name string) bool {
		return !slices.Contains([]string{"", document.LegHold, document.LegRecovery, document.LegNetworkDeregistration}, name)
	}
	for _, ue := range call.UEs {
		for _, l := range ue.Legs {
			if timed(l.Name) {
				t.add(leg(l.Name), 0, l.MS)
			}
		}
		if timed(ue.FailedLeg) && ue.FailedLeg != document.LegNGSetup {
			t.add(leg(ue.FailedLeg), 1)
		}
		if slices.Contains([]string{document.LegNGSetup, document.LegAuthentication, document.LegSecurityMode, document.LegContextSetup}, ue.FailedLeg) {
			t.add(leg(document.LegRegistration), 1)
		}
	}
	var churn document.Phase
	for _, p := range call.Phases {
		if procedure := nodeconfig.Procedure(p.Procedure); procedure.HasRate() {
			t.add(Key{Step: step, Name: p.Procedure + "_per_second"}, p.Failed, p.PerSecond)
		} else if procedure == nodeconfig.Churn {
			churn.Seconds, churn.Failed = churn.Seconds+p.Seconds, churn.Failed+p.Failed
		}
	}
	if churn.Seconds > 0 {
		t.add(Key{Step: step, Name: "churn_per_second"}, churn.Failed, float64(call.Returns)/churn.Seconds)
	}
}

// e2 has jitter as RFC 3393 does: the change of the loop's time from one indication of a gNB to its next, without sign.
func (t *table) e2(step string, e2 *document.E2) {
	if e2 == nil {
		return
	}
	loop, last := Key{Step: step, Name: "e2-loop_ms"}, map[string]float64{}
	t.add(loop, e2.Unanswered+e2.Failures)
	for _, l := range e2.Loops {
		t.add(loop, 0, l.MS)
		if before, known := last[l.Node]; known && e2.LoopStride <= 1 {
			t.add(Key{Step: step, Name: "e2-jitter_ms"}, 0, math.Abs(l.MS-before))
		}
		last[l.Node] = l.MS
	}
	t.markThinned(loop, e2.LoopStride > 1)
}

func (t *table) bench(step, subject string, r document.BenchResult) {
	key := func(name string) Key { return Key{step, name, subject} }
	for _, h := range r.Samples {
		for i, name := range []string{"handshake_ms", "keygen_us", "decap_us", "verify_us", "bytes_sent", "bytes_received"} {
			if h.Error != "" {
				t.add(key(name), 1)
			} else {
				t.add(key(name), 0, []float64{h.HandshakeMS, h.KeyGenUS, h.DecapUS, h.VerifyUS, float64(h.BytesSent), float64(h.BytesReceived)}[i])
			}
		}
	}
	t.add(key("per_second"), r.Failed, r.PerSecond)
}

// Pair is the subject of a reference step's metrics.
func Pair(group, signature string) string { return group + "+" + signature }

func (t *table) reference(from results.Reference, r document.BenchResult) {
	subject := Pair(r.Group, r.Signature)
	t.bench(from.Step, subject, r)
	add := func(name string, value float64) { t.add(Key{from.Step, name, subject}, 0, value) }
	for _, h := range r.Samples {
		if h.Error != "" {
			continue
		}
		add("connect_ms", h.ConnectMS)
		if timing := from.Served[h.ClientRandom].Timing; timing.Encap != nil && timing.Sign != nil {
			add("encap_us", *timing.Encap)
			add("sign_us", *timing.Sign)
		}
		if h.ReusedMS > 0 {
			add("last-byte_ms", h.LastByteMS)
			add("reused_ms", h.ReusedMS)
			add("throughput_mbit", float64(h.BodyBytes)*8/1000/h.ReusedMS)
		}
	}
	for _, name := range []string{"last-byte_ms", "reused_ms", "throughput_mbit"} {
		if _, fetched := t.index[Key{from.Step, name, subject}]; fetched {
			t.add(Key{from.Step, name, subject}, r.Failed)
		}
	}
	var again int64
	for _, u := range r.Usage {
		add(u.Process+"-cpu_ms", u.CPUMS/float64(len(r.Samples)))
		if u.Process == "client" || u.Process == "server" {
			again += u.Retransmissions
		}
	}
	if len(r.Usage) > 0 {
		add("retransmissions", float64(again))
	}
}

// memory is of the whole step, since the same processes serve every pair and keep what they have taken.
func (t *table) memory(from results.Reference) {
	most := map[string]int64{}
	for _, r := range from.Client.Results {
		for _, u := range r.Usage {
			most[u.Process] = max(most[u.Process], u.ResidentBytes)
		}
	}
	for _, process := range slices.Sorted(maps.Keys(most)) {
		t.add(Key{Step: from.Step, Name: process + "-memory_bytes"}, 0, float64(most[process]))
	}
}
