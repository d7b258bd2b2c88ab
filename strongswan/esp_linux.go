package strongswan

import (
	"fmt"

	"pq5g/internal/fault"
	"pq5g/internal/suggest"
	"pq5g/strongswan/internal/xfrm"
)

// ResolveESP turns auto, xfrm or libipsec into one of the last two, by trying an ESP state in a private namespace.
func ResolveESP(choice string) (string, error) {
	switch choice {
	case LibIPsec:
		return LibIPsec, nil
	case XFRM, "auto":
		err := xfrm.Probe()
		if err == nil {
			return XFRM, nil
		} else if choice == XFRM {
			return "", fmt.Errorf("this kernel cannot do ESP with AES-GCM (%w): use libipsec, or the guest runtime", err)
		}
		return LibIPsec, nil
	}
	return "", fault.Wrap(fault.BadInput, suggest.Unknown("ESP back end", choice, []string{"auto", XFRM, LibIPsec}))
}
