package e2e

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pq5g/internal/kube"
	"pq5g/internal/kubetest"
	"pq5g/internal/testenv"
)

// TestKubernetesAPI has the tests that share one API server.
func TestKubernetesAPI(t *testing.T) {
	c := kubetest.APIServer(t)
	t.Run("client", func(t *testing.T) { testClient(t, c) })
	t.Run("discover", func(t *testing.T) { testDiscover(t, c) })
	t.Run("external-core", func(t *testing.T) { testCoreInANamespace(t, c) })
	t.Run("paging", func(t *testing.T) { testPaging(t, c) })
	t.Run("chart", func(t *testing.T) { testChart(t, c) })
	t.Run("shards", func(t *testing.T) { testShardsThatCannotStart(t, c) })
}

// TestKubernetesNode has the tests that share one node.
func TestKubernetesNode(t *testing.T) {
	testenv.Full(t)
	c := kubetest.OneNode(t)
	files, err := kubetest.Programs("/bin/sleep", "/bin/cat")
	check(t, err)
	files["/usr/local/bin/pq5g"] = built(t, "pq5g")
	check(t, c.LoadFiles(t.Context(), binaryImage, files))
	t.Run("streams", func(t *testing.T) { testStreams(t, c) })
	t.Run("replicas", func(t *testing.T) { testReplicas(t, c) })
	t.Run("chart", func(t *testing.T) { testChartRuns(t, c) })
	t.Run("bench", func(t *testing.T) { testBenchInShards(t, c) })
	t.Run("gnb", func(t *testing.T) { testCallInShards(t, c) })
}

// binaryImage holds pq5g, sleep and cat.
const binaryImage = "localhost/pq5g:test"

// inCluster runs a program in the node's network, to its end.
func inCluster(t testing.TB, c *kubetest.Cluster, code int, program string, args ...string) *job {
	t.Helper()
	if program == "pq5g" {
		program = built(t, program)
	}
	return start(t, c.Command(t.Context(), program, args...)).exits(code)
}

func newNamespace(t testing.TB, c *kubetest.Cluster, name string) string {
	t.Helper()
	_, err := c.Client.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	check(t, err)
	return name
}

func testClient(t *testing.T, c *kubetest.Cluster) {
	ctx, maps := t.Context(), c.Client.ConfigMaps(newNamespace(t, c, "client"))
	for i := range 3 {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("map-", i), Labels: map[string]string{"odd": fmt.Sprint(i%2 == 1)}}
		_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"i": fmt.Sprint(i)}})
		check(t, err)
	}
	if _, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "map-0"}}); !kube.IsAlreadyExists(err) {
		t.Errorf("a second map-0: %v", err)
	}
	check(t, maps.Delete(ctx, "map-0"), maps.Delete(ctx, "map-0"))
	if _, err := maps.Get(ctx, "map-0"); !kube.IsNotFound(err) {
		t.Errorf("map-0 after its deletion: %v", err)
	}
	if even, err := maps.List(ctx, "odd=false"); err != nil || len(even) != 1 || even[0].Data["i"] != "2" {
		t.Errorf("the even maps: %v, %v", even, err)
	}
}

func testStreams(t *testing.T, c *kubetest.Cluster) {
	ctx := t.Context()
	check(t, c.Create(ctx, `{apiVersion: v1, kind: Pod, metadata: {name: streams}, spec: {containers: [{name: main, image: "`+binaryImage+`",
  command: [pq5g, emulate, tls-server, --listen, "127.0.0.1:4433"]}]}}`))
	inCluster(t, c, 0, "kubectl", "wait", "--for=condition=Ready", "--timeout=1m", "pod/streams")
	container := kube.Container{Namespace: "default", Pod: "streams"}
	eventually(t, "the server's log", func() bool {
		log, err := c.Client.Logs(ctx, container, false)
		check(t, err)
		defer log.Close()
		text, err := io.ReadAll(log)
		check(t, err)
		return bytes.Contains(text, []byte("ready"))
	})
	var stdout, stderr strings.Builder
	code, err := c.Client.Exec(ctx, container, []string{"pq5g", "validate", "--targets", "-", "--suites", "pq"},
		kube.Streams{Stdin: strings.NewReader("127.0.0.1:4433\n127.0.0.1:9\n"), Stdout: &stdout, Stderr: &stderr})
	if err != nil || code != 3 {
		t.Errorf("got exit code %d, %v; want 3\n%s", code, err, &stderr)
	}
	contains(t, stdout.String(), "full-pq")
	contains(t, stderr.String(), "127.0.0.1:9: ")
}
