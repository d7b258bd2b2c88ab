// Package probe chooses the back ends, by trying each feature on the kernel that it runs on.
package probe

import (
	"pq5g/harness/internal/host"
	"pq5g/internal/document"
)

// Result is what lies under a lab's nodes, and the back ends chosen for it.
type Result struct {
	Machine  host.Machine      `json:"machine"`
	Versions map[string]string `json:"versions"`
	Commit   string            `json:"commit"`
	Backends document.Backends `json:"backends"`
}
