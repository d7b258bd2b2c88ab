// Package release has the version that pq5g prints and that its archives and packages carry.
package release

// Version is also in CITATION.cff and the Helm chart.
const Version = "0.1.0"
