package gnb

import (
	"testing"

	"pq5g/internal/nodeconfig"
)

// The merge of shards goes by Paced, and one process by its steps. Both must give the same rate.
func TestTheRatePacesWhatIsSaidToBePaced(t *testing.T) {
	for _, name := range nodeconfig.Procedures() {
		if paced := stepOf(name).all == nil; paced != name.Paced() {
			t.Errorf("%s is paced: %t", name, paced)
		}
	}
}
