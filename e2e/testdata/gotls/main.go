// Command gotls makes full handshakes with crypto/tls, one at a time, as the peer of pq5g bench.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"net"
	"os"

	"pq5g/internal/headroom"
)

func main() {
	ca, count := flag.String("ca", "", "verify the chain and the name"), flag.Int("count", 1, "handshakes")
	flag.Parse()
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519MLKEM768}, NextProtos: []string{"h2", "http/1.1"},
		RootCAs: x509.NewCertPool(), InsecureSkipVerify: *ca == "",
	}
	if *ca != "" {
		if text, err := os.ReadFile(*ca); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			log.Fatalf("no certificate in %s: %v", *ca, err)
		}
	}
	defer headroom.Reserve()() // as bench has
	for range *count {
		conn, err := tls.DialWithDialer(&net.Dialer{KeepAlive: -1}, "tcp", flag.Arg(0), config)
		if err != nil {
			log.Fatal(err)
		}
		conn.Close()
	}
	fmt.Println(*count, "handshakes")
}
