package discover

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestClassify(t *testing.T) {
	type labels = map[string]string
	for _, c := range []struct {
		name             string
		labels, selector labels
		kind, from       string
	}{
		{"frontend", labels{"5gc.qore.io/nf-type": "UDM"}, nil, "UDM", "label 5gc.qore.io/nf-type"},
		{"amf", labels{"app.kubernetes.io/component": "smf"}, nil, "SMF", "label app.kubernetes.io/component"},
		{"amf", labels{"app.kubernetes.io/component": "server"}, nil, "AMF", "name"},
		{"x", labels{"nf": "upf1", "app.kubernetes.io/name": "free5gc-amf"}, nil, "UPF", "label nf"},
		{"x", nil, labels{"app": "open5gs-ausf"}, "AUSF", "selector app"},
		{"nrf-nnrf", nil, nil, "NRF", "name"},
		{"nrf-trial-free5gc-n3iwf-service", nil, nil, "N3IWF", "name"},
		{"coranudm", nil, nil, "UDM", "name"},
		{"udrservice", nil, nil, "UDR", "name"},
		{"smsf", nil, nil, "SMSF", "name"},
		{"udr-mongodb", nil, nil, "", ""},
		{"nwdaf-store", labels{"app.kubernetes.io/component": "mongodb"}, nil, "", ""},
		{"groupfinder", nil, nil, "", ""},
		{"webui-service", labels{"nf": "webui"}, nil, "", ""},
	} {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: c.name, Labels: c.labels}, Spec: corev1.ServiceSpec{Selector: c.selector}}
		if kind, from := classify(service); kind != c.kind || from != c.from {
			t.Errorf("%s %v %v: got %q from %q, want %q from %q", c.name, c.labels, c.selector, kind, from, c.kind, c.from)
		}
	}
}
