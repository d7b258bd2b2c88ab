package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	bare     = "schema: pq5g.topology/v1\n"
	outward  = "uplink: {address: 192.0.2.200}\n"
	sbiOnly  = bare + outward + "core: {kind: external, endpoints: [{name: UDM, address: '192.0.2.11:8000'}]}\n"
	withCall = bare + outward + "core: {kind: external, amf: 192.0.2.10, upf: 192.0.2.10}\nues: {subscribers: sims.csv}\n"
	aKey     = "000102030405060708090a0b0c0d0e0f"
)

// besideSIMs writes a topology into a folder that has two subscribers.
func besideSIMs(t *testing.T, text string) string {
	t.Helper()
	path := file(t, "lab.yaml", text)
	sims := "supi,k,opc\nimsi-001010000000001," + aKey + "," + aKey + "\nimsi-001010000000002," + aKey + "," + aKey + "\n"
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "sims.csv"), []byte(sims), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadRealCores(t *testing.T) {
	const images = bare + "core: {kind: images, profile: free5gc}\nnetwork: {sd: '010203'}\n"
	for _, c := range [][3]string{
		{images, "core.groups=X25519", "cannot choose the key exchanges of a real core"},
		{images, "core.oauth2=true", "cannot choose the OAuth2"},
		{images, "core.profile=pq-strict", `unknown value "pq-strict"`},
		{images, "core.signature=ML-DSA-65", "crypto/tls, which lacks ML-DSA-65"},
		{images, "core.version=v4 2", "want an image's tag"},
		{images, "core.images.amf=--privileged", "want an image's name"},
		{images, "core.env=GODEBUG", "want NAME=VALUE"},
		{images, "ues.count=65001", "the lab has addresses for 65000"},
		{images, "network.slices={sst: 2}", "network.slices.0.sd: missing"},
		{images, "core.amf=192.0.2.1", "only a core of the kind external has this key"},
		{head, "core.version=v4.2.3", "only a core of the kind images has this key"},
		{head, "uplink.address=192.0.2.200", "uplink.gnb: missing"},
		{head, "uplink.gnb=192.0.2.2", "uplink.address: missing"},
		{head, "ues.suci_key=" + aKey, "are for an external core"},
		{bare + outward, "core.kind=external", "needs core.amf for calls, or core.endpoints"},
		{sbiOnly, "core.profile=qore", "cannot choose the TLS"},
		{sbiOnly, "core.amf=192.0.2.10", "core.upf: missing"},
		{sbiOnly, "core.endpoints={name: a, address: 192.0.2.1}", "lacks a port"},
		{sbiOnly, "core.endpoints={name: a, address: 'udm.example:443'}", "looks up no names"},
		{sbiOnly, "core.endpoints={name: a, address: '127.0.0.10:8000'}", "each node's own loopback"},
		{sbiOnly, "core.endpoints={name: a, address: '169.254.0.9:80'}", "link-local"},
		{sbiOnly, "core.endpoints={name: a, address: '192.0.2.1:1'}, {name: A, address: '192.0.2.1:2'}", "an earlier endpoint is named a"},
		{sbiOnly, "core.endpoints={name: a, address: '192.0.2.1:1', server_name: x}, {name: b, address: '192.0.2.2:1', server_name: x}", "at another address"},
		{sbiOnly, "core.ca=absent.pem", "there is no file"},
		{sbiOnly, "core.key=/dev/null", "give both core.cert and core.key"},
		{sbiOnly, "core.kubernetes.context=prod", "want the name of a namespace"},
		{sbiOnly, "runtime=guest", "cannot have an uplink"},
		{sbiOnly, "uplink.via=192.0.2.1", "no effect without uplink.interface"},
		{sbiOnly, "uplink.address=192.0.2.200/24", "want an IPv4 address"},
		{sbiOnly, "uplink.gnb=192.0.2.2", "and not both"},
		{withCall, "ues.count=3", "has 2 subscribers"},
		{withCall, "network.mnc=02", "is not of the PLMN 001/02"},
		{withCall, "ues.suci=profile-a", "needs the home network's public key"},
		{withCall, "links.n3.ipsec=false", "N2 and N3 go to one address"},
		{withCall, "links.n2.bypass=true", "cannot bypass"},
		{withCall, "gateway.enabled=true", "has gateways in front of it anyway"},
	} {
		_, err := LoadTopology(besideSIMs(t, c[0]), c[1])
		wantBadInput(t, c[1], err, c[2])
	}
}

