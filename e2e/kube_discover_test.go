package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pq5g/internal/document"
	"pq5g/internal/kube"
	"pq5g/internal/kubetest"
	"pq5g/internal/tlstest"
)

// The UDM has a post-quantum proxy at its Service's address, and a classical replica. The AUSF has a sidecar that ends TLS.
const coreManifest = `
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: coran-x-service, labels: {nf: udm, project: coran}},
 spec: {clusterIP: 10.96.1.1, selector: {nf: udm}, ports: [{name: http, port: 80, targetPort: sbi}, {name: https-metrics, port: 9443}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: core, name: udm, labels: {kubernetes.io/service-name: coran-x-service}},
 addressType: IPv4, ports: [{name: http, port: 8000}], endpoints: [
  {addresses: [10.244.1.1], targetRef: {kind: Pod, name: udm-0}}, {addresses: [10.244.1.2], targetRef: {kind: Pod, name: udm-1}},
  {addresses: [10.244.1.3], targetRef: {kind: Pod, name: udm-2}, conditions: {ready: false}}]}
---
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: nrf-nnrf}, spec: {clusterIP: None, ports: [{port: 29510}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {namespace: core, name: nrf-nnrf}, subsets: [{addresses: [{ip: 10.244.2.1}], ports: [{port: 29510}]}]}
---
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: front, labels: {app.kubernetes.io/component: ausf}},
 spec: {clusterIP: None, selector: {app: a}, ports: [{name: https, port: 443, targetPort: proxy}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: core, name: ausf-0, labels: {app: a}}, spec: {containers: [
  {name: proxy, image: none, ports: [{name: proxy, containerPort: 8443}]}, {name: ausf, image: none, ports: [{containerPort: 8000}, {containerPort: 8001}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: amf-n2}, spec: {clusterIP: 10.96.1.4, ports: [{name: n2, port: 38412, protocol: SCTP}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: pcf}, spec: {type: ExternalName, externalName: pcf.invalid}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: core, name: mongodb}, spec: {clusterIP: 10.96.1.5, ports: [{port: 27017}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: down, name: smf}, spec: {clusterIP: 10.96.2.1, ports: [{port: 8000}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: down, name: udr}, spec: {clusterIP: None, ports: [{port: 8000}]}}
`

// serveIn runs net/http in the cluster: with TLS and these groups, or in clear with these protocols.
func serveIn(t *testing.T, c *kubetest.Cluster, address string, leaf tlstest.Credentials, h2c bool, groups ...tls.CurveID) {
	listener, err := c.Listen(address)
	check(t, err)
	server := &http.Server{Handler: http.NotFoundHandler(), ErrorLog: log.New(io.Discard, "", 0)}
	t.Cleanup(func() { _ = server.Close() })
	if len(groups) == 0 {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(h2c)
		go func() { _ = server.Serve(listener) }()
		return
	}
	certificate := tls.Certificate{Certificate: [][]byte{leaf.Leaf.Chain[0].Raw}, PrivateKey: leaf.Leaf.Key}
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, CurvePreferences: groups, MinVersion: tls.VersionTLS13}
	go func() { _ = server.ServeTLS(listener, "", "") }()
}

