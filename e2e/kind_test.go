package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pq5g/internal/dockertest"
	"pq5g/internal/kube"
	"pq5g/internal/kubetest"
	"pq5g/internal/testenv"
)

// TestLabsAsPods uses a cluster that is there. kind's own cannot be made without its node image.
func TestLabsAsPods(t *testing.T) {
	testenv.Full(t)
	dockertest.Use(t)
	newUser(t).pq5g(0, "setup", "--runtime=compose")
	cluster := kubetest.OneNode(t)
	archive := filepath.Join(t.TempDir(), "image.tar")
	check(t, exec.Command("docker", "save", "--output", archive, "pq5g:local").Run())
	image, err := os.Open(archive)
	check(t, err)
	check(t, cluster.Load(t.Context(), image), image.Close())

	onCluster := func(t *testing.T) *user {
		u := newUser(t)
		u.env = append(u.env, "KUBECONFIG="+cluster.Kubeconfig, "PQ5G_CONTEXT=test", "PQ5G_IMAGE=pq5g:local")
		return u
	}
	noLabIsLeft := func(t *testing.T) {
		t.Helper()
		left, err := cluster.Client.Namespaces().List(t.Context(), "app.kubernetes.io/managed-by=pq5g")
		if check(t, err); len(left) > 0 {
			t.Errorf("%s is left", left[0].Name)
		}
	}

	t.Run("GiveTheResultsOfNetns", func(t *testing.T) {
		likeNetns(t, onCluster(t), "kind", "qore-ipsec", fewUEs)
		noLabIsLeft(t)
	})
	t.Run("EndWithTheirOwner", func(t *testing.T) {
		u := onCluster(t)
		lab := labOf(u.pq5g(0, "up", "pq-strict", "--runtime=kind", "--format=json"))
		if routes := u.pq5g(0, "exec", "udm", "--", "ip", "route").stdout.String(); strings.Count(routes, "\n") != 1 || !strings.HasPrefix(routes, "10.5.0.0/24") {
			t.Errorf("a pod has the routes\n%s", routes)
		}
		check(t, syscall.Kill(lab.Owner, syscall.SIGKILL))
		eventually(t, "the pods' end", func() bool {
			pods, err := cluster.Client.Pods(lab.Containers.Namespace).List(t.Context(), "")
			check(t, err)
			return len(pods) == 15 && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
		})
		u.pq5g(0, "down", "--all")
		noLabIsLeft(t)
	})
	t.Run("NameAnImageThatIsMissing", func(t *testing.T) {
		u := onCluster(t)
		u.env = append(u.env, "PQ5G_IMAGE=127.0.0.1:1/absent:1")
		contains(t, u.pq5g(3, "run", "pq-strict", "--runtime=kind").stderr.String(), " cannot run: ", "127.0.0.1:1/absent:1")
		noLabIsLeft(t)
	})
	t.Run("StandAloneWhenExported", func(t *testing.T) {
		u := onCluster(t)
		kubectl := func(args ...string) string {
			t.Helper()
			return start(t, cluster.Command(t.Context(), "kubectl", append([]string{"--namespace=pq5g-qore-ipsec"}, args...)...)).exits(0).stdout.String()
		}
		check(t, cluster.Create(t.Context(), u.pq5g(0, "export", "qore-ipsec", "--to=kubernetes", fewUEs, "--set=description=$(HOME) $$").stdout.String()))
		kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pods", "--all")
		kubectl("exec", "gnb", "--", "pq5g", "emulate", "gnb", "--config", "/etc/pq5g/node.json")
		contains(t, kubectl("exec", "hub", "--", "cat", "/out/latest/manifest.json"), `"$(HOME) $$"`)
		_, err := cluster.Client.Exec(t.Context(), kube.Container{Namespace: "pq5g-qore-ipsec", Pod: "hub"}, []string{"kill", "1"}, kube.Streams{Stderr: t.Output()})
		check(t, err)
		kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m", "pods", "--all")
		contains(t, kubectl("logs", "hub"), "writing the report")
	})
	t.Run("SayWhyKindHasNoCluster", func(t *testing.T) {
		u := newUser(t)
		u.env = append(u.env, "PQ5G_KIND_IMAGE=127.0.0.1:1/absent:1")
		contains(t, u.pq5g(3, "run", "pq-strict", "--runtime=kind").stderr.String(), "kind could not make a cluster", "127.0.0.1:1/absent:1", "PQ5G_CONTEXT")
		if labs := u.status().Labs; len(labs) > 0 {
			t.Errorf("%v is left", labs)
		}
	})
}
