package report

import (
	"cmp"
	"slices"
	"strings"

	"pq5g/harness/internal/observe"
)

// metricTitle is for a figure, whose axis has the unit.
func metricTitle(k observe.Key) string {
	name := k.Name
	for _, unit := range []string{"_ms", "_us", "_mbit", "_bytes"} {
		name = strings.TrimSuffix(name, unit)
	}
	words := cmp.Or(map[string]string{
		"handshake": "TLS handshake", "connect": "TCP handshake", "per_second": "Rate of handshakes",
		"keygen": "Key generation", "encap": "Encapsulation", "decap": "Decapsulation", "sign": "Signing", "verify": "Verifying",
		"last-byte": "Time to last byte, on a new connection", "reused": "Time to last byte, on a reused connection",
		"e2-loop": "E2 control loop", "e2-jitter": "Jitter of the E2 control loop",
		"tunnel": "Tunnel set-up, at the daemon", "ike": "Tunnel set-up, on the wire", "ike-rekey": "Rekey of the IKE SA", "child-rekey": "Rekey of a child SA",
		"ike-sa-init": "IKE_SA_INIT exchange", "ike-intermediate": "IKE_INTERMEDIATE exchanges", "ike-auth": "IKE_AUTH exchange",
		"ng-setup": "NG Setup", "ng-reset": "NG Reset", "pdu-session": "PDU session establishment", "guti-registration": "Registration with a 5G-GUTI",
	}[name], strings.NewReplacer("-cpu", "'s CPU time", "-memory", "'s memory", "_", " ", "-", " ").Replace(name))
	return strings.ToUpper(words[:1]) + words[1:] + " (" + k.Step + ")"
}

// withUnit is the title of a metric's column.
func withUnit(title string, k observe.Key) string {
	short := map[string]string{observe.Milliseconds: "ms", "microseconds": "µs", observe.PerSecond: "1/s"}
	return title + " (" + cmp.Or(short[k.Unit()], k.Unit()) + ")"
}

// rowNames labels a row by what is compared, which is the subject if there are several and else the first axis.
// The other axes make its heading.
func rowNames(c observe.Condition, subject string, oneOfSeveral bool) (heading, label string) {
	levels := slices.Clone(c.Levels)
	if label = subject; !oneOfSeveral && len(levels) > 0 {
		label, levels = levels[0], levels[1:]
		// A bare number says nothing without its axis.
		if _, level, _ := strings.Cut(label, "="); strings.Trim(level, "0123456789.") != "" && !slices.Contains([]string{"true", "false", "none"}, level) {
			label = level
		}
	}
	for i, level := range levels {
		levels[i] = strings.Replace(level, "=", ": ", 1)
	}
	return strings.Join(levels, ", "), label
}
