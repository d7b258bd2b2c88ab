package discover

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pq5g/internal/document"
	"pq5g/internal/ports"
)

// kinds are the NF types of TS 29.510 6.1.6.3.3 that cores deploy under their own names.
func kinds() []string {
	return []string{
		"AMF", "SMF", "UPF", "NRF", "AUSF", "UDM", "UDR", "PCF", "NSSF", "CHF", "BSF", "NEF", "SCP", "SEPP",
		"NWDAF", "N3IWF", "TNGF", "UDSF", "SMSF", "LMF", "GMLC", "NSSAAF", "NSACF", "AANF",
	}
}

// classify goes by the Service's labels, then by those that it selects, and then by its name.
func classify(s *corev1.Service) (kind, from string) {
	keys := []string{"5gc.qore.io/nf-type", "nf-type", "nf", "app.kubernetes.io/component", "app.kubernetes.io/name", "app"}
	for _, key := range keys {
		for _, source := range []struct {
			name   string
			labels map[string]string
		}{{"label ", s.Labels}, {"selector ", s.Spec.Selector}} {
			if kind, settled := kindIn(source.labels[key]); settled && kind == "" {
				return "", ""
			} else if settled {
				return kind, source.name + key
			}
		}
	}
	if kind, _ = kindIn(s.Name); kind == "" {
		return "", ""
	}
	return kind, "name"
}

// kindIn takes the last word that is a type or a database, since Helm puts the release's name first. A database
// settles that it is no function, as in udr-mongodb.
func kindIn(text string) (kind string, settled bool) {
	words := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
	for _, word := range slices.Backward(words) {
		word = strings.TrimSuffix(strings.TrimSuffix(word, "SERVICE"), "SVC")
		word = strings.TrimRight(word, "0123456789")
		if slices.Contains([]string{"DB", "MONGO", "MONGODB", "MYSQL", "MARIADB", "POSTGRES", "POSTGRESQL", "REDIS"}, word) {
			return "", true
		}
		for _, kind := range kinds() {
			if strings.HasSuffix(word, kind) { // as in nnrf and free5gcamf
				return kind, true
			}
		}
	}
	return "", false
}

// bearer guesses what a port carries. It decides nothing about TLS.
func bearer(name string, number int, protocol corev1.Protocol) string {
	named := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	tcp := protocol == corev1.ProtocolTCP
	switch {
	case tcp && (number >= 29500 && number <= 29600 || named("sbi")):
		return document.BearerSBI
	case number == ports.NGAP || name == "n2" || named("ngap"):
		return "ngap"
	case number == ports.E2APCommon || number == ports.E2AP || named("e2ap"):
		return "e2ap"
	case number == ports.PFCP || name == "n4" || named("pfcp"):
		return "pfcp"
	case number == ports.GTPU || name == "n3" || named("gtpu", "gtp-u"):
		return "gtp-u"
	case !tcp && (number == 500 || number == 4500):
		return "ike"
	case number == 3868 || named("diameter"):
		return "diameter"
	case named("metrics", "prom", "health", "debug", "pprof"):
		return document.BearerManagement
	case tcp && named("http", "tls"):
		return document.BearerSBI
	}
	return ""
}
