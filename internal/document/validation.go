package document

import (
	"path"
	"slices"
	"time"
)

// ValidationSchema marks the output of pq5g validate.
const ValidationSchema = "pq5g.validate/v1"

// Level is a TLS session's class by Definition 1 of "PQC Validator".
type Level string

// The levels, from the lowest.
const (
	Classical Level = "classical"
	HybridPQ  Level = "hybrid-pq"
	FullPQ    Level = "full-pq"
)

// LevelOf is Definition 1 of "PQC Validator".
func LevelOf(pqGroup, pqSignature bool) Level {
	switch {
	case !pqGroup:
		return Classical
	case !pqSignature:
		return HybridPQ
	}
	return FullPQ
}

// Levels lists the levels from the lowest.
func Levels() []Level { return []Level{Classical, HybridPQ, FullPQ} }

// Below reports whether l is lower than other.
func (l Level) Below(other Level) bool {
	return slices.Index(Levels(), l) < slices.Index(Levels(), other)
}

// EvidenceSchema marks an Evidence, as it does in Listing 2 of "PQC Validator".
const EvidenceSchema = "pq-tls-client-v1"

// Profile says what a target is meant to be.
type Profile string

// The profiles.
const (
	SBI     Profile = "sbi"     // a network function's service-based interface
	Generic Profile = "generic" // any TLS server, to which nothing of 3GPP applies
)

// Validation is the output of pq5g validate.
type Validation struct {
	Schema  string    `json:"schema"`
	Started time.Time `json:"started,omitzero"`
	Profile Profile   `json:"profile,omitempty"`
	// Suites names the groups of checks that were run.
	Suites  []string `json:"suites,omitempty"`
	Targets []Target `json:"targets"`
	// Discovery is where the targets came from, with --namespace.
	Discovery *Discovery `json:"discovery,omitempty"`
}

// Target is the finding on one endpoint. Where Error is set, Level, Grade and Evidence are null.
type Target struct {
	Address    string `json:"address"` // as the user gave it
	Kubernetes *Place `json:"kubernetes,omitempty"`
	// NFType is the network function that the suites 5g and nrf took the target for.
	NFType string `json:"nf_type,omitempty"`
	Level  *Level `json:"level"`
	// Grade counts each check that was not settled as failed. GradeAtBest counts it as passed, and is set if that differs.
	Grade       *Grade      `json:"grade"`
	GradeAtBest Grade       `json:"grade_at_best,omitempty"`
	Trail       []Deduction `json:"trail,omitempty"`
	// Conformance is absent under the profile Generic.
	Conformance *Conformance `json:"conformance,omitempty"`
	Evidence    *Evidence    `json:"evidence"`
	Checks      []Check      `json:"checks"`
	Error       string       `json:"error,omitempty"`
	// AcceptedGroups names each group in which a handshake verified through Finished.
	AcceptedGroups []string `json:"accepted_groups"`
	// InconclusiveGroups names each group that the server was not seen to accept or to refuse.
	InconclusiveGroups []string `json:"inconclusive_groups"`
	// OtherGroups are those for which a HelloRetryRequest asked, but in which pq5g cannot make a handshake.
	OtherGroups []string `json:"other_groups,omitempty"`
	// AcceptedVersions is "1.3", "1.2", "1.1", "1.0" and "SSL 3.0", from the highest.
	AcceptedVersions []string `json:"accepted_versions,omitempty"`
	// AcceptedSignatures names each scheme with which the server signed a TLS 1.3 handshake that verified.
	AcceptedSignatures []string `json:"accepted_signatures,omitempty"`
	// AcceptedCiphers is by version, and within one in the order in which the server chose them.
	AcceptedCiphers []Cipher `json:"accepted_ciphers,omitempty"`
	// LegacyGroups and LegacySignatures are those that the server chose in ServerKeyExchange, before TLS 1.3.
	LegacyGroups     []string `json:"legacy_groups,omitempty"`
	LegacySignatures []string `json:"legacy_signatures,omitempty"`
	// Incomplete names each of those lists that may lack entries, with the cause.
	Incomplete []string        `json:"incomplete,omitempty"`
	Preferred  *Preferred      `json:"preferred,omitempty"`
	Clients    []ClientOutcome `json:"clients,omitempty"`
	MutualTLS  *MutualTLS      `json:"mutual_tls,omitempty"`
	// Algorithms describes each of AcceptedGroups and AcceptedSignatures.
	Algorithms []Algorithm `json:"algorithms,omitempty"`
	// Certificates is the chain of Evidence as it was sent, the leaf first.
	Certificates []ServerCertificate `json:"certificates,omitempty"`
	// OtherCertificates are those that only other offers got, such as an RSA chain beside a post-quantum one.
	OtherCertificates []ServerCertificate `json:"other_certificates,omitempty"`
	// Connections lists every hello sent, refused ones too.
	Connections []Connection `json:"connections"`
}

