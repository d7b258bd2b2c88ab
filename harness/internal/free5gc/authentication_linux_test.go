package free5gc

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/free5gc/util/milenage"
	"github.com/free5gc/util/ueauth"
	"golang.org/x/sync/errgroup"

	"pq5g/internal/nodeconfig"
	"pq5g/internal/tlstest"
)

const servingNetwork = "5G:mnc093.mcc208.3gppnetwork.org"

// hexBytes is hex in JSON.
type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// usim answers with free5GC's Milenage and key derivation.
type usim struct {
	supi, suci string
	k, opc     []byte
}

// conceal makes a SUCI of the null scheme, or of profile A (TS 33.501 C.3.4.1).
func conceal(t testing.TB, msin string, profileA bool) string {
	const home = "suci-0-208-93-0000-"
	if !profileA {
		return home + "0-0-" + msin
	}
	raw, _ := hex.DecodeString(homePublic)
	public, publicErr := ecdh.X25519().NewPublicKey(raw)
	own, err := ecdh.X25519().GenerateKey(rand.Reader)
	check(t, publicErr, err)
	secret, err := own.ECDH(public)
	ephemeral := own.PublicKey().Bytes()
	first, second := sha256.Sum256(slices.Concat(secret, []byte{0, 0, 0, 1}, ephemeral)), sha256.Sum256(slices.Concat(secret, []byte{0, 0, 0, 2}, ephemeral))
	block, blockErr := aes.NewCipher(first[:16])
	check(t, err, blockErr)
	var sealed []byte
	for pair := range slices.Chunk([]byte(msin), 2) {
		sealed = append(sealed, pair[1]<<4|pair[0]&15)
	}
	cipher.NewCTR(block, first[16:]).XORKeyStream(sealed, sealed)
	mac := hmac.New(sha256.New, second[:])
	mac.Write(sealed)
	return fmt.Sprintf("%s1-1-%x%x%x", home, ephemeral, sealed, mac.Sum(nil)[:8])
}

func newUSIMs(t testing.TB, count int, profileA bool) (usims []usim, people []nodeconfig.Subscriber) {
	for i := range count {
		msin, keys := fmt.Sprintf("%010d", i+1), make([]byte, 32)
		_, _ = rand.Read(keys) // never fails
		u := usim{"imsi-20893" + msin, conceal(t, msin, profileA), keys[:16], keys[16:]}
		usims, people = append(usims, u), append(people, nodeconfig.Subscriber{SUPI: u.supi, K: hex.EncodeToString(u.k), OPc: hex.EncodeToString(u.opc)})
	}
	return usims, people
}

// amf is the serving network, with net/http's client on one connection to a core's AUSF.
type amf struct {
	*http.ClientConn
	root string
	// sqns has the latest sequence number of each USIM.
	sqns [][]byte
}

func connect(t testing.TB, c *core, keys tlstest.Credentials, usims int) *amf {
	address := c.settings.Functions["ausf"].Listen.String()
	raw, err := net.Dial("tcp", address)
	for began := time.Now(); err != nil && time.Since(began) < time.Minute; raw, err = net.Dial("tcp", address) {
		time.Sleep(20 * time.Millisecond) // free5GC logs that it listens just before it does
	}
	check(t, err)
	transport := &http.Transport{
		ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return raw, nil },
	}
	transport.TLSClientConfig.RootCAs.AddCert(keys.Root.Chain[0])
	conn, err := transport.NewClientConn(t.Context(), "https", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &amf{conn, "https://" + address + "/nausf-auth/v1", make([][]byte, usims)}
}

func call[In, Out any](ctx context.Context, a *amf, method, uri string, status int, in In, out *Out) error {
	text, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, uri, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "AMF")
	response, err := a.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil || response.StatusCode != status || response.ProtoMajor != 2 {
		return errors.Join(fmt.Errorf("%s %s: %s %s: %s", method, uri, response.Proto, response.Status, text), err)
	}
	return json.Unmarshal(text, out)
}

