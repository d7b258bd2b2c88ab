package strongswan

import "io"

// GatewayOptions describes a tunnel to someone else's gateway. Only Gateway, Cert, Key and CA are needed.
type GatewayOptions struct {
	Gateway           string // HOST or HOST:PORT
	Source            string // the local address to send from
	Cert, Key, CA     string // files
	PPK               string // a file with the key in hex
	PPKID             string
	ID, RemoteID      string // in strongSwan's syntax
	Proposal, ESP     string // likewise
	LocalTS, RemoteTS []string
	VirtualIP         bool      // ask the gateway for the local address
	Log               io.Writer // for the daemon's; may be nil
}

// TunnelOptions says what to do before the daemon's SAs are read.
type TunnelOptions struct {
	Socket   string // of VICI
	Config   string // a file of tunnels to load; empty for none
	Initiate bool   // bring up those of Config that this end initiates
	// Establish names a connection to delete and set up anew, Times times. No traffic crosses it meanwhile.
	Establish string
	Times     int
	Trials
}

// Trials is the evidence to collect beyond the SAs as they are.
type Trials struct {
	// Rekey replaces every IKE SA and child SA that is up, with echo requests flowing.
	Rekey bool
	// DPD waits for a liveness check on each tunnel.
	DPD bool
	// Cover names flows that the tunnels must protect, each as n3=PEER or n3=LOCAL,PEER.
	Cover []string
	// Ping names hosts behind the tunnels that answer echo requests.
	Ping []string
}
