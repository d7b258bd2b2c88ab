package validator

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/tlstest"
)

// validateTLS leaves out the suites that speak HTTP.
func validateTLS(t *testing.T, address string, o ClientOptions) document.Target {
	t.Helper()
	doc, err := Validate(t.Context(), []string{address}, ValidateOptions{ClientOptions: o, Profile: document.Generic})
	if err != nil {
		t.Fatal(err)
	}
	return doc.Targets[0]
}

func inventoryText(t document.Target) string {
	var ciphers []string
	for _, c := range t.AcceptedCiphers {
		ciphers = append(ciphers, c.Version+":"+strings.TrimPrefix(c.Name, "TLS_"))
	}
	return fmt.Sprintf("%s %s %s %s\n%s\n%s %s %s\n%s %s %s", t.AcceptedVersions, t.AcceptedGroups, t.OtherGroups, t.AcceptedSignatures,
		strings.Join(ciphers, " "), t.LegacyGroups, t.LegacySignatures, t.Incomplete, *t.Preferred.Group, *t.Preferred.Signature, *t.Preferred.Cipher)
}

func TestListsAreTheServersConfiguration(t *testing.T) {
	ecdsa, mldsa, rsa := tlstest.NewCredentials(t, "ECDSA-P256"), tlstest.NewCredentials(t, "ML-DSA-87"), tlstest.NewCredentials(t, "RSA-PSS")
	for name, k := range map[string]struct {
		start func(*testing.T) string
		want  string
	}{
		"OpenSSL in its own order": {
			byOpenSSL(rsa, "-dcert", mldsa.Cert, "-dkey", mldsa.Key, "-serverpref", "-min_protocol", "TLSv1.2", "-groups", "MLKEM1024:X448:brainpoolP256r1tls13:ffdhe3072:P-384:secp256k1",
				"-sigalgs", "mldsa87:rsa_pss_rsae_sha384:RSA+SHA512", "-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_CCM_8_SHA256:TLS_AES_128_GCM_SHA256",
				"-cipher", "CAMELLIA128-SHA:ECDHE-ARIA256-GCM-SHA384:DHE-RSA-AES128-CCM:@SECLEVEL=0"),
			"[1.3 1.2] [MLKEM1024 P-384 X448] [brainpoolP256r1tls13 ffdhe3072] [ML-DSA-87 RSA-PSS-SHA384]\n" +
				"1.3:CHACHA20_POLY1305_SHA256 1.3:AES_128_CCM_8_SHA256 1.3:AES_128_GCM_SHA256 " +
				"1.2:RSA_WITH_CAMELLIA_128_CBC_SHA 1.2:ECDHE_RSA_WITH_ARIA_256_GCM_SHA384 1.2:DHE_RSA_WITH_AES_128_CCM\n" +
				"[X448 P-384 secp256k1 DHE-2048] [RSA-PSS-SHA384 RSA-PKCS1-SHA512] []\n" +
				"{MLKEM1024 MLKEM1024} {ML-DSA-87 ML-DSA-87} {TLS_CHACHA20_POLY1305_SHA256 TLS_CHACHA20_POLY1305_SHA256}",
		},
		"OpenSSL in the client's order, without encryption": {
			byOpenSSL(ecdsa, "-no_tls1_3", "-no_tls1_1", "-no_tls1", "-groups", "P-256:X25519", "-sigalgs", "ECDSA+SHA256:ECDSA+SHA1",
				"-cipher", "ECDHE-ECDSA-NULL-SHA:ECDHE-ECDSA-AES128-GCM-SHA256:@SECLEVEL=0"),
			"[1.2] [X25519] [] []\n1.2:ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 1.2:ECDHE_ECDSA_WITH_NULL_SHA\n[X25519 P-256] [ECDSA-SHA256 ECDSA-SHA1] []\n" +
				"{X25519 P-256} {ECDSA-SHA256 ECDSA-SHA1} {TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 TLS_ECDHE_ECDSA_WITH_NULL_SHA}",
		},
		"crypto/tls with RC4": {
			served(cryptoTLS(ecdsa, &tls.Config{
				MinVersion: tls.VersionTLS11, MaxVersion: tls.VersionTLS12, CurvePreferences: []tls.CurveID{tls.CurveP384},
				CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_RC4_128_SHA},
			})),
			"[1.2 1.1] [P-384] [] []\n1.2:ECDHE_ECDSA_WITH_RC4_128_SHA 1.1:ECDHE_ECDSA_WITH_RC4_128_SHA\n[P-384] [ECDSA-SHA256 ECDSA-SHA384 ECDSA-SHA512] []\n" +
				"{P-384 P-384} {ECDSA-SHA256 ECDSA-SHA512} {TLS_ECDHE_ECDSA_WITH_RC4_128_SHA TLS_ECDHE_ECDSA_WITH_RC4_128_SHA}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if diff := cmp.Diff(k.want, inventoryText(validateTLS(t, k.start(t), patient))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMutualTLSIsToldApart(t *testing.T) {
	c := tlstest.NewCredentials(t, "ECDSA-P256")
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for mode, want := range map[tls.ClientAuthType][3]bool{
			tls.NoClientCert: {}, tls.RequestClientCert: {true}, tls.RequireAnyClientCert: {true, true},
			tls.VerifyClientCertIfGiven: {true, false, true}, tls.RequireAndVerifyClientCert: {true, true, true},
		} {
			config := &tls.Config{ClientAuth: mode, MinVersion: version, MaxVersion: version, CurvePreferences: []tls.CurveID{tls.X25519}}
			m := validateTLS(t, tlstest.Serve(t, cryptoTLS(c, config)), patient).MutualTLS
			if diff := cmp.Diff(&document.MutualTLS{Requested: want[0], Required: &want[1], Verified: &want[2]}, m); diff != "" {
				t.Errorf("%s, %s: %s", tls.VersionName(version), mode, diff)
			}
		}
	}
}

