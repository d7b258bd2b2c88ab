package document

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The schemas of pq5g watch: its lines, and its closing summary.
const (
	SessionSchema      = "pq5g.session/v1"
	WatchSummarySchema = "pq5g.watch-summary/v1"
)

// The protocols of a Session.
const (
	ProtocolTLS   = "tls"
	ProtocolIKEv2 = "ikev2"
)

// Session is one TLS connection or IKE SA as seen on the wire: a line of pq5g watch.
type Session struct {
	Schema   string `json:"schema"`
	Protocol string `json:"protocol"`
	Client   string `json:"client"` // address and port
	Server   string `json:"server"` // address and port
	// Time is that of the first packet with a part of the handshake.
	Time time.Time `json:"time,omitzero"`
	// PostQuantum is about the key exchange alone. It is null where none was seen to be agreed.
	PostQuantum *bool `json:"post_quantum"`
	PQOffered   bool  `json:"pq_offered"`
	// Refusal is the TLS alert or IKE error that was sent in clear in place of an agreement.
	Refusal string `json:"refusal,omitempty"`
	// AnswerMissed says that a TLS server may have made a choice which was not seen, or could not be read.
	AnswerMissed bool `json:"answer_missed,omitempty"`

	// TLS
	ClientRandom    string `json:"client_random,omitempty"` // hex
	GroupID         uint16 `json:"group_id,omitempty"`
	Group           string `json:"group,omitempty"`
	ServerShareSize int    `json:"server_key_share_size,omitempty"`
	TLSVersion      string `json:"tls_version,omitempty"` // the server's choice, such as "1.3"
	HelloRetry      bool   `json:"hello_retry,omitempty"`

	Offer   *WireOffer `json:"offer,omitempty"`
	SuiteID uint16     `json:"cipher_suite_id,omitempty"`
	Resumed bool       `json:"resumed,omitempty"` // the server took a TLS 1.3 pre-shared key, and so signs nothing
	// ClientAlert is the alert with which the client gave up, where it came before the session was settled.
	ClientAlert string `json:"client_alert,omitempty"`

	ServerSignature            *WireSignature `json:"server_signature,omitempty"`
	ClientSignature            *WireSignature `json:"client_signature,omitempty"`
	ClientCertificateRequested bool           `json:"client_certificate_requested,omitempty"`
	KeyLog                     string         `json:"key_log,omitempty"` // used, missing or wrong

	// IKEv2
	InitiatorSPI string `json:"initiator_spi,omitempty"` // 16 hex digits
	ResponderSPI string `json:"responder_spi,omitempty"`
	// KeyExchanges are the responder's choices, the first exchange and then the additional ones, as ike.KeyExchange names them.
	KeyExchanges []string `json:"key_exchanges,omitempty"`
	// Intermediates counts the IKE_INTERMEDIATE exchanges that were answered.
	Intermediates int  `json:"intermediate_exchanges,omitempty"`
	PPKAnnounced  bool `json:"ppk_announced,omitempty"` // both ends sent USE_PPK

	IKE *WireIKE `json:"ike,omitempty"`
}

// WatchSummary is what pq5g watch counted from start to end.
type WatchSummary struct {
	Schema     string   `json:"schema"`
	Source     string   `json:"source"` // ebpf, socket, pcap or none
	Interfaces []string `json:"interfaces"`
	Sessions   int      `json:"sessions"`
	// Lost counts packets that should have been decoded or counted and were not.
	Lost    uint64   `json:"lost"`
	Packets Packets  `json:"packets"`
	Traffic *Traffic `json:"traffic,omitempty"`

	// Verdict is pass, fail if there is an alert, or inconclusive. With any loss it is inconclusive.
	Verdict  Verdict   `json:"verdict,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Alerts   []Alert   `json:"alerts,omitempty"`
	Outcomes *Outcomes `json:"outcomes,omitempty"`
	Servers  []Panel   `json:"servers,omitempty"`
	Map      []Edge    `json:"map,omitempty"`
	// Untracked counts the sessions and alerts for which a list had no room.
	Untracked int         `json:"untracked,omitempty"`
	Protected *Protection `json:"protected,omitempty"`

	XDP          *Traffic       `json:"xdp,omitempty"` // what arrived, as the XDP program counted it
	TCP          []TCPPanel     `json:"tcp,omitempty"`
	Calls        []CryptoCalls  `json:"calls,omitempty"`
	GoHandshakes []GoHandshakes `json:"go_handshakes,omitempty"`
	// Unavailable names what the watch could not have, and what it did without it.
	Unavailable []string `json:"unavailable,omitempty"`
	// LogHead is the hash of the last record in the log, if there is one.
	LogHead string `json:"log_head,omitempty"`
}

// Packets counts packets by class. Each packet is in exactly one.
type Packets struct {
	ESP  uint64 `json:"esp"` // plain or in UDP
	IKE  uint64 `json:"ike"`
	SCTP uint64 `json:"sctp"`
	GTPU uint64 `json:"gtpu"`
	PFCP uint64 `json:"pfcp"`
	TCP  uint64 `json:"tcp"`
	// Fragments are IP fragments after the first, which carry no ports.
	Fragments uint64 `json:"fragments"`
	OtherIP   uint64 `json:"other_ip"`
	NotIP     uint64 `json:"not_ip"`
}

// KeyExchange names what was agreed, as the summaries count it.
func (s *Session) KeyExchange() string {
	switch {
	case s.GroupID != 0:
		return cmp.Or(s.Group, fmt.Sprintf("0x%04X", s.GroupID))
	case len(s.KeyExchanges) > 0:
		return strings.Join(s.KeyExchanges, "+")
	case s.PostQuantum != nil:
		return "TLS " + s.TLSVersion
	}
	return "none"
}

// FromDaemon tells a tunnel's own SAs from the offers of pq5g ike, which do not come from IKE's ports.
func (s *Session) FromDaemon() bool {
	return strings.HasSuffix(s.Client, ":500") || strings.HasSuffix(s.Client, ":4500")
}
