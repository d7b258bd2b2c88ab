package provision

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pq5g/internal/nodeconfig"
)

func TestDocuments(t *testing.T) {
	network := nodeconfig.Network{MCC: "208", MNC: "093", SST: 1, SD: "01020A", DNN: "internet", Slices: []nodeconfig.Slice{
		{SST: 1, SD: "01020a", DNN: "iot.example"}, {SST: 16, SD: "112233"},
	}}
	list := []nodeconfig.Subscriber{{SUPI: "imsi-208093000000001", K: "aa", OPc: "bb"}, {SUPI: "imsi-208093000000002", K: "cc", OPc: "dd", SQN: "0000000000ff"}}
	for _, c := range []struct {
		layout     Layout
		collection string
		index      int
		path, want string
	}{
		{Free5GC, authentication, 0, "encPermanentKey", "aa"},
		{Free5GC, authentication, 1, "encOpcKey", "dd"},
		{Free5GC, authentication, 0, "sequenceNumber/sqn", "000000000020"},
		{Free5GC, authentication, 1, "sequenceNumber/sqn", "00000000011f"},
		{QORE, authentication, 1, "permanentKey/permanentKeyValue", "cc"},
		{QORE, authentication, 1, "opc/opcValue", "dd"},
		{QORE, authentication, 0, "sequenceNumber", "000000000020"},
		{Free5GC, access, 1, "servingPlmnId", "208093"},
		{Free5GC, access, 0, "nssai/defaultSingleNssais/1/sd", "112233"},
		{Free5GC, selection, 0, "subscribedSnssaiInfos/0101020a/dnnInfos/1/dnn", "iot.example"},
		{Free5GC, sessions, 0, "dnnConfigurations/iot_example/pduSessionTypes/defaultSessionType", "IPV4"},
		{Free5GC, sessions, 2, "ueId", "imsi-208093000000002"}, // one for each S-NSSAI
		{Free5GC, accessPolicy, 1, "ueId", "imsi-208093000000002"},
		{Free5GC, sessionPolicy, 0, "smPolicySnssaiData/10112233/smPolicyDnnData/internet/dnn", "internet"},
	} {
		raw, err := bson.Marshal(c.layout.documents(network, list)[c.collection][c.index])
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := bson.Raw(raw).Lookup(strings.Split(c.path, "/")...).StringValueOK(); got != c.want {
			t.Errorf("%+v: got %q in %s", c, got, bson.Raw(raw))
		}
	}
}
