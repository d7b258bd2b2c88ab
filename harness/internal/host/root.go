package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// EngineVariables lists those that choose a Docker engine.
func EngineVariables() []string { return []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"} }

// AsRoot returns the command that runs this program as root, with pq5g's variables and those others.
func AsRoot(others ...string) ([]string, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("this needs Linux; elsewhere a lab runs with --runtime compose")
	}
	self, err := os.Executable()
	if err != nil || os.Geteuid() == 0 {
		return []string{self}, err
	}
	sudo, err := exec.LookPath("sudo")
	if err != nil {
		return nil, errors.New("this needs root, to make network namespaces, and there is no sudo: run it as root")
	}
	var keep []string
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "PQ5G_") || slices.Contains(append(others, "http_proxy", "https_proxy", "no_proxy"), name) {
			keep = append(keep, name)
		}
	}
	if len(keep) > 0 {
		return []string{sudo, "--preserve-env=" + strings.Join(keep, ","), "--", self}, nil
	}
	return []string{sudo, "--", self}, nil
}

// MayUseSudo reports whether asking sudo is wanted, and of any use. It asks for no password.
func MayUseSudo() bool {
	if runtime.GOOS != "linux" || os.Getenv("PQ5G_ROOTLESS") != "" {
		return false
	}
	sudo := exec.Command("sudo", "--non-interactive", "--validate")
	sudo.Env = append(os.Environ(), "LC_ALL=C")
	said, err := sudo.CombinedOutput()
	return !errors.Is(err, exec.ErrNotFound) && !strings.Contains(string(said), "may not run sudo")
}

// BecomeRoot starts this command again through sudo, unless it runs as root already.
func BecomeRoot(progress io.Writer, variables ...string) error {
	argv, err := AsRoot(variables...)
	if err != nil || os.Geteuid() == 0 {
		return err
	}
	sudo := argv[0]
	// sudo refuses with exit code 1, which would read as a failed expectation.
	if exec.Command(sudo, "--non-interactive", "true").Run() != nil {
		fmt.Fprintln(progress, "this needs root, to make network namespaces: asking sudo")
		ask := exec.Command(sudo, "--validate")
		ask.Stderr = progress
		if err := ask.Run(); err != nil {
			return fmt.Errorf("sudo did not grant root: %w", err)
		}
	}
	return syscall.Exec(sudo, append(argv, os.Args[1:]...), os.Environ())
}
