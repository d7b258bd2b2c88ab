// Package nodeconfig is the file that configures one emulator. The plan writes it and pq5g emulate reads it.
package nodeconfig

import (
	"cmp"
	"strings"
)

// Schema marks a node's configuration.
const Schema = "pq5g.node/v1"

// Node has the section of its own role, if that has one, and SBI if it is a function of the core other than the UPF.
type Node struct {
	Schema  string  `json:"schema"`
	Network Network `json:"network"`
	SBI     *SBI    `json:"sbi,omitempty"`
	GNB     *GNB    `json:"gnb,omitempty"`
	N4Test  *N4Test `json:"n4test,omitempty"`
	NRF     *NRF    `json:"nrf,omitempty"`
	AMF     *AMF    `json:"amf,omitempty"`
	SMF     *SMF    `json:"smf,omitempty"`
	PCF     *PCF    `json:"pcf,omitempty"`
	UDM     *UDM    `json:"udm,omitempty"`
	UDR     *UDR    `json:"udr,omitempty"`
	UPF     *UPF    `json:"upf,omitempty"`
	DN      *DN     `json:"dn,omitempty"`
	E2      *E2     `json:"e2,omitempty"` // beside GNB
	RIC     *RIC    `json:"ric,omitempty"`
}

// Network is what all nodes agree on.
type Network struct {
	MCC string `json:"mcc"`
	MNC string `json:"mnc"` // "01" is not "001"
	TAC string `json:"tac"` // six hex digits
	SST uint8  `json:"sst"`
	SD  string `json:"sd,omitempty"` // six hex digits; absent is not "000000"
	DNN string `json:"dnn"`
	// Slices are those besides the one above, which is the default. Every subscriber may use all of them.
	Slices []Slice `json:"slices,omitempty"`
}

// AllSlices lists the default slice and then the others, each with its DNN, and with its SD in lower case.
func (n Network) AllSlices() []Slice {
	all := append([]Slice{{SST: n.SST, SD: n.SD}}, n.Slices...)
	for i, s := range all {
		all[i].SD, all[i].DNN = strings.ToLower(s.SD), cmp.Or(s.DNN, n.DNN)
	}
	return all
}

// Slice is a network slice with one of its data networks.
type Slice struct {
	SST uint8  `json:"sst"`
	SD  string `json:"sd,omitempty"`
	DNN string `json:"dnn,omitempty"` // the network's own if absent
}

// Subscriber is one USIM. The keys are hex.
type Subscriber struct {
	SUPI string `json:"supi"` // imsi-001010000000001
	K    string `json:"k"`
	OPc  string `json:"opc"`
	// SQN is the highest sequence number so far, as 12 hex digits: the last that the USIM accepted, or that the UDR gave out.
	SQN string `json:"sqn,omitempty"`
}
