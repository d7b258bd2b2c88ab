package smf

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/free5gc/nas/message"
	"github.com/google/uuid"

	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/nas"
	"pq5g/emulators/internal/nrf"
	"pq5g/emulators/internal/nstest"
	"pq5g/emulators/internal/pcf"
	"pq5g/emulators/internal/sbi"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/pki"
)

func TestMain(m *testing.M) { nstest.Main(m) }

var (
	smfAddr = netip.MustParseAddr("127.0.0.2")
	upfAddr = netip.MustParseAddr("127.0.0.3")
	gnbAddr = netip.MustParseAddr("127.0.0.4")
	network = must(ident.ParseNetwork(nodeconfig.Network{
		MCC: "001", MNC: "01", TAC: "000001", SST: 1, DNN: "internet", Slices: []nodeconfig.Slice{{SST: 2, DNN: "ims"}, {SST: 2, DNN: "barred"}},
	}))
	// slow timers never expire in a test.
	slow = timers{t3592: time.Hour, paging: time.Hour, pause: time.Millisecond}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// core is an SMF with an NRF and a PCF. The test plays the AMF and the UPF.
type core struct {
	t       testing.TB
	amf     *sbi.Function
	smf     sbi.Peer
	upf     *scriptedUPF
	stopSMF func() []document.Served
	// told has a line for each of the SMF's calls to the AMF, and answers has what the next transfers get instead of 200.
	told    chan string
	answers chan sbi.Response
	lastN1  atomic.Pointer[message.Message]
	created int
	// unanswered is set when a function has not waited for the NRF to deregister it, as on a loaded machine.
	unanswered atomic.Bool
}

func newCore(t testing.TB, waits timers) *core {
	c := &core{t: t, upf: newUPF(t), told: make(chan string, 1<<16), answers: make(chan sbi.Response, 16)}
	address, dir := netip.MustParseAddr("127.0.0.1"), t.TempDir()
	write := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	ca := must(pki.Issue(pki.Request{CommonName: "test", Signature: "ECDSA-P256", CA: true}, nil, time.Now()))
	id := must(pki.Issue(pki.Request{CommonName: "core", Signature: "ECDSA-P256", IPs: []netip.Addr{address}, ServerAuth: true, ClientAuth: true}, ca, time.Now()))
	tls := nodeconfig.TLS{
		Stack: "go", Groups: []string{"X25519"}, CA: write("ca", ca.CertificatePEM()), Certificate: write("pem", id.CertificatePEM()), Key: write("key", must(id.KeyPEM())),
	}
	port := uint16(8000)
	start := func(kind sbi.Kind, run func(context.Context, *sbi.Function) error) func() []document.Served {
		config := nodeconfig.SBI{InstanceID: uuid.NewString(), FQDN: address.String(), Listen: netip.AddrPortFrom(address, port), NRF: "https://127.0.0.1:8000", TLS: tls}
		port++
		return nstest.Serve(t, func(ctx context.Context, config nodeconfig.SBI, log *slog.Logger) ([]document.Served, error) {
			f := must(sbi.New(kind, config, network, slog.New(watcher{log.Handler(), c})))
			defer f.Close()
			return nil, run(ctx, f)
		}, config)
	}
	fixed := func(service sbi.Service, path string, answer sbi.Response) {
		start(service.Kind, func(ctx context.Context, f *sbi.Function) error {
			f.Handle("get", http.MethodGet, service, path, func(*sbi.Request) (sbi.Response, error) { return answer, nil })
			return f.Run(ctx)
		})
	}
	start(sbi.NRF, func(ctx context.Context, f *sbi.Function) error {
		return errors.Join(nrf.Mount(f, nodeconfig.NRF{}), f.Run(ctx))
	})
	start(sbi.PCF, func(ctx context.Context, f *sbi.Function) error {
		return errors.Join(pcf.Mount(f, nodeconfig.PCF{SessionAMBR: &nodeconfig.BitRates{Uplink: "2 Mbps", Downlink: "30 Gbps"}}), f.Run(ctx))
	})
	var subscribed []sbi.SMData
	policy := sbi.SMPolicyData{Slices: map[string]sbi.SlicePolicy{}}
	for _, s := range network.Services()[:2] {
		subscribed = append(subscribed, sbi.SMData{Slice: s.Slice, DNNs: map[string]sbi.DNNConfig{s.DNN: {QoS: &sbi.QoS{FiveQI: 9, ARP: sbi.ARP{Priority: 8}}}}})
		policy.Slices[s.Slice.Key()] = sbi.SlicePolicy{Slice: s.Slice, DNNs: map[string]sbi.DNNInfo{s.DNN: {DNN: s.DNN}}}
	}
	fixed(sbi.SubscriberData, "/{supi}/sm-data", sbi.OK(subscribed))
	fixed(sbi.DataRepository, "/policy-data/ues/{supi}/sm-data", sbi.OK(policy))
	start(sbi.AMF, func(ctx context.Context, f *sbi.Function) error {
		c.amf, c.smf = f, f.Peer(sbi.PDUSession, url.Values{"dnn": {"ims"}, "snssais": {`[{"sst":2}]`}})
		f.Handle("transfer", http.MethodPost, sbi.Communication, "/ue-contexts/{supi}/n1-n2-messages", c.takeTransfer)
		f.HandleCallback("status", "/status/{n}", func(r *sbi.Request) (sbi.Response, error) {
			var status sbi.SMContextStatus
			err := r.Decode(&status)
			c.told <- join(status.Info.Status, status.Info.Cause)
			return sbi.NoContent(), err
		})
		return f.Run(ctx)
	})
	c.stopSMF = start(sbi.SMF, func(ctx context.Context, f *sbi.Function) error {
		return run(ctx, f, nodeconfig.SMF{
			N4: smfAddr, UPFN4: upfAddr, UPFN3: upfAddr, Pool: netip.MustParsePrefix("10.60.0.0/16"), UEMTU: 1400,
			DNS: netip.MustParseAddr("192.0.2.53"), HeartbeatSeconds: 1,
		}, waits)
	})
	return c
}

// watcher reads a function's log. It spares a benchmark and a fuzzer all lines but the one that nstest waits for.
type watcher struct {
	slog.Handler
	*core
}

func (watcher) Enabled(context.Context, slog.Level) bool { return true }

func (w watcher) Handle(ctx context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if err, ok := a.Value.Any().(error); ok && r.Message == "not deregistered" && errors.Is(err, context.DeadlineExceeded) {
			w.unanswered.Store(true)
		}
		return true
	})
	if _, isTest := w.t.(*testing.T); !isTest && r.Message != "ready" {
		return nil
	}
	return w.Handler.Handle(ctx, r)
}

