package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"pq5g/harness/internal/spec"
)

// setting reads one value from a file of the plan.
func setting(t *testing.T, p *Plan, file, path string) string {
	t.Helper()
	i := slices.IndexFunc(p.Files, func(f File) bool { return f.Path == file })
	if i < 0 {
		t.Fatalf("the plan has no %s", file)
	}
	var value any
	query, err := yaml.PathString("$." + path)
	if err == nil {
		err = query.Read(strings.NewReader(p.Files[i].Text), &value)
	}
	if err != nil {
		t.Fatalf("%s: %s: %v", file, path, err)
	}
	return fmt.Sprint(value)
}

func TestRealFunctionsAgreeWithTheRestOfTheLab(t *testing.T) {
	for topology, name := range map[string]func(string) string{
		"free5gc-real": func(role string) string { return role + "/config/" + role + "cfg.yaml" },
		"qore-real":    func(role string) string { return role + "/config/CORAN_" + strings.ToUpper(role) + ".yaml" },
	} {
		p := planOf(t, topology, 1, "gateway.service_nat=true", "ues.suci=profile-b", "nas.ciphering=NEA1", "network.mnc=007",
			"network.slices={sst: 2, sd: 00000A}, {sst: 1, sd: '010203', dnn: 'null'}")
		const upf = "configuration.userplaneInformation.upNodes.UPF."
		for _, c := range [][3]string{
			{"amf", "configuration.ngapIpList[0]", "10.7.0.2"},
			{"amf", "configuration.supportTaiList[0].tac", "000001"},
			{"amf", "configuration.servedGuamiList[0].plmnId.mnc", "007"},
			{"amf", "configuration.plmnSupportList[0].snssaiList[*].sd", "[010203 00000a]"},
			{"amf", "configuration.security.cipheringOrder", "[NEA1]"},
			{"smf", upf + "nodeID", setting(t, p, "upf/node.json", "upf.n4")},
			{"smf", upf + "interfaces[0].endpoints[0]", setting(t, p, "upf/node.json", "upf.n3")},
			{"smf", upf + "sNssaiUpfInfos[0].dnnUpfInfoList[1].dnn", "null"},
			{"smf", upf + "sNssaiUpfInfos[0].dnnUpfInfoList[1].pools[0].cidr", setting(t, p, "upf/node.json", "upf.pools[1]")},
			{"udm", "configuration.SuciProfile[1].PublicKey", setting(t, p, "gnb/node.json", "gnb.suci.public_key")},
			{"udr", "configuration.mongodb.name", setting(t, p, name("nrf"), "configuration.MongoDBName")},
			{"nrf", "configuration.sbi.oauth", "false"},
		} {
			if got := setting(t, p, name(c[0]), c[1]); got != c[2] {
				t.Errorf("%s: %s: %s is %s, want %s", topology, c[0], c[1], got, c[2])
			}
		}
		for _, f := range p.Functions {
			at := func(key string) string { return setting(t, p, name(f.Role), "configuration.sbi."+key) }
			if got := at("scheme") + " " + at("registerIPv4") + " " + at("bindingIPv4") + ":" + at("port"); got != "https "+f.Names[0]+" "+f.Listen.String() {
				t.Errorf("%s: the SBI of the %s is %s", topology, f.Role, got)
			}
			section := map[bool]string{true: "cert", false: "tls"}[f.Role == "nrf"]
			if !slices.Contains(p.Copies, Copy{f.Role + "/" + at(section+".key"), f.Role + "/sbi.key"}) {
				t.Errorf("%s: the %s does not get its key", topology, f.Role)
			}
		}
		if got, want := setting(t, p, "db/node.json", "udr.subscribers"), setting(t, p, "gnb/node.json", "gnb.subscribers"); got != want {
			t.Errorf("%s: the database has %s, and the gNB %s", topology, got, want)
		}
	}
}

func TestTheDatabaseIsOffTheSwitch(t *testing.T) {
	for _, w := range planOf(t, "free5gc-real", 1).Network.Wires {
		if w.Ends[0].Node == database || w.Ends[1].Node == database && !slices.Contains([]string{"nrf", "udr", "pcf"}, w.Ends[0].Node) {
			t.Errorf("the wire %+v", w)
		}
	}
}

func TestTheDatabaseLogsNoSlowCommands(t *testing.T) {
	if line := planOf(t, "free5gc-real", 1).Prelude[0].Line(); !strings.Contains(line, "--slowOpSampleRate 0 ") {
		t.Errorf("its log would quote the subscribers' keys: %s", line)
	}
}

func TestOnlyARealAMFThatTakesCallsNeedsKernelSCTP(t *testing.T) {
	for _, c := range []struct {
		topology, experiment string
		want                 bool
	}{
		{"free5gc-real", "default", true}, {"free5gc-real", "ue-to-ue", true},
		{"free5gc-real", "sbi", false}, {"free5gc-real", "paper-handshakes", false}, {"free5gc", "default", false},
	} {
		e, err := spec.LoadExperiment(c.experiment)
		if err != nil || planOf(t, c.topology, 1).NeedsKernelSCTP(e) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if planOf(t, "free5gc-real", 1).NeedsKernelSCTP(nil) || !planOf(t, "free5gc-real", 1, "uplink={address: 192.0.2.8, gnb: 192.0.2.2}").NeedsKernelSCTP(nil) {
		t.Error("a lab that stays up needs it exactly if it has someone else's gNB")
	}
}

func TestAnAddressHasOneOwner(t *testing.T) {
	for uplink, want := range map[string]string{
		"{address: 192.0.2.8, gnb: 192.0.2.11}": "192.0.2.11 is a peer's",
		"{address: 192.0.2.8, gnb: 10.0.1.1}":   "its node transit uses that address too",
		"{address: 10.5.0.8, gnb: 192.0.2.1}":   "its node nrf uses that address too",
		"{address: 192.0.2.8, gnb: 10.4.0.1}":   "its node smf uses that address too",
		"{address: 192.0.2.8, gnb: 10.60.3.1}":  "the UEs",
	} {
		topology, err := spec.LoadTopology("qore-ipsec", "uplink="+uplink)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := New(*topology, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", uplink, err, want)
		}
	}
}
