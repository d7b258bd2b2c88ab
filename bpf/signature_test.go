package bpf

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/bpf/internal/pcap"
	"pq5g/bpf/internal/wiretest"
	"pq5g/internal/document"
	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

// checkSignatures holds a capture's signatures against tshark's with the same key log, and what is inferred without
// it against what is read. It returns the sessions.
func checkSignatures(t *testing.T, path, keys string) []document.Session {
	t.Helper()
	read, readErr := watchAll(t, WatchOptions{File: path, KeyLog: keys})
	guessed, guessErr := watchFile(t, path)
	must(t, readErr, guessErr)

	want, got := map[string]string{}, map[string]string{}
	for _, p := range dissectWith(t, []string{"-r", path, "-o", "tls.keylog_file:" + keys}, "ip.src", "tcp.srcport", "tcp.dstport",
		"tls.handshake.type", "tls.handshake.certificate", "tls.handshake.sig_hash_alg", "tls.handshake.sig_len", "tls.handshake.client_cert_vrfy.sig_len",
		"tls.handshake.extensions_key_share_group") {
		sender := p.first("ip.src") + ":" + p.first("tcp.srcport") + ">" + p.first("tcp.dstport")
		for _, c := range p["tls.handshake.certificate"] {
			der, err := hex.DecodeString(strings.ReplaceAll(c, ":", ""))
			must(t, err)
			want[sender] += fmt.Sprintf("%x ", sha256.Sum256(der))
		}
		if size := p.first("tls.handshake.sig_len") + p.first("tls.handshake.client_cert_vrfy.sig_len"); size != "" {
			schemes := p["tls.handshake.sig_hash_alg"]
			want[sender] += schemes[len(schemes)-1] + " " + size
		}
		if group := p.first("tls.handshake.extensions_key_share_group"); p.first("tls.handshake.type") == "2" && group != "" {
			want["group for "+p.first("tcp.dstport")] = group
		}
	}
	for _, s := range read.sessions {
		client, server := netip.MustParseAddrPort(s.Client), netip.MustParseAddrPort(s.Server)
		if s.TLSVersion == "1.3" {
			got[fmt.Sprint("group for ", client.Port())] = fmt.Sprint(s.GroupID)
		}
		for sender, signature := range map[string]*document.WireSignature{
			fmt.Sprint(server, ">", client.Port()): s.ServerSignature, fmt.Sprint(client, ">", server.Port()): s.ClientSignature,
		} {
			if signature != nil {
				for _, c := range signature.Certificates {
					got[sender] += c.SHA256 + " "
				}
				got[sender] += fmt.Sprintf("0x%04x %d", signature.SchemeID, signature.Size)
			}
		}
		i := slices.IndexFunc(guessed.sessions, func(g document.Session) bool { return g.ClientRandom == s.ClientRandom })
		if r, g := s.ServerSignature, guessed.sessions[i].ServerSignature; r.Inferred || g.Inferred != (s.TLSVersion == "1.3") || g.Size != r.Size || !cmp.Equal(g.PostQuantum, r.PostQuantum) {
			t.Errorf("%s: inferred %+v, and read %+v", s.Client, g, r)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || read.summary.Lost != 0 {
		t.Errorf("%d lost (-tshark +ours):\n%s", read.summary.Lost, diff)
	}
	return read.sessions
}

func TestSignaturesOfQORE(t *testing.T) {
	for _, name := range []string{"x25519-first", "mlkem768-as-11ed"} {
		sessions := checkSignatures(t, testenv.Shared(t, "captures/qore-tls/"+name+".pcap"), testenv.Shared(t, "captures/qore-tls/"+name+".keylog"))
		if s := sessions[0].ServerSignature; s.Scheme != "Ed448-Dilithium3" || !*s.PostQuantum || s.Certificates[0].Key != s.Scheme {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

// writeConnections puts handshakes in a capture, each from a port of its own to port 8000.
func writeConnections(t testing.TB, connections [][]wiretest.Flight) string {
	path := filepath.Join(t.TempDir(), "made.pcap")
	file, err := os.Create(path)
	must(t, err)
	w, now := pcap.NewWriter(file), time.Unix(1e9, 0)
	for i, flights := range connections {
		c := wiretest.Connection{Client: netip.AddrPortFrom(server4.Prev(), uint16(10000+i%50000)), Server: netip.AddrPortFrom(server4, uint16(8000+i/50000)), SegmentSize: 1448}
		for _, ip := range c.Packets(flights) {
			f := wiretest.Raw(ip)
			now = now.Add(time.Millisecond)
			f.Time = now
			_, err := w.Write(f)
			must(t, err)
		}
	}
	must(t, w.Flush(), file.Close())
	return path
}

// talkOpenSSL runs s_client against a server, and returns what the two wrote.
func talkOpenSSL(t *testing.T, server string, args ...string) (flights []wiretest.Flight) {
	var mu sync.Mutex
	done := make(chan error, 1)
	relay := tlstest.Serve(t, func(_ context.Context, client net.Conn) {
		upstream, err := net.Dial("tcp", server)
		if err == nil {
			pass := func(from, to net.Conn) {
				defer to.(*net.TCPConn).CloseWrite() //nolint:errcheck // the other end may be gone
				buffer := make([]byte, 1<<16)
				for n, _ := from.Read(buffer); n > 0; n, _ = from.Read(buffer) {
					mu.Lock()
					flights = append(flights, wiretest.Flight{FromServer: from == upstream, Data: bytes.Clone(buffer[:n])})
					mu.Unlock()
					_, _ = to.Write(buffer[:n])
				}
			}
			var both sync.WaitGroup
			both.Go(func() { pass(client, upstream) })
			pass(upstream, client)
			both.Wait()
			err = upstream.Close()
		}
		done <- err
	})
	if out, err := testenv.Command(t, "openssl", append([]string{"s_client", "-connect", relay}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("s_client: %v\n%s", err, out)
	}
	must(t, <-done)
	return flights
}

func TestSignaturesOfOpenSSLAndGo(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	var connections [][]wiretest.Flight
	var want []string
	for _, c := range []struct{ group, signature, server, client string }{
		{"X25519MLKEM768", "ML-DSA-65", "-Verify 1 -no_rx_cert_comp", "-ciphersuites TLS_CHACHA20_POLY1305_SHA256"},
		{"MLKEM1024", "ML-DSA-44", "-groups MLKEM1024 -max_send_frag 1024", "-groups X25519:MLKEM1024"},
		{"SecP384r1MLKEM1024", "ML-DSA-87", "-groups SecP384r1MLKEM1024 -ciphersuites TLS_AES_128_CCM_SHA256", "-groups SecP384r1MLKEM1024 -ciphersuites TLS_AES_128_CCM_SHA256"},
		{"X25519", "RSA-PSS", "-groups X25519", ""},
		{"X25519", "ECDSA-P256", "-tls1_2", ""},
	} {
		credentials := tlstest.NewCredentials(t, c.signature)
		server := tlstest.OpenSSLServer(t, credentials, append(strings.Fields(c.server), "-CAfile", credentials.CA)...)
		connections = append(connections, talkOpenSSL(t, server, append(strings.Fields(c.client), "-keylogfile", keys, "-cert", credentials.Cert, "-key", credentials.Key)...))
		want = append(want, c.group+" "+c.signature)
	}
	log, err := os.OpenFile(keys, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	defer log.Close()
	client, server := wiretest.Configs(t, nil, nil)
	client.KeyLogWriter, client.Certificates, server.ClientAuth = log, server.Certificates, tls.RequireAnyClientCert
	connections, want = append(connections, wiretest.Handshake(client, server)), append(want, "X25519MLKEM768 Ed25519")

	var got []string
	for _, s := range checkSignatures(t, writeConnections(t, connections), keys) {
		got = append(got, s.Group+" "+s.ServerSignature.Scheme)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// The secrets are logged while the watch runs.
func TestLiveSignatures(t *testing.T) {
	eachSource(t, func(t *testing.T, source string) {
		l := newLAN(t, 1500)
		keys, err := os.Create(filepath.Join(t.TempDir(), "keys"))
		must(t, err)
		defer keys.Close()
		read := start(t, l.bridge.attach(t, WatchOptions{Interfaces: lanPorts, Inbound: true, Source: source, KeyLog: keys.Name()}))
		guessed := start(t, l.bridge.attach(t, WatchOptions{Interfaces: lanPorts, Inbound: true, Source: source, Signatures: true}))

		client, server := wiretest.Configs(t, nil, nil)
		client.KeyLogWriter = keys
		before := time.Now()
		conn, err := l.client.dial("tcp", server4, l.server.serveTLS(t, server4, server))
		must(t, err)
		defer conn.Close()
		secured := tls.Client(conn, client)
		_, writeErr := secured.Write([]byte{1})
		_, readErr := io.ReadFull(secured, []byte{0})
		must(t, writeErr, readErr)
		for basis, got := range map[string]watched{document.BasisKeyLog: read(), document.BasisSizes: guessed()} {
			if len(got.sessions) != 1 || got.sessions[0].Time.Sub(before).Abs() > time.Hour {
				t.Fatalf("%+v, want one session of now", got)
			}
			if s := got.sessions[0].ServerSignature; s == nil || s.Basis != basis || s.Size != 64 {
				t.Errorf("%+v, want Ed25519's by %s", s, basis)
			}
		}
	})
}
