package document

import "time"

// The schemas of pq5g emulate: the gNB's result, and what a network function prints when it ends.
const (
	CallSchema     = "pq5g.call/v1"
	FunctionSchema = "pq5g.function/v1"
)

// Call is the output of pq5g emulate gnb.
type Call struct {
	Schema    string   `json:"schema"`
	SCTP      string   `json:"sctp"` // kernel or user
	NGSetupMS *float64 `json:"ng_setup_ms"`
	// Concurrency is the most UEs that were in a procedure at once.
	Concurrency int    `json:"concurrency"`
	PacketSize  int    `json:"packet_size"` // of the IP packets that each UE sent
	UEs         []UE   `json:"ues"`
	Error       string `json:"error,omitempty"` // what ended the whole run early

	// AssociationMS stands in NGSetupMS's place where the gNB tests a UPF alone. SCTP is then "none".
	AssociationMS *float64 `json:"pfcp_association_ms,omitempty"`

	GNBs       int      `json:"gnbs,omitempty"`
	Procedures []string `json:"procedures,omitempty"` // as configured
	// Phases are the procedures that began, in order.
	Phases []Phase `json:"phases,omitempty"`
	// OfferedRate is the configured arrivals a second, absent in a closed loop. AchievedRate is the first phase's.
	OfferedRate  float64 `json:"offered_rate,omitempty"`
	AchievedRate float64 `json:"achieved_rate,omitempty"`
	// Failures count the UEs that failed, the most frequent first.
	Failures []CallFailure `json:"failures,omitempty"`
	// Retransmissions counts the NAS requests that were sent again because a timer expired.
	Retransmissions int `json:"nas_retransmissions,omitempty"`
	// Reconnections counts the associations that were set up again after a loss.
	Reconnections int `json:"reconnections,omitempty"`
	// Returns counts the times that a UE left and came back during churn.
	Returns int `json:"returns,omitempty"`
	// EndMarkers counts those that reached a gNB which a UE had left.
	EndMarkers int `json:"end_markers,omitempty"`
	// Pagings counts those that a UE answered.
	Pagings int `json:"pagings,omitempty"`
	// EarlyPackets counts the first packets on a new tunnel that were lost, and so sent again. No UE's figures have them.
	EarlyPackets int `json:"early_packets,omitempty"`
	// PagedPacketsLost counts the packets that made the core page a UE, and then did not reach it.
	PagedPacketsLost int `json:"paged_packets_lost,omitempty"`
	// PagingRetries counts the packets for an idle UE that brought no paging, after which another was sent.
	PagingRetries int `json:"paging_retries,omitempty"`
	// StaleKeys counts the connections for which the AMF gave the K_gNB of the one before, which a real UE would refuse.
	StaleKeys int `json:"stale_keys,omitempty"`
	// WrongPPID and WrongStream count the AMF's messages that break TS 38.412 7. They are accepted.
	WrongPPID   int `json:"wrong_ppid,omitempty"`
	WrongStream int `json:"wrong_stream,omitempty"`
	// ErrorIndications counts those that the gNBs sent, for messages that were malformed or unknown.
	ErrorIndications int         `json:"error_indications,omitempty"`
	Memory           *CallMemory `json:"memory,omitempty"`
	E2               *E2         `json:"e2,omitempty"`
	// Fleet is set with --shards. The counts, Concurrency among them, are then the sums over the shards that were not lost.
	Fleet *Fleet `json:"fleet,omitempty"`
}

// Phase is all UEs going through one procedure.
type Phase struct {
	Procedure string  `json:"procedure"`
	Seconds   float64 `json:"seconds"`
	OK        int     `json:"ok"`
	Failed    int     `json:"failed"`
	// PerSecond is OK over Seconds, or over the time that the offered rate gives all its UEs if that is longer.
	PerSecond float64 `json:"per_second"`
	// Registered and Sessions are what the UEs had at its end.
	Registered int `json:"registered"`
	Sessions   int `json:"sessions"`
}

// Time sets Seconds and PerSecond, once the UEs are counted. The rate is 0 where none was offered.
// The last of n UEs starts after only n-1 intervals, so Seconds alone would put a quick core above the offered rate.
func (p *Phase) Time(took time.Duration, rate float64) {
	p.Seconds = took.Seconds()
	if p.PerSecond = float64(p.OK) / p.Seconds; rate > 0 && p.OK > 0 {
		p.PerSecond = min(p.PerSecond, rate*float64(p.OK)/float64(p.OK+p.Failed))
	}
}

// CallFailure counts the UEs that failed in one leg for one cause.
type CallFailure struct {
	Leg   string `json:"leg"`
	Cause string `json:"cause"`
	Count int    `json:"count"`
}

// CallMemory is the process's memory in bytes: before any UE was made, and the most at the end of a phase.
// The heap is what is live after a collection, with the stacks. RSS is 0 where it cannot be read.
type CallMemory struct {
	BaseHeap uint64 `json:"base_heap"`
	PeakHeap uint64 `json:"peak_heap"`
	BaseRSS  uint64 `json:"base_rss"`
	PeakRSS  uint64 `json:"peak_rss"`
}

