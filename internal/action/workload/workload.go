// Package workload holds the actions on what runs in the cluster: add-ons, RKE2's own charts, drains and traffic probes.
package workload

import (
	"embed"

	"github.com/drover-rke2/drover/internal/shell"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)