func (w watcher) WithAttrs(a []slog.Attr) slog.Handler {
	return watcher{w.Handler.WithAttrs(a), w.core}
}

func join(words ...string) string { return strings.Join(strings.Fields(strings.Join(words, " ")), " ") }

// describe names a 5GSM message by its octets (TS 24.501 8.3): type, PTI, and the cause where that comes first.
func (c *core) describe(n1 []byte) string {
	if n1 == nil {
		return ""
	}
	c.lastN1.Store(new(must(nas.Decode(n1))))
	name := map[byte]string{0xc2: "accept", 0xc3: "reject", 0xca: "modification-reject", 0xd2: "release-reject", 0xd3: "release-command", 0xd6: "status"}[n1[3]]
	if name == "accept" {
		return fmt.Sprintf("accept/%d", n1[2])
	}
	return fmt.Sprintf("%s/%d#%d", name, n1[2], n1[4])
}

func (c *core) takeTransfer(r *sbi.Request) (sbi.Response, error) {
	var m sbi.N1N2Transfer
	if err := r.Decode(&m); err != nil {
		return sbi.Response{}, err
	}
	var words []string
	if m.N1 != nil {
		words = append(words, c.describe(r.Part(m.N1.Content)))
	}
	if m.N2 != nil && len(r.Part(m.N2.SM.Content.Data)) > 0 {
		words = append(words, m.N2.SM.Content.Type)
	}
	if m.Skip {
		words = append(words, "skip")
	}
	if m.Callback != "" && m.ARP.Priority == 8 && m.FiveQI == 9 {
		words = append(words, "page")
	}
	answer := sbi.OK(sbi.N1N2Result{Cause: sbi.TransferInitiated})
	select {
	case answer = <-c.answers:
	default:
	}
	c.told <- join(words...)
	return answer, nil
}

