package kubetest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// KubeconfigOf returns a kubeconfig with a token of a service account.
func (c *Cluster) KubeconfigOf(t testing.TB, namespace, account string) string {
	t.Helper()
	token, err := c.Command(t.Context(), "kubectl", "--namespace", namespace, "create", "token", account).Output()
	if err != nil {
		t.Fatalf("a token for %s/%s: %v", namespace, account, err)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(c.kubeconfig(strings.TrimSpace(string(token)))), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Requests counts what a service account has asked for by the API server's audit log, under keys like "list services".
func (c *Cluster) Requests(t testing.TB, namespace, account string) map[string]int {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(c.dir, "audit.log"))
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for line := range strings.Lines(string(log)) {
		var event struct {
			Verb      string
			User      struct{ Username string }
			ObjectRef struct{ Resource string }
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		if event.User.Username == "system:serviceaccount:"+namespace+":"+account {
			counts[event.Verb+" "+event.ObjectRef.Resource]++
		}
	}
	return counts
}
