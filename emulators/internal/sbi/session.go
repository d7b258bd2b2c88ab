package sbi

import "pq5g/emulators/internal/ident"

// SMContextCreate asks the SMF for a session (TS 29.502 5.2.2.2).
type SMContextCreate struct {
	SUPI     string      `json:"supi"`
	Session  uint8       `json:"pduSessionId"`
	DNN      string      `json:"dnn"`
	Slice    ident.Slice `json:"sNssai"`
	AMF      string      `json:"servingNfId"`
	GUAMI    ident.GUAMI `json:"guami"`
	PLMN     ident.PLMN  `json:"servingNetwork"`
	Request  string      `json:"requestType,omitempty"`
	N1       *Ref        `json:"n1SmMsg"`
	Access   string      `json:"anType"`
	RAT      string      `json:"ratType,omitempty"`
	Callback string      `json:"smContextStatusUri"` // takes an SMContextStatus
}

// InitialRequest is the request type of a new session.
const InitialRequest = "INITIAL_REQUEST"

// SMContextCreated is the SMF's answer to SMContextCreate.
type SMContextCreated struct {
	Session uint8       `json:"pduSessionId"`
	Slice   ident.Slice `json:"sNssai"`
}

// SMContextError is the SMF's refusal to create or update, with what the UE and the gNB are to be told.
type SMContextError struct {
	Error   *Problem `json:"error"`
	N1      *Ref     `json:"n1SmMsg,omitempty"`
	N2      *Ref     `json:"n2SmInfo,omitempty"`
	N2Type  string   `json:"n2SmInfoType,omitempty"`
	UPState string   `json:"upCnxState,omitempty"`
}

// SMContextUpdate is posted to a context's /modify (TS 29.502 5.2.2.3). The answer is an SMContextUpdated, or 204.
//
//	request                               answer
//	N2SetupResponse                       UPActivated
//	N2SetupFailure                        UPDeactivated; N1 (a reject) if the session was new, and then it is gone
//	UPDeactivated                         UPDeactivated
//	UPActivating                          UPActivating, N2SetupRequest
//	N1 (release request)                  N1 (release command), and N2ReleaseCommand unless the user plane is down
//	N2ReleaseResponse, N1 (complete)      204; SMContextStatus follows the complete
//	N1 (any other)                        N1 (a reject or a status), or 204
//	Release                               as to a release request; 204 or N2 alone where the UE needs no command
//	HandoverPreparing, N2HandoverRequired HandoverPreparing, N2SetupRequest
//	HandoverPrepared, N2HandoverAck       HandoverPrepared, N2HandoverCommand
//	HandoverPrepared, N2HandoverFailure   SMContextError, N2HandoverPreparationFailure
//	HandoverCompleted, HandoverCancelled  the same state
//	ToBeSwitched, N2PathSwitch            N2PathSwitchAck; or SMContextError, N2PathSwitchFailure
//	FailedToBeSwitched, N2PathSwitchSetupFailure  UPDeactivated
type SMContextUpdate struct {
	AMF                string     `json:"servingNfId,omitempty"`
	Access             string     `json:"anType,omitempty"`
	UPState            string     `json:"upCnxState,omitempty"`
	Handover           string     `json:"hoState,omitempty"`
	Target             *TargetID  `json:"targetId,omitempty"`
	ToBeSwitched       bool       `json:"toBeSwitched,omitempty"`
	FailedToBeSwitched bool       `json:"failedToBeSwitched,omitempty"`
	N1                 *Ref       `json:"n1SmMsg,omitempty"`
	N2                 *Ref       `json:"n2SmInfo,omitempty"`
	N2Type             string     `json:"n2SmInfoType,omitempty"`
	Release            bool       `json:"release,omitempty"`
	Cause              string     `json:"cause,omitempty"`
	NGAPCause          *NGAPCause `json:"ngApCause,omitempty"`
	Callback           string     `json:"smContextStatusUri,omitempty"`
}

// SMContextUpdated is the SMF's answer to SMContextUpdate.
type SMContextUpdated struct {
	UPState  string `json:"upCnxState,omitempty"`
	Handover string `json:"hoState,omitempty"`
	N1       *Ref   `json:"n1SmMsg,omitempty"`
	N2       *Ref   `json:"n2SmInfo,omitempty"`
	N2Type   string `json:"n2SmInfoType,omitempty"`
	Cause    string `json:"cause,omitempty"`
}