func derive(key []byte, code string, params ...[]byte) []byte {
	var input [][]byte
	for _, p := range params {
		input = append(input, p, ueauth.KDFLen(p))
	}
	derived, _ := ueauth.GetKDFValue(key, code, input...) // it fails only for a code that is not hex
	return derived
}

// authenticate runs 5G-AKA (TS 33.501 6.1.3.2), and checks the MAC, the freshness of SQN, HXRES*, the SUPI and K_SEAF.
func (a *amf) authenticate(ctx context.Context, u usim, latest *[]byte) error {
	var challenge struct {
		Data  struct{ RAND, AUTN, HXRESStar hexBytes } `json:"5gAuthData"`
		Links map[string][]struct{ Href string }       `json:"_links"`
	}
	if err := call(ctx, a, http.MethodPost, a.root+"/ue-authentications", http.StatusCreated,
		map[string]string{"supiOrSuci": u.suci, "servingNetworkName": servingNetwork}, &challenge); err != nil {
		return err
	}
	sqn, _, ik, ck, res, err := milenage.GenerateKeysWithAUTN(u.opc, u.k, challenge.Data.RAND, challenge.Data.AUTN)
	if err != nil {
		return err
	}
	key, name := slices.Concat(ck, ik), []byte(servingNetwork)
	resStar := derive(key, ueauth.FC_FOR_RES_STAR_XRES_STAR_DERIVATION, name, challenge.Data.RAND, res)[16:]
	hash := sha256.Sum256(slices.Concat(challenge.Data.RAND, resStar))
	if bytes.Compare(sqn, *latest) <= 0 || !bytes.Equal(hash[16:], challenge.Data.HXRESStar) || len(challenge.Links["5g-aka"]) != 1 {
		return fmt.Errorf("%s: SQN %x after %x, in the challenge %+v", u.supi, sqn, *latest, challenge)
	}
	*latest = sqn

	var verdict struct {
		AuthResult, SUPI string
		KSEAF            hexBytes
	}
	if err := call(ctx, a, http.MethodPut, challenge.Links["5g-aka"][0].Href, http.StatusOK, map[string]hexBytes{"resStar": resStar}, &verdict); err != nil {
		return err
	}
	kausf := derive(key, ueauth.FC_FOR_KAUSF_DERIVATION, name, challenge.Data.AUTN[:6])
	if verdict.AuthResult != "AUTHENTICATION_SUCCESS" || verdict.SUPI != u.supi || !bytes.Equal(verdict.KSEAF, derive(kausf, ueauth.FC_FOR_KSEAF_DERIVATION, name)) {
		return fmt.Errorf("%s: the verdict is %+v", u.supi, verdict)
	}
	return nil
}

// round authenticates each USIM once, so many at a time.
func (a *amf) round(t testing.TB, usims []usim, width int) {
	workers, ctx := errgroup.WithContext(t.Context())
	var next atomic.Int64
	for range width {
		workers.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < len(usims) && err == nil; i = int(next.Add(1)) - 1 {
				err = a.authenticate(ctx, usims[i], &a.sqns[i])
			}
			return err
		})
	}
	check(t, workers.Wait())
}

// TestMixedCores has our functions call each of free5GC's, and free5GC's AUSF and UDR call ours. Its UDM cannot call our UDR,
// since it takes a profile's FQDN for a URI.
func TestMixedCores(t *testing.T) {
	if programs(t) == "" {
		t.Skip(wantPrograms)
	}
	for _, theirs := range [][]string{{"ausf"}, {"nrf", "udr"}, {"udm", "udr"}} {
		t.Run(strings.Join(theirs, ","), func(t *testing.T) {
			isolate(t)
			keys := tlstest.NewCredentials(t, "ECDSA-P256")
			usims, people := newUSIMs(t, 100, true)
			c := startCore(t, newCore(t, "the mixed core", 8000), keys, people, theirs...)
			a := connect(t, c, keys, len(usims))
			a.round(t, usims, 1)
			a.round(t, usims, 32)
		})
	}
}
