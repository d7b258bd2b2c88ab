package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
)

func TestAFaultyReplicaIsScannedAndATwinIsNot(t *testing.T) {
	port := func(speaks string) []document.ServicePort {
		return []document.ServicePort{{Number: 80, Target: true, Speaks: speaks}}
	}
	pods := []document.ServiceEndpoint{
		{Address: "10.244.0.1", Ready: true, Ports: port(document.SpeaksTLS)}, {Address: "10.244.0.2", Ready: true, Ports: port(document.SpeaksH2C)},
	}
	found, err := functionsIn(&document.Discovery{Services: []document.Service{
		{Name: "udm", NFType: "UDM", ClusterIP: "10.96.0.1", Ports: port(document.SpeaksTLS), Endpoints: pods},
		{Name: "udm-headless", NFType: "UDM", Headless: true, Endpoints: pods},
	}}, "{nf}.localdomain")
	if err == nil {
		err = new(spec.Running).SetFound(found)
	}
	if got := fmt.Sprint(found); err != nil || got != "[{udm 10.96.0.1:80 udm.localdomain} {udm-2 10.244.0.2:80 }]" {
		t.Error(got, err)
	}
}

func TestATopologysKubeconfigRunsNothing(t *testing.T) {
	dir := t.TempDir()
	mark := filepath.Join(dir, "ran")
	for name, text := range map[string]string{
		"lab.yaml": "schema: pq5g.topology/v1\ncore: {kind: external, kubernetes: {namespace: a, kubeconfig: config}}\nuplink: {address: 203.0.113.8}\n",
		"config": `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
 clusters: [{name: c, cluster: {server: "https://127.0.0.1:0"}}],
 users: [{name: c, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: ["` + mark + `"]}}}]}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := Load(Options{Topology: filepath.Join(dir, "lab.yaml")})
	if _, statErr := os.Stat(mark); statErr == nil || err == nil || !strings.Contains(err.Error(), "runs a program") {
		t.Error(statErr, err)
	}
}
