package nodeconfig

import "net/netip"

// GNB is the gNB and its UEs.
type GNB struct {
	N2          netip.Addr     `json:"n2"`
	N3          netip.Addr     `json:"n3"`
	AMF         netip.AddrPort `json:"amf"`
	Subscribers []Subscriber   `json:"subscribers"`
	SUCI        SUCI           `json:"suci"`
	// ID is the first gNB's identity, of 32 bits; 1 if absent. The others follow it.
	ID uint32 `json:"id,omitempty"`
	// Count is the number of gNBs, 1 if absent. Each has its own association. UEs are spread over them in turn.
	Count int `json:"count,omitempty"`
	// Procedures are what every UE goes through, in order; DefaultProcedures if absent.
	Procedures []Procedure `json:"procedures,omitempty"`
	// Rate is how many UEs start each procedure in a second, however many are still in it. With 0, Concurrency paces them.
	Rate float64 `json:"rate,omitempty"`
	// HoldSeconds is how long Hold and Churn last. If absent, Hold lasts until an interruption.
	HoldSeconds float64 `json:"hold_seconds,omitempty"`
	// TUN gives each session a TUN device.
	TUN bool `json:"tun,omitempty"`
	// TUNNamespaces puts each of those in a network namespace of its own, named as imsi-001010000000001-1.
	TUNNamespaces bool `json:"tun_namespaces,omitempty"`
	// TimerScale multiplies the NAS timers and the gNB's own. It is 2 if absent, which suits a core under emulation.
	TimerScale float64 `json:"timer_scale,omitempty"`
	// Concurrency is the most UEs in a procedure at once, where there is no Rate.
	Concurrency int `json:"concurrency"`
	// Echo is the UDP echo service to which each UE sends Packets IP packets of PacketSize bytes, one after another.
	Echo       netip.AddrPort `json:"echo"`
	Packets    int            `json:"packets"`
	PacketSize int            `json:"packet_size"`
	// AllowLoss lets a UE go on after a packet that does not return. It then fails only if none of a session does.
	AllowLoss bool `json:"allow_loss,omitempty"`
}

// SUCI is how UEs conceal their identity.
type SUCI struct {
	Scheme    string `json:"scheme"` // "null", "profile-a" or "profile-b"
	KeyID     uint8  `json:"key_id,omitempty"`
	PublicKey string `json:"public_key,omitempty"` // hex
}
