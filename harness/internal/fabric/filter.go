//go:build linux

package fabric

import (
	"fmt"
	"strings"

	"pq5g/harness/internal/blueprint"
)

// filter adds a node's netfilter rules with iptables itself, so that they are those that people type.
func filter(spec blueprint.Node, run func(argv ...string) error) error {
	var rules []string
	for _, s := range spec.Services {
		rules = append(rules, fmt.Sprintf("-t nat -A PREROUTING -d %s -j DNAT --to-destination %s", s.Virtual, s.Real))
	}
	if spec.ChecksumFill {
		rules = append(rules, "-t mangle -A POSTROUTING -p sctp -j CHECKSUM --checksum-fill")
	}
	for _, rule := range rules {
		if err := run(strings.Fields("iptables " + rule)...); err != nil {
			return fmt.Errorf("iptables %s: %w", rule, err)
		}
	}
	return nil
}
