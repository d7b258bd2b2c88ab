package document

import "pq5g/internal/stats"

// BenchSchema marks the output of pq5g bench.
const BenchSchema = "pq5g.bench/v1"

// Bench is the output of pq5g bench.
type Bench struct {
	Schema  string  `json:"schema"`
	Target  string  `json:"target"`
	Mode    string  `json:"mode"`
	Workers int     `json:"workers"`
	Rate    float64 `json:"rate,omitempty"` // handshakes begun in a second
	// Repeats and Seed are set where the pairs were measured in an order that the seed shuffles.
	Repeats int           `json:"repeats,omitempty"`
	Seed    uint64        `json:"seed,omitempty"`
	Results []BenchResult `json:"results"`
	// Setup lists the connections that were not measured: discovery, warm-up, and those that an interrupt cut short.
	Setup []Connection `json:"setup_connections"`
	// Fleet is set with --shards. Workers and Rate are then the sums over the shards that were not lost.
	Fleet *Fleet `json:"fleet,omitempty"`
}

// BenchResult is the measurement of one group with one signature. Its figures are of the handshakes that succeeded.
type BenchResult struct {
	Group       string `json:"group"`
	GroupID     uint16 `json:"group_id"`
	Variant     string `json:"variant,omitempty"` // of HQC
	PostQuantum bool   `json:"post_quantum"`
	Signature   string `json:"signature"`
	OK          int    `json:"ok"`
	Failed      int    `json:"failed"`
	// Refused says that the server answered every handshake by saying that it does not take the pair.
	Refused     bool               `json:"refused,omitempty"`
	PerSecond   float64            `json:"per_second"`
	HandshakeMS stats.Distribution `json:"handshake_ms"`
	// ResponseMS is measured only at a fixed rate.
	ResponseMS    stats.Distribution `json:"response_ms,omitzero"`
	ConnectMS     stats.Distribution `json:"connect_ms,omitzero"`
	LastByteMS    stats.Distribution `json:"last_byte_ms,omitzero"`
	ReusedMS      stats.Distribution `json:"reused_ms,omitzero"`
	KeyGenUS      stats.Distribution `json:"keygen_us,omitzero"`
	DecapUS       stats.Distribution `json:"decap_us,omitzero"`
	VerifyUS      stats.Distribution `json:"verify_us,omitzero"`
	CryptoUS      stats.Distribution `json:"crypto_us,omitzero"` // the sum of those three
	BytesSent     stats.Distribution `json:"bytes_sent,omitzero"`
	BytesReceived stats.Distribution `json:"bytes_received,omitzero"`
	Histogram     []stats.Bucket     `json:"histogram,omitempty"` // of HandshakeMS
	// RepeatMediansMS has the median of HandshakeMS in each repeat that had one, where there were several repeats.
	RepeatMediansMS []float64 `json:"repeat_medians_ms,omitempty"`
	// Baseline is the group, with the same signature, whose median DifferenceMS takes from this one's.
	Baseline     string            `json:"baseline,omitempty"`
	DifferenceMS *stats.Difference `json:"difference_ms,omitempty"`
	// GeneratorCPUPercent is the share that pq5g itself used of the CPUs that it may use. GeneratorLimit says why the
	// figures may be its own and not the server's.
	GeneratorCPUPercent float64     `json:"generator_cpu_percent,omitempty"`
	GeneratorLimit      string      `json:"generator_limit,omitempty"`
	Usage               []Usage     `json:"usage,omitempty"`
	Samples             []Handshake `json:"samples"`
}

// Handshake is one measured handshake. It failed where Connection.Error is set.
type Handshake struct {
	Connection
	HandshakeMS   float64 `json:"handshake_ms"`
	KeyGenUS      float64 `json:"keygen_us"`
	DecapUS       float64 `json:"decap_us"`
	VerifyUS      float64 `json:"verify_us"`
	BytesSent     int     `json:"bytes_sent"`
	BytesReceived int     `json:"bytes_received"`
	Repeat        int     `json:"repeat,omitempty"` // from 1, where there are several
	// At a fixed rate, LateMS is from the scheduled start to the real one, and ResponseMS from the scheduled start to the
	// end of HandshakeMS.
	LateMS     float64 `json:"late_ms,omitempty"`
	ResponseMS float64 `json:"response_ms,omitempty"`
	// ConnectMS is TCP's own handshake, before HandshakeMS.
	ConnectMS float64 `json:"connect_ms,omitempty"`
	// LastByteMS is from the start of ConnectMS to the end of the first body. ReusedMS is from the second request to the end of its body.
	LastByteMS float64 `json:"last_byte_ms,omitempty"`
	ReusedMS   float64 `json:"reused_ms,omitempty"`
	BodyBytes  int64   `json:"body_bytes,omitempty"`
}

// Usage is what a process used while a pair was measured.
type Usage struct {
	Process string  `json:"process"`
	CPUMS   float64 `json:"cpu_ms"`
	// ResidentBytes is the most at the end of any repeat.
	ResidentBytes int64 `json:"resident_bytes"`
	// Retransmissions counts the TCP segments that all of its network namespace sent again.
	Retransmissions int64 `json:"retransmissions"`
}
