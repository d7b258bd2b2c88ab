package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pq5g/internal/release"
	"pq5g/internal/testenv"
)

// released returns the path of a file of make dist, once it has matched its sum.
func released(t *testing.T, name string) string {
	t.Helper()
	testenv.Full(t)
	sums := exec.Command("sha256sum", "--check", "--strict", "SHA256SUMS")
	sums.Dir = filepath.Join(testenv.Repository(t), "dist")
	if _, err := os.Stat(sums.Dir); err != nil {
		testenv.Missing(t, "dist: run make dist")
	}
	if said := start(t, sums).exits(0).stdout.String(); !strings.Contains(said, name+": OK") {
		t.Fatalf("no sum of %s:\n%s", name, said)
	}
	return filepath.Join(sums.Dir, name)
}

func TestTheArchiveRunsALab(t *testing.T) {
	name := "pq5g-" + release.Version + "-linux-" + runtime.GOARCH
	archive, unpacked := released(t, name+".tar.gz"), t.TempDir()
	u := newUser(t)
	want := u.pq5g(0, "--version").stdout.String()
	start(t, exec.Command("tar", "-xf", archive, "-C", unpacked)).exits(0)
	u.binary = filepath.Join(unpacked, name, "pq5g")
	if got := u.pq5g(0, "--version").stdout.String(); got != want {
		t.Errorf("the archive has %sand bin/pq5g is %s", got, want)
	}
	u.pq5g(0, "run", "qore-ipsec", "--set", "ues.count=5")
	u.pq5g(0, "verify", "results/latest")
}

func TestThePackageWorksInAnEmptyRoot(t *testing.T) {
	deb, root := released(t, "pq5g_"+release.Version+"_"+runtime.GOARCH+".deb"), t.TempDir()
	u := newUser(t)
	check(t, os.MkdirAll(root+"/var/lib/dpkg", 0o755))
	dpkg := func(args ...string) string {
		args = append([]string{"--root=" + root, "--log=/dev/null", "--path-include=*"}, args...)
		return start(t, exec.Command("dpkg", args...)).exits(0).stdout.String()
	}
	dpkg("--install", deb)
	if changed := dpkg("--verify", "pq5g"); changed != "" {
		t.Errorf("dpkg --verify: %s", changed)
	}
	for name, want := range map[string]string{
		"bash-completion/completions/pq5g": "__start_pq5g", "zsh/vendor-completions/_pq5g": "#compdef pq5g",
		"doc/pq5g/docs/labs.md": "pq5g run", "doc/pq5g/copyright": "The FreeType Project LICENSE",
	} {
		if text, err := os.ReadFile(root + "/usr/share/" + name); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v)", name, want, err)
		}
	}

	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for line, want := range map[string]string{
		"--version": release.Version, "list": "qore-ipsec",
		"validate --profile generic " + server.Listener.Addr().String(): "X25519MLKEM768",
	} {
		cmd := u.command(strings.Fields(line)...)
		cmd.Path, cmd.Dir, cmd.SysProcAttr.Chroot = "/usr/bin/pq5g", "/", root
		if said := start(t, cmd).exits(0).stdout.String(); !strings.Contains(said, want) {
			t.Errorf("pq5g %s lacks %q:\n%s", line, want, said)
		}
	}

	dpkg("--purge", "pq5g")
	if _, err := os.Stat(root + "/usr"); err == nil {
		t.Error("purging left files")
	}
}
