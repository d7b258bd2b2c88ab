package e2e

import (
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pq5g/internal/kubetest"
	"pq5g/internal/testenv"
)

// helm installs or upgrades the release "lab".
func helm(t *testing.T, c *kubetest.Cluster, code int, namespace string, args ...string) *job {
	t.Helper()
	chart := filepath.Join(testenv.Repository(t), "compose/chart")
	return inCluster(t, c, code, "helm", append([]string{"upgrade", "--install", "lab", chart, "--namespace", namespace}, args...)...)
}

func kubectlIn(t *testing.T, c *kubetest.Cluster, namespace string) func(code int, args ...string) *job {
	return func(code int, args ...string) *job {
		t.Helper()
		return inCluster(t, c, code, "kubectl", append([]string{"--namespace", namespace}, args...)...)
	}
}

func consoleToken(t *testing.T, c *kubetest.Cluster, namespace string) string {
	secret, err := c.Client.Secrets(namespace).Get(t.Context(), "lab-pq5g-console")
	check(t, err)
	return string(secret.Data["token"])
}

func testChart(t *testing.T, c *kubetest.Cluster) {
	kubectl := kubectlIn(t, c, newNamespace(t, c, "chart"))
	newNamespace(t, c, "tenant")
	newNamespace(t, c, "other")
	check(t, c.Create(t.Context(), `{apiVersion: v1, kind: Service, metadata: {namespace: tenant, name: udm}, spec: {clusterIP: None, ports: [{port: 80}]}}`))

	// The API server warns of each workload whose pods the namespace would refuse.
	kubectl(0, "label", "namespace", "chart", "pod-security.kubernetes.io/warn=restricted")
	j := helm(t, c, 0, "chart", "--set", "image.repository=registry.example/pq5g,image.tag=1,target.namespaces={tenant},validation.enabled=true")
	same(t, "the warnings", j.stderr.String(), "")
	contains(t, kubectl(0, "get", "cronjobs", "--output=yaml").stdout.String(), "image: registry.example/pq5g:1\n")
	same(t, "what is installed", strings.Fields(kubectl(0, "get", "deploy,ds,cronjob,svc,pvc", "-o", "name").stdout.String()), []string{
		"deployment.apps/lab-pq5g-console", "deployment.apps/lab-pq5g-runner", "deployment.apps/lab-pq5g-server", "cronjob.batch/lab-pq5g-tenant",
		"service/lab-pq5g-console", "service/lab-pq5g-server", "persistentvolumeclaim/lab-pq5g-data",
	})

	as := "--kubeconfig=" + c.KubeconfigOf(t, "chart", "lab-pq5g")
	// rights are what the account may do beyond what any may, by the API server's own account of it.
	rights := func(namespace string) (rules []string) {
		for line := range strings.Lines(kubectl(0, as, "auth", "can-i", "--list", "--no-headers", "--namespace", namespace).stdout.String()) {
			if rule := strings.Fields(line); !strings.HasPrefix(rule[0], "[") && !strings.HasPrefix(rule[0], "selfsubject") {
				rules = append(rules, rule[0]+" "+strings.Join(rule[3:], " "))
			}
		}
		slices.Sort(rules)
		return rules
	}
	lists := []string{"endpoints [list]", "endpointslices.discovery.k8s.io [list]", "pods [list]", "services [list]"}
	same(t, "the rights in the target", rights("tenant"), lists)
	same(t, "the rights in its own namespace", rights("chart"), nil)
	contains(t, kubectl(1, as, "get", "secrets", "--namespace=tenant").stderr.String(), "forbidden")
	contains(t, kubectl(1, as, "delete", "service", "udm", "--namespace=tenant").stderr.String(), "forbidden")
	j = inCluster(t, c, 0, "pq5g", "discover", as, "--namespace=tenant")
	contains(t, j.stdout.String(), "UDM")
	same(t, "the warnings of discover", j.stderr.String(), "")
	contains(t, inCluster(t, c, 3, "pq5g", "discover", as, "--namespace=other").stderr.String(), "forbidden")

	token := consoleToken(t, c, "chart")
	j = helm(t, c, 0, "chart", "--set", "rbac.clusterWide=true,watch.enabled=true,validation.enabled=true,console.service.type=NodePort",
		"--set", "console.service.nodePort=30080,credentials.secret=mine,credentials.clientCertificate=true,image.digest=sha256:"+strings.Repeat("0", 64))
	contains(t, j.stderr.String(), "would violate PodSecurity", `container \"watch\"`)
	same(t, "the token after an upgrade", consoleToken(t, c, "chart"), token)
	same(t, "the rights everywhere", rights("other"), slices.Insert(lists, 2, "namespaces [get list]"))
	contains(t, kubectl(0, "get", "cronjob", "lab-pq5g-chart", "-o", "yaml").stdout.String(), "--key=/credentials/tls.key", "pq5g@sha256:")

	contains(t, helm(t, c, 1, "chart", "--set", "validaton.enabled=true").stderr.String(), "validaton")
	inCluster(t, c, 0, "helm", "uninstall", "lab", "--namespace=chart")
	same(t, "what is left", kubectl(0, "get", "deploy,ds,cronjob,svc,pvc,secret,sa", "-o", "name").stdout.String(), "persistentvolumeclaim/lab-pq5g-data\n")
}

