package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

// Every handshake here is a full one with this group and suite, one at a time, with no ticket and no request.
const (
	measuredGroup = "X25519MLKEM768"
	measuredSuite = "TLS_AES_128_GCM_SHA256"

	handshakeRounds = 5
	// handshakesInRound is for the programs that take a count. s_time takes a time.
	handshakesInRound = 3000
)

// handshakeCost is a process's CPU time from its start to its exit, in µs for each handshake.
type handshakeCost struct{ user, total float64 }

func costOf(process *os.ProcessState, handshakes int) handshakeCost {
	each := func(d time.Duration) float64 { return 1e6 * d.Seconds() / float64(handshakes) }
	return handshakeCost{each(process.UserTime()), each(process.UserTime() + process.SystemTime())}
}

// handshakePairs holds, for each round, the µs of pq5g and of what it is compared with.
type handshakePairs struct{ ours, theirs []float64 }

func (p *handshakePairs) add(ours, theirs float64) {
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, theirs)
}

// reportRatio gives the medians of both figures and of the rounds' ratios, and logs each of those.
func reportRatio(b *testing.B, over []float64, overUnit string, under []float64, underUnit, unit string) {
	var ratios []float64
	for i := range over {
		ratios = append(ratios, over[i]/under[i])
	}
	b.Logf("%s in each round: %.2f", unit, ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(over), overUnit)
	b.ReportMetric(median(under), underUnit)
	b.ReportMetric(median(ratios), unit)
}

// inRounds runs the turns in each round, and begins each round with the next of them.
func inRounds(b *testing.B, afterRound func(), turns ...func()) {
	for b.Loop() {
		for round := range handshakeRounds {
			for i := range turns {
				turns[(round+i)%len(turns)]()
			}
			afterRound()
		}
	}
}

// clientCost runs a client, in whose output the pattern's group is the number of handshakes that succeeded.
func clientCost(b *testing.B, cmd *exec.Cmd, pattern string) handshakeCost {
	out, err := cmd.CombinedOutput()
	match := regexp.MustCompile(pattern).FindSubmatch(out)
	if err != nil || match == nil {
		b.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	handshakes, _ := strconv.Atoi(string(match[1]))
	return costOf(cmd.ProcessState, handshakes)
}

// benchCost verifies the chain unless ca is empty. The warm-up handshakes are paid for, and not counted.
func benchCost(b *testing.B, address, ca, signature string, count int) handshakeCost {
	args := []string{"bench", "--group", measuredGroup, "--mode", "sequential", "--count", strconv.Itoa(count), address}
	if ca != "" {
		args = append(args, "--ca", ca)
	}
	return clientCost(b, exec.CommandContext(b.Context(), built(b, "pq5g"), args...), measuredGroup+` +`+signature+` +(\d+) +0 `)
}

// sTime has no flags for these settings. Without them it would send a second key share, and go on after a bad chain.
func sTime(b *testing.B, address, ca string) *exec.Cmd {
	settings := "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = tls\n[tls]\nGroups = " + measuredGroup + "\n"
	args := []string{"s_time", "-connect", address, "-new", "-time", "1", "-tls1_3", "-ciphersuites", measuredSuite, "-no-CApath", "-no-CAstore"}
	if ca == "" {
		args = append(args, "-no-CAfile")
	} else {
		args, settings = append(args, "-CAfile", ca), settings+"VerifyMode = Peer\n"
	}
	path := filepath.Join(b.TempDir(), "openssl.cnf")
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		b.Fatal(err)
	}
	cmd := testenv.Command(b, "openssl", args...)
	cmd.Env = append(cmd.Env, "OPENSSL_CONF="+path)
	return cmd
}

// startServer waits for a line in which the pattern's group is the address. stop may be called more than once.
func startServer(b *testing.B, cmd *exec.Cmd, pattern string) (address string, stop func() *os.ProcessState) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	stop = func() *os.ProcessState {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // killed
		return cmd.ProcessState
	}
	b.Cleanup(func() { stop() })
	var said strings.Builder
	for lines, ready := bufio.NewScanner(io.TeeReader(output, &said)), regexp.MustCompile(pattern); lines.Scan(); {
		if match := ready.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], stop
		}
	}
	b.Fatalf("%v did not start:\n%s", cmd.Args, &said)
	return "", nil
}

func startReferenceServer(b *testing.B, c tlstest.Credentials) (address string, stop func() *os.ProcessState) {
	return startServer(b, exec.Command(built(b, "pq5g"), "emulate", "tls-server", "--listen", "127.0.0.1:0", "--cert", c.Cert, "--key", c.Key,
		"--group", measuredGroup, "--suite", measuredSuite, "--no-tickets", "--quiet"), `ready.*(127\.0\.0\.1:\d+)`)
}