// Name is Address, and for what is behind a Service also its name. It is for people.
func (t Target) Name() string {
	if k := t.Kubernetes; k != nil && k.Endpoint {
		return t.Address + " (" + path.Join(k.Service, k.Pod) + ")"
	}
	return t.Address
}

// EveryCertificate is Certificates, and then OtherCertificates.
func (t Target) EveryCertificate() []ServerCertificate {
	return slices.Concat(t.Certificates, t.OtherCertificates)
}

// Connection is a client's view of one TLS connection, to be joined with the wire's by ClientRandom.
type Connection struct {
	Client          string `json:"client"`        // address and port
	Server          string `json:"server"`        // address and port
	ClientRandom    string `json:"client_random"` // hex
	GroupID         uint16 `json:"group_id"`      // from the ServerHello or ServerKeyExchange; 0 where none came
	ServerShareSize int    `json:"server_key_share_size"`
	Error           string `json:"error,omitempty"`
}

// Evidence is Listing 2 of "PQC Validator".
type Evidence struct {
	Schema        string        `json:"schema"`
	SecurityLevel Level         `json:"security_level"`
	IsPQSecure    bool          `json:"is_pq_secure"`
	IsFullyPQ     bool          `json:"is_fully_pq"`
	KEX           KEXEvidence   `json:"kex_evidence"`
	Signature     SigEvidence   `json:"sig_evidence"`
	Chain         ChainEvidence `json:"chain_evidence"`
	Timing        Timing        `json:"timing_us"`
	TLSVersion    string        `json:"tls_version"` // "1.3", "1.2" and so on
	CipherSuite   string        `json:"cipher_suite"`
	ALPN          string        `json:"alpn"`
	// ClientCertificateRequested says whether the server sent CertificateRequest.
	ClientCertificateRequested bool `json:"client_certificate_requested"`
	// ClientAccepted says whether the server then accepted the certificate sent, or the lack of one.
	// It is null where none was requested, or the server did not say.
	ClientAccepted *bool `json:"client_accepted"`
}

// KEXEvidence describes the key exchange.
type KEXEvidence struct {
	NegotiatedGroup    string `json:"negotiated_group"`
	GroupID            uint16 `json:"group_id"`
	Dialect            string `json:"dialect"` // "standard", or the name of a non-standard reading of GroupID
	Type               string `json:"type"`    // classical, hybrid or post-quantum
	PQComponent        string `json:"pq_component"`
	ClassicalComponent string `json:"classical_component"`
	ServerShareSize    int    `json:"server_key_share_size"`
	Variant            string `json:"variant,omitempty"` // of HQC
}

// SigEvidence describes the server's CertificateVerify.
type SigEvidence struct {
	NegotiatedScheme string `json:"negotiated_scheme"`
	SchemeID         uint16 `json:"scheme_id"`
	Type             string `json:"type"` // classical, composite or post-quantum
	SignatureSize    int    `json:"signature_size"`
}

// ChainEvidence describes the certificates that the server sent.
type ChainEvidence struct {
	LeafSigAlg string `json:"leaf_sig_alg"`
	ChainIsPQ  bool   `json:"chain_is_pq"`
	ChainDepth int    `json:"chain_depth"`
	// Trusted is null where no CA was given.
	Trusted    *bool  `json:"trusted"`
	TrustError string `json:"trust_error,omitempty"`
}

// Timing is the client's time for each operation, in microseconds unless the name says otherwise.
type Timing struct {
	KeyGen           *float64 `json:"keygen"`
	Encap            *float64 `json:"encap"` // the server's work, which a client cannot time
	Decap            *float64 `json:"decap"`
	Verify           *float64 `json:"verify"`
	HandshakeTotalMS float64  `json:"handshake_total_ms"`
}
