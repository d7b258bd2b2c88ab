package sbi

import "pq5g/emulators/internal/ident"

// ClassSM marks N1 and N2 information as session management's.
const ClassSM = "SM"

// N1N2Transfer asks the AMF to send to a UE, to its gNB, or to both (TS 29.518 5.2.2.3.1). The answer is one of:
//
//	200 N1N2Result  TransferInitiated; or N1NotTransferred, if Skip is set and the UE is idle
//	202 N1N2Result  AttemptingToReachUE, with a Location: the AMF pages, and posts an N1N2Failure if that fails
//	409 N1N2Error   RegistrationOngoing, HandoverOngoing, or UEIdle to an N2ReleaseCommand alone
//	504 N1N2Error   UENotReachable
type N1N2Transfer struct {
	N1      *N1Container `json:"n1MessageContainer,omitempty"`
	N2      *N2Container `json:"n2InfoContainer,omitempty"`
	Session uint8        `json:"pduSessionId"`
	// Skip spares an idle UE the paging.
	Skip     bool   `json:"skipInd,omitempty"`
	ARP      *ARP   `json:"arp,omitempty"`
	FiveQI   uint8  `json:"5qi,omitempty"`
	Callback string `json:"n1n2FailureTxfNotifURI,omitempty"`
}

// N1Container is a message for the UE.
type N1Container struct {
	Class   string `json:"n1MessageClass"`
	Content *Ref   `json:"n1MessageContent"`
}

// N2Container is information for the gNB.
type N2Container struct {
	Class string   `json:"n2InformationClass"`
	SM    N2SMInfo `json:"smInfo"`
}

// N2SMInfo is information for the gNB about a session.
type N2SMInfo struct {
	Session uint8       `json:"pduSessionId"`
	Content N2Content   `json:"n2InfoContent"`
	Slice   ident.Slice `json:"sNssai"`
}

// N2Content is an NGAP transfer.
type N2Content struct {
	Type string `json:"ngapIeType"`
	Data *Ref   `json:"ngapData"`
}

// N1N2Result is the AMF's answer to N1N2Transfer.
type N1N2Result struct {
	Cause string `json:"cause"`
}

// N1N2Error is the AMF's refusal with 409 or 504.
type N1N2Error struct {
	Error *Problem `json:"error"`
}

// N1N2Failure tells the SMF that a transfer which was answered with 202 has failed. The answer is 204.
type N1N2Failure struct {
	Cause    string `json:"cause"`
	Location string `json:"n1n2MsgDataUri"`
}

// The causes of an N1N2Result, an N1N2Failure or an N1N2Error.
const (
	TransferInitiated   = "N1_N2_TRANSFER_INITIATED"
	AttemptingToReachUE = "ATTEMPTING_TO_REACH_UE"
	N1NotTransferred    = "N1_MSG_NOT_TRANSFERRED"
	UENotResponding     = "UE_NOT_RESPONDING"
	UENotReachable      = "UE_NOT_REACHABLE"
	UEIdle              = "UE_IN_CM_IDLE_STATE"
	RegistrationOngoing = "TEMPORARY_REJECT_REGISTRATION_ONGOING"
	HandoverOngoing     = "TEMPORARY_REJECT_HANDOVER_ONGOING"
)
