package blueprint

// Uplink joins a node to the network of the lab's host.
type Uplink struct {
	End End `json:"end"`
}
