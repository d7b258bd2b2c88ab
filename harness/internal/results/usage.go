package results

import (
	"path"

	"pq5g/internal/usage"
)

// UsageSchema marks what a lab's processes held during a call.
const UsageSchema = "pq5g.usage/v1"

// UsagePath is where the result directory keeps that.
func UsagePath(step string) string { return path.Join("raw", step, "usage.json") }

// Usage is the samples of a hold or of churn, which lasts Seconds.
type Usage struct {
	Schema  string   `json:"schema"`
	Seconds float64  `json:"seconds"`
	Samples []Sample `json:"samples"`
}

// Sample is what a process held, so many seconds into the procedure.
type Sample struct {
	Process string  `json:"process"`
	Seconds float64 `json:"seconds"`
	usage.Usage
}