// A server that goes away has refused nothing.
func TestServerThatStopsIsNotFlattered(t *testing.T) {
	healthy := cryptoTLS(tlstest.NewCredentials(t, "ECDSA-P256"), &tls.Config{})
	var gone atomic.Bool
	got := validateTLS(t, tlstest.Serve(t, byHello(func(hello []byte) handler {
		if legacyOffer(hello) != nil {
			gone.Store(true)
		}
		if gone.Load() {
			return reset
		}
		return healthy
	})), patient)
	i := slices.IndexFunc(got.Checks, func(c document.Check) bool { return c.ID == "tls_strong_ciphers" })
	if *got.Grade != "C" || got.GradeAtBest != "B" || got.Checks[i].Verdict != document.Inconclusive || len(got.Incomplete) == 0 {
		t.Errorf("%s to %s, %+v, %s", *got.Grade, got.GradeAtBest, got.Checks[i], got.Incomplete)
	}
}

// A slow signer, as with SLH-DSA, makes one handshake at a time.
func TestSlowServerGetsMoreTime(t *testing.T) {
	healthy := own(posture(tlstest.NewCredentials(t, "ML-DSA-65"), "X25519MLKEM768"))
	var busy sync.Mutex
	var waiting, most atomic.Int32
	var first sync.Once
	address := tlstest.Serve(t, func(ctx context.Context, conn net.Conn) {
		n := waiting.Add(1)
		busy.Lock()
		defer busy.Unlock()
		most.Store(max(most.Load(), n))
		first.Do(func() { time.Sleep(160 * time.Millisecond) }) // which earns far more time than the rest need
		time.Sleep(40 * time.Millisecond)
		waiting.Add(-1)
		healthy(ctx, conn)
	})
	o := ValidateOptions{ClientOptions: ClientOptions{Timeout: time.Second}, Stretch: true, Profile: document.Generic, MinGrade: "A+"}
	if _, err := Validate(t.Context(), []string{address}, o); err != nil || most.Load() > 4 {
		t.Errorf("%v, with %d connections at once", err, most.Load())
	}
	o.Stretch = false
	if _, err := Validate(t.Context(), []string{address}, o); fault.Of(err) == fault.None || !strings.Contains(err.Error(), "timed out after 1s") {
		t.Errorf("within a fixed second: %v", err)
	}
}

func TestSuitesThatAreOffSendNothingAndCountAsFailed(t *testing.T) {
	var badKeys atomic.Int32
	healthy := own(posture(tlstest.NewCredentials(t, "ML-DSA-65"), "X25519MLKEM768"))
	address := tlstest.Serve(t, byHello(func(hello []byte) handler {
		if unreducedAt(hello) >= 0 {
			badKeys.Add(1)
		}
		return healthy
	}))
	for _, k := range []struct {
		on, off []string
		want    string
	}{
		{nil, nil, "A+  [tls pq hardening] 1"},
		{nil, []string{"PQ"}, "A A+ [tls hardening] 1"},
		{[]string{"pq", "tls"}, nil, "C A+ [tls pq] 0"},
	} {
		badKeys.Store(0)
		doc := must(Validate(t.Context(), []string{address}, ValidateOptions{ClientOptions: patient, Profile: document.Generic, Suites: k.on, SkipSuites: k.off}))
		target := doc.Targets[0]
		var groups []string
		for _, c := range target.Checks {
			groups = append(groups, c.Group)
		}
		got := fmt.Sprintf("%s %s %s %d", *target.Grade, target.GradeAtBest, slices.Compact(groups), badKeys.Load())
		if got != k.want || target.Conformance != nil {
			t.Errorf("got %s, want %s", got, k.want)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]ValidateOptions{
		`unknown grade "E"`:       {MinGrade: "e"},
		`unknown profile "web"`:   {Profile: "web"},
		`unknown suite "tsl"`:     {SkipSuites: []string{"tsl"}},
		"does not apply":          {Profile: document.Generic, Suites: []string{"nrf"}},
		"every suite is switched": {Suites: []string{"pq"}, SkipSuites: []string{"pq"}},
		"want LOG:START:END:HASH": {ClientOptions: ClientOptions{MTCRoots: []string{""}}},
		"--crl needs --ca":        {CRL: "crl.pem"},
	} {
		o.Timeout = patient.Timeout
		if doc, err := Validate(t.Context(), []string{closedPort(t)}, o); doc != nil || fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s: %v", want, err)
		}
	}
}

func TestAClassicalChainBesideThePostQuantumOneIsListed(t *testing.T) {
	mldsa, ecdsa := tlstest.NewCredentials(t, "ML-DSA-65"), tlstest.NewCredentials(t, "ECDSA-P256")
	address := byOpenSSL(mldsa, "-dcert", ecdsa.Cert, "-dkey", ecdsa.Key)(t)
	got := must(Validate(t.Context(), []string{address}, ValidateOptions{ClientOptions: patient, Profile: document.Generic})).Targets[0]
	if all := got.EveryCertificate(); len(all) != 2 || !all[0].KeyIsPQ || all[1].KeyIsPQ || len(got.Certificates) != 1 {
		t.Errorf("%+v", all)
	}
}