// startSServer has -www, in which s_server prints nothing for a connection and leaves its input alone.
func startSServer(b *testing.B, c tlstest.Credentials) (address string, stop func() *os.ProcessState) {
	return startServer(b, testenv.Command(b, "openssl", "s_server", "-accept", "127.0.0.1:0", "-www", "-cert", c.Cert, "-key", c.Key,
		"-tls1_3", "-groups", measuredGroup, "-ciphersuites", measuredSuite, "-num_tickets", "0", "-no_cache",
		"-no-CAfile", "-no-CApath", "-no-CAstore"), `^ACCEPT (\S+)`)
}

// withAndWithoutChain gives run the CA's file, and then none.
func withAndWithoutChain(b *testing.B, c tlstest.Credentials, run func(b *testing.B, ca string)) {
	b.Run("chain", func(b *testing.B) { run(b, c.CA) })
	b.Run("no-chain", func(b *testing.B) { run(b, "") })
}

// mustRefuse shows that a peer which was given another CA does verify the chain.
func mustRefuse(b *testing.B, cmd *exec.Cmd, reason string) {
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), reason) {
		b.Fatalf("%v: got %v, want %q\n%s", cmd.Args, err, reason, out)
	}
}

// BenchmarkHandshakesClient compares pq5g bench with s_time on one server, and with its own primitives.
func BenchmarkHandshakesClient(b *testing.B) {
	const signature = "ML-DSA-65"
	c := tlstest.NewCredentials(b, signature)
	address, _ := startReferenceServer(b, c)
	mustRefuse(b, sTime(b, address, tlstest.NewCredentials(b, signature).CA), "certificate verify failed")
	withAndWithoutChain(b, c, func(b *testing.B, ca string) {
		var ours, theirs handshakeCost
		var primitives float64
		var total, user handshakePairs
		inRounds(b, func() {
			total.add(ours.total, theirs.total)
			user.add(ours.user, primitives)
		},
			func() { ours = benchCost(b, address, ca, signature, handshakesInRound) },
			func() { primitives = primitivesCost(b, c, ca != "") },
			func() { theirs = clientCost(b, sTime(b, address, ca), `(\d+) connections in \d+ real seconds`) },
		)
		reportRatio(b, total.theirs, "µs-s_time", total.ours, "µs-pq5g", "times-s_time(target:2.5)")
		reportRatio(b, user.ours, "user-µs-pq5g", user.theirs, "user-µs-primitives", "of-primitives(most:1.4)")
	})
}

// BenchmarkHandshakesServer compares the reference server with s_server, under the same client.
func BenchmarkHandshakesServer(b *testing.B) {
	const signature, count = "ML-DSA-65", 2000
	c := tlstest.NewCredentials(b, signature)
	serve := func(start func(*testing.B, tlstest.Credentials) (string, func() *os.ProcessState)) float64 {
		address, stop := start(b, c)
		benchCost(b, address, c.CA, signature, count)
		return costOf(stop(), count).total
	}
	var ours, theirs float64
	var total handshakePairs
	inRounds(b, func() { total.add(ours, theirs) }, func() { ours = serve(startReferenceServer) }, func() { theirs = serve(startSServer) })
	reportRatio(b, total.theirs, "µs-s_server", total.ours, "µs-pq5g", "times-s_server(target:2.5)")
}

// BenchmarkHandshakesECDSA compares pq5g bench with the least program that makes the same handshakes with crypto/tls.
func BenchmarkHandshakesECDSA(b *testing.B) {
	const signature = "ECDSA-P256"
	program := filepath.Join(b.TempDir(), "gotls")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/gotls").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	c := tlstest.NewCredentials(b, signature)
	address, _ := startReferenceServer(b, c)
	goTLS := func(ca string) *exec.Cmd {
		return exec.CommandContext(b.Context(), program, "-ca", ca, "-count", fmt.Sprint(handshakesInRound), address)
	}
	mustRefuse(b, goTLS(tlstest.NewCredentials(b, signature).CA), "unknown authority")
	withAndWithoutChain(b, c, func(b *testing.B, ca string) {
		var ours, theirs handshakeCost
		var total handshakePairs
		inRounds(b, func() { total.add(ours.total, theirs.total) },
			func() { ours = benchCost(b, address, ca, signature, handshakesInRound) },
			func() { theirs = clientCost(b, goTLS(ca), `(\d+) handshakes`) },
		)
		reportRatio(b, total.theirs, "µs-crypto/tls", total.ours, "µs-pq5g", "times-crypto/tls(target:1.3)")
	})
}
