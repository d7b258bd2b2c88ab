package document

// Fleet says how a load was spread over the pods of a Kubernetes Job.
type Fleet struct {
	Namespace string  `json:"namespace"`
	Job       string  `json:"job"`
	Image     string  `json:"image"`
	Shards    []Shard `json:"shards"`
	// Stages are what the shards began together, in order: each repeat of a pair, or each procedure.
	Stages []Stage `json:"stages"`
}

// Shard is one pod's part.
type Shard struct {
	Index   int    `json:"index"`
	Pod     string `json:"pod"`
	Node    string `json:"node"`
	Address string `json:"address"`
	ImageID string `json:"image_id"`
	// Count is its share of the UEs, or of each pair's handshakes in a repeat.
	Count int `json:"count"`
	// ClockErrorMS bounds how far its times can be off on the clock by which the stages are measured.
	ClockErrorMS float64 `json:"clock_error_ms"`
	// Lost says that it gave no result, so that none of its work is in any figure.
	Lost  bool   `json:"lost"`
	Error string `json:"error,omitempty"`
}

// Stage is one stretch of load.
type Stage struct {
	Name string `json:"name"`
	// Seconds is from the first shard's start to the last one's end. Rates are taken over it.
	Seconds float64 `json:"seconds"`
	// Overlap is the part of that, from 0 to 1, in which every shard that was not lost was at work.
	Overlap float64 `json:"overlap"`
}