// UE is one UE's call.
type UE struct {
	SUPI    string `json:"supi"`
	Address string `json:"address,omitempty"`
	// Legs are those that completed, in order.
	Legs            []Leg  `json:"legs"`
	PacketsSent     int    `json:"packets_sent"`
	PacketsReturned int    `json:"packets_returned"`
	FailedLeg       string `json:"failed_leg,omitempty"`
	Error           string `json:"error,omitempty"`
	// Resynchronisations counts the challenges whose sequence number the USIM refused. Each lengthens LegAuthentication.
	Resynchronisations int `json:"resynchronisations"`
	// Cause is Error in a word: one of the Cause constants, or the network's, as 5gmm-7, 5gsm-26 or ngap-misc/unspecified.
	Cause string `json:"cause,omitempty"`
	// GNB is the identity of the gNB on which the UE started.
	GNB uint32 `json:"gnb,omitempty"`
	// Sessions are the latest that the UE had of each slice and DNN. Address is the first one's.
	Sessions []PDUSession `json:"sessions,omitempty"`
}

// PDUSession is a session that the network granted.
type PDUSession struct {
	ID      uint8  `json:"id"`
	SST     uint8  `json:"sst"`
	SD      string `json:"sd,omitempty"`
	DNN     string `json:"dnn"`
	Address string `json:"address"`
	Device  string `json:"device,omitempty"` // the TUN device
}

// The causes of a UE's failure, besides those that the network names.
const (
	CauseTimeout         = "timeout"
	CauseInterrupted     = "interrupted"
	CauseAssociationLost = "association-lost"
	CauseNoAssociation   = "no-association"
	CauseAuthentication  = "authentication-rejected"
	CauseSecurity        = "security" // the UE refused the network's challenge, algorithms or keys
	CauseDeregistered    = "deregistered"
	CauseNoSession       = "no-session" // the network released it, or did not set it up
	CausePacketLost      = "packet-lost"
	CauseMTU             = "mtu"
	CauseProtocol        = "protocol" // the network's message makes no sense
	CauseLocal           = "local"    // this host failed, as in making a TUN device
)

// Leg is one timed part of a call.
type Leg struct {
	Name string `json:"name"`
	// MS counts from the UE's scheduled start, where there is a rate and the leg begins its procedure.
	// Only then is there ServiceMS, which counts from the leg's first message.
	MS        float64 `json:"ms"`
	ServiceMS float64 `json:"service_ms,omitempty"`
}

// The legs of a call. LegRegistration spans the three before it.
const (
	LegAuthentication = "authentication" // Registration request to Authentication request
	LegSecurityMode   = "security-mode"  // Authentication response to Security mode command
	LegContextSetup   = "context-setup"  // Security mode complete to Registration accept
	LegRegistration   = "registration"   // Registration request to Registration accept
	LegSession        = "pdu-session"    // PDU session establishment request to its accept
	LegRoundTrip      = "round-trip"     // the median round trip of the UE's packets
	LegDeregistration = "deregistration" // Deregistration request to its accept

	LegSessionRelease   = "session-release"   // PDU session release request to its command
	LegIdle             = "idle"              // UE Context Release Request to its command
	LegServiceRequest   = "service-request"   // Service request to its accept
	LegPaging           = "paging"            // a packet for the idle UE leaving, to the UE having its tunnels again
	LegXnHandover       = "xn-handover"       // Path Switch Request to its acknowledgement
	LegN2Handover       = "n2-handover"       // Handover Required to the release of the source's context
	LegGUTIRegistration = "guti-registration" // Registration request with a 5G-GUTI to its accept
	LegReset            = "ng-reset"          // NG Reset to its acknowledgement
	LegSwitchOff        = "switch-off"        // Deregistration request to the release of the context
	// These last as long as something else does, and say nothing of the core's speed.
	LegHold                  = "hold"                   // named only by a failure
	LegChurn                 = "churn"                  // likewise
	LegNetworkDeregistration = "network-deregistration" // the start of the wait to the network's Deregistration request
	LegRecovery              = "recovery"               // the loss of the association to the UE having its sessions again
)

// LegNGSetup is the gNB's, and no UE completes it. It is the FailedLeg of UEs that never started for want of it.
const LegNGSetup = "ng-setup"

// Legs lists all legs of a UE, in the order in which tables show them.
func Legs() []string {
	return []string{
		LegAuthentication, LegSecurityMode, LegContextSetup, LegRegistration, LegSession, LegRoundTrip, LegIdle,
		LegServiceRequest, LegPaging, LegXnHandover, LegN2Handover, LegGUTIRegistration, LegReset, LegHold, LegChurn, LegRecovery,
		LegSessionRelease, LegNetworkDeregistration, LegSwitchOff, LegDeregistration,
	}
}

// Function is what a network function did in its life.
type Function struct {
	Schema string   `json:"schema"`
	Role   string   `json:"role"`
	Served []Served `json:"served"`
	E2     *E2      `json:"e2,omitempty"` // of the RIC
}

// Served counts requests of one kind.
type Served struct {
	Operation string `json:"operation"` // as Nnrf_NFDiscovery_Request, or a PFCP message's name
	// Caller is the NF type from the User-Agent (SMF over PFCP), or "other".
	Caller string `json:"caller"`
	OK     int    `json:"ok"`
	Failed int    `json:"failed"`
	// InCall is false for housekeeping: NRF registration, PFCP association, heartbeats.
	InCall bool `json:"in_call"`
}
