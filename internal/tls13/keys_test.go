package tls13

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"testing"

	"pq5g/internal/algo"
)

func TestMACIsHMAC(t *testing.T) {
	random := make([]byte, 400)
	rand.Read(random)
	for _, suite := range algo.Suites() {
		for size := range len(random) {
			key, message := random[:size%(suite.Hash.Size()+1)], random[len(random)-size:]
			want := hmac.New(suite.Hash.New, key)
			if want.Write(message); !bytes.Equal(schedule(suite.Hash).mac(key, message), want.Sum(nil)) {
				t.Fatalf("%s: a key of %d bytes and a message of %d", suite, len(key), size)
			}
		}
	}
}
