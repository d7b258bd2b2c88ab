package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/internal/stats"
)

func (r run) validation() section {
	t := &table{name: "validation"}
	s := section{Title: "Validation", tables: []*table{t}, Note: `Levels follow Definition 1 of "PQC Validator". `}
	if r.Topology.Core.Real() {
		s.Note += r.standing()
	} else {
		s.Note += fmt.Sprintf("This core is emulated and copies the %s posture, so these verdicts hold by construction: "+
			"they test the validator, not a real core.", r.Topology.Core.Profile)
	}
	dialect, checks := false, newCheckTables("checks", "findings", "function", "Functions")
	for _, from := range r.Validations {
		for _, target := range from.Doc.Targets {
			var e document.Evidence
			if target.Evidence != nil {
				e = *target.Evidence
			}
			conformance := cmp.Or(target.Conformance, new(document.Conformance))
			known := func(c cell) cell {
				if target.Evidence == nil {
					c.value = ""
				}
				return c
			}
			dialect = dialect || e.KEX.Dialect != "" && e.KEX.Dialect != "standard"
			t.add(stepCell(r.Validations, from.Step), text("address", "Function", target.Address), text("level", "Level", string(e.SecurityLevel)),
				text("group", "Key exchange", e.KEX.NegotiatedGroup), known(count("group_id", "", e.KEX.GroupID)), text("dialect", "Dialect", e.KEX.Dialect),
				text("signature", "Signature", e.Signature.NegotiatedScheme), known(count("signature_bytes", "", e.Signature.SignatureSize)),
				known(count("chain_depth", "Certificates", e.Chain.ChainDepth)),
				known(flag("client_certificate_requested", "Mutual TLS asked", e.ClientCertificateRequested)),
				text("accepted_groups", "", strings.Join(target.AcceptedGroups, " ")), text("error", "Error", target.Error),
				text("grade", "Grade", string(*cmp.Or(target.Grade, new(document.Grade)))), text("grade_at_best", "At best", string(target.GradeAtBest)),
				text("conformance", "3GPP", string(conformance.Verdict)), text("conformance_failed", "", strings.Join(conformance.Failed, " ")),
				text("failed_checks", "", idsWith(target.Checks, document.Fail)), text("inconclusive_checks", "", idsWith(target.Checks, document.Inconclusive)),
				text("variant", "", e.KEX.Variant))
			checks.add(stepCell(r.Validations, from.Step), r.functionName(target.Address), target.Checks)
		}
	}
	s.tables = append(s.tables, checks.all, checks.findings())
	if len(checks.all.rows) > 0 {
		s.Note += " The grade is about post-quantum security, and 3GPP conformance is judged apart from it: " +
			`a check marked "required only" bears on that alone. ` + checks.tally()
	}
	if dialect {
		s.Note += " A dialect reads a standard code point in its own way, so a standard client that offers that code point cannot connect."
	}
	return s
}

func (r run) functionName(address string) string {
	for _, f := range r.Manifest.Functions {
		if f.Target() == address {
			return f.Role
		}
	}
	return address
}

func (r run) bench() section {
	s := section{Title: "TLS handshakes"}
	groups, samples := &table{name: "bench"}, &table{name: "handshakes"}
	for _, from := range r.Benches {
		step := stepCell(r.Benches, from.Step)
		latency := &figure{name: from.Step + "-latency", Title: titled("Handshake time by group", step), unit: "milliseconds"}
		size := &figure{name: from.Step + "-bytes", Title: titled("Handshake size by group", step), unit: "TLS bytes, both ways (median)", bars: true}
		for _, result := range from.Doc.Results {
			var ms, sent, received, total []float64
			for _, h := range result.Samples {
				samples.add(r.handshakeCells(from.Step, result, h)...)
				if h.Error == "" {
					ms, total = append(ms, h.HandshakeMS), append(total, float64(h.BytesSent+h.BytesReceived))
					sent, received = append(sent, float64(h.BytesSent)), append(received, float64(h.BytesReceived))
				}
			}
			groups.add(slices.Concat([]cell{
				step, text("target", "", from.Doc.Target), text("mode", "", from.Doc.Mode), count("workers", "", from.Doc.Workers),
				text("group", "Group", result.Group), text("signature", "Signature", result.Signature),
				count("ok", "OK", result.OK), count("failed", "Failed", result.Failed),
			}, r.spread(ms), []cell{
				decimal("per_second", "Per second", 0, r.timed(&result.PerSecond)),
				decimal("bytes_sent", "Bytes out", 0, stats.Summarise(sent).Median), decimal("bytes_received", "Bytes in", 0, stats.Summarise(received).Median),
				text("variant", "Variant", result.Variant),
			})...)
			if size.add(result.Group, 0, total...); !r.SoftwareEmulation {
				latency.add(result.Group, result.Failed, ms...)
			}
		}
		s.Figures = append(s.Figures, latency, size)
		s.Note += fmt.Sprintf("Step %s: full handshakes from the scanner to %s, in %s mode, %d at a time. ",
			from.Step, from.Doc.Target, from.Doc.Mode, from.Doc.Workers)
	}
	s.Note += "A time includes verifying the chain, and leaves out connecting over TCP. " +
		"The " + sharers(r.Topology.Core) + " share this host's processors with the captures. Bytes are medians, at the client."
	s.tables = []*table{groups, samples}
	return s
}

// sharers names what competes for the processors during a benchmark.
func sharers(core spec.Core) string {
	if core.Kind == spec.External {
		return "client and probes (and the server, if it runs on this host)"
	}
	return "client, server and probes"
}

func (r run) handshakeCells(step string, result document.BenchResult, h document.Handshake) []cell {
	measured := func(v float64) *float64 {
		if h.Error != "" {
			return nil
		}
		return &v
	}
	return []cell{
		text("step", "", step), text("group", "", result.Group), text("signature", "", result.Signature),
		decimal("handshake_ms", "", 3, measured(h.HandshakeMS)), decimal("keygen_us", "", 1, measured(h.KeyGenUS)),
		decimal("decap_us", "", 1, measured(h.DecapUS)), decimal("verify_us", "", 1, measured(h.VerifyUS)),
		count("bytes_sent", "", h.BytesSent), count("bytes_received", "", h.BytesReceived), text("error", "", h.Error), r.emulationMark(),
		text("variant", "", result.Variant),
	}
}
