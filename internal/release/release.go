// Package release has the version that pq5g prints and that its archives and packages carry, and the name of its image.
package release

// Version is also in CITATION.cff and the Helm chart.
const Version = "0.1.0"

// Image is a second name of the image that pq5g last built of itself.
const Image = "pq5g:local"

// ImageVariable names an image to use in its place.
const ImageVariable = "PQ5G_IMAGE"
