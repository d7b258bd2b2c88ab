package discover

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pq5g/internal/document"
)

// Each port is NAME=SPEAKS, and has a * if it is to be a target. A name comes again for another replica.
func TestChoose(t *testing.T) {
	for _, service := range []string{
		"http=tls* metrics=other",
		"http=tls* metrics= dashboard=other",
		"http=other* metrics=tls*",
		"http=h2c* admin=tls*",
		"http=tls* http=other* http=*",
		"sbi=tls* second=*",
		"metrics=other",
		"diameter= sbi=h2c*",
	} {
		var ports []Target
		words := strings.Fields(service)
		for _, word := range words {
			name, speaks, _ := strings.Cut(strings.TrimSuffix(word, "*"), "=")
			p := port(name, 8000, corev1.ProtocolTCP)
			p.Speaks = speaks
			ports = append(ports, Target{Endpoint: &document.ServiceEndpoint{Ready: true}, port: &p})
		}
		choose(ports)
		for i, word := range words {
			if got := ports[i].port.Target; got != strings.HasSuffix(word, "*") {
				t.Errorf("%s: port %d is a target: %t", service, i, got)
			}
		}
	}
}