// account makes a service account that may list the resources in one namespace, and returns the flag that uses it.
func account(t testing.TB, c *kubetest.Cluster, namespace, name, resources string) string {
	t.Helper()
	check(t, c.Create(t.Context(), fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: %[1]s}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: %[1]s, rules: [{apiGroups: ["", discovery.k8s.io], verbs: [list], resources: [%[2]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: %[1]s,
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[3]s}, subjects: [{kind: ServiceAccount, name: %[3]s}]}`,
		fmt.Sprintf("{namespace: %s, name: %s}", namespace, name), resources, name)))
	return "--kubeconfig=" + c.KubeconfigOf(t, namespace, name)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// levels gives each target's level by its name, or "error".
func levels(t testing.TB, j *job) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, target := range parse[document.Validation](t, j.stdout.String()).Targets {
		if found[target.Name()] = "error"; target.Level != nil {
			found[target.Name()] = string(*target.Level)
		}
	}
	return found
}

func testDiscover(t *testing.T, c *kubetest.Cluster) {
	pods := c.Client.Pods(newNamespace(t, c, "core"))
	newNamespace(t, c, "down")
	check(t, c.Create(t.Context(), coreManifest))
	pod, err := pods.Get(t.Context(), "ausf-0")
	check(t, err)
	pod.Status.PodIP, pod.Status.Conditions = "10.244.3.1", []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	_, err = pods.UpdateStatus(t.Context(), pod.Name, pod)
	check(t, err)

	request := tlstest.LeafRequest("ECDSA-P256")
	request.DNSNames = []string{"udm.core.example"}
	leaf := tlstest.IssueRequest(t, request, tlstest.NewCredentials(t, "ECDSA-P256").Root)
	serveIn(t, c, "10.96.1.1:80", leaf, false, tls.X25519MLKEM768, tls.X25519)
	serveIn(t, c, "10.96.1.1:9443", leaf, false)
	serveIn(t, c, "10.244.1.1:8000", leaf, false, tls.X25519MLKEM768)
	serveIn(t, c, "10.244.1.2:8000", leaf, false, tls.X25519)
	serveIn(t, c, "10.244.2.1:29510", leaf, false, tls.X25519MLKEM768)
	serveIn(t, c, "10.244.3.1:8443", leaf, false, tls.X25519MLKEM768)
	serveIn(t, c, "10.244.3.1:8000", leaf, true)
	serveIn(t, c, "10.244.3.1:8001", leaf, false)
	serveIn(t, c, "10.96.1.5:27017", leaf, false, tls.X25519)
	pq5g := func(t *testing.T, code int, args ...string) *job { return inCluster(t, c, code, "pq5g", args...) }

	t.Run("table 8", func(t *testing.T) {
		doc := parse[document.Discovery](t, pq5g(t, 0, "discover", "-n", "core", "--format=json").stdout.String())
		var got []string
		list := func(name string, ports []document.ServicePort) {
			for _, p := range ports {
				got = append(got, fmt.Sprintf("  %s:%d/%s %q %q target=%t", name, p.Number, p.Protocol, p.Bearer, p.Speaks, p.Target))
			}
		}
		for _, s := range doc.Services {
			got = append(got, fmt.Sprintf("%s %q %q %v", s.FQDN, s.NFType, s.NFTypeFrom, s.Labels))
			list(s.ClusterIP, s.Ports)
			for _, e := range s.Endpoints {
				list(e.Pod+"@"+e.Address, e.Ports)
			}
		}
		same(t, "the namespace", got, []string{
			`amf-n2.core.svc.cluster.local "AMF" "name" map[]`,
			`  10.96.1.4:38412/SCTP "ngap" "" target=false`,
			`coran-x-service.core.svc.cluster.local "UDM" "label nf" map[nf:udm project:coran]`,
			`  10.96.1.1:80/TCP "sbi" "tls" target=true`,
			`  10.96.1.1:9443/TCP "management" "other" target=false`,
			`  udm-0@10.244.1.1:8000/TCP "sbi" "tls" target=true`,
			`  udm-1@10.244.1.2:8000/TCP "sbi" "tls" target=true`,
			`  udm-2@10.244.1.3:8000/TCP "sbi" "" target=false`,
			`front.core.svc.cluster.local "AUSF" "label app.kubernetes.io/component" map[app.kubernetes.io/component:ausf]`,
			`  :443/TCP "sbi" "" target=false`,
			`  ausf-0@10.244.3.1:8443/TCP "sbi" "tls" target=true`,
			`  ausf-0@10.244.3.1:8000/TCP "" "h2c" target=true`,
			`  ausf-0@10.244.3.1:8001/TCP "" "other" target=false`,
			`mongodb.core.svc.cluster.local "" "" map[]`,
			`  10.96.1.5:27017/TCP "" "" target=false`,
			`nrf-nnrf.core.svc.cluster.local "NRF" "name" map[]`,
			`  :29510/TCP "sbi" "" target=false`,
			`  @10.244.2.1:29510/TCP "sbi" "tls" target=true`,
			`pcf.core.svc.cluster.local "PCF" "name" map[]`,
		})
		j := pq5g(t, 0, "discover", "-n", "core", "--all")
		contains(t, j.stdout.String(), "27017 TLS*", "8000 HTTP/2 in clear*", "udm-2 (not ready)", "5 of the 6 Services")
		contains(t, j.stderr.String(), "pcf stands for pcf.invalid", "front answers in clear on port 8001")
	})

	t.Run("console", func(t *testing.T) { testConsoleInCluster(t, c) })

	t.Run("nothing hides", func(t *testing.T) {
		j := pq5g(t, 3, "validate", "-n", "core", "--format=json")
		same(t, "the levels", levels(t, j), map[string]string{
			"coran-x-service.core.svc.cluster.local:80": "hybrid-pq",
			"10.244.1.1:8000 (coran-x-service/udm-0)":   "hybrid-pq",
			"10.244.1.2:8000 (coran-x-service/udm-1)":   "classical",
			"10.244.2.1:29510 (nrf-nnrf)":               "hybrid-pq",
			"10.244.3.1:8443 (front/ausf-0)":            "hybrid-pq",
			"10.244.3.1:8000 (front/ausf-0)":            "error",
		})
		contains(t, j.stderr.String(), "in clear")

		report := filepath.Join(t.TempDir(), "report.html")
		j = pq5g(t, 1, "validate", "-n", "core", "--selector=nf=udm", "--min-level=hybrid-pq", "--format=json", "--out", report,
			"--ca", leaf.CA, "--server-name={nf}.{namespace}.example")
		same(t, "the complaint", j.stderr.String(), "pq5g: 10.244.1.2:8000 (coran-x-service/udm-1) is classical, below hybrid-pq\n")
		for _, target := range parse[document.Validation](t, j.stdout.String()).Targets {
			if !*target.Evidence.Chain.Trusted || target.NFType != "UDM" {
				t.Errorf("%s is a %s, and its chain: %+v", target.Name(), target.NFType, target.Evidence.Chain)
			}
		}
		page, err := os.ReadFile(report)
		check(t, err)
		contains(t, string(page), "coran-x-service/udm-1")
	})

	t.Run("denied", func(t *testing.T) {
		list := func(code int, as string) *job { return pq5g(t, code, "discover", "-n", "core", "--list-only", as) }
		contains(t, list(3, account(t, c, "core", "nobody", "configmaps")).stderr.String(), `cannot list resource "services"`, "needs a role")
		blind := account(t, c, "core", "blind", "services")
		contains(t, list(3, blind).stderr.String(), "cannot see what is behind the Services")
		j := pq5g(t, 3, "validate", "-n", "core", "--selector=nf=udm", "--suites=pq", "--format=json", blind)
		same(t, "the levels", levels(t, j), map[string]string{"coran-x-service.core.svc.cluster.local:80": "hybrid-pq"})
		paper := account(t, c, "core", "paper", "services, endpoints")
		j = list(0, paper)
		contains(t, j.stdout.String(), "10.244.2.1")
		contains(t, j.stderr.String(), "could not read the pods' ports")
		nrf := []string{"validate", "-n", "core", "--selector=!nf,!app.kubernetes.io/component", "--suites=pq", paper}
		pq5g(t, 0, nrf...)
		contains(t, pq5g(t, 3, append(nrf, "--min-level=hybrid-pq")...).stderr.String(), "the gate is not passed without the pods' ports")
	})

	t.Run("mistakes", func(t *testing.T) {
		for _, m := range []struct {
			code       int
			args, want string
		}{
			{3, "validate -n down", "add --port-forward"},
			{3, "validate -n down", "no pod of the Service udr was seen to be ready"},
			{3, "validate -n down", "no pod of the Service smf was seen to be ready"},
			{3, "validate -n core --selector nf=none", "nothing to validate"},
			{2, "discover -n absent", `no namespace "absent"`},
			{2, "discover -n ../core", "is not a namespace"},
			{2, "discover --namespace=", "cannot be"},
			{2, "discover --context other", `no context "other"`},
			{2, "discover --kubeconfig /dev/null", "no current context"},
			{2, "discover --selector ==", "--selector"},
			{2, "validate -n core 10.96.1.1:80", "either targets or --namespace"},
			{2, "validate --context test 10.96.1.1:80", "--context needs --namespace"},
			{2, "validate -n core --server-name {pod}", "{service}"},
			{2, "validate -n core --probe --port-forward", "cannot run with --port-forward"},
		} {
			contains(t, pq5g(t, m.code, strings.Fields(m.args)...).stderr.String(), m.want)
		}
	})
}

// manyServices fills a namespace with Services, each with a pod.
func manyServices(t testing.TB, c *kubetest.Cluster, namespace string, count int) {
	newNamespace(t, c, namespace)
	var group errgroup.Group
	for first := 0; first < count; first += 100 {
		group.Go(func() error {
			client, err := kube.Connect(kube.Options{Kubeconfig: c.Kubeconfig}) // each has a limit on its rate
			for i := first; i < min(first+100, count) && err == nil; i++ {
				meta := metav1.ObjectMeta{Name: fmt.Sprint("udm-", i), Labels: map[string]string{"id": fmt.Sprint(i)}}
				spec := corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 8000}}}
				if _, err = client.Services(namespace).Create(t.Context(), &corev1.Service{ObjectMeta: meta, Spec: spec}); err == nil {
					pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "udm", Image: "none"}}}}
					_, err = client.Pods(namespace).Create(t.Context(), pod)
				}
			}
			return err
		})
	}
	check(t, group.Wait())
}

const discoveryResources = "services, pods, endpoints, endpointslices"

func testPaging(t *testing.T, c *kubetest.Cluster) {
	manyServices(t, c, "many", kube.PageSize+1)
	j := inCluster(t, c, 0, "pq5g", "discover", "-n", "many", "--format=json", account(t, c, "many", "reader", discoveryResources))
	names := map[string]bool{}
	for _, s := range parse[document.Discovery](t, j.stdout.String()).Services {
		names[s.Name] = true
	}
	same(t, "the number of Services", len(names), kube.PageSize+1)
	same(t, "the requests", c.Requests(t, "many", "reader"),
		map[string]int{"list services": 2, "list pods": 2, "list endpointslices": 1, "list endpoints": 1})
}

// testReplicas leaves the endpoints to the real controller, and the Service's address to kube-proxy.
func testReplicas(t *testing.T, c *kubetest.Cluster) {
	manifest := `{apiVersion: v1, kind: Service, metadata: {namespace: replicas, name: udm}, spec: {selector: {nf: udm}, ports: [{name: http, port: 80, targetPort: sbi}]}}`
	for name, flags := range map[string]string{"new": "--signature=ML-DSA-65", "old": "--signature=ECDSA-P256, --group=X25519"} {
		manifest += fmt.Sprintf(`
---
{apiVersion: v1, kind: Pod, metadata: {namespace: replicas, name: %s, labels: {nf: udm}}, spec: {containers: [{name: udm, image: %q,
 command: [pq5g, emulate, tls-server, "--listen=0.0.0.0:8000", --quiet, %s], ports: [{name: sbi, containerPort: 8000}, {name: closed, containerPort: 8001}],
 readinessProbe: {tcpSocket: {port: sbi}, periodSeconds: 1}}]}}`, name, binaryImage, flags)
	}
	newNamespace(t, c, "replicas")
	inCluster(t, c, 0, "kubectl", "wait", "--for=create", "--namespace=replicas", "serviceaccount/default")
	check(t, c.Create(t.Context(), manifest))
	inCluster(t, c, 0, "kubectl", "wait", "--for=condition=Ready", "--timeout=1m", "--namespace=replicas", "pods", "--all")
	eventually(t, "both pods behind the Service's address", func() bool {
		text := inCluster(t, c, 0, "pq5g", "discover", "-n", "replicas").stdout.String()
		return strings.Count(text, "TLS*") == 3 && !strings.Contains(text, "not ready")
	})
	grades := func(j *job) map[string]string {
		found := map[string]string{}
		for _, target := range parse[document.Validation](t, j.stdout.String()).Targets {
			if target.Kubernetes.Endpoint && target.Level != nil {
				found[target.Kubernetes.Pod] = fmt.Sprint(*target.Level, " ", *target.Grade)
			}
		}
		return found
	}
	// Each connection to the Service's address gets either pod, so no verdict on it, and no exit code, is certain.
	direct := &job{}
	cmd := c.Command(t.Context(), built(t, "pq5g"), "validate", "-n", "replicas", "--min-level=full-pq", "--format=json")
	if cmd.Stdout, cmd.Stderr = &direct.stdout, &direct.stderr; cmd.Run() == nil {
		t.Error("a classical replica passed the gate")
	}
	want := map[string]string{"new": "full-pq A", "old": "classical F"}
	same(t, "directly", grades(direct), want)

	outside := func(code int, args ...string) *job {
		args = append(args, "--kubeconfig", c.Kubeconfig, "--namespace=replicas", "--port-forward")
		return start(t, exec.CommandContext(t.Context(), built(t, "pq5g"), args...)).exits(code)
	}
	same(t, "through port-forward", grades(outside(1, "validate", "--min-level=full-pq", "--format=json")), want)
	contains(t, outside(0, "discover").stdout.String(), "nothing listens on port 8001")
}

// BenchmarkDiscoverBesideKubectl lists the same four kinds with both programs, in turn.
func BenchmarkDiscoverBesideKubectl(b *testing.B) {
	c := kubetest.APIServer(b)
	manyServices(b, c, "many", 1000)
	as := account(b, c, "many", "reader", discoveryResources)
	var ours, theirs time.Duration
	for b.Loop() {
		wall, _ := timed(b, c.Command(b.Context(), built(b, "pq5g"), "discover", "-n", "many", "--list-only", "--format=json", as), "udm-999")
		ours += wall
		wall, _ = timed(b, c.Command(b.Context(), "kubectl", "get", "-n", "many", "-o", "json", strings.ReplaceAll(discoveryResources, " ", "")), "udm-999")
		theirs += wall
	}
	calls := 0
	for n := range maps.Values(c.Requests(b, "many", "reader")) {
		calls += n
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*ours.Seconds()/float64(b.N), "ms-pq5g")
	b.ReportMetric(1000*theirs.Seconds()/float64(b.N), "ms-kubectl")
	b.ReportMetric(float64(calls)/float64(b.N), "calls(budget:8)") // four kinds, of at most two pages
}

// BenchmarkStartUp times whole processes, beside one that does nothing.
func BenchmarkStartUp(b *testing.B) {
	const runs = 50
	for name, command := range map[string][]string{"true": {"true"}, "help": {built(b, "pq5g"), "--help"}, "emulate": {built(b, "pq5g"), "emulate", "gnb", "--help"}} {
		b.Run(name, func(b *testing.B) {
			var wall, cpu time.Duration
			for b.Loop() {
				for range runs {
					w, c := timed(b, exec.Command(command[0], command[1:]...))
					wall, cpu = wall+w, cpu+c
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*wall.Seconds()/float64(b.N*runs), "ms(budget:50)")
			b.ReportMetric(1000*cpu.Seconds()/float64(b.N*runs), "CPU-ms")
		})
	}
}