// expect takes the next lines of c.told or c.upf.asked.
func (c *core) expect(from <-chan string, lines ...string) {
	c.t.Helper()
	for _, want := range lines {
		select {
		case got := <-from:
			if got != want {
				c.t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			c.t.Fatalf("nothing came, want %q", want)
		}
	}
}

// post makes a call, and says in a line what came back.
func (c *core) post(path string, body sbi.Body) (line, location string) {
	return c.postWithin(c.t.Context(), path, body)
}

func (c *core) postWithin(ctx context.Context, path string, body sbi.Body) (line, location string) {
	reply, err := c.smf.Do(ctx, sbi.Call{Method: http.MethodPost, Path: path, Body: body}, nil)
	var problem sbi.Problem
	if r, ok := errors.AsType[*sbi.Refusal](err); ok {
		reply.Status, reply.Content, problem = r.Problem.Status, r.Content, r.Problem
	} else if err != nil {
		return err.Error(), ""
	}
	var u sbi.SMContextUpdated
	_ = reply.Decode(&u) // 204 has no body
	if len(reply.Part(u.N2)) == 0 {
		u.N2Type = ""
	}
	location, _ = sbi.PDUSession.Below(reply.Location)
	return join(fmt.Sprint(reply.Status), problem.Cause, u.UPState, u.Handover, c.describe(reply.Part(u.N1)), u.N2Type), location
}

// request is a PDU session establishment request with PTI 7.
func request(id byte, options ...byte) []byte {
	return append([]byte{0x2e, id, 7, 0xc1, 0xff, 0xff}, options...)
}

func (c *core) creation(n1 []byte, change func(*sbi.SMContextCreate)) (body sbi.Body) {
	c.created++
	m := sbi.SMContextCreate{
		SUPI: "imsi-001010000000001", Session: n1[1], DNN: "internet", Slice: network.Slice, AMF: c.amf.Profile.ID, PLMN: network.PLMN,
		N1: body.Attach("1", sbi.TypeNAS, n1), Callback: c.amf.URI(fmt.Sprint("/status/", c.created)),
	}
	if change != nil {
		change(&m)
	}
	body.JSON = m
	return body
}

// handle is the AMF's hold on a session.
type handle struct {
	*core
	path string
}

const establish = "establish internet 2000/30000000"

// accepted goes as far as the accept.
func (c *core) accepted(id byte) handle {
	c.t.Helper()
	_, path := c.post("/sm-contexts", c.creation(request(id), nil))
	c.expect(c.upf.asked, establish)
	c.expect(c.told, "accept/7 PDU_RES_SETUP_REQ")
	return handle{c, path}
}

// open gives a session whose downlink has the TEID 1.
func (c *core) open(id byte) handle {
	c.t.Helper()
	h := c.accepted(id)
	h.setUp(1)
	return h
}

type update = sbi.SMContextUpdate

func modification(u update, n1, n2 []byte) (body sbi.Body) {
	if n1 != nil {
		u.N1 = body.Attach("1", sbi.TypeNAS, n1)
	}
	if n2 != nil {
		u.N2 = body.Attach("2", sbi.TypeNGAP, n2)
	}
	body.JSON = u
	return body
}

// send checks the answer to an update, and all that the UPF was asked meanwhile.
func (h handle) send(body sbi.Body, want string, upf ...string) {
	h.t.Helper()
	if got, _ := h.post(h.path+"/modify", body); got != want {
		h.t.Fatalf("got %q, want %q", got, want)
	}
	if h.expect(h.upf.asked, upf...); len(h.upf.asked) > 0 {
		h.t.Fatalf("the UPF was also asked to %s", <-h.upf.asked)
	}
}

func (h handle) update(u update, n2 []byte, want string, upf ...string) {
	h.t.Helper()
	h.send(modification(u, nil, n2), want, upf...)
}

// say sends a message of the UE's about session 1.
func (h handle) say(pti, kind byte, rest []byte, want string, upf ...string) {
	h.t.Helper()
	h.send(modification(update{}, append([]byte{0x2e, 1, pti, kind}, rest...), nil), want, upf...)
}

func (h handle) gone() {
	h.t.Helper()
	h.update(update{}, nil, "404 CONTEXT_NOT_FOUND")
}

func (h handle) callBack(prefix, suffix string, body sbi.Body) {
	h.t.Helper()
	if err := h.smf.Notify(h.t.Context(), prefix+strings.TrimPrefix(h.path, "/sm-contexts/")+suffix, body.JSON); err != nil {
		h.t.Fatal(err)
	}
}