// testChartRuns validates the chart's own server, which is no network function.
func testChartRuns(t *testing.T, c *kubetest.Cluster) {
	kubectl := kubectlIn(t, c, newNamespace(t, c, "running"))
	repository, tag, _ := strings.Cut(binaryImage, ":")
	helm(t, c, 0, "running", "--wait", "--timeout=2m", "--set", "image.repository="+repository+",image.tag="+tag,
		"--set", "watch.enabled=true,watch.interfaces={lo},validation.enabled=true,validation.schedule=* * * * *,validation.minLevel=full-pq",
		"--set-json", `validation.args=["--all", "--selector=app.kubernetes.io/component=server", "--profile=generic", "--ca=/data/server-ca.pem"]`)

	service, err := c.Client.Services("running").Get(t.Context(), "lab-pq5g-console")
	check(t, err)
	status := func(token string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(service.Spec.ClusterIP, "8080")+"/api/v1/runs", nil)
		check(t, err)
		request.Host, request.Close = "lab-pq5g-console.running.svc:8080", true
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := (&http.Transport{DialContext: c.Dial}).RoundTrip(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode
	}
	eventually(t, "the console to refuse a wrong token", func() bool { return status("wrong") == http.StatusUnauthorized })
	same(t, "the status with the token", status(consoleToken(t, c, "running")), http.StatusOK)

	inRunner := func(code int, args ...string) *job {
		return kubectl(code, append([]string{"exec", "deploy/lab-pq5g-runner", "--", "pq5g"}, args...)...)
	}
	contains(t, inRunner(0, "discover", "--all").stdout.String(), "tls 4433 TLS*", "Services in running")
	contains(t, inRunner(3, "discover", "--namespace=default").stderr.String(), "forbidden")
	contains(t, kubectl(0, "logs", "daemonset/lab-pq5g-watch").stdout.String(), "source=ebpf", `"protocol":"tls"`)

	// The first that is scheduled may come before the server is ready.
	kubectl(0, "wait", "--for=jsonpath={.status.lastSuccessfulTime}", "--timeout=3m", "cronjob/lab-pq5g-running")
	pod := strings.Fields(kubectl(0, "get", "pods", "--field-selector=status.phase=Succeeded", "-o", "jsonpath={.items[*].metadata.name}").stdout.String())[0]
	saved := kubectl(0, "exec", "deploy/lab-pq5g-runner", "--", "cat", "/data/"+pod+".json")
	found := levels(t, saved)
	if len(found) != 2 || found["lab-pq5g-server.running.svc.cluster.local:4433"] != "full-pq" {
		t.Errorf("the scheduled validation found %v", found)
	}
	contains(t, saved.stdout.String(), `"trusted": true`)
}
