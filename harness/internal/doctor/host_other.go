//go:build !linux

package doctor

import "pq5g/internal/document"

func examine() []document.Finding { return []document.Finding{composeRuntime(missing)} }
