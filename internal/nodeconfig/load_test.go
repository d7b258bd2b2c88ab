package nodeconfig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestAPlannedFileIsReadAsStrictlyAsAny(t *testing.T) {
	want := Node{Schema: Schema, Network: Network{MCC: "001"}, UDR: &UDR{Subscribers: []Subscriber{{SUPI: "imsi-001010000000001", K: "00", OPc: "11"}}}}
	planned, err := json.MarshalIndent(want, "", "  ")
	if err != nil || !readPlanned(append(planned, '\n'), new(Node)) {
		t.Fatalf("a planned file takes the slow way: %v", err)
	}
	for _, c := range []struct{ from, to, complaint string }{
		{},
		{"\n", "\r\n", ""},
		{`"opc"`, `"OPC"`, `unknown key "OPC"`},
		{`"k": "00",`, `"k": "01", "k": "00",`, `"k"`},
		{`"k": "00",`, `"k": "00", "ki": "00",`, `unknown key "ki"`},
		{Schema, "pq5g.node/v9", "node.json:2:"},
	} {
		path := filepath.Join(t.TempDir(), "node.json")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(planned), c.from, c.to)), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Load(path)
		if c.complaint == "" && (err != nil || !reflect.DeepEqual(*got, want)) || c.complaint != "" && (err == nil || !strings.Contains(err.Error(), c.complaint)) {
			t.Errorf("with %q: %+v, %v", c.to, got, err)
		}
	}
}
