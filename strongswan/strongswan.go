// Package strongswan builds, configures and drives strongSwan's IKE daemon.
package strongswan

import (
	_ "embed" // the recipe
	"fmt"
	"strings"
)

// The two implementations of ESP.
const (
	XFRM     = "xfrm"
	LibIPsec = "libipsec"
)

//go:embed build.sh
var recipe string

// Recipe returns a shell script that, run inside a Debian 13 tree, builds strongSwan with ML-KEM into /out.
func Recipe() string { return recipe }

// DaemonOptions is what differs between the daemons of a lab.
type DaemonOptions struct {
	ESP       string // XFRM or LibIPsec
	LinkMTU   int    // IKE messages are fragmented to fit it
	TunnelMTU int
	KeyDir    string // where keys are saved for Wireshark; empty for nowhere
}

// DaemonConfig renders a strongswan.conf that logs to standard error.
func DaemonConfig(o DaemonOptions) string {
	plugins := strings.Fields("random nonce openssl ml kdf pem x509 pubkey pkcs1 pkcs8 constraints revocation")
	if o.ESP == LibIPsec {
		plugins = append(plugins, "kernel-libipsec") // before kernel-netlink, which would take ESP for itself
	}
	plugins = append(plugins, "kernel-netlink", "socket-default", "vici", "counters")
	keys := ""
	if o.KeyDir != "" {
		plugins = append(plugins, "save-keys")
		keys = fmt.Sprintf(`
    save-keys {
      load = yes
      esp = yes
      ike = yes
      wireshark_keys = %q
    }`, o.KeyDir)
	}
	return fmt.Sprintf(`charon {
  load = %s
  fragment_size = %d
  filelog {
    stderr {
      default = 1
      ike_name = yes
      time_format = %%T
      time_precision = ms
      flush_line = yes
    }
  }
  plugins {
    kernel-netlink {
      mtu = %d
    }%s
  }
}
`, strings.Join(plugins, " "), min(o.LinkMTU, 1280), o.TunnelMTU, keys)
}
