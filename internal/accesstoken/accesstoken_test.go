package accesstoken

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pq5g/internal/fuzztest"
	"pq5g/internal/sbitest"
	"pq5g/internal/testenv"
	"pq5g/internal/tlstest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample() Claims {
	return Claims{
		Issuer: "0c6f1c0e-6a4e-4f0a-9d59-0d2c5d0a0001", Subject: "0c6f1c0e-6a4e-4f0a-9d59-0d2c5d0a0002",
		Audience: Audience{Type: "UDM"}, Scope: "nudm-sdm nudm-uecm", Expiry: 1798189317,
	}
}

func TestOpenSSLAndWeVerifyEachOther(t *testing.T) {
	for _, c := range []struct {
		signature, algorithm string
		options              []string
	}{
		{"ML-DSA-44", "ML-DSA-44", nil},
		{"ML-DSA-65", "ML-DSA-65", nil},
		{"ML-DSA-87", "ML-DSA-87", nil},
		{"Ed25519", "EdDSA", nil},
		{"RSA-PSS", "RS512", []string{"-digest", "sha512"}},
	} {
		files, dir := tlstest.NewCredentials(t, c.signature), t.TempDir()
		key := must(NewSigner(files.Leaf.Key))
		token := must(key.Sign(c.algorithm, sample()))
		parts := strings.Split(token, ".")
		const claims = `{"iss":"0c6f1c0e-6a4e-4f0a-9d59-0d2c5d0a0001","sub":"0c6f1c0e-6a4e-4f0a-9d59-0d2c5d0a0002",` +
			`"aud":"UDM","scope":"nudm-sdm nudm-uecm","exp":1798189317}`
		for i, want := range []string{`{"alg":"` + c.algorithm + `","typ":"JWT"}`, claims} {
			if got := string(must(base64.RawURLEncoding.DecodeString(parts[i]))); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		signed, signature := filepath.Join(dir, "signed"), filepath.Join(dir, "signature")
		if os.WriteFile(signed, []byte(parts[0]+"."+parts[1]), 0o600) != nil ||
			os.WriteFile(signature, must(base64.RawURLEncoding.DecodeString(parts[2])), 0o600) != nil {
			t.Fatal("cannot write")
		}
		openssl := func(args ...string) []byte {
			out, err := testenv.Command(t, "openssl", append(append([]string{"pkeyutl", "-rawin", "-in", signed}, c.options...), args...)...).Output()
			if err != nil {
				t.Fatalf("%s: openssl %s: %v: %s", c.algorithm, args[0], err, out)
			}
			return out
		}
		openssl("-verify", "-certin", "-inkey", files.Cert, "-sigfile", signature)
		theirs := Unverified{Signed: parts[0] + "." + parts[1], Signature: openssl("-sign", "-inkey", files.Key)}
		if got, err := must(NewVerifier(files.Leaf.Public)).Verify(theirs.String()); err != nil || !reflect.DeepEqual(got, sample()) {
			t.Errorf("%s: got %+v and %v", c.algorithm, got, err)
		}
	}
}

func TestVerifyRefusesForgeries(t *testing.T) {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	for _, signature := range []string{"ML-DSA-65", "ECDSA-P256", "ECDSA-P521"} {
		signer := func() *Key { return must(NewSigner(tlstest.NewCredentials(t, signature).Leaf.Key)) }
		key := signer()
		token := must(key.Sign(key.Algorithms()[0], sample()))
		if _, err := key.Verify(token); err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(token, ".")
		for name, forged := range map[string]string{
			"another key":  must(signer().Sign(key.Algorithms()[0], sample())),
			"other claims": parts[0] + "." + part(`{"scope":"nudr-dr"}`) + "." + parts[2],
			"alg none":     part(`{"alg":"none"}`) + "." + parts[1] + ".",
			"no signature": parts[0] + "." + parts[1] + ".",
			"nothing":      "",
		} {
			if _, err := key.Verify(forged); err == nil {
				t.Errorf("%s: %s verifies", signature, name)
			}
		}
	}
	if _, err := NewSigner(tlstest.NewCredentials(t, "Ed448-Dilithium3").Leaf.Key); err == nil {
		t.Error("a key that JOSE cannot name was taken")
	}
}

func TestReadsWhatFree5GCSent(t *testing.T) {
	tokens := 0
	for _, e := range sbitest.Recorded(t) {
		if e.Request.Path != Path || e.Answer.Status != 200 {
			continue
		}
		tokens++
		request := RequestOf(must(url.ParseQuery(string(e.Request.Body))))
		if ours := request.Form().Encode(); ours != string(e.Request.Body) {
			t.Errorf("we ask with %s, and free5GC with %s", ours, e.Request.Body)
		}
		var response Response
		if err := json.Unmarshal(e.Answer.Body, &response); err != nil {
			t.Fatal(err)
		}
		u := must(Read(response.Token))
		if u.Algorithm != "RS512" || u.String() != response.Token || u.Claims.Subject != request.Instance || !u.Claims.Covers(request.Scope) ||
			response.ExpiresIn != 1000 || u.Claims.Audience.Includes(request.TargetType, "") { // it leaves the audience empty
			t.Errorf("%+v was answered with %+v", request, u.Claims)
		}
	}
	if tokens < 50 {
		t.Errorf("only %d tokens", tokens)
	}
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		runes := make([]rune, random.IntN(20))
		for i := range runes {
			runes[i] = rune(random.IntN(0x300))
		}
		return string(runes)
	}
	key := must(NewSigner(ed25519.NewKeyFromSeed(make([]byte, 32))))
	for i := range 100 {
		c := Claims{text(), text(), Audience{Type: text()}, text(), random.Int64()}
		if i%2 == 0 {
			c.Audience = Audience{Instances: []string{text(), text()}}
		}
		token := must(key.Sign("EdDSA", c))
		if read, verified := must(Read(token)), must(key.Verify(token)); !reflect.DeepEqual(read.Claims, c) || !reflect.DeepEqual(verified, c) {
			t.Fatalf("%+v came back as %+v and %+v", c, read.Claims, verified)
		}
		if r := (Request{text(), text(), text(), text(), text()}); RequestOf(must(url.ParseQuery(r.Form().Encode()))) != r {
			t.Fatalf("%+v changed", r)
		}
	}
}

func FuzzRead(f *testing.F) {
	key := must(NewSigner(ed25519.NewKeyFromSeed(make([]byte, 32))))
	f.Add(must(key.Sign("EdDSA", sample())))
	f.Add("e30.bnVsbA.")
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, token string) {
		_, unread := Read(token)
		if claims, err := key.Verify(token); err == nil && (unread != nil || !reflect.DeepEqual(claims, sample())) {
			t.Errorf("%q verifies", token)
		}
	}))
}
