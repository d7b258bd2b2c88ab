package runtimes

import (
	"strings"
	"testing"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/fault"
)

func TestKindTakesNoUplink(t *testing.T) {
	t.Setenv(contextVariable, "")
	_, err := cluster{}.Check(t.Context(), blueprint.Network{Uplink: &blueprint.Uplink{}}, false)
	if fault.Of(err) != fault.BadInput || !strings.Contains(err.Error(), "use --runtime compose") {
		t.Errorf("got %v", err)
	}
}
