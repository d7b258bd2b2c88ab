package e2e

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pq5g/internal/growth"
	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

// inMountNamespace keeps what a script mounts from the host.
func inMountNamespace(b *testing.B, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return cmd
}

// timed runs a command whose output must hold each of want.
func timed(b *testing.B, cmd *exec.Cmd, want ...string) (wall, cpu time.Duration) {
	began := time.Now()
	out, err := cmd.CombinedOutput()
	wall = time.Since(began)
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited { // testssl's exit code counts its doubts
		b.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(string(out), text) {
			b.Fatalf("%v: no %q in\n%s", cmd.Args, text, out)
		}
	}
	return wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// BenchmarkValidateBesideTestssl times both programs from outside, in turn, on one OpenSSL server.
func BenchmarkValidateBesideTestssl(b *testing.B) {
	testenv.Root(b)
	tree := filepath.Join(cmp.Or(os.Getenv("PQ5G_CACHE"), "/var/cache/pq5g"), "tree")
	const testssl = `mount --rbind /dev "$1/dev"; mount -t proc proc "$1/proc"; mount -t tmpfs tmp "$1/tmp"
		exec chroot "$1" testssl --nodns none --warnings off --color 0 -p -S -f -P "$2"`
	for _, signature := range []string{"ML-DSA-65", "ECDSA-P256", "RSA-PSS"} {
		b.Run(signature, func(b *testing.B) {
			c := tlstest.NewCredentials(b, signature)
			address := tlstest.OpenSSLServer(b, c)
			var ourWall, ourCPU, theirWall, theirCPU time.Duration
			for b.Loop() {
				wall, cpu := timed(b, exec.Command(built(b, "pq5g"), "validate", "--ca", c.CA, address), "X25519MLKEM768", " trusted ")
				ourWall, ourCPU = ourWall+wall, ourCPU+cpu
				wall, cpu = timed(b, inMountNamespace(b, testssl, tree, address), "X25519MLKEM768", "Done")
				theirWall, theirCPU = theirWall+wall, theirCPU+cpu
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*ourWall.Seconds()/float64(b.N), "ms-pq5g")
			b.ReportMetric(theirWall.Seconds()/float64(b.N), "s-testssl")
			b.ReportMetric(theirWall.Seconds()/ourWall.Seconds(), "times-faster(budget:100)")
			b.ReportMetric(theirCPU.Seconds()/ourCPU.Seconds(), "times-less-CPU")
		})
	}
}

// serveHTTP2 starts net/http with TLS 1.2 and 1.3. It keeps to AEAD, so that only a check left unsettled gives less than B.
func serveHTTP2(b *testing.B, c tlstest.Credentials) string {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Leaf.Chain[0].Raw}, PrivateKey: c.Leaf.Key}},
		CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384},
	}
	server.StartTLS()
	b.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// BenchmarkValidateManyEndpoints runs one command on 100 ports and on 1,000, and on those in each other format.
func BenchmarkValidateManyEndpoints(b *testing.B) {
	const few, many = 100, 1000
	c := tlstest.NewCredentials(b, "ECDSA-P256")
	var addresses []string
	for range many {
		addresses = append(addresses, serveHTTP2(b, c))
	}
	validate := func(b *testing.B, format string, count int) growth.Cost {
		args := append([]string{"validate", "--ca", c.CA, "--format", format, "--min-grade", "B"}, addresses[:count]...)
		cost := growth.Run(b, exec.Command(built(b, "pq5g"), args...))
		if count == many {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*cost.Wall.Seconds()/many, "ms/endpoint")
			b.ReportMetric(1000*cost.CPU.Seconds()/many, "CPU-ms/endpoint")
			b.ReportMetric(cost.Megabytes, "MB(budget:200)")
		}
		return cost
	}
	b.Run("json", func(b *testing.B) {
		growth.Compare(b, few, func(count int) growth.Cost { return validate(b, "json", count) })
	})
	for _, format := range []string{"text", "csv", "html", "junit", "sarif", "cbom"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				validate(b, format, many)
			}
		})
	}
}
