package nodeconfig

import "net/netip"

// TunnelsSchema marks a node's IPsec configuration.
const TunnelsSchema = "pq5g.tunnel-config/v1"

// Tunnels is a node's IPsec configuration, which pq5g tunnels loads into charon. The files are PEM.
type Tunnels struct {
	Schema      string   `json:"schema"`
	Certificate string   `json:"certificate"`
	Key         string   `json:"key"`
	CA          string   `json:"ca"`
	Tunnels     []Tunnel `json:"tunnels"`
}

// Tunnel is this node's end of one link.
type Tunnel struct {
	Name      string    `json:"name"`
	Initiator bool      `json:"initiator"`
	Local     TunnelEnd `json:"local"`
	Remote    TunnelEnd `json:"remote"`
	Proposal  string    `json:"proposal"` // in strongSwan's syntax, as is ESP
	ESP       string    `json:"esp"`
	PPK       string    `json:"ppk,omitempty"` // the file of a post-quantum preshared key (RFC 8784), in hex
	// DPDSeconds is how long the peer may be silent before it is asked whether it lives: 10 if absent, and 0 for ever.
	DPDSeconds *uint16 `json:"dpd_seconds,omitempty"`
	// LifetimeSeconds is the age at which the daemon rekeys an SA by itself. If absent, it is strongSwan's: 4 h for IKE and 1 h for ESP.
	LifetimeSeconds uint32 `json:"lifetime_seconds,omitempty"`
	// Behind makes this node a gateway: it is the address of the host to which it forwards what comes for Local.Protected.
	// Where the two differ, the node must have a DNAT rule from the one to the other.
	Behind netip.Addr `json:"behind,omitzero"`
}

// TunnelEnd is one end of a tunnel.
type TunnelEnd struct {
	ID        string     `json:"id"`
	IKE       netip.Addr `json:"ike"`
	Protected netip.Addr `json:"protected"`
}