func TestStepsThatCannotApply(t *testing.T) {
	const images = bare + "core: {kind: images, profile: qore}\nnetwork: {sd: '010203'}\n"
	for _, c := range []struct {
		topology, step, want string
		unfit                bool
	}{
		{images, "{kind: plant}", "only in an emulated core", true},
		{images, "{kind: call, procedures: [register, await-deregistration]}", "withdraws subscriptions", true},
		{withCall, "{kind: call, procedures: [register, await-restart]}", "restarts the AMF", true},
		{withCall, "{kind: call, procedures: [register, session, traffic]}", "need core.echo", true},
		{withCall, "{kind: reference, path: ue-to-ue}", "the lab's own subscribers", true},
		{withCall, "{kind: validate}", "nothing to validate", true},
		{withCall, "{kind: ike, link: n4}", "has no link n4", false},
		{sbiOnly, "{kind: call}", "has only its SBI", true},
		{sbiOnly, "{kind: probe, target: amf}", "no function named amf", true},
		{sbiOnly, "{kind: command, node: udm, command: [id]}", "has no node udm", false},
		{head, "{kind: command, node: scanner, command: [sslscan, '{sbi:chf}']}", "no function named chf", true},
		{head, "{kind: bench, target: upf}", `unknown value "upf"`, false},
		{head + "uplink: {address: 192.0.2.200, gnb: 192.0.2.2}", "{kind: call}", "belong to the gNB at 192.0.2.2", false},
	} {
		topology, err := LoadTopology(besideSIMs(t, c.topology))
		if err != nil {
			t.Fatal(err)
		}
		_, err = LoadExperimentFor(file(t, "e.yaml", "schema: pq5g.experiment/v1\nsteps: ["+c.step+"]"), topology)
		if wantBadInput(t, c.step, err, c.want); (Unfit(err) != "") != c.unfit {
			t.Errorf("%s: unfit is %q", c.step, Unfit(err))
		}
	}
}

func TestAnExternalCoreLoadsAgainFromAnotherFolder(t *testing.T) {
	first, err := LoadTopology(besideSIMs(t, withCall))
	if err != nil {
		t.Fatal(err)
	}
	if first.UEs.Count != 2 || first.UEs.SUCI != "null" || first.Core.AMF != "192.0.2.10:38412" {
		t.Errorf("the defaults: %+v, %s", first.UEs, first.Core.AMF)
	}
	text, err := json.Marshal(first)
	if err != nil || strings.Contains(string(text), aKey) {
		t.Fatalf("%v: %s", err, text)
	}
	if again, err := LoadTopology(file(t, "manifest.json", string(text))); err != nil || !reflect.DeepEqual(first, again) {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestAnotherKindDropsTheKeysOfTheFirst(t *testing.T) {
	for _, real := range []string{"qore-real", besideSIMs(t, withCall)} {
		got, err := LoadTopology(real, "core.kind=emulated", "core.profile=free5gc")
		if err != nil || got.Core.Signature != "ECDSA-P256" || got.Core.Image("amf") != "" || got.Uplink != (Uplink{}) {
			t.Errorf("%s: got %+v, %v", real, got, err)
		}
	}
}

func TestImageNames(t *testing.T) {
	for _, c := range [][4]string{
		{"free5gc-real", "core.version=v4.1.0", "udm", "free5gc/udm:v4.1.0"},
		{"free5gc-real", "core.images.amf=me/amf:nightly", "amf", "me/amf:nightly"},
		{"free5gc-real", "name=a", "upf", ""},
		{"qore-real", "name=a", "nrf", "ngkore/nrf-pq:v2.0.1"},
		{"qore-real", "core.version=v3", "nrf", "ngkore/nrf-pq:v3"},
		{"qore-real", "name=a", "smf", "lakshyachopra/coran-smf-pq:v1.0.2"},
	} {
		if got, err := LoadTopology(c[0], c[1]); err != nil || got.Core.Image(c[2]) != c[3] {
			t.Errorf("%v: got %q, %v", c, got.Core.Image(c[2]), err)
		}
	}
}
