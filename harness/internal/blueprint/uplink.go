package blueprint

import "net/netip"

// Uplink joins a node, which must be a Router, to the network of the lab's host. Nothing is translated on the way.
type Uplink struct {
	// End has the node's own address out there, as a /32.
	End End `json:"end"`
	// Parent is the host's interface on whose Ethernet the node appears. Without one the node is wired to the host
	// itself, which gets a route to each of the lab's addresses for as long as the lab lasts.
	Parent string `json:"parent,omitempty"`
	// Via is the router on Parent's Ethernet that leads to the peers. Without one they are on that Ethernet.
	Via netip.Addr `json:"via,omitzero"`
	// Serves are the addresses of other nodes that can be reached from outside. The node must have routes to them.
	Serves []netip.Addr `json:"serves"`
	// Peers are the only addresses to which anything is sent, and from which anything is taken.
	Peers []netip.Addr `json:"peers"`
}
