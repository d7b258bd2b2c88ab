// Package compose holds the Dockerfile that builds the root tree from Debian's base image.
package compose

import (
	_ "embed" // the Dockerfile

	"pq5g/strongswan"
)

//go:embed Dockerfile
var dockerfile string

const (
	// TreeStage is the stage that is the root tree without pq5g.
	TreeStage = "tree"
	// BaseArgument is the build argument that names another Debian 13 image to start from.
	BaseArgument = "BASE"
)

// TreeContext returns the whole build context of TreeStage: each file's text by its path.
func TreeContext() map[string]string {
	return map[string]string{"Dockerfile": dockerfile, "strongswan/build.sh": strongswan.Recipe()}
}