// SMContextRelease is posted to a context's /release, which ends it without a word to the UE or the gNB (5.2.2.4).
type SMContextRelease struct {
	Cause     string     `json:"cause,omitempty"`
	NGAPCause *NGAPCause `json:"ngApCause,omitempty"`
}

// SMContextStatus tells the AMF that the SMF has ended a context (5.2.2.5). The answer is 204.
type SMContextStatus struct {
	Info StatusInfo `json:"statusInfo"`
}

// StatusInfo is what became of a context.
type StatusInfo struct {
	Status string `json:"resourceStatus"`
	Cause  string `json:"cause,omitempty"`
}

// Released is the status of a context that is gone.
const Released = "RELEASED"

// TargetID is the gNB to which a UE is handed over.
type TargetID struct {
	Node RANNodeID `json:"ranNodeId"`
	TAI  ident.TAI `json:"tai"`
}

// RANNodeID is a GlobalRanNodeId.
type RANNodeID struct {
	PLMN ident.PLMN `json:"plmnId"`
	GNB  *GNBID     `json:"gNbId,omitempty"`
}

// GNBID is a gNB's identifier of 22 to 32 bits, as 6 to 8 hex digits.
type GNBID struct {
	Bits  int    `json:"bitLength"`
	Value string `json:"gNBValue"`
}

// NGAPCause is a cause of TS 38.413. The groups count from 0: radio network, transport, NAS, protocol, miscellaneous.
type NGAPCause struct {
	Group int `json:"group"`
	Value int `json:"value"`
}

// The states of a session's user plane.
const (
	UPActivated   = "ACTIVATED"
	UPDeactivated = "DEACTIVATED"
	UPActivating  = "ACTIVATING"
)

// The states of an N2 handover.
const (
	HandoverPreparing = "PREPARING"
	HandoverPrepared  = "PREPARED"
	HandoverCompleted = "COMPLETED"
	HandoverCancelled = "CANCELLED"
)

// The causes of an update, a release or a status.
const (
	CauseDuplicateSession = "REL_DUE_TO_DUPLICATE_SESSION_ID"
	CauseStatusMismatch   = "PDU_SESSION_STATUS_MISMATCH"
	CauseReactivation     = "REL_DUE_TO_REACTIVATION"
	CauseSliceUnavailable = "REL_DUE_TO_SLICE_NOT_AVAILABLE"
	CauseUPFNotResponding = "REL_DUE_TO_UPF_NOT_RESPONDING"
	CauseUnspecified      = "REL_DUE_TO_UNSPECIFIED_REASON"
	CauseHandoverFailure  = "HO_FAILURE"
	CauseHandoverCancel   = "HO_CANCEL"
	CauseNoUPResources    = "INSUFFICIENT_UP_RESOURCES"
)

// The kinds of N2 information about a session, each a transfer of TS 38.413 9.3.4.
const (
	N2SetupRequest               = "PDU_RES_SETUP_REQ"
	N2SetupResponse              = "PDU_RES_SETUP_RSP"
	N2SetupFailure               = "PDU_RES_SETUP_FAIL"
	N2ReleaseCommand             = "PDU_RES_REL_CMD"
	N2ReleaseResponse            = "PDU_RES_REL_RSP"
	N2Notify                     = "PDU_RES_NTY"
	N2NotifyReleased             = "PDU_RES_NTY_REL"
	N2PathSwitch                 = "PATH_SWITCH_REQ"
	N2PathSwitchSetupFailure     = "PATH_SWITCH_SETUP_FAIL"
	N2PathSwitchAck              = "PATH_SWITCH_REQ_ACK"
	N2PathSwitchFailure          = "PATH_SWITCH_REQ_FAIL"
	N2HandoverRequired           = "HANDOVER_REQUIRED"
	N2HandoverAck                = "HANDOVER_REQ_ACK"
	N2HandoverFailure            = "HANDOVER_RES_ALLOC_FAIL"
	N2HandoverCommand            = "HANDOVER_CMD"
	N2HandoverPreparationFailure = "HANDOVER_PREP_FAIL"
	N2SecondaryRATUsage          = "SECONDARY_RAT_USAGE"
)
